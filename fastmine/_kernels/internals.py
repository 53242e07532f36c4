"""Every use of Numba's private parts, which any release of Numba may change."""

import logging
import pickle
import sys
from collections.abc import Callable
from functools import cache, partial
from inspect import signature as python_signature
from typing import Any

import llvmlite
import numba
from numba import types
from numba.core import cgutils, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import (
    CompilerBase,
    CompileResult,
    DefaultPassBuilder,
    Flags,
    compile_extra,
)
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.serialize import dumps
from numba.core.typed_passes import NoPythonSupportedFeatureValidation
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin
from numba.np.arrayobj import populate_array

from fastmine._kernels.cache import read_entry, write_entry
from fastmine._kernels.signatures import accepts, signatures_of

compile_log = logging.getLogger("fastmine.compile")

# Enough to vectorise a sum. NaN and infinity keep their meaning, unlike under `fastmath=True`.
_REASSOCIATE = {"reassoc", "contract"}


def cpu_has(feature: str) -> bool:
    """Whether kernels are compiled to use a feature, by its name in LLVM."""
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def element_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, span: int = 1
) -> Any:
    """Emit the address of flat element `index`. Bounds checks, when on, cover `span` elements."""
    fields = context.make_array(array_type)(context, builder, array)
    if numba.config.BOUNDSCHECK and span:
        for end in (index, builder.add(index, index.type(span - 1))):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.gep(fields.data, [index])


def array_view(context: Any, builder: Any, array_type: Any, pointer: Any, size: Any) -> Any:
    """Emit a one-dimensional array over memory that something else keeps alive."""
    view = context.make_array(array_type)(context, builder)
    width = size.type(array_type.dtype.bitwidth // 8)
    populate_array(view, pointer, shape=[size], strides=[width], itemsize=width, meminfo=None)
    return view._getvalue()


@register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(FunctionPass):
    """Index arrays as C does: a negative index never wraps around.

    The wrap-around test stops loops from vectorising and hides -1 from the bounds checker.
    """

    _name = "fastmine_unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            is_indexing = isinstance(node, ir.SetItem) or getattr(node, "op", "") == "getitem"
            if is_indexing and isinstance(signature.args[0], types.Array):
                array, index, *value = signature.args
                del state.calltypes[node]
                state.calltypes[node] = signature.replace(args=(array, _unsigned(index), *value))
        return True


def _unsigned(index: types.Type) -> types.Type:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_unsigned(axis) for axis in index])
    return types.uintp if isinstance(index, types.Integer) else index


class _Compiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_UnsignedIndices, NoPythonSupportedFeatureValidation)
        passes.finalize()
        return [passes]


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
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)
        self._cache = _DispatcherCache(function)
        self._aliases: set[tuple[types.Type, ...]] = set()
        self._as_step = register_step(function, reassociate)

    @property
    def _numba_type_(self) -> types.Type:
        """What other kernels see."""
        return self._as_step

    def compile_all(self) -> None:
        """Compile or load every variant now."""
        for declared in signatures_of(self.py_func):
            self.compile(declared)

    @global_compiler_lock
    def _compile_for_args(self, *arguments: Any) -> Any:
        given = tuple(map(numba.typeof, arguments))
        for declared in signatures_of(self.py_func):
            if all(map(accepts, declared, given)):
                entry_point = self.compile(declared)
                if given != declared and given not in self._aliases:
                    self._aliases.add(given)
                    self._insert([argument._code for argument in given], entry_point, False)
                return entry_point
        raise TypeError(f"The kernel {self.py_func.__name__} does not take {given}.")


class _DispatcherCache:
    """The two methods that a dispatcher calls on its cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        if payload := read_entry(self._function, _settings(signature, context)):
            # Kernels use no Numba runtime, so its slow start-up is skipped here.
            return CompileResult._rebuild(context, *pickle.loads(payload))
        compile_log.info("Compiling the kernel %s", self._function.__name__)
        return None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        if not compiled.library.has_dynamic_globals:  # Addresses that only this process can use.
            settings = _settings(signature, compiled.target_context)
            write_entry(self._function, settings, dumps(compiled._reduce()))


def _settings(signature: Any, context: Any) -> tuple[Any, ...]:
    """All that shapes a kernel's code, apart from its source."""
    config = numba.config
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    flags = config.BOUNDSCHECK, int(config.OPT), config.LOOP_VECTORIZE, config.SLP_VECTORIZE
    return str(signature), context.codegen().magic_tuple(), versions, flags


def register_step(function: Callable[..., Any], reassociate: bool) -> types.Type:
    """Teach Numba to compile `function` for the types of each call, and to inline it."""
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
    return types.Function(Typing)


def _compile_step(function: Any, reassociate: bool, arguments: Any) -> CompileResult:
    flags = Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.fastmath = FastMathOptions(_REASSOCIATE if reassociate else False)
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _InlinedLibrary(target.codegen(), function.__qualname__)
    return compile_extra(typing, target, function, arguments, None, flags, {}, library, _Compiler)


class _InlinedLibrary(JITCodeLibrary):
    """Code that only runs inlined in a kernel, so is optimised and assembled once, there."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
