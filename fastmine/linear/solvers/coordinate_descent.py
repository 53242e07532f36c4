"""A quadratic model with an L1 penalty, by coordinate descent on its Hessian or on sparse columns.

Sweeps are cheap, but crawl along valleys. With the Hessian, the support is solved for exactly.
Without it, a search with momentum follows the few valleys that are broad. The many narrow ones,
such as two words that nearly always come together, show as the coordinates that keep moving, and
a Hessian is made for just those.

Friedman, Hastie and Tibshirani, "Regularization paths for generalized linear models via
coordinate descent" (2010).
Elad, Matalon and Zibulevsky, "Coordinate and subspace optimization methods for linear least
squares with non-quadratic regularization" (2007).
"""

from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastmine._kernels.linear import coordinate
from fastmine._kernels.linear.active_set import Support, improve
from fastmine._kernels.linear.coordinate import RUN, Block, Columns, Coordinates, Moves, Scales
from fastmine._kernels.linear.dense_epochs import shuffle
from fastmine._kernels.linear.tiles import axpy
from fastmine.linear.design.matrices import NO_FLOATS, Design, Floats, Indices, round_up
from fastmine.linear.objective import inner
from fastmine.linear.solvers.factors import empty_triangle
from fastmine.linear.solvers.quadratic import Quadratic

# "enough": another model has to follow anyway.
Outcome: TypeAlias = Literal["met", "enough", "missed"]

MOST_ROUNDS = 100
_RIDGE = 1e-13  # Keeps a support with dependent columns solvable.
_HESSIAN_ROUNDING = 1e-12  # With what centring sparse columns costs.
_PATIENCE = 150  # Sweeps in which the violation has to fall to a fifth.
_RELAXATION = 0.8  # Shorter moves depend less on their order, so momentum gains more.
# Two threads share sweeps that repay merging their images. More would undo each other's moves.
_ENTRIES_TO_SHARE, _ENTRIES_PER_ROW = 80_000, 2.5
# A sweep is the last once it gains these shares of the gain so far, and of the model's own error.
_OF_GAIN, _OF_ERROR = 0.04, 0.12
_ROUND, _SLOW = 6, 0.4  # Sweeps that leave this share of the violation call for a block's solve.
_BLOCK_SIDE, _BLOCK_SWEEPS = 300, 2  # It has paid if it gains as much as so many sweeps.
_CERTAIN = 1e-12  # A row that is wrong with less probability has curvature only from rounding.
# A nearly certain row's curvature is a difference of numbers near 1, which rounding could make
# negative. This share is added to the larger.
_MARGIN = 1e-13


def empty_support(size: int) -> Support:
    factor = empty_triangle(size, _RIDGE, is_floored=True)
    scratch = np.zeros((5, factor.below.shape[1]))
    return Support(factor, np.zeros(1, np.int64), np.zeros(size, bool), scratch[:2], *scratch[2:])


def settle(
    hessian: Floats,
    slopes: Floats,
    point: Coordinates,
    goal: float,
    support: Support | None = None,
    most_rounds: int = MOST_ROUNDS,
) -> bool:
    """Move the point and its slopes, which like the Hessian are `padded`, until no violation of
    optimality is above `goal`. Gives whether that was reached.
    """
    support = support or empty_support(len(point.values))
    start = point.values.copy()
    for _ in range(most_rounds):
        if improve(hessian, slopes, point, support, goal) <= goal:
            return True
        if point.positive:
            # Weights of indicators can rise together at no cost, and would follow for ever the
            # rounding that their own moves leave in the slopes.
            lengths = np.sqrt(point.curvatures)
            doubt = _HESSIAN_ROUNDING * inner(lengths, np.abs(point.values - start))
            point = point._replace(noise=np.maximum(point.noise, doubt * lengths))
    return False


class Goal(NamedTuple):
    """What leaves a small duality gap.

    One pull beyond the penalty has the whole dual point scaled down. One that falls short of it
    costs only in proportion to its own weight.
    """

    violation: float  # The most of the first kind.
    slack: float  # The sum of all violations times their weights.
    reach: float  # After more gain, another model has to follow. Infinite if none may.


