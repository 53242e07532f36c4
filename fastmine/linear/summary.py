"""Standard errors, tests and confidence intervals for the unpenalised models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmine._checks import number_between
from fastmine._extras import import_extra
from fastmine._text import inert
from fastmine.errors import InputError
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import with_intercepts
from fastmine.linear.objective import full_hessian
from fastmine.linear.solution import StandardErrors
from fastmine.linear.solvers.factors import Cholesky

if TYPE_CHECKING:
    import pyarrow as pa

_NUMBERS = ("coef", "std_error", "statistic", "p_value", "lower", "upper")


def logistic_errors(curvature: Floats, n_outputs: int, centre: Floats) -> StandardErrors:
    """From the Hessian for centred rows. Softmax compares each class with the first."""
    size = len(centre) + 1
    skipped = size if n_outputs > 1 else 0
    hessian = full_hessian(curvature, n_outputs)[skipped:, skipped:].copy()
    factor = Cholesky(hessian, hessian.diagonal().copy())
    is_collinear = factor.is_dependent.reshape(-1, size)[:, :-1].any(axis=0)
    if is_collinear.any():
        raise InputError(
            f"Column {is_collinear.argmax()} is constant or a mix of those before it, so the "
            "coefficients have no standard errors. Leave it out."
        )
    uncentring = np.eye(size)
    uncentring[-1, :-1] = -centre
    for_each_class = np.kron(np.eye(len(hessian) // size), uncentring)
    roots = factor.solve(np.asarray(for_each_class, np.float64), backward=False)
    return StandardErrors(np.sqrt((roots**2).sum(axis=1)).reshape(-1, size), np.inf)


@dataclass(eq=False, repr=False)
class Summary:
    """A row for each coefficient, the intercept first. `summary["p_value"]` is a column."""

    columns: dict[str, Any]
    degrees_of_freedom: float
    confidence: float

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.columns["term"])

    def to_arrow(self) -> "pa.Table":
        """The columns as an Arrow table."""
        import pyarrow as pa

        return pa.table(self.columns)

    def to_pandas(self) -> Any:
        """The columns as a pandas frame."""
        return import_extra("pandas", extra="pandas").DataFrame(self.columns)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        freedom = self.degrees_of_freedom
        test = "z tests" if np.isinf(freedom) else f"t tests on {freedom:,.10g} degrees of freedom"
        return f"{table_text(self.columns)}\n{test}; {100 * self.confidence:g}% intervals"


def table_text(columns: dict[str, Any]) -> str:
    """Aligned columns under their names: numbers to the right, and the rest to the left."""
    aligned = []
    for name, values in columns.items():
        cells = [name, *(f"{v:.6g}" if name in _NUMBERS else inert(str(v)) for v in values)]
        justify = str.rjust if name in _NUMBERS else str.ljust
        width = max(map(len, cells))
        aligned.append([justify(cell, width) for cell in cells])
    return "\n".join(map("  ".join, zip(*aligned, strict=True)))


def coefficient_columns(model: Any, coef: Floats | None = None) -> tuple[dict[str, Any], Any]:
    """The columns that name and give each coefficient, and the order that lays out others."""
    size = model.n_features_in_
    coef = with_intercepts(model.coef_, model.intercept_) if coef is None else coef
    names = getattr(model, "feature_names_in_", [f"x{at}" for at in range(size)])
    order = np.arange(-1 if getattr(model, "fit_intercept", True) else 0, size)
    columns: dict[str, Any] = {}
    if hasattr(model, "classes_") and len(model.classes_) > 2:
        columns["class"] = np.repeat(model.classes_[-len(coef) :], len(order))
    elif len(coef) > 1:
        columns["target"] = np.repeat(np.arange(len(coef)), len(order))
    columns["term"] = np.tile(np.array([*names, "intercept"], object)[order], len(coef))
    columns["coef"] = coef[:, order].ravel()
    return columns, order


def summarise(
    model: Any, standard_errors: Callable[[], StandardErrors] | None, confidence: float
) -> Summary:
    from scipy import special

    confidence = number_between("confidence", confidence, 0, 1)
    if standard_errors is None:
        raise InputError(
            "summary() needs a converged fit with no penalty (for logistic regression, C=inf), "
            "more rows than columns, and solver='auto'."
        )
    (errors, freedom), coef = standard_errors(), with_intercepts(model.coef_, model.intercept_)
    if len(errors) < len(coef):  # Softmax compares each class with the first.
        coef = coef[1:] - coef[0]
    columns, order = coefficient_columns(model, coef)
    values, errors = columns["coef"], errors[:, order].ravel()
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = values / errors
    # With infinite degrees of freedom, Student's distribution is the normal one.
    p_values = 2 * special.stdtr(freedom, -np.abs(statistics))
    margins = special.stdtrit(freedom, (1 + confidence) / 2) * errors
    numbers = values, errors, statistics, p_values, values - margins, values + margins
    return Summary(columns | dict(zip(_NUMBERS, numbers, strict=True)), freedom, confidence)
