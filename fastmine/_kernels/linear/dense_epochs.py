"""Epochs of stochastic, mini-batch and Adam descent, with proximal steps for L1.

Coefficients have a row for each output: the columns, the intercept, then padding to a multiple
of 8.

Kingma and Ba, "Adam: a method for stochastic optimization" (2015).
"""

from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import (
    LANES,
    every,
    lanes_at,
    read_lanes,
    read_one,
    soft_threshold,
    square_root,
)
from fastmine._kernels.linear.losses import apply_loss
from fastmine._kernels.linear.tiles import (
    BY_ROW,
    Dense,
    add_multiple,
    dot,
    prefetch_row,
    row_number,
    row_step,
)
from fastmine._kernels.signatures import Float64s, Int64s, Matrix, Out
from fastmine._kernels.vectors import lane_sum, store

_FIRST_DECAY, _SECOND_DECAY = 0.9, 0.999
RING = 2 * LANES
AHEAD = 12  # Rows are fetched this long before their turn.


class Steps(NamedTuple):
    """Each column's rate and penalties."""

    rates: Float64s
    l1: Float64s
    l2: Float64s


class Epoch(NamedTuple):
    loss: int
    last: int  # The intercept's place.
    order: Int64s
    batch_size: int
    least_divisor: int  # A batch's gradient is divided by its size, or by this if it is more.
    targets: Float64s
    weights: Float64s  # Empty: ones.


class Iterate(NamedTuple):
    coef: Out[Matrix[Float64s]]
    gradient: Out[Matrix[Float64s]]  # Zero between batches.
    scores: Out[Float64s]  # A vector for each output, then the targets, then the weights.


class Adam(NamedTuple):
    """Running moments of the gradient. Empty for plain descent."""

    first: Out[Matrix[Float64s]]
    second: Out[Matrix[Float64s]]
    decays: Out[Float64s]  # Each decay to the power of the steps taken.
    epsilons: Float64s  # For each column.


@step(reassociate=True)
def gradient_step(value: Any, slope: Any, rate: Any, l2: Any) -> Any:
    """The smooth part of a step, for floats or vectors."""
    return value - rate * (slope + l2 * value)


@step
def proximal_step(value: Any, slope: Any, rate: Any, l1: Any, l2: Any) -> Any:
    return soft_threshold(gradient_step(value, slope, rate, l2), rate * l1)


@step
def _step_along(coef: Any, factor: float, vector: Any, steps: Steps) -> None:
    """Step one output's coefficients against the gradient `factor * vector`."""
    for at in range(0, len(coef), LANES):
        slope = lanes_at(vector, at) * every(factor)
        rate, l1, l2 = lanes_at(steps.rates, at), lanes_at(steps.l1, at), lanes_at(steps.l2, at)
        store(coef, at, proximal_step(lanes_at(coef, at), slope, rate, l1, l2))


@step
def _update(state: Iterate, steps: Steps, share: float) -> None:
    """Step against `share` times the gradient, and clear it."""
    for output in range(len(state.coef)):
        _step_along(state.coef[output], share, state.gradient[output], steps)
    for at in range(0, state.gradient.size, LANES):
        store(state.gradient, at, every(0.0))


@step
def update_adam(state: Iterate, steps: Steps, share: float, adam: Adam) -> None:
    adam.decays[0] = adam.decays[0] * _FIRST_DECAY if adam.decays[0] > 1e-20 else 0.0
    adam.decays[1] = adam.decays[1] * _SECOND_DECAY if adam.decays[1] > 1e-20 else 0.0
    first_scale, second_scale = every(1 / (1 - adam.decays[0])), every(1 / (1 - adam.decays[1]))
    n_outputs, width = state.coef.shape
    for output in range(n_outputs):
        for at in range(0, width, LANES):
            place = output * width + at
            value = lanes_at(state.coef, place)
            slope = lanes_at(state.gradient, place) * every(share) + lanes_at(steps.l2, at) * value
            first = _blend(adam.first, place, slope, _FIRST_DECAY) * first_scale
            second = _blend(adam.second, place, slope * slope, _SECOND_DECAY) * second_scale
            rate = lanes_at(steps.rates, at) / (square_root(second) + lanes_at(adam.epsilons, at))
            value = proximal_step(value, first, rate, lanes_at(steps.l1, at), every(0.0))
            store(state.coef, place, value)
            store(state.gradient, place, every(0.0))


