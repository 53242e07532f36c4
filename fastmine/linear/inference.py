"""An unpenalised fit's `Summary`. A test that would not be valid is left out or refused."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastmine._threads import Pool
from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.linear import prediction
from fastmine.linear.design.conversion import float32_columns
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import scores, with_intercepts
from fastmine.linear.design.targets import as_labels, as_targets, as_weights, class_factors, or_none
from fastmine.linear.distributions import f_tail, t_bound, t_tails
from fastmine.linear.estimator import features_of
from fastmine.linear.information import Information
from fastmine.linear.sandwich import Sandwich, cluster_codes
from fastmine.linear.summary import NUMBERS, Summary, coefficient_columns

NO_TESTS = (
    "Tests need a converged fit with no penalty (for logistic regression, C=inf), "
    "more rows than columns, solver='auto' and positive=False."
)


class Rows(NamedTuple):
    """Those of a fit, as the user gives them."""

    X: Any
    y: Any
    sample_weight: Any
    clusters: Any


class _Variances(NamedTuple):
    values: Floats  # Outputs by coefficients.
    freedom: float
    f_statistics: Floats  # For each target.


def summarise(
    model: Any, rows: Rows | None, errors: str, weights: str, confidence: float
) -> Summary:
    """`errors` other than "classical" need the rows."""
    if rows is None:
        fit = _Fit.of(model, weights)
    else:
        fit, sandwich, residuals = _refitted(model, rows, weights)
    found = fit.classical() if errors == "classical" else fit.robust(sandwich, residuals)
    columns, order = coefficient_columns(model, fit.coef)
    is_collinear = np.broadcast_to(np.isnan(fit.information.variances), fit.coef.shape)
    standard_errors = np.sqrt(np.where(is_collinear, np.nan, found.values))
    margins = t_bound(confidence, found.freedom) * standard_errors
    is_perfect = np.broadcast_to(fit.is_perfect[:, None], fit.coef.shape)
    statistics = fit.coef / np.where(is_perfect | (standard_errors == 0), np.nan, standard_errors)
    p_values = np.array([[t_tails(t, found.freedom) for t in row] for row in statistics.tolist()])
    interval = fit.coef - margins, fit.coef + margins
    numbers = fit.coef, standard_errors, statistics, p_values, *interval
    columns |= {
        name: values[:, order].ravel() for name, values in zip(NUMBERS, numbers, strict=True)
    }

    def without_tests(is_lacking: Any, cause: str) -> list[str]:
        terms = list(dict.fromkeys(columns["term"][is_lacking[:, order].ravel()]))
        return [f"No tests for {some_of(terms, 20)}: {cause}."] if terms else []

    units = "clusters" if errors == "clustered" else "rows"
    notes = [
        *without_tests(is_collinear, "they are collinear, so other values fit as well"),
        *without_tests(is_perfect, "the fit is perfect"),
        *without_tests(
            np.isnan(found.values) & ~is_collinear & ~is_perfect, f"they rest on too few {units}"
        ),
    ]
    kind = weights if fit.is_weighted else None
    return Summary(columns, found.freedom, confidence, errors, kind, notes, **fit.statistics(found))


@dataclass(frozen=True)
class _Fit:
    information: Information
    coef: Floats
    is_squared: bool
    has_intercept: bool
    has_precisions: bool  # Or else a weight is a number of repeats.

    @classmethod
    def of(cls, model: Any, weights: str) -> "_Fit":
        if model._whole_state().information is None:
            raise InputError(NO_TESTS)
        information = model._state.information()
        coef = with_intercepts(model.coef_, model.intercept_)
        is_squared = not hasattr(model, "classes_")
        coef = coef if is_squared or len(coef) == 1 else coef[1:] - coef[0]
        fit = cls(information, coef, is_squared, model.fit_intercept, weights == "precision")
        if fit.freedom <= 0 < information.n_rows - information.rank:
            raise InputError(
                f"The weights count as repeats, and add up to only {information.weight:g}. "
                "If they are precisions, give weights='precision'."
            )
        if fit.freedom <= 0:
            raise InputError("Standard errors need more rows than coefficients.")
        return fit

    @property
    def size(self) -> float:
        """The number of observations."""
        return self.information.n_rows if self.has_precisions else self.information.weight

    @property
    def freedom(self) -> float:
        return self.size - self.information.rank

    @property
    def n_slopes(self) -> int:
        return self.information.rank - self.has_intercept

    @property
    def is_weighted(self) -> bool:
        known = self.information
        return known.weight != known.n_rows or abs(known.log_weights) > 0

    @property
    def is_perfect(self) -> Any:
        return self.information.deviances <= self.information.rounding

    @property
    def has_likelihood(self) -> bool:
        """A class's chance has no variance of its own for a weight to scale."""
        is_scaled = self.has_precisions and self.is_weighted
        return self.is_squared or not (is_scaled or self.information.has_class_weights)

    def classical(self) -> _Variances:
        known = self.information
        if not self.has_likelihood:
            raise InputError(
                "With class_weight, or weights that are not repeats, logistic regression has only "
                "robust tests. Give errors='robust'."
            )
        if not self.is_squared:
            return _Variances(known.variances, np.inf, np.array([np.nan]))
        dispersions = known.deviances / self.freedom
        explained = np.maximum(known.null_deviances - known.deviances, 0)
        has_f = ~self.is_perfect & (self.n_slopes > 0)
        f_statistics = explained / np.where(has_f, self.n_slopes * dispersions, np.nan)
        return _Variances(dispersions[:, None] * known.variances, self.freedom, f_statistics)

    def robust(self, sandwich: Sandwich, residuals: Floats) -> _Variances:
        freedom, correction = self.freedom if self.is_squared else np.inf, 1.0
        if sandwich.clusters is not None:
            if not (freedom := sandwich.n_clusters - 1):
                raise InputError("Clustered errors need two clusters or more.")
            correction = (freedom + 1) / freedom * (self.size - 1) / self.freedom
        variances, f_statistics = [], []
        parts = len(self.information.deviances)
        for coef, own in zip(np.split(self.coef, parts), np.split(residuals, parts), strict=True):
            covariance = correction * sandwich.covariance(own)
            variances.append(covariance.diagonal().reshape(coef.shape))
            has_f = self.is_squared and self.n_slopes == coef.size - 1
            has_f &= sandwich.clusters is None or self.n_slopes <= freedom
            f_statistics.append(_wald(coef[0, :-1], covariance[:-1, :-1]) if has_f else np.nan)
        tested = np.where(self.is_perfect, np.nan, f_statistics)
        return _Variances(np.vstack(variances), freedom, tested)

    @np.errstate(divide="ignore", invalid="ignore")
    def statistics(self, found: _Variances) -> dict[str, Any]:
        """Those of the whole fit that apply."""
        known, likelihood = self.information, -self.information.deviances / 2
        if self.is_squared:
            likelihood = -self.size / 2 * (np.log(2 * np.pi * known.deviances / self.size) + 1)
            likelihood += known.log_weights / 2 if self.has_precisions else 0.0
        if not self.has_likelihood or not known.has_deviances:
            likelihood = np.full(len(likelihood), np.nan)
        tails = [f_tail(f, self.n_slopes, found.freedom) for f in found.f_statistics.tolist()]
        values = {
            "r_squared": 1 - known.deviances / known.null_deviances,
            "f_statistic": found.f_statistics,
            "f_p_value": np.array(tails),
            "log_likelihood": likelihood,
            "aic": 2 * known.rank - 2 * likelihood,
        }
        kept = ((name, each) for name, each in values.items() if not np.isnan(each).all())
        return {name: float(each[0]) if len(each) == 1 else each for name, each in kept}


