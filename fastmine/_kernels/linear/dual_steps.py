"""Steps on the dual of an L2-penalised loss, whose unknowns are each row's multiple in w."""

from math import exp
from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.cholesky import Triangle, divide_backward, divide_forward
from fastmine._kernels.linear.passes import add_sparse, sparse_dot
from fastmine._kernels.linear.tiles import Sparse, inner
from fastmine._kernels.signatures import Float64s, Int64s, Matrix, Out


class RowSystem(NamedTuple):
    """XX' plus a diagonal, split into a part that is easy to invert and a small remainder.

    The easy part is the frequent columns' products, and the diagonal of all else.
    """

    frequent: Matrix[Float64s]  # Columns by rows, with ones last.
    factor: Triangle  # Of the frequent columns' own ridge problem, weighted by `reciprocals`.
    reciprocals: Float64s  # Of that diagonal.
    rare: Sparse  # The other columns that join two rows or more.
    rare_squares: Float64s  # Their share of the diagonal.


class Conjugates(NamedTuple):
    """The state of conjugate gradients."""

    multiples: Out[Float64s]
    residuals: Out[Float64s]
    direction: Out[Float64s]
    easy_image: Out[Float64s]  # Of the direction, under the easy part.
    scratch: Out[Float64s]
    weights: Out[Float64s]  # Room for a padded solution on the frequent columns.


class LogisticDual(NamedTuple):
    """Row i's multiple is `sign * costs[i] * probabilities[i]`, those being of the wrong class."""

    codes: Float64s
    costs: Float64s
    squares: Float64s  # Each row's squared length, with `stiffness`.
    stiffness: float  # How far the intercept moves for a unit of the multiples' sum.
    probabilities: Out[Float64s]
    margins: Out[Float64s]  # Those that would give the probabilities.


@step(reassociate=True)
def _add_multiple(target: Any, factor: float, source: Any) -> None:
    for at in range(len(target)):
        target[at] += factor * source[at]


@step
def _precondition(system: RowSystem, state: Conjugates) -> None:
    """Divide the residuals by the easy part, into `scratch`, by Woodbury's identity."""
    frequent, weights, result = system.frequent, state.weights, state.scratch
    for row in range(len(result)):
        result[row] = state.residuals[row] * system.reciprocals[row]
    for column in range(len(frequent)):
        weights[column] = inner(frequent[column], result)
    divide_forward(system.factor, weights)
    divide_backward(system.factor, weights)
    for row in range(len(result)):
        state.residuals[row] -= weights[len(frequent) - 1]  # The intercept takes up this much.
        result[row] = state.residuals[row]
    for column in range(len(frequent) - 2, -1, -1):  # The last read are still in the cache.
        _add_multiple(result, -weights[column], frequent[column])
    for row in range(len(result)):
        result[row] *= system.reciprocals[row]


@kernel(reassociate=True)
def conjugate_step(system: RowSystem, state: Conjugates, previous: float) -> float:
    """Take one step. Gives the residuals' size before it, which is the next call's `previous`."""
    direction, image = state.direction, state.scratch
    _precondition(system, state)
    size = inner(state.residuals, state.scratch)
    for row in range(len(direction)):
        direction[row] = state.scratch[row] + size / previous * direction[row]
        state.easy_image[row] = state.residuals[row] + size / previous * state.easy_image[row]
        image[row] = state.easy_image[row] - system.rare_squares[row] * direction[row]
    for column in range(len(system.rare.starts)):
        add_sparse(image, sparse_dot(system.rare, column, direction), system.rare, column)
    if size > 0.0:
        length = size / inner(direction, image)
        _add_multiple(state.multiples, length, direction)
        _add_multiple(state.residuals, -length, image)
    return size


@step
def _best_margin(margin: float, without: float, norm: float) -> float:
    """Solve `margin = without + norm * probability(margin)` by Newton's method.

    That cannot fail on the root's side of zero, where the function curves only one way.
    """
    is_positive = without + norm / 2 > 0.0
    for _ in range(100):
        margin = max(margin, 0.0) if is_positive else min(margin, 0.0)
        probability = 1 / (1 + exp(margin))
        change = (without + norm * probability - margin) / (
            1 + norm * probability * (1 - probability)
        )
        margin += change
        if abs(change) < 0.03:
            break
    return margin


@kernel
def ascend(
    X: Sparse, rows: LogisticDual, order: Int64s, coef: Out[Float64s], least: float
) -> float:
    """Settle each row's probability in turn, and give about the duality gap met on the way.

    A row whose part in the gap is under `least` is passed over.
    """
    gap, last = 0.0, len(coef) - 1
    for row in order:
        sign, cost, old = 2 * rows.codes[row] - 1, rows.costs[row], rows.probabilities[row]
        margin, norm = sign * (sparse_dot(X, row, coef) + coef[last]), cost * rows.squares[row]
        part = cost * abs((1 / (1 + exp(margin)) - old) * (rows.margins[row] - margin)) / 2
        gap += part
        if part < least:
            continue
        rows.margins[row] = _best_margin(rows.margins[row], margin - norm * old, norm)
        rows.probabilities[row] = 1 / (1 + exp(rows.margins[row]))
        change = sign * cost * (rows.probabilities[row] - old)
        add_sparse(coef, change, X, row)
        coef[last] += rows.stiffness * change
    return gap
