"""What the kernel decorator promises, and its disk cache across processes."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastmine
from fastmine._kernels.data.gather import gather_8_bytes

PACKAGE = Path(fastmine.__file__).parent
SOURCES = {path.relative_to(PACKAGE): path.read_text() for path in PACKAGE.rglob("*.py")}

CALLEE = """
from fastmine._kernels.jit import step

@step
def bonus():
    return {}
"""
CALLER = """
from fastmine._kernels.callee import bonus
from fastmine._kernels.jit import kernel
from fastmine._kernels.signatures import Int64s

@kernel
def pick(values: Int64s, index: int) -> int:
    return values[index] + bonus()
"""
PROGRAM = """
import logging, sys, numpy
from fastmine._kernels.caller import pick
log = logging.getLogger("fastmine.compile")
log.setLevel("INFO")
log.addHandler(logging.StreamHandler(sys.stdout))
try:
    print(pick(numpy.arange(5), int(sys.argv[1])))
except IndexError:
    print("out of bounds")
"""
COMPILING = "Compiling the kernel pick"


class Install:
    """A copy of the package with one more kernel, run in new processes."""

    def __init__(self, folder):
        self.folder, self.kernels = folder, folder / "fastmine" / "_kernels"
        shutil.copytree(PACKAGE, folder / "fastmine", ignore=shutil.ignore_patterns("__pycache__"))
        (self.kernels / "callee.py").write_text(CALLEE.format(10))
        (self.kernels / "caller.py").write_text(CALLER)

    def start(self, index=3, **variables):
        kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
        kept |= {"NUMBA_BOUNDSCHECK": "0", "HOME": str(self.folder), "PYTHONPATH": str(self.folder)}
        command = [sys.executable, "-B", "-c", PROGRAM, str(index)]
        return subprocess.Popen(
            command, cwd=self.folder, env=kept | variables, stdout=subprocess.PIPE, text=True
        )

    def run(self, index=3, **variables):
        return self.start(index, **variables).communicate()[0].splitlines()


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_the_cache_is_used_and_follows_a_change_in_another_file(install):
    assert install.run() == [COMPILING, "13"]
    assert install.run() == ["13"]
    (install.kernels / "callee.py").write_text(CALLEE.format(20))
    assert install.run() == [COMPILING, "23"]


def test_parallel_first_runs_and_a_damaged_entry(install):
    racers = [install.start() for _ in range(3)]
    assert [racer.communicate()[0].splitlines()[-1] for racer in racers] == ["13"] * 3
    (entry,) = (install.kernels / "__pycache__" / "compiled").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert install.run() == [COMPILING, "13"]
    assert install.run() == ["13"]


def test_an_install_that_cannot_be_written(install):
    (install.kernels / "__pycache__").touch()  # Stops root too, unlike a permission.
    assert install.run(HOME=os.devnull) == [COMPILING, "13"]
    assert install.run() == [COMPILING, "13"]
    assert install.run() == ["13"]


def test_bounds_checks_bypass_a_warm_cache_and_catch_minus_one(install):
    install.run()
    assert install.run(-1, NUMBA_BOUNDSCHECK="1") == [COMPILING, "out of bounds"]


def test_one_variant_serves_writable_and_read_only_arrays_and_no_others():
    values, codes, gathered = np.array([5, 6]), np.array([1, 0], np.int32), np.empty(2, np.int64)
    gather_8_bytes(values, codes, gathered)
    values.flags.writeable = False
    gather_8_bytes(values, codes, gathered)
    assert (gathered.tolist(), len(gather_8_bytes.signatures)) == ([6, 5], 1)
    for wrong in (np.arange(4)[::2], np.zeros(2), np.zeros((2, 2), np.int64)):
        with pytest.raises(TypeError, match="does not take"):
            gather_8_bytes(wrong, codes, gathered)
    with pytest.raises(TypeError, match="does not take"):
        gather_8_bytes(values, codes, values)


def test_only_kernels_import_numba_and_only_in_the_form_that_the_cache_follows():
    for path, source in SOURCES.items():
        if "_kernels" not in path.parts:
            assert not re.search(r"(?m)^\s*(from|import) (numba|llvmlite)", source), path
        elif path.name != "cache.py":
            for module in re.findall(r"(?m)^\s*(?:from|import) (fastmine\S*|\.\S*)", source):
                assert module.startswith("fastmine._kernels."), path
                assert PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py").exists(), path


def test_one_file_uses_the_private_parts_of_numba():
    """Those are its modules other than `extending`, and any attribute with an underscore."""
    private = re.compile(r"numba\.(?!extending\b)\w|from numba import .*\b(core|np)\b|\w\._[a-z]")
    users = [
        path.name
        for path, source in SOURCES.items()
        if "_kernels" in path.parts and private.search(source.replace("fastmine._", ""))
    ]
    assert users == ["internals.py"]


def test_importing_the_package_loads_nothing_heavy():
    program = "import sys, fastmine; sys.exit(bool({'numba', 'numpy', 'pandas'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", program], cwd=PACKAGE.parent).returncode == 0
