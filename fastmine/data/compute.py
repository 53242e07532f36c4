"""`pyarrow.compute`, which is imported only for a function that is not named here.

It writes 300 docstrings on import, which takes longer than mining a typical file. These are the
functions that such a job needs, called by name as that module would call them.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import pyarrow as pa
from pyarrow._compute import CastOptions, Expression as Expression, call_function


def _without_options(name: str) -> Callable[..., Any]:
    return lambda *arguments: call_function(name, arguments)


binary_join_element_wise = _without_options("binary_join_element_wise")
invert = _without_options("invert")
list_flatten = _without_options("list_flatten")
list_value_length = _without_options("list_value_length")
string_is_ascii = _without_options("string_is_ascii")
take = _without_options("take")
utf8_trim_whitespace = _without_options("utf8_trim_whitespace")


def cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    return call_function("cast", [values], CastOptions.safe(kind))


def __getattr__(name: str) -> Any:
    return getattr(import_module("pyarrow.compute"), name)
