"""Epochs of stochastic, mini-batch and Adam descent, with proximal steps for L1.

Coefficients have a row for each output: the columns, the intercept, then padding to a multiple
of 8.
"""

from math import expm1, log1p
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
from fastmine._kernels.linear.passes import add_sparse, sparse_dot
from fastmine._kernels.linear.tiles import (
    BY_ROW,
    Dense,
    Sparse,
    add_multiple,
    dot,
    prefetch_row,
    row_number,
    row_step,
)
from fastmine._kernels.signatures import Float64s, Int64s, Matrix, Out
from fastmine._kernels.vectors import lane_sum, store

_FIRST_DECAY, _SECOND_DECAY = 0.9, 0.999
_SERIES_TERMS = tuple((1 / (power + 1), float(power)) for power in range(6, 0, -1))
RING = 2 * LANES
_AHEAD = 12  # Rows are fetched this long before their turn.


class Steps(NamedTuple):
    """Each column's rate and penalties."""

    rates: Float64s
    l1: Float64s
    l2: Float64s


class Epoch(NamedTuple):
    loss: int
    order: Int64s
    batch_size: int
    least_divisor: int  # A batch's gradient is divided by its size, or by this if it is more.
    targets: Float64s
    weights: Float64s  # Empty: ones.


class State(NamedTuple):
    coef: Out[Matrix[Float64s]]
    gradient: Out[Matrix[Float64s]]  # Zero between batches.
    scores: Out[Float64s]  # A vector for each output, then the targets, then the weights.


class Adam(NamedTuple):
    """Running moments of the gradient. Empty for plain descent."""

    first: Out[Matrix[Float64s]]
    second: Out[Matrix[Float64s]]
    decays: Out[Float64s]  # Each decay to the power of the steps taken.
    floors: Float64s  # Each column's epsilon.


@step
def _descend(value: Any, slope: Any, rate: Any, l1: Any, l2: Any) -> Any:
    return soft_threshold(value - rate * (slope + l2 * value), rate * l1)


@step
def _step_along(coef: Any, factor: float, vector: Any, steps: Steps) -> None:
    """Step one output's coefficients against the gradient `factor * vector`."""
    for at in range(0, len(coef), LANES):
        slope = lanes_at(vector, at) * every(factor)
        rate, l1, l2 = lanes_at(steps.rates, at), lanes_at(steps.l1, at), lanes_at(steps.l2, at)
        store(coef, at, _descend(lanes_at(coef, at), slope, rate, l1, l2))


@step
def _update(state: State, steps: Steps, share: float) -> None:
    """Step against `share` times the gradient, and clear it."""
    for output in range(len(state.coef)):
        _step_along(state.coef[output], share, state.gradient[output], steps)
    for at in range(0, state.gradient.size, LANES):
        store(state.gradient, at, every(0.0))


@step
def _update_adam(state: State, steps: Steps, share: float, adam: Adam) -> None:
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
            rate = lanes_at(steps.rates, at) / (square_root(second) + lanes_at(adam.floors, at))
            value = _descend(value, first, rate, lanes_at(steps.l1, at), every(0.0))
            store(state.coef, place, value)
            store(state.gradient, place, every(0.0))


@step
def _blend(means: Any, place: int, value: Any, decay: float) -> Any:
    mean = lanes_at(means, place) * every(decay) + value * every(1 - decay)
    mean = soft_threshold(mean, every(1e-290))  # Subnormal numbers are slow.
    store(means, place, mean)
    return mean


@kernel
def batch_step(state: State, steps: Steps) -> None:
    """One step of batch descent, from a gradient that a pass has left in `state`."""
    _update(state, steps, 1.0)


@step
def _set_lane(vectors: Any, number: int, lane: int, value: float) -> None:
    """The first lane fills the vector, since loading one that was stored in parts stalls."""
    if lane:
        vectors[number * LANES + lane] = value
    else:
        store(vectors, number * LANES, every(value))


@step
def _note_row(epoch: Epoch, position: int, state: State, lane: int) -> int:
    """Put a row's target and weight beside its scores, and give the row."""
    row, later = epoch.order[position], _later_row(epoch, position, _AHEAD)
    prefetch(epoch.targets, later)
    prefetch(epoch.weights, later if len(epoch.weights) else 0)
    _set_lane(state.scores, len(state.coef), lane, epoch.targets[row])
    _set_lane(
        state.scores, len(state.coef) + 1, lane, epoch.weights[row] if len(epoch.weights) else 1.0
    )
    return row


@step
def _later_row(epoch: Epoch, position: int, distance: int) -> int:
    return epoch.order[min(position + distance, len(epoch.order) - 1)]


