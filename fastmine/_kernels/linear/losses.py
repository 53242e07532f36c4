"""Each loss and its derivatives, for a vector of rows. Every solver reaches them through here.

The slope of a row's own class is minus the sum of the others' probabilities. Taking its own from
one would round away just what a row with a huge value needs.
"""

from typing import Any

from fastmine._kernels.jit import step
from fastmine._kernels.linear.floats import (
    absolute,
    every,
    exp_of_negative,
    if_equal,
    if_less,
    lanes_at,
    log_one_plus,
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
    value = log_one_plus(odds) + if_less(violation, zero, zero, violation)
    return value, sign * if_less(violation, zero, odds, one) / (one + odds)


@step
def _if_own(target: Any, code: int, then: Any, otherwise: Any) -> Any:
    return if_equal(target, every(float(code)), then, otherwise)


@step
def _own(values: Any, shape: tuple[int, int], target: Any) -> Any:
    own = every(0.0)
    for code in range(shape[0]):
        own = _if_own(target, code, lanes_at(values, code * shape[1]), own)
    return own


@step
def _balance(values: Any, shape: tuple[int, int], target: Any, others: Any, factor: Any) -> None:
    """Put minus the sum of the `others` in the own class's place, and scale them all."""
    for code in range(shape[0]):
        value = _if_own(target, code, every(0.0) - others, lanes_at(values, code * shape[1]))
        store(values, code * shape[1], value * factor)


@step
def _softmax(scores: Any, shape: tuple[int, int], target: Any, weight: Any) -> Any:
    n_classes, line = shape
    top = own = _own(scores, shape, target)
    for code in range(n_classes):
        score = lanes_at(scores, code * line)
        top = if_less(score, top, top, score)
    own_odds = others = zero = every(0.0)
    for code in range(n_classes):
        odds = exp_of_negative(lanes_at(scores, code * line) - top)
        store(scores, code * line, odds)
        own_odds = _if_own(target, code, odds, own_odds)
        others += _if_own(target, code, zero, odds)
    _balance(scores, shape, target, others, weight / (own_odds + others))
    return (log_one_plus(others + (own_odds - every(1.0))) + (top - own)) * weight


@step
def curve_softmax(moves: Any, slopes: Any, shape: tuple[int, int], target: Any, kept: Any) -> None:
    """Multiply moves of the scores by the Hessian that `kept` times the slopes would have."""
    n_classes, line = shape
    own = _own(moves, shape, target)
    mean = others = every(0.0)
    for code in range(n_classes):
        mean += lanes_at(slopes, code * line) * (lanes_at(moves, code * line) - own)
    for code in range(n_classes):
        change = lanes_at(slopes, code * line) * (lanes_at(moves, code * line) - own - kept * mean)
        store(moves, code * line, change)
        others += _if_own(target, code, every(0.0), change)
    _balance(moves, shape, target, others, kept)


@step
def extrapolate(
    loss: int, moves: Any, slopes: Any, shape: tuple[int, int], target: Any, kept: Any
) -> Any:
    """Replace moves of the scores by the slopes that the quadratic model expects after them.

    They are held to what probabilities allow, which makes them a dual point. The result bounds
    the loss's part in its duality gap, the relative entropy.
    """
    zero, one, tiny = every(0.0), every(1.0), every(1e-300)
    if loss == SQUARED:
        move = lanes_at(moves, 0)
        store(moves, 0, lanes_at(slopes, 0) + move)
        return every(0.5) * move * move
    if loss == LOGISTIC:
        sign, old = one - target - target, absolute(lanes_at(slopes, 0))
        new = old + kept * old * (one - kept * old) * sign * lanes_at(moves, 0)
        new = if_less(new, zero, zero, if_less(one, new, one, new))
        store(moves, 0, sign * new)
        return _entropy(old + tiny, new - old) + _entropy(one - old + every(1e-16), old - new)
    curve_softmax(moves, slopes, shape, target, kept)
    others = divergence = zero
    for code in range(shape[0]):
        new = lanes_at(slopes, code * shape[1]) + lanes_at(moves, code * shape[1])
        new = if_less(new, zero, zero, new)
        store(moves, code * shape[1], new)
        others += _if_own(target, code, zero, new)
    _balance(moves, shape, target, others, one / if_less(others, one, one, others))
    for code in range(shape[0]):
        old = lanes_at(slopes, code * shape[1])
        change = lanes_at(moves, code * shape[1]) - old
        probability = _if_own(target, code, absolute(one + old) + every(1e-16), old + tiny)
        divergence += _entropy(probability, change)
    return divergence


@step
def _entropy(probability: Any, change: Any) -> Any:
    """One class's part in a relative entropy: `(1 + t) log(1 + t) - t`, bounded from above."""
    t, one = change / probability, every(1.0)
    factor = every(1 / 2) + t * (t * every(1 / 3) - every(1 / 6))
    return change * t * if_less(factor, one, factor, one)
