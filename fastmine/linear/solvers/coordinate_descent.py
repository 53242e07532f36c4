"""A quadratic model with an L1 penalty, by coordinate descent on sparse columns.

Sweeps are cheap, but crawl along valleys. Extrapolation follows the few that are broad. The many
narrow ones, such as two words that nearly always come together, show as the coordinates that keep
moving, and those are solved for exactly.

Friedman, Hastie and Tibshirani, "Regularization paths for generalized linear models via
coordinate descent" (2010).
Bertrand and Massias, "Anderson acceleration of coordinate descent" (2021).
"""

import numpy as np

from fastmine._kernels.linear import coordinate
from fastmine._kernels.linear.coordinate import Block, Columns, Coordinates, Scales
from fastmine._kernels.linear.tiles import Sparse
from fastmine.linear.design.matrices import Floats, Indices, round_up
from fastmine.linear.objective import inner
from fastmine.linear.solvers.active_set import settle
from fastmine.linear.solvers.factors import Cholesky
from fastmine.linear.solvers.quadratic import Quadratic

_SWEEPS = 6  # In a round.
_SLOW = 0.1  # A round that leaves this share of the violation is followed by a block's solve.
_BLOCK_SIDE = 300
_PAIRS_PER_ENTRY, _FREE_PAIRS = 20, 1_000_000  # A block's Hessian then costs about a round.
_CERTAIN = 1e-12  # A row that is wrong with less probability has curvature only from rounding.
# A nearly certain row's curvature is a difference of numbers near 1, which rounding could make
# negative. This share is added to the larger.
_MARGIN = 1e-13


class ColumnModel:
    """The model on some coordinates. With one output, the intercept follows them unseen."""

    def __init__(self, model: Quadratic, X: Sparse, outputs: Indices, columns: Indices) -> None:
        """X has the data's columns, and then one of ones."""
        rows, gradient = model.rows, model.loss_gradient
        (n_outputs, n_rows), shares = rows.slopes.shape, rows.datafit.data.shares()
        if n_outputs > 1:
            probabilities = rows.probabilities() * (np.abs(rows.slopes).max(axis=0) > _CERTAIN)
            own = np.sqrt(probabilities * shares * (1 + _MARGIN))
            shared = probabilities * np.sqrt(shares)
        else:
            shared = rows.curvatures / rows.datafit.weight if rows.curvatures.size else shares[None]
            total = float(shared.sum()) * model.objective.fit_intercept
            self._unit = total**-0.5 if total else 0.0  # The intercept of unit curvature.
            own, shared = np.sqrt(shared), shared * self._unit
        n_entries = int((X.stops[columns] - X.starts[columns]).sum())
        n_entries += n_entries if n_outputs > 1 else len(columns)
        places = np.zeros(len(columns) + 1, np.int64), np.empty(len(columns), np.int64)
        entries = np.empty(n_entries, np.int32), np.empty(n_entries)
        self._X = Columns(*places, *entries, np.empty(len(columns)))
        coordinate.scale_columns(X, Scales(columns, outputs, own, shared), self._X)
        self.curvatures, self._n_added = self._X.curvatures, own.size
        self._image = np.zeros(own.size + (n_rows if n_outputs > 1 else 1))
        self._slopes = gradient[outputs, columns]
        if n_outputs == 1:
            self._drift = gradient[0, -1] * self._unit
            self._slopes -= self._X.values[self._X.splits] * self._drift

    def intercept_step(self) -> float:
        """How far a lone output's intercept has to follow the moves so far."""
        return -(self._drift + self._image[-1]) * self._unit

    def settle(self, point: Coordinates, goal: float, n_rounds: int) -> bool:
        """Move the point until no violation of optimality is above `goal`. Gives whether it is."""
        iterates, before = np.empty((_SWEEPS, len(point.values))), np.inf
        for _ in range(n_rounds):
            worst = coordinate.sweep(self._X, self._slopes, self._image, point, goal, iterates)
            if worst <= goal:
                return True
            self._try_move(point, _extrapolated(iterates, point.curvatures))
            if worst > _SLOW * before:
                moves = (iterates[-1] - iterates[-2]) ** 2 * point.curvatures
                self._solve_block(point, moves * (point.values != 0), goal)
            before = worst
        return False

    def _try_move(self, point: Coordinates, destination: Floats) -> None:
        """Go there if that lowers the model."""
        values, image, split = point.values, np.zeros_like(self._image), self._n_added
        moves = destination - values
        coordinate.add_image(self._X, moves, image)
        middle = self._image + image / 2
        rise = inner(middle[:split], image[:split]) - inner(middle[split:], image[split:])
        rise += inner(moves, self._slopes + point.l2 * (values + moves / 2))
        if rise + inner(point.l1, np.abs(destination) - np.abs(values)) < 0:
            self._image += image
            values[:] = destination

    def _solve_block(self, point: Coordinates, moves: Floats, goal: float) -> None:
        size = min(_BLOCK_SIDE, int(np.count_nonzero(moves)))
        while size > 1:
            chosen, n_rows = np.sort(np.argpartition(moves, -size)[-size:]), len(self._image)
            n_entries = int((self._X.offsets[chosen + 1] - self._X.offsets[chosen]).sum())
            places = np.zeros(n_rows + 1, np.int64), np.empty(n_rows, np.int64)
            block = Block(chosen, *places, np.empty(n_entries, np.int32), np.empty(n_entries))
            most_pairs = _PAIRS_PER_ENTRY * len(self._X.values) + _FREE_PAIRS
            if coordinate.count_pairs(self._X, block) <= most_pairs:
                break
            size //= 2
        else:
            return
        hessian, slopes = np.zeros((size, round_up(size, 8))), np.zeros(round_up(size, 8))
        coordinate.block_quadratic(self._X, self._slopes, self._image, block, hessian, slopes)
        values, l1, l2, positive, curvatures, noise = point
        penalty = l1[chosen], l2[chosen], positive
        part = Coordinates(values[chosen], *penalty, curvatures[chosen], noise[chosen])
        settle(hessian, slopes, part, goal / 100)
        destination = values.copy()
        destination[chosen] = part.values
        self._try_move(point, destination)


def _extrapolated(iterates: Floats, curvatures: Floats) -> Floats:
    """Where the sweeps are heading, by Anderson's method. Zeros stay, and no sign flips."""
    steps = (iterates[1:] - iterates[:-1]) * np.sqrt(curvatures)
    products = np.einsum("aj,bj->ab", steps, steps)
    factor = Cholesky(products, products.diagonal() * (1 + 1e-12), 0.0)
    shares = factor.solve(np.ones((1, len(steps))))[0]
    destination = np.einsum("a,aj->j", shares / (shares.sum() or 1.0), iterates[1:])
    return np.where(destination * iterates[-1] > 0, destination, 0.0)
