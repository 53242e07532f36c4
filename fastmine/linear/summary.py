"""Standard errors, tests and confidence intervals for the unpenalised models."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastmine._checks import number_between
from fastmine._text import inert
from fastmine.errors import InputError
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import full_hessian
from fastmine.linear.solvers.direct import DirectFit
from fastmine.linear.solvers.factors import Cholesky

if TYPE_CHECKING:
    import pyarrow as pa

_NUMBERS = ("coef", "std_error", "statistic", "p_value", "lower", "upper")


class Errors(NamedTuple):
    values: Floats  # Outputs by coefficients, the intercept last.
    degrees_of_freedom: float  # Infinite for Wald tests.


def least_squares_errors(fit: DirectFit) -> Errors:
    """Weights count as repeats."""
    equations = fit.equations
    freedom = equations.weight - equations.rank - (equations.mean is not None)
    if freedom <= 0:
        raise InputError("Standard errors need more rows than coefficients.")
    variances = equations.unit_variances(fit.solution.coef.shape[1] - 1)
    return Errors(np.sqrt(np.outer(fit.residual_squares / freedom, variances)), freedom)


def logistic_errors(curvature: Floats, n_outputs: int, centre: Floats) -> Errors:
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
    return Errors(np.sqrt((roots**2).sum(axis=1)).reshape(-1, size), np.inf)


def errors_of(model: Any) -> Errors:
    """They are worked out on first use, since most fits never ask."""
    if "_errors" not in vars(model):
        raise InputError(
            "summary() needs a converged fit with no penalty (for logistic regression, C=inf), "
            "more rows than columns, and solver='auto'."
        )
    return model._errors() if callable(model._errors) else model._errors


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
        import pyarrow as pa

        return pa.table(self.columns)

    def to_pandas(self) -> Any:
        from fastmine._extras import import_extra

        return import_extra("pandas", extra="pandas").DataFrame(self.columns)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        test = "z tests" if np.isinf(self.degrees_of_freedom) else "t tests"
        if test == "t tests":
            test += f" on {self.degrees_of_freedom:,.10g} degrees of freedom"
        return f"{table_text(self.columns)}\n{test}; {100 * self.confidence:g}% intervals"


def table_text(columns: dict[str, Any]) -> str:
    """Aligned columns under their names: numbers to the right, and the rest to the left."""
    aligned = []
    for name, values in columns.items():
        cells = [
            name,
            *(f"{value:.6g}" if name in _NUMBERS else inert(str(value)) for value in values),
        ]
        justify = str.rjust if name in _NUMBERS else str.ljust
        width = max(map(len, cells))
        aligned.append([justify(cell, width) for cell in cells])
    return "\n".join(map("  ".join, zip(*aligned, strict=True)))


def coefficient_columns(model: Any, coef: Floats | None = None) -> tuple[dict[str, Any], Any]:
    """The columns that name and give each coefficient, and the order that lays out others."""
    size, coef = model.n_features_in_, model._coefficients() if coef is None else coef
    names = vars(model).get("feature_names_in_", [f"x{at}" for at in range(size)])
    order = np.arange(-1 if getattr(model, "fit_intercept", True) else 0, size)
    columns: dict[str, Any] = {}
    if hasattr(model, "classes_") and len(model.classes_) > 2:
        columns["class"] = np.repeat(model.classes_[-len(coef) :], len(order))
    elif len(coef) > 1:
        columns["target"] = np.repeat(np.arange(len(coef)), len(order))
    columns["term"] = np.tile(np.array([*names, "intercept"], object)[order], len(coef))
    columns["coef"] = coef[:, order].ravel()
    return columns, order


def summarise(model: Any, confidence: float) -> Summary:
    from scipy import special

    confidence = number_between("confidence", confidence, 0, 1)
    errors, freedom = errors_of(model)
    coef = model._coefficients()
    if len(errors) < len(coef):
        coef = coef[1:] - coef[0]
    columns, order = coefficient_columns(model, coef)
    values, errors = columns["coef"], errors[:, order].ravel()
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = values / errors
    if np.isinf(freedom):
        tails, reach = special.ndtr(-np.abs(statistics)), special.ndtri((1 + confidence) / 2)
    else:
        tails = special.stdtr(freedom, -np.abs(statistics))
        reach = special.stdtrit(freedom, (1 + confidence) / 2)
    numbers = (
        values,
        errors,
        statistics,
        2 * tails,
        values - reach * errors,
        values + reach * errors,
    )
    return Summary(columns | dict(zip(_NUMBERS, numbers, strict=True)), freedom, confidence)
