"""The descent loops in plain Python, on lists, to time the kernels against."""

import math
import random
from collections.abc import Callable, Iterator

Row = list[float]
Slope = Callable[[float, float], float]


def logistic_slope(score: float, target: float) -> float:
    return 0.5 * (1 + math.tanh(score / 2)) - target


def gradients(
    rows: list[Row], targets: Row, slope: Slope, coef: Row, batch_size: int
) -> Iterator[Row]:
    """One epoch's mean gradients, each at `coef` as it then is. The intercept is last."""
    order = random.sample(range(len(rows)), len(rows))
    for start in range(0, len(order), batch_size):
        batch, gradient = order[start : start + batch_size], [0.0] * len(coef)
        for at in batch:
            score = coef[-1] + sum(x * w for x, w in zip(rows[at], coef, strict=False))
            share = slope(score, targets[at]) / len(batch)
            for column, x in enumerate(rows[at]):
                gradient[column] += share * x
            gradient[-1] += share
        yield gradient


def descend(
    rows: list[Row], targets: Row, slope: Slope, rate: float, batch_size: int, epochs: int
) -> Row:
    """Stochastic, mini-batch or batch descent, as the batch holds one row, some or all."""
    coef = [0.0] * (len(rows[0]) + 1)
    for _ in range(epochs):
        for gradient in gradients(rows, targets, slope, coef, batch_size):
            coef[:] = [w - rate * g for w, g in zip(coef, gradient, strict=True)]
    return coef


def adam(
    rows: list[Row], targets: Row, slope: Slope, rate: float, batch_size: int, epochs: int
) -> Row:
    """Kingma and Ba's method, with their constants."""
    size, step = len(rows[0]) + 1, 0
    coef, first, second = [0.0] * size, [0.0] * size, [0.0] * size
    for _ in range(epochs):
        for gradient in gradients(rows, targets, slope, coef, batch_size):
            step += 1
            for at, g in enumerate(gradient):
                first[at] = 0.9 * first[at] + 0.1 * g
                second[at] = 0.999 * second[at] + 0.001 * g * g
                spread = math.sqrt(second[at] / (1 - 0.999**step))
                coef[at] -= rate * first[at] / (1 - 0.9**step) / (spread + 1e-8)
    return coef
