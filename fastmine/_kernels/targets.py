"""The kinds of CPU that kernels are compiled for."""

import os
import sys
from functools import cache
from typing import NamedTuple

from llvmlite import binding as llvm

ARCHITECTURE = llvm.get_process_triple().partition("-")[0].replace("arm64", "aarch64")
PLATFORM = f"{sys.platform}-{ARCHITECTURE}"


class Target(NamedTuple):
    """A CPU and what it has besides, by their names in LLVM."""

    cpu: str
    features: str = ""


GENERIC = Target("generic")
SSE4 = Target("x86-64-v2")
AVX2 = Target("x86-64-v3")
# As Ice Lake and Zen 4 have it. Earlier AVX-512 cannot count bits, and slows the clock.
AVX512 = Target(
    "x86-64-v4",
    "+avx512f,+avx512vpopcntdq,+avx512bitalg,+avx512vbmi,+avx512vbmi2,-prefer-256-bit",
)

SHIPPED = (AVX512, AVX2) if ARCHITECTURE == "x86_64" else (GENERIC,)

# What each needs, on top of those before it.
_NEEDS = {
    SSE4: "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    AVX2: "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    AVX512: "avx512bw avx512cd avx512dq avx512f avx512vl "
    "avx512bitalg avx512vbmi avx512vbmi2 avx512vpopcntdq",
}


def best_target(features: set[str]) -> Target:
    """The fastest target that a CPU with these features can run."""
    best = GENERIC
    for target, needs in _NEEDS.items():
        if not features.issuperset(needs.split()):
            break
        best = target
    return best


@cache
def current_target() -> Target:
    """The target of this process: the best for its CPU, unless Numba's variables name another."""
    if cpu := os.environ.get("NUMBA_CPU_NAME"):
        return Target(cpu, os.environ.get("NUMBA_CPU_FEATURES", ""))
    if ARCHITECTURE != "x86_64":
        return GENERIC
    return best_target({name for name, has in llvm.get_host_cpu_features().items() if has})


@cache
def checks_bounds() -> bool:
    return os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")


def cpu_has(feature: str) -> bool:
    """Whether the target lists a feature."""
    return f"+{feature}" in current_target().features.split(",")
