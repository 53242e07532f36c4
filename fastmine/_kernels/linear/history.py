"""The two loops of L-BFGS. The caller applies its preconditioner between them."""

from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Float64s, Matrix, Out


class History(NamedTuple):
    """A ring of steps, and of the changes in the gradient that they brought."""

    steps: Out[Matrix[Float64s]]
    changes: Out[Matrix[Float64s]]
    products: Out[Float64s]  # Of each step with its change.
    shares: Out[Float64s]


@step(reassociate=True)
def inner(left: Any, right: Any) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@kernel(reassociate=True)
def inner_product(left: Float64s, right: Float64s) -> float:
    """A dot product that wakes no BLAS thread."""
    return inner(left, right)


@kernel(reassociate=True)
def unwind(history: History, count: int, vector: Out[Float64s]) -> None:
    """The first loop, from the newest of `count` pairs to the oldest."""
    size = len(history.products)
    for age in range(min(count, size)):
        slot = (count - 1 - age) % size
        share = history.shares[slot] = inner(history.steps[slot], vector) / history.products[slot]
        for at in range(len(vector)):
            vector[at] -= share * history.changes[slot, at]


@kernel(reassociate=True)
def rewind(history: History, count: int, vector: Out[Float64s]) -> None:
    """The second loop, from the oldest pair to the newest."""
    size = len(history.products)
    for number in range(max(count - size, 0), count):
        slot = number % size
        share = history.shares[slot] - inner(history.changes[slot], vector) / history.products[slot]
        for at in range(len(vector)):
            vector[at] += share * history.steps[slot, at]
