"""Placing the nodes of a small graph: near their neighbours, and not on top of each other.

Gansner, Koren and North, "Graph Drawing by Stress Majorization" (2004).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

Points = NDArray[np.float64]

_STRESS_ROUNDS = 120
_SEPARATION_ROUNDS = 300
_APART = 6  # The hops that nodes with no path between them count as.


def place_nodes(edges: list[tuple[int, int]], sizes: Points, canvas: Points) -> Points:
    """Centres within `canvas` for boxes of the given (width, height) `sizes`."""
    graph = coo_array(
        (np.ones(len(edges)), tuple(np.array(edges, np.int32).T)), shape=(len(sizes),) * 2
    )
    hops = shortest_path(graph.tocsr(), directed=False, unweighted=True)
    centres = _least_stress(np.where(np.isfinite(hops), hops, _APART))
    centres -= (centres.min(axis=0) + centres.max(axis=0)) / 2
    room = np.maximum(canvas - sizes.max(axis=0), canvas / 2)
    stretch = np.minimum(room / np.maximum(np.ptp(centres, axis=0), 1e-9), canvas / 4)
    return _separated(centres * stretch + canvas / 2, sizes, canvas)


def _least_stress(hops: Points) -> Points:
    """Points whose distances match `hops`, by stress majorisation from classical scaling."""
    centring = np.eye(len(hops)) - 1 / len(hops)
    variances, axes = np.linalg.eigh(-centring @ hops**2 @ centring / 2)
    points = axes[:, :-3:-1] * np.sqrt(np.abs(variances[:-3:-1]))
    points += np.random.default_rng(0).normal(0, 0.05, points.shape)  # Twins must start apart.

    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    solve = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(_STRESS_ROUNDS):
        distances = np.linalg.norm(points[:, None] - points, axis=2)
        pull = weights * hops / np.maximum(distances, 1e-9)
        points = solve @ (np.diag(pull.sum(axis=1)) - pull) @ points
    return points


def _separated(centres: Points, sizes: Points, canvas: Points) -> Points:
    """Push overlapping boxes apart, each pair along the axis where it overlaps least."""
    needed = (sizes[:, None] + sizes) / 2
    order = np.arange(len(sizes))
    tie_break = 1e-6 * np.sign(order[:, None] - order)[..., None]
    for _ in range(_SEPARATION_ROUNDS):
        centres = np.clip(centres, sizes / 2, canvas - sizes / 2)
        apart = centres[:, None] - centres + tie_break
        overlap = needed - np.abs(apart)
        depth = np.maximum(overlap.min(axis=2, keepdims=True), 0)
        # A nudge along the other axis too, or boxes would jam against the edge of the canvas.
        push = np.sign(apart) * depth * np.where(overlap == depth, 1, 0.25)
        if np.abs(push).max() < 0.1:
            break
        centres = centres + 0.4 * push.sum(axis=1)
    return centres
