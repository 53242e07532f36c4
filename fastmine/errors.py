"""The errors and warnings that fastmine raises."""

import os
import sys
import warnings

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
    """A model stopped short of its optimum, or has none.

    >>> import fastmine as fm
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=fm.ConvergenceWarning):
    ...     model = fm.LogisticRegression().fit([[0], [1], [2]], [0, 1, 0])
    """


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Give a warning that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
