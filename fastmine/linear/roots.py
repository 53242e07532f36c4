"""Triangular roots of Gram matrices, as accurate as a QR factorisation of the rows would be.

A Gram matrix squares the condition number: where two columns agree to 8 digits, it keeps nothing
of their difference. So each nearly dependent column is replaced by its residual on those before
it, which is measured again on the rows. That takes a pass for those few columns, and no more.
Where that is not enough, as for samples of a smooth curve, the rows get a pivoted QR after all.

Yamamoto and others, "Roundoff error analysis of the CholeskyQR2 algorithm" (2015).
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Floats, Indices
from fastmine.linear.design.products import combine_rows, scores, with_intercepts
from fastmine.linear.solvers.factors import EPSILON, Cholesky, orthonormal, scales_of

WORST_CONDITION = 1e9  # Of a Gram matrix that is taken at its word.

_DEPENDENT, _CORRELATED, _BARELY_KNOWN = 1e-7, 1e-2, 1e-11  # What is left of a column's square.
_ROUNDING = 1e3 * EPSILON  # Of a sum. A cell is rounded only once, so its mean counts for less.
_NEAR_ROUNDING, _SIGNIFICANT = 1e3, 4  # Times a column's own rounding; a t statistic.
_HARMLESS = 500  # Times its own rounding, what a column may lose by counting as dependent.
_SLIGHT = 1e-7  # A smaller part in a dependence is left out, if that still holds without it.
_MOST_ROUNDS = 12
_MOST_IMAGE_CELLS = 1 << 23
_MIXING = np.array([1.0, 2.3, 3.7, 5.1])
_TOO_COLLINEAR = (
    "The columns are too nearly collinear for the moments that this model's fit kept. "
    "Give the first rows to partial_fit of a new model instead."
)


class RootRows(NamedTuple):
    """Rows whose Gram matrix is `root.T @ root` plus the squares of `diagonal`."""

    root: Floats
    diagonal: Any = 0.0

    def parts(self, height: int) -> list["RootRows"]:
        return [self]

    def images(self, directions: Floats) -> Floats:
        """Each direction's product with each row."""
        return np.hstack([directions @ self.root.T, directions * self.diagonal])

    def products(self, images: Floats) -> Floats:
        """Each image's product with each column."""
        return images[:, : len(self.root)] @ self.root + images[:, len(self.root) :] * self.diagonal

    def as_root(self) -> Floats:
        return np.vstack([self.root, np.eye(self.root.shape[1]) * self.diagonal])


