"""Importing the packages behind optional features."""

from importlib import import_module
from typing import Any

from fastmine.errors import MissingExtra


def import_extra(module: str, *, extra: str) -> Any:
    """Import `module`, or say which of fastmine's extras brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"This needs the package {error.name}: install fastmine with its extra [{extra}]."
        ) from error
