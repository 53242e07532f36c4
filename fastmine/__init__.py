"""Fast, exact frequent itemsets, association rules and linear models.

Start with `read_transactions` and `association_rules`, or with a model such as `LinearRegression`.
The modules `fastmine.mlxtend`, `fastmine.spark` and `fastmine.plots` each need an extra.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from fastmine import mlxtend as mlxtend, plots as plots, spark as spark
    from fastmine.api.association import association_rules as association_rules
    from fastmine.api.files import (
        read_itemsets as read_itemsets,
        read_rules as read_rules,
        read_transactions as read_transactions,
    )
    from fastmine.api.frequent import (
        apriori as apriori,
        count_itemsets as count_itemsets,
        eclat as eclat,
        fpgrowth as fpgrowth,
        frequent_itemsets as frequent_itemsets,
        stream_itemsets as stream_itemsets,
    )
    from fastmine.api.itemsets import Itemsets as Itemsets
    from fastmine.api.pairs import partners as partners, substitutes as substitutes
    from fastmine.api.rules import Rules as Rules
    from fastmine.api.transactions import Transactions as Transactions, concat as concat
    from fastmine.errors import (
        ConvergenceWarning as ConvergenceWarning,
        DataWarning as DataWarning,
        FastmineError as FastmineError,
        InputError as InputError,
        MissingExtra as MissingExtra,
        NotFittedError as NotFittedError,
        TooManyResults as TooManyResults,
    )
    from fastmine.linear import (
        ElasticNet as ElasticNet,
        ElasticNetCV as ElasticNetCV,
        Lasso as Lasso,
        LassoCV as LassoCV,
        LinearDiscriminantAnalysis as LinearDiscriminantAnalysis,
        LinearRegression as LinearRegression,
        LogisticRegression as LogisticRegression,
        LogisticRegressionCV as LogisticRegressionCV,
        Ridge as Ridge,
        RidgeCV as RidgeCV,
        load_model as load_model,
        regularization_path as regularization_path,
    )
else:
    # The same names, loaded on first use, so that `import fastmine` costs neither NumPy nor Numba.
    _NAMES_IN = {
        "api.association": "association_rules",
        "api.files": "read_itemsets read_rules read_transactions",
        "api.frequent": "apriori count_itemsets eclat fpgrowth frequent_itemsets stream_itemsets",
        "api.itemsets": "Itemsets",
        "api.pairs": "partners substitutes",
        "api.rules": "Rules",
        "api.transactions": "Transactions concat",
        "errors": "ConvergenceWarning DataWarning FastmineError InputError MissingExtra "
        "NotFittedError TooManyResults",
        "linear": "ElasticNet ElasticNetCV Lasso LassoCV LinearDiscriminantAnalysis "
        "LinearRegression LogisticRegression LogisticRegressionCV Ridge RidgeCV load_model "
        "regularization_path",
    }
    _MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names.split()}
    _SHELLS = ("mlxtend", "plots", "spark")

    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name in _SHELLS:
            return import_module(f"{__name__}.{name}")
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        return value

    def __dir__() -> list[str]:
        # Not the shells: `help` would import them, and they may lack their extras.
        return [*__all__, "__version__"]
