"""Stored kernels, across processes: when they are used, and when they must not be."""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastmine
from tests.platforms import posix_only

PACKAGE = Path(fastmine.__file__).parent

CALLEE = """
import os
from fastmine._kernels.jit import step

EXTRA = int(os.environ.get("EXTRA", 0))

@step
def bonus():
    return {} + EXTRA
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
import logging, os, signal, sys, numpy
from fastmine._kernels.caller import pick
log = logging.getLogger("fastmine.compile")
log.setLevel("INFO")
log.addHandler(logging.StreamHandler(sys.stdout))
def call(index=3):
    try:
        print(pick(numpy.arange(5), index))
    except BaseException as error:
        print(repr(error))
"""
COMPILING = "Compiling the kernel pick"


class Install:
    """A copy of the package with one more kernel, run in new processes."""

    def __init__(self, folder):
        self.folder, self.kernels = folder, folder / "fastmine" / "_kernels"
        shutil.copytree(PACKAGE, folder / "fastmine", ignore=shutil.ignore_patterns("__pycache__"))
        (self.kernels / "callee.py").write_text(CALLEE.format(10))
        (self.kernels / "caller.py").write_text(CALLER)

    def start(self, program="call()", **variables):
        kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
        kept |= {"NUMBA_BOUNDSCHECK": "0", "HOME": str(self.folder), "PYTHONPATH": str(self.folder)}
        command = [sys.executable, "-B", "-c", PROGRAM + program]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, cwd=self.folder, env=kept | variables, text=True, **pipes)

    def run(self, program="call()", **variables):
        return self.start(program, **variables).communicate()[0].splitlines()


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    builder = Install(tmp_path_factory.mktemp("builder"))
    assert builder.run(FASTMINE_CACHE_DIR="entries") == [COMPILING, "13"]
    return builder.folder / "entries"


@pytest.fixture
def wheel(install, entries):
    """An install that carries code compiled elsewhere."""
    shutil.copytree(entries, install.kernels / "shipped", dirs_exist_ok=True)
    return install


def test_shipped_code_runs_without_numba_until_a_source_changes(wheel):
    assert wheel.run("sys.modules['numba'] = None; call()", NUMBA_DISABLE_JIT="1") == ["13"]
    (wheel.kernels / "callee.py").write_text(CALLEE.format(200))
    assert wheel.run() == [COMPILING, "203"]


def test_shipped_code_is_read_from_a_zipped_package(wheel):
    archive = shutil.make_archive(wheel.folder / "package", "zip", wheel.folder, "fastmine")
    shutil.rmtree(wheel.folder / "fastmine")
    assert wheel.run(PYTHONPATH=archive) == ["13"]


def test_an_install_without_its_sources_says_so(wheel):
    compileall.compile_dir(wheel.kernels, legacy=True, quiet=1)
    for source in wheel.kernels.rglob("*.py"):
        source.unlink()
    assert "FastmineError: Cannot read" in wheel.run()[-1]


def test_old_code_is_not_stored_as_that_of_a_file_edited_since_its_import(install):
    edit = f"open({str(install.kernels / 'callee.py')!r}, 'w').write({CALLEE.format(200)!r})"
    assert install.run(f"{edit}; call()") == [COMPILING, "13"]
    assert install.run() == [COMPILING, "203"]


def test_code_for_another_constant_is_not_run_even_under_the_right_name(wheel):
    assert wheel.run(EXTRA="100") == [COMPILING, "113"]
    (other,) = (wheel.kernels / "__pycache__" / "compiled").iterdir()
    (shipped,) = (wheel.kernels / "shipped").glob("pick-*")
    other.replace(shipped)
    assert wheel.run() == [COMPILING, "13"]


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


def test_bounds_checks_bypass_a_warm_cache_and_catch_minus_one(wheel):
    checked = wheel.run("call(-1)", NUMBA_BOUNDSCHECK="1")
    assert checked == [COMPILING, "IndexError('index is out of bounds')"]


@posix_only
def test_ctrl_c_while_numba_sets_itself_up_and_then_another_call(install):
    program = """
import threading
interrupted = threading.Event()
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "numba.cpython.numbers" and not interrupted.is_set():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        interrupted.wait()
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
call()
interrupted.set()
call()
"""
    assert install.run(program) == [COMPILING, "KeyboardInterrupt()", "13"]


def test_numba_disable_jit_is_named_when_a_kernel_has_to_be_compiled(install):
    (message,) = install.run(NUMBA_DISABLE_JIT="1")
    assert message.startswith("FastmineError('NUMBA_DISABLE_JIT is set")


def test_code_that_calls_into_numba_runs_but_is_not_stored(install):
    caller = "from math import gamma" + CALLER.replace("bonus()", "int(gamma(index))")
    (install.kernels / "caller.py").write_text(caller)
    assert install.run("call(); print(pick.is_stored())") == [COMPILING, "5", "False"]
