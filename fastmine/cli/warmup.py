"""`fastmine warmup`."""

import os
import signal
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import click

from fastmine.cli.messages import counted, note
from fastmine.cli.progress import progress_bar
from fastmine.errors import InputError

_MAX_PROCESSES = 8  # Each holds a compiler, of some hundred megabytes.


@click.command()
@click.option(
    "--processes",
    type=click.IntRange(1),
    metavar="N",
    help=f"Compilers to run at once. Default: one for each CPU, up to {_MAX_PROCESSES}.",
)
def warmup(processes: int | None) -> None:
    """Compile every kernel now, so that no later run waits.

    Set FASTMINE_CACHE_DIR to choose where the compiled code is kept.
    """
    from concurrent.futures import ProcessPoolExecutor, as_completed
    from multiprocessing import get_context

    from fastmine._kernels.jit import all_kernels
    from fastmine._threads import thread_count

    started = time.monotonic()
    folder = _writable_cache_folder()
    names = [(kernel.py_func.__module__, kernel.py_func.__name__) for kernel in all_kernels()]
    compilers = ProcessPoolExecutor(
        processes or min(thread_count(), _MAX_PROCESSES),
        get_context("spawn"),
        initializer=signal.signal,  # Ctrl-C then ends a compiler at once, with no traceback.
        initargs=(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        jobs = [compilers.submit(_compile, *name) for name in names]
        with progress_bar("Compiling") as advance:
            for n_done, job in enumerate(as_completed(jobs), 1):
                job.result()
                advance(n_done / len(jobs))
    finally:
        compilers.shutdown(cancel_futures=True)
    seconds = time.monotonic() - started
    note(f"{counted(len(names), 'kernel')} ready after {seconds:.1f} s, in {folder}")


def _compile(module: str, name: str) -> None:
    getattr(import_module(module), name).compile_all()


def _writable_cache_folder() -> Path:
    from fastmine._kernels.cache import cache_folders

    for folder in cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    raise InputError("There is nowhere to keep compiled code. Set FASTMINE_CACHE_DIR to a folder.")
