"""The duality gap, from the loss's gradient at a dual point. See `solvers/certificate.py`."""

from math import inf, isfinite, sqrt
from typing import NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.tiles import add_multiple
from fastmine._kernels.signatures import Float64s, Matrix, Out

_WEAK = 1e-6  # An L2 penalty this small beside the L1 penalty gives the looser bound.
_EPSILON = 2.0**-52


class Slopes(NamedTuple):
    """A slope is known to `margin` times its length: in our favour, or if negative against us."""

    weights: Float64s
    gradient: Float64s
    lengths: Float64s
    margin: float
    l1: float
    l2: float
    positive: bool


@step
def _pull(slopes: Slopes, at: int) -> tuple[float, float, float]:
    """The pull on a weight, the one that would make it optimal, and the doubt in the first."""
    weight, pull, error = (
        slopes.weights[at],
        -slopes.gradient[at],
        slopes.margin * slopes.lengths[at],
    )
    target = slopes.l1 * ((weight > 0.0) - (weight < 0.0)) + slopes.l2 * weight
    noise = max(error, 0.0)
    return pull - min(max(pull - target, -noise), noise), target, noise - error


@kernel
def gap_of(slopes: Slopes, loss: float, pearson: float, divergence: float) -> float:
    """The last two are as in a `DualPoint`."""
    weights, _, _, _, l1, l2, positive = slopes
    scale, gap = 1.0, divergence
    # With no L2 penalty to answer for them, pulls beyond the L1 penalty have to be scaled down.
    if not l2 > _WEAK * l1:
        for at in range(len(weights)):
            pull, target, doubt = _pull(slopes, at)
            strongest, limit = (pull if positive else abs(pull)) + doubt, max(abs(target), l1)
            scale = min(scale, limit / strongest) if strongest > limit else scale
        # The rows' part is convex in the scale, and its root obeys a triangle inequality.
        root = sqrt(abs(divergence)) + (1 - scale) * sqrt(abs(pearson))
        gap = min(divergence + (1 - scale) * loss, root * root)
    # The penalty, plus its conjugate at the pulls, less their product with the weights.
    total = divergence
    for at in range(len(weights)):
        pull, _, doubt = _pull(slopes, at)
        answered = min(scale * pull if positive else max(scale * pull, -l1), l1)
        excess = abs(scale * pull - answered - l2 * weights[at]) + doubt
        gap += (l1 + doubt) * abs(weights[at]) - answered * weights[at]
        gap += excess * excess / (2 * l2) if l2 else 0.0
        total += pull
    return gap if isfinite(total) else inf  # `min` and `max` pass over NaN.


class Products(NamedTuple):
    """The means that give a squared loss. The first two have rows padded to a multiple of 8."""

    hessian: Matrix[Float64s]
    correlations: Float64s
    lengths: Float64s  # The roots of the Hessian's diagonal.
    variance: float
    noise: float  # In a sum over the rows, as a share of its terms.


@kernel
def check_lasso(
    products: Products,
    penalties: Matrix[Float64s],
    weights: Matrix[Float64s],
    gradients: Out[Matrix[Float64s]],
    found: Out[Matrix[Float64s]],
) -> None:
    """Each row's objective and gap, against which the rounding in the products counts.

    `gradients` are zero and padded.
    """
    hessian, correlations, lengths, variance, noise = products
    for at in range(len(lengths)):
        for row in range(len(weights)):
            if weights[row, at]:
                add_multiple(gradients[row], weights[row, at], hessian[at], gradients.shape[1])
    for row in range(len(weights)):
        own, gradient, l1, l2 = weights[row], gradients[row], penalties[row, 0], penalties[row, 1]
        loss, penalty, terms = variance / 2, 0.0, sqrt(variance)
        for at in range(len(own)):
            gradient[at] -= correlations[at]
            loss += own[at] * (gradient[at] - correlations[at]) / 2
            penalty += l1 * abs(own[at]) + l2 / 2 * own[at] * own[at]
            terms += abs(own[at]) * lengths[at]
        margin = noise * sqrt(abs(loss)) - 4 * _EPSILON * terms
        slopes = Slopes(own, gradient, lengths, margin, l1, l2, penalties[row, 2] != 0.0)
        # A loss that is lost in the rounding of its terms is not known, so nor is its optimum.
        is_known = loss >= 1e3 * _EPSILON * terms * terms
        found[row, 0], found[row, 1] = (
            loss + penalty,
            gap_of(slopes, loss, loss, 0.0) if is_known else inf,
        )
