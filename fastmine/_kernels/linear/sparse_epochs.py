"""Epochs of descent on sparse rows. All but Adam's touch only the columns of each batch.

`state.scores` has room for a whole batch, in groups of LANES rows.

Bottou, "Stochastic gradient descent tricks" (2012).
"""

from typing import Any

from fastmine._kernels.intrinsics import prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.dense_epochs import (
    AHEAD,
    Adam,
    Epoch,
    Iterate,
    Steps,
    gradient_step,
    later_row,
    note_row,
    proximal_step,
    score_to_slope,
    set_lane,
    update_adam,
)
from fastmine._kernels.linear.floats import LANES, soft_threshold
from fastmine._kernels.linear.passes import add_sparse, sparse_dot
from fastmine._kernels.linear.tiles import Sparse
from fastmine._kernels.signatures import Float64s, Int32s, Out

_SMALLEST_SCALE = 1e-100


@kernel
def count_entries(columns: Int32s, counts: Out[Float64s]) -> None:
    for column in columns:
        counts[column] += 1.0


@step
def _prefetch_rows(X: Sparse, epoch: Epoch, position: int) -> None:
    prefetch(X.starts, later_row(epoch, position, AHEAD))
    entry = X.starts[later_row(epoch, position, AHEAD // 2)]
    for offset in range(0, 48, 16):
        prefetch(X.columns, entry + offset)
        prefetch(X.values, entry + offset)
        prefetch(X.values, entry + offset + 8)


@step
def _find_slopes(X: Sparse, epoch: Epoch, state: Iterate, batch: int, scale: float) -> int:
    """Work out a batch's slopes, with the columns' coefficients times `scale`. Give its end."""
    end, n_outputs = min(batch + epoch.batch_size, len(epoch.order)), len(state.coef)
    for group in range(batch, end, LANES):
        scores = state.scores[(group - batch) * (n_outputs + 2) :]
        for lane in range(min(LANES, end - group)):
            _prefetch_rows(X, epoch, group + lane)
            row = note_row(epoch, group + lane, scores, n_outputs, lane)
            for output in range(n_outputs):
                coef = state.coef[output]
                set_lane(scores, output, lane, coef[epoch.last] + scale * sparse_dot(X, row, coef))
        score_to_slope(epoch, scores, n_outputs)
    return end


@step
def _slope(state: Iterate, at: int, output: int) -> float:
    """That of the row at this place in the batch."""
    lane = at & (LANES - 1)
    return state.scores[(at - lane) * (len(state.coef) + 2) + output * LANES + lane]


@kernel
def shared_epoch(X: Sparse, epoch: Epoch, state: Iterate, steps: Steps) -> None:
    """Descent in which a column's penalty is shared among the rows that have it.

    `steps` is for one entry, and has no `l1` if there is none.
    """
    if epoch.batch_size == 1 and len(state.coef) == 1:
        _single_steps(X, epoch, state.coef[0], state.scores, steps)
        return
    for batch in range(0, len(epoch.order), epoch.batch_size):
        for position in range(batch, _find_slopes(X, epoch, state, batch, 1.0)):
            for output in range(len(state.coef)):
                coef, slope = state.coef[output], _slope(state, position - batch, output)
                coef[epoch.last] -= steps.rates[epoch.last] * slope
                _step_entries(coef, slope, X, epoch.order[position], steps)


@step
def _single_steps(X: Sparse, epoch: Epoch, coef: Any, scores: Any, steps: Steps) -> None:
    """The same for one row and one output. Each step waits for the last, so every cycle shows."""
    intercept = coef[epoch.last]
    for position in range(len(epoch.order)):
        _prefetch_rows(X, epoch, position)
        row = note_row(epoch, position, scores, 1, 0)
        set_lane(scores, 0, 0, intercept + sparse_dot(X, row, coef))
        score_to_slope(epoch, scores, 1)
        intercept -= steps.rates[epoch.last] * scores[0]
        _step_entries(coef, scores[0], X, row, steps)
    coef[epoch.last] = intercept


@step
def _step_entries(coef: Any, slope: float, X: Sparse, row: int, steps: Steps) -> None:
    rates, l1, l2 = steps
    entry, stop = X.starts[row], X.stops[row]
    if len(l1):
        while entry < stop:
            at = X.columns[entry]
            coef[at] = proximal_step(coef[at], slope * X.values[entry], rates[at], l1[at], l2[at])
            entry += 1
    while entry < stop:
        at = X.columns[entry]
        coef[at] = gradient_step(coef[at], slope * X.values[entry], rates[at], l2[at])
        entry += 1


@kernel
def lazy_epoch(X: Sparse, epoch: Epoch, state: Iterate, steps: Steps, paid: Out[Float64s]) -> None:
    """The steps of `dense_epoch`, where all columns have one rate.

    L2 shrinks one scale that stands outside the coefficients. L1 adds to a running threshold,
    and a column makes up what it has not `paid` of that when it is next needed.
    """
    rate, l1, l2 = steps.rates[0], steps.l1[0], steps.l2[0]
    scale, owed = 1.0, 0.0
    for batch in range(0, len(epoch.order), epoch.batch_size):
        if l1:
            for row in epoch.order[batch : batch + epoch.batch_size]:
                for entry in range(X.starts[row], X.stops[row]):
                    _pay(state.coef, X.columns[entry], paid, owed)
        end = _find_slopes(X, epoch, state, batch, scale)
        scale = gradient_step(scale, 0.0, rate, l2)
        owed += rate * l1 / scale
        share = 1 / (end - batch)
        for position in range(batch, end):
            for output in range(len(state.coef)):
                coef, slope = state.coef[output], _slope(state, position - batch, output)
                coef[epoch.last] -= steps.rates[epoch.last] * share * slope
                add_sparse(coef, -rate * share / scale * slope, X, epoch.order[position])
        if scale < _SMALLEST_SCALE or end == len(epoch.order):
            _settle(state.coef, paid, owed, scale)
            scale, owed = 1.0, 0.0


@step
def _pay(coef: Any, at: int, paid: Any, owed: float) -> None:
    for output in range(len(coef)):
        coef[output, at] = soft_threshold(coef[output, at], owed - paid[at])
    paid[at] = owed


@step
def _settle(coef: Any, paid: Any, owed: float, scale: float) -> None:
    """Bring every column up to date."""
    for at in range(len(paid)):
        _pay(coef, at, paid, owed)
        paid[at] = 0.0
        for output in range(len(coef)):
            coef[output, at] *= scale


@kernel
def adam_epoch(X: Sparse, epoch: Epoch, state: Iterate, steps: Steps, adam: Adam) -> None:
    """Momentum moves a coefficient whether or not the batch has its column."""
    for batch in range(0, len(epoch.order), epoch.batch_size):
        end = _find_slopes(X, epoch, state, batch, 1.0)
        for position in range(batch, end):
            for output in range(len(state.coef)):
                gradient, slope = state.gradient[output], _slope(state, position - batch, output)
                gradient[epoch.last] += slope
                add_sparse(gradient, slope, X, epoch.order[position])
        update_adam(state, steps, 1 / max(end - batch, epoch.least_divisor), adam)