def _wald(slopes: Floats, covariance: Floats) -> float:
    """The F statistic for all slopes being zero."""
    scales = np.sqrt(covariance.diagonal())
    if not (scales > 0).all():
        return np.nan
    solved = np.linalg.lstsq(covariance / np.outer(scales, scales), slopes / scales, rcond=0)[0]
    return float(solved @ (slopes / scales)) / len(slopes)


def _refitted(model: Any, rows: Rows, weights: str) -> tuple[_Fit, Sandwich, Floats]:
    """A fresh fit shows that these are the model's rows, and has all that a stored one lacks."""
    with Pool(model.n_threads) as pool:
        design, X = features_of(model, rows.X, pool), rows.X
        n_rows, classes = design.n_rows, getattr(model, "classes_", None)
        given = or_none(as_weights(rows.sample_weight, X, n_rows))
        y = (
            as_targets(rows.y, X, n_rows, model._state.target_names)
            if classes is None
            else as_labels(rows.y, X, n_rows)
        )
        twin = replace(model).fit(replace(design, was_float32=float32_columns(X, design)), y, given)
        fit = _Fit.of(twin, weights)
        ours, theirs = (
            scores(design, with_intercepts(one.coef_, one.intercept_)) for one in (model, twin)
        )
    noise = np.sqrt(fit.information.deviances / fit.information.weight)[:, None]
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=1e-8, atol=1e-3 * noise):
        raise InputError("summary needs the X, y and sample_weight that the model was fitted to.")
    ones = np.ones(n_rows)
    repeats, factors = (
        (ones, ones) if given is None else (ones, given) if fit.has_precisions else (given, ones)
    )
    if classes is None:
        residuals = y.reshape(n_rows, -1).T - theirs
    else:
        is_own = classes[:, None] == y
        residuals = (is_own - prediction.probabilities(theirs))[1:]
        totals = is_own @ (repeats * factors)
        factors = factors * (class_factors(model.class_weight, classes, totals) @ is_own)
    clusters = None if rows.clusters is None else cluster_codes(rows.clusters, X, n_rows)
    inverse = fit.information.inverse
    assert inverse is not None
    return fit, Sandwich(design, inverse, repeats, factors, clusters, fit.is_squared), residuals
