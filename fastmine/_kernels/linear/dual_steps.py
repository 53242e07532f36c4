"""Steps on the dual of an L2-penalised loss, whose unknowns are each row's multiple in w."""

from math import exp
from typing import NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.passes import add_sparse, sparse_dot
from fastmine._kernels.linear.tiles import Sparse
from fastmine._kernels.signatures import Float64s, Int64s, Out


class LogisticDual(NamedTuple):
    """Row i's multiple is `sign * costs[i] * probabilities[i]`, those being of the wrong class."""

    codes: Float64s
    costs: Float64s
    squares: Float64s  # Each row's squared length, with `stiffness`.
    stiffness: float  # How far the intercept moves for a unit of the multiples' sum.
    probabilities: Out[Float64s]
    margins: Out[Float64s]  # Those that would give the probabilities.


@kernel
def add_gram_product(columns: Sparse, vector: Float64s, result: Out[Float64s]) -> None:
    """`result += X @ X.T @ vector`, in one read of the columns of X."""
    for column in range(len(columns.starts)):
        add_sparse(result, sparse_dot(columns, column, vector), columns, column)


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