class ColumnModel:
    """One model after another, on some coordinates. A lone output's intercept follows unseen."""

    def __init__(self, design: Design, n_outputs: int) -> None:
        self.design, self._data = design, design.compressed_columns(with_ones=n_outputs > 1)
        lengths = self._data.stops - self._data.starts
        self._lengths = 2 * lengths if n_outputs > 1 else lengths + 1
        self._room = np.empty(0, np.int32), NO_FLOATS  # Fresh memory costs more than filling it.
        self.n_sweeps = 0  # In the last descent.

    def load(self, model: Quadratic, outputs: Indices, columns: Indices) -> Floats:
        """Start on a model, and give the coordinates' curvatures."""
        rows, gradient, size = model.rows, model.loss_gradient, len(columns)
        (n_outputs, n_rows), datafit = rows.slopes.shape, rows.datafit
        if n_outputs > 1:
            probabilities = rows.probabilities() * (np.abs(rows.slopes).max(axis=0) > _CERTAIN)
            own = np.sqrt(probabilities * datafit.data.shares() * (1 + _MARGIN))
            shared = probabilities * np.sqrt(datafit.data.shares())
        else:
            own = (
                rows.curvatures if rows.curvatures.size else np.ones((1, n_rows))
            ) / datafit.weight
            total = float(own.sum()) * model.objective.fit_intercept
            self._unit = total**-0.5 if total else 0.0  # The intercept of unit curvature.
            own, shared = np.sqrt(own, out=own), np.array([[self._unit]])
        self._roots, offsets = own.ravel(), np.append(0, self._lengths[columns].cumsum())
        if offsets[-1] > len(self._room[0]):
            self._room = np.empty(2 * offsets[-1], np.int32), np.empty(2 * offsets[-1])
        self._X = X = Columns(offsets, np.empty(size, np.int64), *self._room, np.empty(size))
        is_shared = offsets[-1] > _ENTRIES_TO_SHARE + _ENTRIES_PER_ROW * own.size
        self._n_parts = min(self.design.pool.n_threads, 1 + int(is_shared))
        fill = partial(
            coordinate.scale_columns, self._data, Scales(columns, outputs, own, shared), X
        )
        self.design.pool.map(fill, self._split(np.arange(size), offsets[1:]))
        slopes, moves = gradient[outputs, columns], np.zeros((2, size))
        if n_outputs == 1:
            self._drift = gradient[0, -1] * self._unit
            slopes -= X.values[X.splits] * self._drift
        images = np.zeros((2 + self._n_parts, own.size + (n_rows if n_outputs > 1 else 1)))
        self._moves = Moves(slopes, own.size, images[0], moves[0], images[1], moves[1], images[2])
        self._others = [self._moves._replace(image=image) for image in images[3:]]
        return X.curvatures

    def _split(self, work: Indices, ends: Indices) -> list[Indices]:
        """A part for each thread, given the entries up to the end of each piece of work."""
        middle = ends.searchsorted(ends[-1] // 2) + 1
        return [work[:middle], work[middle:]] if self._n_parts > 1 else [work]

    def intercept_step(self) -> float:
        """How far a lone output's intercept has to follow the moves so far."""
        return -(self._drift + self._moves.image[-1]) * self._unit

    def descend(self, point: Coordinates, goal: Goal) -> Outcome:
        """Move the point towards the goal."""
        firsts = np.arange(0, len(point.values), RUN)
        runs, lengths = firsts // RUN, np.diff(self._X.offsets[np.append(firsts, -1)])
        total, may_shrink, before, next_block = 0.0, True, np.inf, 0
        turn, deadline, lowest = 0, _PATIENCE, np.inf
        while turn < deadline:
            shuffle(runs, turn)
            self.n_sweeps = turn + 1
            parts = self._split(runs, lengths[runs].cumsum())
            gain, worst, slack = self._sweep(point, parts, may_shrink)
            if worst <= goal.violation and slack <= goal.slack:
                return "met"
            if (excess := max(worst, goal.violation * slack / (goal.slack or 1.0))) < lowest / 5:
                lowest, deadline = excess, turn + _PATIENCE
            # With slack to spare, a few pulls can be brought under the penalty and left there.
            may_shrink = slack > (goal.slack / 5 if may_shrink else goal.slack)
            gain += coordinate.accelerate(self._X, self._moves, point)
            total += gain
            is_due = gain <= _OF_GAIN * total and (gain > goal.slack or turn % _ROUND == 0)
            if is_due and self._has_done_enough(goal, gain, total):
                return "enough"
            if turn % _ROUND == 0:
                if worst > _SLOW * before and turn >= next_block:
                    has_paid = self._solve_block(point, goal) > _BLOCK_SWEEPS * gain
                    next_block = turn if has_paid else 2 * turn
                before = worst
            turn += 1
        return "missed"

    def _has_done_enough(self, goal: Goal, gain: float, total: float) -> bool:
        """Whether another model has to follow, and would gain far more than the last sweep."""
        if goal.reach in (0, np.inf):
            return not goal.reach
        error = coordinate.log_loss_error(self._moves.image, self._roots, goal.violation)
        is_outgrown = total > goal.reach or error > 2 * goal.slack
        return is_outgrown and gain <= _OF_ERROR * max(error, goal.slack)

    def _sweep(self, point: Coordinates, parts: list[Indices], may_shrink: bool) -> list[float]:
        """The gain, the worst violation and the slack. No thread sees the other's moves."""
        found, relaxation = np.empty((len(parts), 3)), _RELAXATION if may_shrink else 1.0

        def sweep(part: int) -> None:
            moves, job = self._others[part - 1] if part else self._moves, parts[part]
            if part:
                moves.image[:] = moves.old_image
            coordinate.sweep(self._X, moves, point, job, relaxation, may_shrink, found[part])
            if part:
                axpy(-1.0, moves.old_image, moves.image)

        self.design.pool.map(sweep, range(len(parts)))
        for other in self._others:
            axpy(1.0, other.image, self._moves.image)
        gains, violations, slacks = found.T.tolist()
        return [sum(gains), max(violations), sum(slacks)]

    def _solve_block(self, point: Coordinates, goal: Goal) -> float:
        """For as many of the fastest coordinates as the time allows. Gives the gain."""
        X, moves, (values, l1, l2, positive, curvatures, noise) = self._X, self._moves, point
        speeds, size = moves.momentum**2 * curvatures * (values != 0), min(_BLOCK_SIDE, len(values))
        chosen = np.argpartition(speeds, -size)[-size:]
        chosen, room = chosen[np.argsort(-speeds[chosen])], int(X.offsets[-1]) // 10 + 10_000
        heads, (links, members) = (
            np.zeros(len(moves.image), np.int32),
            np.empty((2, room), np.int32),
        )
        hessian, slopes = np.zeros((size, round_up(size, 8))), np.zeros(round_up(size, 8))
        block = Block(chosen, heads, links, members, np.empty(room), most_pairs=5 * room)
        at = chosen[: coordinate.block_quadratic(X, moves, block, hessian, slopes)]
        part = Coordinates(values[at], l1[at], l2[at], positive, curvatures[at], noise[at])
        old, new, first_slopes = values[at], part.values, slopes[: len(at)].copy()
        settle(hessian, slopes, part, goal.violation / 100)
        coordinate.add_image(X, at, new - old, moves.image)
        added, taken = np.split(moves.image - moves.old_image, [moves.n_added])
        rise = (inner(added, added) - inner(taken, taken)) / 2  # The Hessian has fewer digits.
        rise += inner(first_slopes + part.l2 * (old + new) / 2, new - old)
        rise += inner(part.l1, np.abs(new) - np.abs(old))
        if rise < 0:
            moves.old_image[:], values[at] = moves.image, new
        moves.image[:] = moves.old_image
        return -rise
