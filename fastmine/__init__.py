"""Fast, exact frequent itemsets, association rules and linear models."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `import fastmine` costs neither NumPy nor Numba.
_PUBLIC_NAMES = {
    "errors": (
        "ConvergenceWarning",
        "DataWarning",
        "FastmineError",
        "InputError",
        "MissingExtra",
        "TooManyResults",
    ),
    "data.transactions": ("Transactions",),
    "io.transactions": ("read_transactions",),
    "io.results": ("read_itemsets", "read_rules"),
    "mining.frequent": (
        "apriori",
        "count_itemsets",
        "eclat",
        "fpgrowth",
        "frequent_itemsets",
        "stream_itemsets",
    ),
    "mining.association": ("association_rules",),
    "mining.itemsets": ("Itemsets",),
    "mining.rules": ("Rules",),
    "linear": (
        "ElasticNet",
        "Lasso",
        "LinearDiscriminantAnalysis",
        "LinearRegression",
        "LogisticRegression",
        "Ridge",
        "load_model",
        "regularization_path",
    ),
}
_MODULE_OF = {name: module for module, names in _PUBLIC_NAMES.items() for name in names}
_SUBMODULES = ("mlxtend", "plots", "spark")

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
