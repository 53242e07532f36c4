"""What every kernel must keep to, so that a wheel can carry it and run it without Numba."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastmine
from fastmine._kernels import targets
from fastmine._kernels.jit import all_kernels

PACKAGE = Path(fastmine.__file__).parent
SOURCES = {
    path.relative_to(PACKAGE): path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")
}

HASWELL = "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3 avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
SKYLAKE = f"{HASWELL} avx512bw avx512cd avx512dq avx512f avx512vl"
ICE_LAKE = f"{SKYLAKE} avx512bitalg avx512vbmi avx512vbmi2 avx512vpopcntdq avx512vnni"


def test_every_kernel_is_found_for_the_wheel():
    """So each is made by the decorator, at the top level of a module under `_kernels/`."""
    made = re.compile(r"(?m)^ *@kernel\b|[=(,] *kernel\(.*\b(?:gil|reassociate)=|^\w+ = kernel\(")
    found = {(kernel.__module__, kernel.__qualname__) for kernel in all_kernels()}
    assert len(found) == sum(len(made.findall(source)) for source in SOURCES.values())
    assert not [name for _, name in found if "<locals>" in name]


def test_every_kernel_is_stored_and_links_in_a_process_without_numba():
    for kernel in all_kernels():
        kernel.load()
    assert [kernel.__name__ for kernel in all_kernels() if not kernel.is_stored()] == []
    program = (
        "import sys; sys.modules |= dict.fromkeys(['numba', 'pyarrow', 'scipy'])\n"
        "from fastmine._kernels.jit import all_kernels\n"
        "for kernel in all_kernels(): kernel.load()"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=PACKAGE.parent).returncode == 0


def test_only_the_compiler_imports_numba():
    """Intrinsics get Numba's `types` from `deferred.py`, and their decorator from `jit.py`."""
    imports_numba = re.compile(r"(?m)^\s*(from|import) numba")
    folders = {path.parent for path, source in SOURCES.items() if imports_numba.search(source)}
    assert folders == {Path("_kernels", "compiler")}


def test_kernels_import_only_in_the_form_that_the_cache_follows():
    for path, source in SOURCES.items():
        if "_kernels" in path.parts and path.name not in ("cache.py", "jit.py"):
            for module in re.findall(r"(?m)^\s*(?:from|import) (fastmine\S*|\.\S*)", source):
                assert module.startswith("fastmine._kernels."), path
                assert PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py").exists(), path


@pytest.mark.parametrize(
    ("features", "best"),
    [
        (ICE_LAKE, targets.AVX512),
        (SKYLAKE, targets.AVX2),
        (HASWELL, targets.AVX2),
        (ICE_LAKE.replace(" fma", ""), targets.SSE4),  # As a virtual machine may hide one
        ("sse2 sse3", targets.GENERIC),
    ],
)
def test_a_cpu_gets_the_best_target_that_it_can_run(features, best):
    assert targets.best_target(set(features.split())) == best


def test_importing_the_package_loads_nothing_heavy():
    program = "import sys, fastmine; sys.exit(bool({'numba', 'numpy', 'pandas'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", program], cwd=PACKAGE.parent).returncode == 0