class CentredRows(NamedTuple):
    """The same for weighted features and targets, each row less the mean of its group."""

    data: Dataset  # Centred near the means.
    offsets: Floats  # Each group's mean, from that centre.
    groups: Indices

    @classmethod
    def of(cls, data: Dataset, origin: Floats, offsets: Floats, groups: Any) -> "CentredRows":
        width = data.design.n_columns
        targets = data.targets[: len(origin) - width] - origin[width:, None]
        centred = Dataset(data.design.centred_at(origin[:width]), targets, data.weights)
        return cls(centred, offsets, np.broadcast_to(groups, data.design.n_rows))

    @property
    def _scales(self) -> Any:
        return np.sqrt(self.data.weights) if len(self.data.weights) else 1.0

    def parts(self, height: int) -> Iterator["CentredRows"]:
        n_rows = len(self.groups)
        for rows in np.array_split(np.arange(n_rows), -(-n_rows // height)):
            data = self.data if len(rows) == n_rows else self.data.take_rows(rows)
            yield CentredRows(data, self.offsets, self.groups[rows])

    def images(self, directions: Floats) -> Floats:
        weights, of_targets = np.hsplit(directions, [self.data.design.n_columns])
        images = scores(self.data.design, with_intercepts(weights, 0.0))
        images -= (directions @ self.offsets.T)[:, self.groups if len(self.offsets) > 1 else [0]]
        if of_targets.any():
            images += np.einsum("kt,ti->ki", of_targets, self.data.targets)
        images *= self._scales
        return images

    def products(self, images: Floats) -> Floats:
        images = images * self._scales
        with_targets = np.einsum("ki,ti->kt", images, self.data.targets)
        products = np.hstack([combine_rows(self.data.design, images)[:, :-1], with_targets])
        totals = [np.bincount(self.groups, image, len(self.offsets)) for image in images]
        return products - np.array(totals) @ self.offsets

    def as_root(self) -> Floats:
        columns = np.vstack([self.data.design.block(0, len(self.groups)), self.data.targets])
        return ((columns - self.offsets[self.groups].T) * self._scales).T


Rows: TypeAlias = RootRows | CentredRows


def precise_factor(
    gram: Floats,
    mean_squares: Any,
    rows_of: Callable[[], Rows | None],
    n_features: int | None = None,
    pool: Pool | None = None,
) -> Cholesky:
    """The factor, in which a column is dependent only if the rows show it to be so to rounding.

    `mean_squares` is what centring took off the diagonal. The rows are asked for only if needed.
    Any columns after `n_features` come last in the factor too.
    """
    factor = Cholesky(gram, gram.diagonal(), _DEPENDENT, pool=pool)
    lengths = _ROUNDING * np.sqrt(gram.diagonal() + mean_squares / 1e4)
    if not len(doubtful := _doubtful(factor, lengths)):
        return factor
    if (rows := rows_of()) is None:
        return _from_gram_alone(gram)
    are_left_out = factor.is_dependent[doubtful].all() and factor.condition() <= WORST_CONDITION
    if are_left_out and _are_rounding(rows, factor.null_directions(pool), lengths):
        return factor

    directions = factor.residual_directions(doubtful, pool)
    basis, replaced = np.eye(len(gram)), doubtful  # Each column, in terms of the first ones.
    for _ in range(_MOST_ROUNDS):
        basis[doubtful], replaced = directions, np.union1d(replaced, doubtful)
        measured = _remeasured(gram, rows, replaced, basis[replaced], lengths)
        if measured is None:
            break
        factor = Cholesky(measured, measured.diagonal(), _DEPENDENT, pool=pool)
        if not len(doubtful := _doubtful(factor, _roundings(basis, lengths))):
            lower = factor.lower()
            for at in replaced:
                lower[at] -= basis[at, :at] @ lower[:at]
            # Undoing many rounds of replacements can magnify their rounding.
            errors = np.abs(lower[replaced] @ lower.T - gram[replaced])
            if (errors <= _HARMLESS / _ROUNDING * np.outer(lengths[replaced], lengths)).all():
                return Cholesky.of_lower(lower)
            break
        directions = factor.residual_directions(doubtful, pool) @ basis
    return _pivoted(rows, lengths * (gram.diagonal() > 0), n_features or len(gram))


def _pivoted(rows: Rows, lengths: Floats, n_features: int) -> Cholesky:
    """By Gram-Schmidt, next taking the feature that has most left, in units of its rounding."""
    size = len(lengths)
    root: Any = np.empty((0, size))
    for part in rows.parts(max(_MOST_IMAGE_CELLS // size, size)):
        root = np.linalg.qr(np.vstack([root, part.as_root()]), "r")
    units = scales_of(lengths**2)[:, None]
    left, lower = root.T / units * (lengths > 0)[:, None], np.zeros((size, size))
    order = np.arange(size)
    for at in range(size):
        rivals = left[at : max(n_features, at + 1)]
        best = at + np.einsum("ij,ij->i", rivals, rivals).argmax()
        order[[at, best]], left[[at, best]] = order[[best, at]], left[[best, at]]
        if (length := np.linalg.norm(left[at])) > 1:
            axis = left[at] / length
            lower[order[at:], order[at]] = parts = left[at:] @ axis
            left[at:] -= np.outer(parts, axis)
    return Cholesky.of_lower(lower * units, order)


def without_rounding(factor: Cholesky, lengths: Floats, n_rows: int) -> Cholesky:
    """The factor of features and targets, less what the features differ by only in rounding.

    Each feature may be off by its part of `lengths`. A difference that predicts a target stays.
    """
    size, pivots = len(lengths), factor.pivots()
    columns = np.flatnonzero((pivots[:size] > 0) & (pivots[:size] < _NEAR_ROUNDING * lengths))
    if not len(columns):
        return factor
    root = factor.lower().T
    errors = (root[size:, size:] ** 2).sum(axis=0) / max(n_rows - size, 1)
    columns = columns[(root[columns, size:] ** 2 <= _SIGNIFICANT**2 * errors).all(axis=1)]
    null = factor.residual_directions(columns)[:, :size]
    limits = _roundings(null, lengths)
    # Other columns fit a little of the rounding by chance, and have no part in the dependence.
    null[np.abs(null) * factor.diagonal[:size] ** 0.5 <= 10 * limits[:, None]] = 0.0
    null = null[null.any(axis=1) & (np.linalg.norm(null @ root[:, :size].T, axis=1) <= limits)]
    if not len(used := np.flatnonzero(null.any(axis=0))):
        return factor
    basis = np.linalg.qr(null[:, used].T)[0]
    root[:, used] -= root[:, used] @ basis @ basis.T
    return precise_factor(root.T @ root, 0.0, lambda: RootRows(root), size)


def with_exact_dependences(root: Floats, mean_squares: Any) -> Floats:
    """Rounding gives every column a tiny part in a dependence, such as that of indicators.

    Under a constraint, huge weights along it could then stand in for a weight that is forbidden.
    """
    if len(root) <= root.shape[1]:  # These are the rows themselves, and no factor of them.
        return root
    factor = precise_factor(root.T @ root, mean_squares, lambda: RootRows(root))
    if not len(null := factor.null_directions()):
        return root
    scales = scales_of(factor.diagonal)
    root, null = root / scales, null * scales
    null /= np.abs(null).max(axis=1, keepdims=True)
    plain = np.where(np.abs(null) > _SLIGHT, null, 0.0)
    holds = np.linalg.norm(plain @ root.T, axis=1, keepdims=True) <= _HARMLESS * _ROUNDING
    null = orthonormal(np.where(holds, plain, null), np.ones(len(scales)))
    return (root - root @ null.T @ null) * scales


def _doubtful(factor: Cholesky, roundings: Floats) -> Indices:
    """The columns with no more left than their rounding, and those ill-conditioned together.

    Both at once, as a residual on ill-conditioned columns cannot be found.
    """
    diagonal = factor.triangle.diagonal
    is_doubtful = (factor.pivots() <= roundings) & (diagonal > 0)
    if factor.condition() > WORST_CONDITION:
        left = factor.triangle.reciprocals**2 * diagonal
        is_doubtful |= left > max(left.max() ** 0.5, 1 / _CORRELATED)
    return np.flatnonzero(is_doubtful)


def _roundings(directions: Floats, lengths: Floats) -> Floats:
    """The length of each one's image, if the columns are off by `lengths`."""
    return np.linalg.norm(directions * lengths, axis=1)


def _are_rounding(rows: Rows, directions: Floats, lengths: Floats) -> bool:
    """A few mixtures stand for all the directions, as any that varies spoils each."""
    mixtures = directions / _roundings(directions, lengths)[:, None]
    if len(directions) > len(_MIXING):
        mixtures = np.cos(np.outer(_MIXING, np.arange(1, len(directions) + 1) ** 2)) @ mixtures
    images = rows.images(mixtures)
    return np.einsum("ki,ki->k", images, images).max() <= 1


def _remeasured(
    gram: Floats, rows: Rows, columns: Indices, directions: Floats, lengths: Floats
) -> Floats | None:
    """The Gram matrix with each direction's image in place of its column, or zero if rounding.

    None if a real part of a column is lost in the rounding of the huge multiples of those before.
    """
    products = np.zeros_like(directions)
    for part in rows.parts(_MOST_IMAGE_CELLS // len(columns) + 1):
        images = part.images(directions)
        more = part.products(images)
        more[:, columns] = images @ images.T
        products += more
    squares = products[:, columns].diagonal()
    is_zero = squares <= _roundings(directions, lengths) ** 2
    if (is_zero & (squares > (_HARMLESS * lengths[columns]) ** 2)).any():
        return None
    products[is_zero] = products[:, columns[is_zero]] = products[:, gram.diagonal() == 0] = 0.0
    gram = gram.copy()
    gram[columns], gram[:, columns] = products, products.T
    return gram


def _from_gram_alone(gram: Floats) -> Cholesky:
    """A dependence is believed only if it holds in its products with every column and target."""
    factor, lengths = Cholesky(gram, gram.diagonal(), _BARELY_KNOWN), np.sqrt(gram.diagonal())
    null = factor.null_directions()
    if (np.abs(null @ gram) > _ROUNDING * np.outer(np.abs(null) @ lengths, lengths)).any():
        raise InputError(_TOO_COLLINEAR)
    return factor
