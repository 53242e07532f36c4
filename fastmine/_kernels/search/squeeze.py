"""Squeezing a word to the bits that a mask names: one instruction where the CPU has it."""

from typing import Any

from fastmine._kernels.deferred import types
from fastmine._kernels.intrinsics import I64, call_llvm
from fastmine._kernels.jit import intrinsic, step
from fastmine._kernels.search.constants import signed
from fastmine._kernels.targets import AVX2, AVX512, current_target


@intrinsic
def _by_instruction(typing: Any, word: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, "llvm.x86.bmi.pext.64", I64, *values)

    return types.int64(types.int64, types.int64), emit


@step
def _bit_by_bit(word: int, mask: int) -> int:
    left, bits, n_bits = signed(mask), 0, 0
    while left:
        bits |= signed(signed(word) & left & -left != 0) << n_bits
        left, n_bits = left & (left - 1), n_bits + 1
    return bits


squeezed = _by_instruction if current_target() in (AVX2, AVX512) else _bit_by_bit