@step
def _score_to_slope(epoch: Epoch, state: State) -> None:
    place = len(state.coef) * LANES
    target, weight = lanes_at(state.scores, place), lanes_at(state.scores, place + LANES)
    apply_loss(epoch.loss, state.scores, (len(state.coef), LANES), target, weight)


@step
def _read_row(X: Dense, epoch: Epoch, position: int, rows: Any) -> None:
    """Copy a centred row into the ring, and start fetching a later one."""
    prefetch_row(X, row_number(X, _later_row(epoch, position, _AHEAD)))
    width, row = len(X.addresses), row_number(X, _later_row(epoch, position, 0))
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
    X: Dense, epoch: Epoch, state: State, steps: Steps, adam: Adam, rows: Out[Matrix[Float64s]]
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
                _note_row(epoch, group + lane, state, lane)
                row = rows[(group + lane) & (RING - 1)]
                for output in range(n_outputs):
                    score = lane_sum(dot(row, state.coef[output], width))
                    _set_lane(state.scores, output, lane, score)
            _score_to_slope(epoch, state)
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
            _update_adam(state, steps, 1 / max(end - batch, epoch.least_divisor), adam)
        elif not is_single_step:
            _update(state, steps, 1 / max(end - batch, epoch.least_divisor))


@kernel
def sparse_epoch(
    X: Sparse, epoch: Epoch, state: State, steps: Steps, adam: Adam, done: Out[Int64s]
) -> None:
    """As `dense_epoch`. Plain descent touches only a batch's own columns.

    `done` has a zero for each column and the intercept. It counts the batches whose penalty a
    column has had; the rest are made up in one go when the column is next needed.
    """
    n_outputs, last, number = len(state.coef), len(done) - 1, 0
    is_lazy = len(adam.first) == 0
    for batch in range(0, len(epoch.order), epoch.batch_size):
        end = min(batch + epoch.batch_size, len(epoch.order))
        share = 1 / max(end - batch, epoch.least_divisor)
        for group in range(batch, end, LANES):
            count = min(LANES, end - group)
            for lane in range(count):
                _prefetch_sparse(X, epoch, group + lane)
                row = _note_row(epoch, group + lane, state, lane)
                for entry in range(X.starts[row], X.stops[row] if is_lazy else 0):
                    _catch_up(state.coef, steps, done, X.columns[entry], number)
                for output in range(n_outputs):
                    score = state.coef[output, last] + sparse_dot(X, row, state.coef[output])
                    _set_lane(state.scores, output, lane, score)
            _score_to_slope(epoch, state)
            for lane in range(count):
                for output in range(n_outputs):
                    slope = state.scores[output * LANES + lane]
                    add_sparse(state.gradient[output], slope, X, epoch.order[group + lane])
                    state.gradient[output, last] += slope
        number += 1
        if is_lazy:
            for row in epoch.order[batch:end]:
                for entry in range(X.starts[row], X.stops[row]):
                    if done[X.columns[entry]] < number:
                        done[X.columns[entry]] = number
                        _update_column(state, steps, share, X.columns[entry])
            _update_column(state, steps, share, last)
        else:
            _update_adam(state, steps, share, adam)
    for column in range(last if is_lazy else 0):
        _catch_up(state.coef, steps, done, column, number)


@step
def _prefetch_sparse(X: Sparse, epoch: Epoch, position: int) -> None:
    prefetch(X.starts, _later_row(epoch, position, _AHEAD))
    entry = X.starts[_later_row(epoch, position, _AHEAD // 2)]
    prefetch(X.columns, entry)
    prefetch(X.columns, entry + 15)
    prefetch(X.values, entry)
    prefetch(X.values, entry + 8)
    prefetch(X.values, entry + 15)


@step
def _update_column(state: State, steps: Steps, share: float, at: int) -> None:
    for output in range(len(state.coef)):
        value, slope = state.coef[output, at], state.gradient[output, at] * share
        state.coef[output, at] = _descend(value, slope, steps.rates[at], steps.l1[at], steps.l2[at])
        state.gradient[output, at] = 0.0


@step
def _catch_up(coef: Any, steps: Steps, done: Any, at: int, number: int) -> None:
    """Take the steps that a column has missed, in which its gradient was zero."""
    missed, rate = number - done[at], steps.rates[at]
    done[at] = number
    decay = rate * steps.l2[at]
    # The sum of (1 - decay)^k over the steps. Mostly its binomial series is short.
    if missed * decay < 0.02:
        reach = 1.0
        for inverse, power in _SERIES_TERMS:
            reach = 1 - (missed - power) * decay * inverse * reach
        reach *= missed
    else:
        reach = -expm1(missed * log1p(-decay)) / decay
    for output in range(len(coef)):
        coef[output, at] = _descend(coef[output, at], 0.0, rate * reach, steps.l1[at], steps.l2[at])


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
