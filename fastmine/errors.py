"""The errors and warnings that fastmine raises."""

import os
import sys
import warnings

_PACKAGE = os.path.dirname(__file__) + os.sep


class FastmineError(Exception):
    """Base of every error that fastmine raises on purpose."""


class InputError(FastmineError, ValueError):
    """The data or an option is wrong. The message names the place and the remedy."""


class TooManyResults(FastmineError):
    """A search would give more than `max_results` rows. The message says what to change."""


class MissingExtra(FastmineError, ImportError):
    """A feature needs an optional package. The message names the extra that installs it."""


class DataWarning(UserWarning):
    """The data was read, but looks unintended."""


class ConvergenceWarning(UserWarning):
    """A model stopped short of its optimum, or has none."""


def warn(message: str) -> None:
    """Give a DataWarning that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)
