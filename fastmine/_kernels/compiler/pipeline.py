"""From a kernel's Python source to an object file."""

import math
from collections.abc import Callable
from functools import cache, partial
from inspect import signature as python_signature
from typing import Any, NamedTuple

from numba import types
from numba.core import ir
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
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
from numba.core.registry import cpu_target
from numba.core.typed_passes import NoPythonSupportedFeatureValidation
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from fastmine._kernels.compiler.entry_point import emit_entry_point, numba_type
from fastmine._kernels.compiler.vector_type import define_operators
from fastmine._kernels.signatures import Signature
from fastmine._kernels.targets import Target, checks_bounds, current_target

# Enough to vectorise a sum. NaN and infinity keep their meaning, unlike under `fastmath=True`.
_REASSOCIATE = {"reassoc", "contract"}

define_operators()


class Compiled(NamedTuple):
    code: bytes
    is_self_contained: bool  # Otherwise only this process, which holds Numba, can run it.


@global_compiler_lock
def compile_kernel(
    name: str, function: Any, signature: Signature, target: Target, *, reassociate: bool, gil: bool
) -> Compiled:
    """An object file whose one symbol, `name`, is the `PyMethodDef` that calls `function`."""
    arguments = tuple(map(numba_type, signature))
    body = _lower(function, arguments, reassociate=reassociate, inline=False)
    library = _KernelLibrary(_codegen(target), name)
    module = library.create_ir_module(name)
    emit_entry_point(module, name, body, signature, gil)
    library.add_ir_module(module)
    library.add_linking_library(body.library)
    library.finalize()
    return library.assemble()


@global_compiler_lock
def declare(steps: list[tuple[Any, Any, bool]], intrinsics: list[tuple[Any, bool]]) -> None:
    """Teach Numba those that it does not know yet."""
    for step in steps:
        _declare_step(*step)
    for function, prefer_literal in intrinsics:
        _declare_intrinsic(function, prefer_literal)


@cache
def _declare_intrinsic(function: Any, prefer_literal: bool) -> None:
    typing = cpu_target.typing_context
    declared = intrinsic(prefer_literal=prefer_literal)(function)
    typing.refresh()
    infer_global(function, typing.resolve_value_type(declared))


@cache
def _declare_step(callee: Any, function: Callable[..., Any], reassociate: bool) -> None:
    """A call of `callee` compiles `function` for the types of that call, and inlines it."""
    compiled = partial(_lower, function, reassociate=reassociate, inline=True)

    class Typing(AbstractTemplate):
        key = callee

        def generic(self, arguments: tuple[types.Type, ...], keywords: dict[str, Any]) -> Any:
            if keywords or len(arguments) != len(python_signature(function).parameters):
                return None
            return compiled(tuple(map(types.unliteral, arguments))).signature

    @lower_builtin(callee, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        body = compiled(signature.args)
        context.add_linking_libs([body.library])
        return context.call_internal(builder, body.fndesc, signature, values)

    infer_global(callee, types.Function(Typing))


@cache
def _lower(function: Any, arguments: Any, *, reassociate: bool, inline: bool) -> CompileResult:
    """To LLVM's instructions. This is most of the work, and serves every target."""
    flags = Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline = inline
    flags.nrt = False
    flags.boundscheck = checks_bounds()
    flags.error_model = "numpy"
    flags.fastmath = FastMathOptions(_REASSOCIATE if reassociate else False)
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _PartLibrary(_codegen(current_target()), function.__qualname__)
    return compile_extra(typing, target, function, arguments, None, flags, {}, library, _Compiler)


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


@cache
def _codegen(target: Target) -> JITCPUCodegen:
    """Numba's optimiser and assembler, for `target` in place of the host."""

    class Codegen(JITCPUCodegen):
        def _get_host_cpu_name(self) -> str:
            return target.cpu

        def _get_host_cpu_features(self) -> str:
            return target.features

    return Codegen("fastmine")


class _PartLibrary(JITCodeLibrary):
    """Code that only runs as a part of a kernel, so is optimised and assembled once, there."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(_PartLibrary):
    """A whole kernel. All but its own name is hidden, so the optimiser drops what is unused."""

    def _optimize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        for value in self._symbols():
            if not value.is_declaration and value.name != self.name:
                value.linkage = "internal"
        JITCodeLibrary._optimize_final_module(self)

    def _symbols(self) -> list[Any]:
        return [*self._final_module.functions, *self._final_module.global_variables]

    def assemble(self) -> Compiled:
        needed = (value.name for value in self._symbols() if value.is_declaration)
        is_self_contained = all(map(_is_everywhere, needed)) and not self._dynamic_globals
        return Compiled(self.codegen._tm.emit_object(self._final_module), is_self_contained)


def _is_everywhere(symbol: str) -> bool:
    """Whether every Python process has it: it is an instruction, CPython's or the C library's."""
    is_math = hasattr(math, symbol) or hasattr(math, symbol.removesuffix("f"))
    return is_math or symbol.startswith(("llvm.", "Py", "mem"))
