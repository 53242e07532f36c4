"""`fastmine warmup`."""

import gc
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from fastmine.cli.messages import counted, note
from fastmine.cli.progress import progress_bar
from fastmine.errors import FastmineError, InputError

_MAX_PROCESSES = 8  # Each holds a compiler, of some hundred megabytes.


@click.command()
@click.option(
    "--processes",
    type=click.IntRange(1),
    metavar="N",
    help=f"Compilers to run at once. Default: one for each CPU, up to {_MAX_PROCESSES}.",
)
def warmup(processes: int | None) -> None:
    """Compile the kernels now, so that no later run waits.

    A wheel carries them all. Set FASTMINE_CACHE_DIR to choose where others are kept.
    """
    from fastmine._kernels.jit import all_kernels
    from fastmine._threads import thread_count

    started = time.monotonic()
    kernels, folder = all_kernels(), _writable_cache_folder()
    missing = [kernel for kernel in kernels if not kernel.is_stored()]
    if not missing:
        return note(f"{counted(len(kernels), 'kernel')} ready, with nothing to compile")
    if not folder:
        raise InputError(
            "There is nowhere to keep compiled code. Set FASTMINE_CACHE_DIR to a folder."
        )
    _compile(missing, processes or min(thread_count(), _MAX_PROCESSES))
    if lost := [kernel.py_func.__name__ for kernel in missing if not kernel.is_stored()]:
        raise FastmineError(f"These kernels could not be stored in {folder}: {', '.join(lost)}.")
    seconds = time.monotonic() - started
    return note(f"{counted(len(kernels), 'kernel')} ready after {seconds:.1f} s, in {folder}")


def _compile(kernels: list[Any], n_processes: int) -> None:
    from concurrent.futures import ProcessPoolExecutor, as_completed
    from multiprocessing import get_context

    from fastmine._kernels.jit import Kernel

    compilers = ProcessPoolExecutor(n_processes, get_context("spawn"), _start_compiler)
    try:
        jobs = [compilers.submit(Kernel.load, kernel) for kernel in kernels]
        with progress_bar("Compiling") as advance:
            for n_done, job in enumerate(as_completed(jobs), 1):
                job.result()
                advance(n_done / len(jobs))
    finally:
        compilers.shutdown(cancel_futures=True)


def _start_compiler() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback.
    gc.set_threshold(100_000)  # By default, collecting takes a tenth of Numba's time.


def _writable_cache_folder() -> Path | None:
    from fastmine._kernels.cache import cache_folders

    for folder in cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None
