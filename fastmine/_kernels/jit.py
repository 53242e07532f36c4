"""The two decorators that make native code: `@kernel` for Python to call, `@step` for kernels.

Compiled code releases the GIL and cannot allocate: Python allocates, kernels fill. It checks no
index, so callers validate first. Negative indices do not wrap, and division by zero does not
raise.
"""

import logging
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from inspect import signature as python_signature
from pkgutil import walk_packages
from typing import Any

from numba import typeof, types
from numba.core.compiler import CompileResult, Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from fastmine._kernels.cache import KernelCache
from fastmine._kernels.pipeline import InlinedLibrary, KernelCompiler
from fastmine._kernels.signatures import accepts, signatures_of

compile_log = logging.getLogger("fastmine.compile")

# Enough to vectorise a sum. NaN and infinity keep their meaning, unlike under `fastmath=True`.
_REASSOCIATE = {"reassoc", "contract"}


class Kernel(CPUDispatcher):
    """A function compiled on first use for the types in its annotations, and no others."""

    def __init__(self, function: Callable[..., Any], *, reassociate: bool, gil: bool) -> None:
        options = {
            "nopython": True,
            "nogil": not gil,
            "_nrt": False,
            "no_cfunc_wrapper": True,
            "error_model": "numpy",
            "fastmath": _REASSOCIATE if reassociate else False,
        }
        super().__init__(function, targetoptions=options, pipeline_class=KernelCompiler)
        self._cache = _AnnouncingCache(function)
        self._aliases: set[tuple[types.Type, ...]] = set()

    def compile_all(self) -> None:
        """Compile or load every variant now."""
        for declared in signatures_of(self.py_func):
            self.compile(declared)

    @global_compiler_lock
    def _compile_for_args(self, *arguments: Any) -> Any:
        given = tuple(map(typeof, arguments))
        for declared in signatures_of(self.py_func):
            if all(map(accepts, declared, given)):
                entry_point = self.compile(declared)
                if given != declared and given not in self._aliases:
                    self._aliases.add(given)
                    self._insert([argument._code for argument in given], entry_point, False)
                return entry_point
        raise TypeError(f"The kernel {self.py_func.__name__} does not take {given}.")


class _AnnouncingCache(KernelCache):
    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        compiled = super().load_overload(signature, context)
        if compiled is None:
            compile_log.info("Compiling the kernel %s", self._function.__name__)
        return compiled


def kernel(function: Any = None, *, reassociate: bool = False, gil: bool = False) -> Any:
    """Make `function` a kernel. Its annotations (see `signatures.py`) are its signature.

    `reassociate` lets floating-point sums be reordered and fused. `gil` keeps the GIL, for a
    kernel that reads Python objects.
    """
    make = partial(Kernel, reassociate=reassociate, gil=gil)
    return make(function) if function else make


def step(function: Any = None, *, reassociate: bool = False) -> Any:
    """Let kernels call `function`, inlined. It takes its types from each call, by position."""
    if function is None:
        return partial(step, reassociate=reassociate)
    compiled = cache(partial(_compile_step, function, reassociate))

    class Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[types.Type, ...], keywords: dict[str, Any]) -> Any:
            if keywords or len(arguments) != len(python_signature(function).parameters):
                return None
            return compiled(tuple(map(types.unliteral, arguments))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    return function


def _compile_step(function: Any, reassociate: bool, arguments: Any) -> CompileResult:
    flags = Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.fastmath = FastMathOptions(_REASSOCIATE if reassociate else False)
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = InlinedLibrary(target.codegen(), function.__qualname__)
    return compile_extra(
        typing, target, function, arguments, None, flags, {}, library, KernelCompiler
    )


def all_kernels() -> list[Kernel]:
    """Every kernel in the package."""
    package = import_module("fastmine._kernels")
    found = walk_packages(package.__path__, f"{package.__name__}.")
    values = (value for module in found for value in vars(import_module(module.name)).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, Kernel)))