@step
def _blend(means: Any, place: int, value: Any, decay: float) -> Any:
    mean = lanes_at(means, place) * every(decay) + value * every(1 - decay)
    mean = soft_threshold(mean, every(1e-290))  # Subnormal numbers are slow.
    store(means, place, mean)
    return mean


@step
def set_lane(vectors: Any, number: int, lane: int, value: float) -> None:
    """The first lane fills the vector, since loading one that was stored in parts stalls."""
    if lane:
        vectors[number * LANES + lane] = value
    else:
        store(vectors, number * LANES, every(value))


@step
def note_row(epoch: Epoch, position: int, scores: Any, n_outputs: int, lane: int) -> int:
    """Put a row's target and weight beside its scores, and give the row."""
    row, later = epoch.order[position], later_row(epoch, position, AHEAD)
    prefetch(epoch.targets, later)
    prefetch(epoch.weights, later if len(epoch.weights) else 0)
    set_lane(scores, n_outputs, lane, epoch.targets[row])
    set_lane(scores, n_outputs + 1, lane, epoch.weights[row] if len(epoch.weights) else 1.0)
    return row


@step
def later_row(epoch: Epoch, position: int, distance: int) -> int:
    return epoch.order[min(position + distance, len(epoch.order) - 1)]


@step
def score_to_slope(epoch: Epoch, scores: Any, n_outputs: int) -> None:
    target, weight = lanes_at(scores, n_outputs * LANES), lanes_at(scores, (n_outputs + 1) * LANES)
    apply_loss(epoch.loss, scores, (n_outputs, LANES), target, weight)


@step
def _read_row(X: Dense, epoch: Epoch, position: int, rows: Any) -> None:
    """Copy a centred row into the ring, and start fetching a later one."""
    prefetch_row(X, row_number(X, later_row(epoch, position, AHEAD)))
    width, row = len(X.addresses), row_number(X, later_row(epoch, position, 0))
    values = rows[position & (RING - 1)]
    if X.layout == BY_ROW:
        single, start = X.single[0], X.addresses[0] + row * X.row_bytes
        for first in range(0, width, LANES):
            at = min(first, width - LANES)
            raw = read_lanes(start + at * (4 if single else 8), single)
            store(values, at, raw - lanes_at(X.centre, at))
    else:
        for at in range(width):
            raw_value = read_one(X.addresses[at] + row * row_step(X, at), X.single[at])
            values[at] = raw_value - X.centre[at]


@kernel
def dense_epoch(
    X: Dense, epoch: Epoch, state: Iterate, steps: Steps, adam: Adam, rows: Out[Matrix[Float64s]]
) -> None:
    """Visit the rows in `epoch.order`. `rows` has room for RING of them, each ending in a one.

    Rows are copied well before their turn, so that no step waits for that.
    """
    n_outputs, width = state.coef.shape
    is_single_step = epoch.batch_size == 1 and len(adam.first) == 0
    for position in range(LANES):
        _read_row(X, epoch, position, rows)
    for batch in range(0, len(epoch.order), epoch.batch_size):
        end = min(batch + epoch.batch_size, len(epoch.order))
        for group in range(batch, end, LANES):
            count = min(LANES, end - group)
            for lane in range(count):
                note_row(epoch, group + lane, state.scores, n_outputs, lane)
                row = rows[(group + lane) & (RING - 1)]
                for output in range(n_outputs):
                    score = lane_sum(dot(row, state.coef[output], width))
                    set_lane(state.scores, output, lane, score)
            score_to_slope(epoch, state.scores, n_outputs)
            for lane in range(count):
                _read_row(X, epoch, group + lane + LANES, rows)
                row = rows[(group + lane) & (RING - 1)]
                for output in range(n_outputs):
                    slope = state.scores[output * LANES + lane]
                    if is_single_step:
                        _step_along(state.coef[output], slope, row, steps)
                    else:
                        add_multiple(state.gradient[output], slope, row, width)
        if len(adam.first):
            update_adam(state, steps, 1 / max(end - batch, epoch.least_divisor), adam)
        elif not is_single_step:
            _update(state, steps, 1 / max(end - batch, epoch.least_divisor))


@kernel
def shuffle(order: Out[Int64s], seed: int) -> None:
    """Fisher and Yates's shuffle, drawing from SplitMix64."""
    state = np.uint64(seed)
    for at in range(len(order) - 1, 0, -1):
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        other = min(int(np.int64(bits >> np.uint64(11)) * 2.0**-53 * (at + 1)), at)
        order[at], order[other] = order[other], order[at]
