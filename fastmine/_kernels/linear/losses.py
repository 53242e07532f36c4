"""Each loss and its slope, for a vector of rows. Every solver reaches them through here."""

from typing import Any

from fastmine._kernels.jit import step
from fastmine._kernels.linear.floats import (
    absolute,
    every,
    exp_of_negative,
    if_less,
    lanes_at,
    logarithm,
)
from fastmine._kernels.vectors import store

SQUARED, LOGISTIC, SOFTMAX = range(3)


@step
def apply_loss(loss: int, scores: Any, shape: tuple[int, int], target: Any, weight: Any) -> Any:
    """Give the weighted losses, and replace the scores by their weighted slopes.

    `shape` is the number of outputs and the distance between them. A class is given by its code.
    """
    if loss == SOFTMAX:
        return _softmax(scores, shape, target, weight)
    score = lanes_at(scores, 0)
    value, slope = _logistic(score, target) if loss == LOGISTIC else _squared(score, target)
    store(scores, 0, slope * weight)
    return value * weight


@step
def _squared(score: Any, target: Any) -> Any:
    error = score - target
    return every(0.5) * error * error, error


@step
def _logistic(score: Any, target: Any) -> Any:
    zero, one = every(0.0), every(1.0)
    sign = one - target - target
    violation = sign * score  # The negated margin.
    odds = exp_of_negative(zero - absolute(score))
    value = logarithm(one + odds) + if_less(violation, zero, zero, violation)
    return value, sign * if_less(violation, zero, odds, one) / (one + odds)


@step
def _softmax(scores: Any, shape: tuple[int, int], target: Any, weight: Any) -> Any:
    n_classes, line = shape
    zero = every(0.0)
    top = own = lanes_at(scores, 0)
    for code in range(1, n_classes):
        score = lanes_at(scores, code * line)
        top = if_less(score, top, top, score)
        own = if_less(target, every(code - 0.5), own, score)
    total = zero
    for code in range(n_classes):
        odds = exp_of_negative(lanes_at(scores, code * line) - top)
        store(scores, code * line, odds)
        total += odds
    share = weight / total
    for code in range(n_classes):
        distance = target - every(float(code))
        observed = if_less(distance * distance, every(0.5), weight, zero)
        store(scores, code * line, lanes_at(scores, code * line) * share - observed)
    return (logarithm(total) + (top - own)) * weight
