"""Covariances pulled towards a multiple of the identity."""

import numpy as np

from fastmine.linear.design.matrices import Floats
from fastmine.linear.moments import Moments, each_class
from fastmine.linear.sample import Sample
from fastmine.linear.solvers.factors import scales_of


def shrunk(covariance: Floats, share: float) -> Floats:
    """A mix of the covariance with its mean variance on the diagonal."""
    if not share:
        return covariance
    mixed = (1 - share) * covariance
    mixed.flat[:: len(mixed) + 1] += share * covariance.trace() / len(mixed)
    return mixed


def ledoit_wolf_covariance(sample: Sample, n_classes: int) -> Floats:
    """The pooled covariance, each class's correlations shrunk by Ledoit and Wolf's rule."""
    pooled = np.zeros((sample.design.n_columns,) * 2)
    for _, members in each_class(sample, n_classes):
        moments = Moments.of(members)
        scales = scales_of(moments.scatter.diagonal() / moments.weight)
        units = np.outer(scales, scales)
        correlations = moments.scatter / moments.weight / units
        size = (correlations**2).sum()
        distance = size - correlations.trace() ** 2 / len(scales)
        noise = (_mean_fourth_power(members, moments, scales) - size) / moments.weight
        share = min(max(noise, 0.0) / distance, 1.0) if distance > 0 else 0.0
        pooled += moments.weight * shrunk(correlations, share) * units
    return pooled / sample.total_weight


def _mean_fourth_power(sample: Sample, moments: Moments, scales: Floats) -> float:
    """Of the standardised rows' lengths."""
    total, shares = 0.0, sample.shares()
    for start, stop in sample.design.block_spans():
        block = (sample.design.block(start, stop) - moments.mean[:, None]) / scales[:, None]
        total += (np.einsum("ji,ji->i", block, block) ** 2 * shares[start:stop]).sum()
    return total
