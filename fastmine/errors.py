"""The errors and warnings that fastmine raises."""

import os
import sys
import warnings
from functools import cache
from typing import Any

_PACKAGE = os.path.dirname(__file__) + os.sep


class FastmineError(Exception):
    """Base of every error that fastmine raises on purpose.

    >>> import fastmine as fm
    >>> issubclass(fm.TooManyResults, fm.FastmineError)
    True
    """


class InputError(FastmineError, ValueError):
    """The data or an option is wrong. The message names the place and the remedy.

    >>> import fastmine as fm
    >>> fm.frequent_itemsets([["tea"]])
    Traceback (most recent call last):
    fastmine.errors.InputError: Give a threshold (min_support or min_count), or top_k.
    """


class NotFittedError(InputError, AttributeError):
    """A model was used before `fit`. scikit-learn's error of this name catches it too.

    >>> import fastmine as fm
    >>> fm.Ridge().predict([[1]])
    Traceback (most recent call last):
    fastmine.errors.NotFittedError: This Ridge is not fitted yet. Call fit first.
    """


class TooManyResults(FastmineError):
    """A step would pass `max_results`, or the memory that is free. The message has a way out.

    >>> import fastmine as fm
    >>> fm.frequent_itemsets([range(40)], min_count=1)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    fastmine.errors.TooManyResults: ...
    """


class MissingExtra(FastmineError, ImportError):
    """A feature needs an optional package. The message names the extra that installs it.

    >>> import fastmine as fm
    >>> issubclass(fm.MissingExtra, ImportError)
    True
    """


class DataWarning(UserWarning):
    """The data was read, but looks unintended.

    >>> import fastmine as fm
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=fm.DataWarning):
    ...     baskets = fm.Transactions([["tea", "jam"]])
    """


class ConvergenceWarning(UserWarning):
    """A model stopped short of its optimum, or has none. scikit-learn's filters catch it too.

    >>> import fastmine as fm
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=fm.ConvergenceWarning):
    ...     model = fm.LogisticRegression().fit([[0], [1], [2]], [0, 1, 0])
    """


class DataConversionWarning(DataWarning):
    """The data was reshaped."""


def with_namesake(ours: type, message: str) -> Any:
    """An error or warning that is also scikit-learn's of the same name, once that is loaded."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return (_both(ours, theirs) if theirs else ours)(message)


@cache
def _both(ours: type, theirs: type) -> type:
    def reduce(error: Exception) -> tuple[Any, ...]:
        return with_namesake, (ours, str(error))

    return type(ours.__name__, (ours, theirs), {"__module__": __name__, "__reduce__": reduce})


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Give a warning that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(with_namesake(category, message), stacklevel=level)
