"""A model's table of coefficients, and the tests and intervals of an unpenalised one."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmine._extras import import_extra
from fastmine._text import aligned, inert
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import with_intercepts

if TYPE_CHECKING:
    import pyarrow as pa

NUMBERS = ("coef", "std_error", "statistic", "p_value", "lower", "upper")

_FIT_STATISTICS = {
    "r_squared": "R squared",
    "f_statistic": "F",
    "f_p_value": "p of F",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
}
_ERRORS = {"classical": "", "robust": "robust errors", "clustered": "clustered errors"}
_WEIGHTS = {None: "", "frequency": "weights as repeats", "precision": "weights as precisions"}


@dataclass(eq=False, repr=False)
class Summary:
    """A row for each coefficient, the intercept first. `summary["p_value"]` is a column.

    A statistic of the whole fit is None where it does not apply, and an array for several targets.

    The columns are `term`, `coef`, `std_error`, `statistic`, `p_value`, `lower` and `upper`, after
    one for the target or class if there are several. The statistics are `r_squared`, `f_statistic`,
    `f_p_value`, `log_likelihood` and `aic`. `degrees_of_freedom` is that of the tests, and `notes`
    says why some terms have none.
    """

    columns: dict[str, Any]
    degrees_of_freedom: float
    confidence: float
    errors: str  # "classical", "robust" or "clustered"
    weights: str | None  # "frequency" or "precision", unless the fit has no weights.
    notes: list[str] = field(default_factory=list)  # Why some terms have no tests.
    r_squared: Any = None
    f_statistic: Any = None
    f_p_value: Any = None
    log_likelihood: Any = None
    aic: Any = None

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
        return self.text()

    def text(self, most_rows: int | None = None) -> str:
        """The table, how its tests were made, and the statistics of the whole fit."""
        freedom = self.degrees_of_freedom
        test = "z tests" if np.isinf(freedom) else f"t tests on {freedom:,.10g} degrees of freedom"
        intervals = f"{100 * self.confidence:g}% intervals"
        method = [test, intervals, _ERRORS[self.errors], _WEIGHTS[self.weights]]
        statistics = [
            f"{title} {', '.join(f'{value:.6g}' for value in np.ravel(values))}"
            for name, title in _FIT_STATISTICS.items()
            if (values := getattr(self, name)) is not None
        ]
        lines = ["; ".join(filter(None, method)), "; ".join(statistics), *map(inert, self.notes)]
        return "\n".join([table_text(self.columns, most_rows), *filter(None, lines)])


def table_text(columns: dict[str, Any], most_rows: int | None = None) -> str:
    """Aligned columns under their names, with a blank for NaN."""

    def cell(name: str, value: Any) -> str:
        return inert(value) if name not in NUMBERS else "" if np.isnan(value) else f"{value:.6g}"

    rows = list(zip(*(values[:most_rows] for values in columns.values()), strict=True))
    cells = [list(map(cell, columns, row)) for row in rows]
    lines = aligned([list(columns), *cells], [name in NUMBERS for name in columns])
    n_more = len(columns["term"]) - len(rows)
    return "\n".join(lines + [f"and {n_more:,} more"] * (n_more > 0))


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
