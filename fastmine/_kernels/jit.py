"""The two decorators that make native code: `@kernel` for Python to call, `@step` for kernels.

Compiled code releases the GIL and cannot allocate: Python allocates, kernels fill. It checks no
index, so callers validate first. Negative indices do not wrap, and division by zero does not
raise.
"""

from functools import partial
from importlib import import_module
from pkgutil import walk_packages
from typing import Any

from fastmine._kernels.internals import Kernel, register_step


def kernel(function: Any = None, *, reassociate: bool = False, gil: bool = False) -> Any:
    """Make `function` a kernel. Its annotations (see `signatures.py`) are its signature.

    `reassociate` lets floating-point sums be reordered and fused. `gil` keeps the GIL, for a
    kernel that reads Python objects. Other kernels can call it too, as a step.
    """
    make = partial(Kernel, reassociate=reassociate, gil=gil)
    return make(function) if function else make


def step(function: Any = None, *, reassociate: bool = False) -> Any:
    """Let kernels call `function`, inlined. It takes its types from each call, by position."""
    if function is None:
        return partial(step, reassociate=reassociate)
    register_step(function, reassociate)
    return function


def all_kernels() -> list[Kernel]:
    """Every kernel in the package."""
    package = import_module("fastmine._kernels")
    found = walk_packages(package.__path__, f"{package.__name__}.")
    values = (value for module in found for value in vars(import_module(module.name)).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, Kernel)))
