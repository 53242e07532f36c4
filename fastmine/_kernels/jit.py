"""The decorators that make native code: `@kernel` for Python to call, the others for kernels.

Compiled code releases the GIL and cannot allocate: Python allocates, kernels fill. It checks no
index, so callers validate first. Negative indices do not wrap, and division by zero does not
raise.

The decorators only take note of a function. Numba is imported when no stored code fits a kernel.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial, update_wrapper
from importlib import import_module
from queue import SimpleQueue
from typing import Any, NoReturn

import numpy as np

from fastmine._kernels.cache import entry_name, read_entry, source_of, write_entry
from fastmine._kernels.loader import link
from fastmine._kernels.signatures import Signature, signatures_of
from fastmine._kernels.targets import Target, current_target
from fastmine.errors import FastmineError

compile_log = logging.getLogger("fastmine.compile")

_steps: list[tuple[Any, Any, bool]] = []  # What kernels call, its function, and `reassociate`
_intrinsics: list[tuple[Any, bool]] = []  # The function, and `prefer_literal`

_llvm_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child must not inherit a compiler in mid-step.
    os.register_at_fork(
        before=_llvm_lock.acquire,
        after_in_parent=_llvm_lock.release,
        after_in_child=_llvm_lock.release,
    )


def kernel(function: Any = None, *, reassociate: bool = False, gil: bool = False) -> Any:
    """Make `function` a kernel. Its annotations (see `signatures.py`) are its signature.

    `reassociate` lets floating-point sums be reordered and fused. `gil` keeps the GIL, for a
    kernel that reads Python objects. Other kernels can call it too, as a step.
    """
    if function is None:
        return partial(kernel, reassociate=reassociate, gil=gil)
    return _note_step(Kernel(function, reassociate, gil), function, reassociate)


def step(function: Any = None, *, reassociate: bool = False) -> Any:
    """Let kernels call `function`, inlined. It takes its types from each call, by position."""
    if function is None:
        return partial(step, reassociate=reassociate)
    return _note_step(function, function, reassociate)


def intrinsic(function: Any = None, *, prefer_literal: bool = False) -> Any:
    """As Numba's decorator of this name, for a function that emits LLVM's instructions."""
    if function is None:
        return partial(intrinsic, prefer_literal=prefer_literal)
    _intrinsics.append((function, prefer_literal))
    return function


def _note_step(callee: Any, function: Any, reassociate: bool) -> Any:
    source_of(function.__module__)  # Now, as an edit or an upgrade may later replace the file.
    _steps.append((callee, function, reassociate))
    return callee


class Kernel:
    """Native code for the types in a function's annotations, and no others. Call it by position."""

    # With `__call__` in a slot, a call reaches the machine code without running any Python.
    __slots__ = ("__call__", "__dict__", "__weakref__")

    def __init__(self, function: Any, reassociate: bool, gil: bool) -> None:
        update_wrapper(self, function)
        self.py_func, self.reassociate, self.gil = function, reassociate, gil
        self.__call__: Callable[..., Any] = self._load_and_call

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    def variants(self, target: Target) -> dict[str, Signature]:
        """Each signature, by the name that its code is stored under."""
        signatures = enumerate(signatures_of(self.py_func))
        return {entry_name(self.py_func, at, target): signature for at, signature in signatures}

    def is_stored(self) -> bool:
        return all(map(read_entry, self.variants(current_target())))

    def machine_code(self, target: Target) -> Iterator[tuple[str, bytes, Signature]]:
        """Each variant's name, code and signature. Code that is not stored is compiled."""
        for name, signature in self.variants(target).items():
            compile_ = partial(_compile, self, name, signature, target)
            yield name, read_entry(name) or _uninterrupted(compile_), signature

    def load(self) -> None:
        """Get ready for calls."""
        native: Callable[..., Any] = self._refuse
        for variant in self.machine_code(current_target()):
            with _llvm_lock:
                native = link(*variant, otherwise=native)
        self.__call__ = native

    def _load_and_call(self, *arguments: Any) -> Any:
        self.load()
        return self(*arguments)

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise TypeError(f"The kernel {self.py_func.__name__} does not take {_shown(arguments)}.")


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        strided, fixed = not value.flags.c_contiguous, not value.flags.writeable
        return f"{'read-only ' * fixed}{'strided ' * strided}{value.dtype}{list(value.shape)}"
    fields = f"({', '.join(map(_shown, value))})" if isinstance(value, tuple) else ""
    return type(value).__name__ + fields


@cache
def _compile(kernel: Kernel, name: str, signature: Signature, target: Target) -> bytes:
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        raise FastmineError(
            "NUMBA_DISABLE_JIT is set, but fastmine has to compile a kernel, and its kernels "
            "cannot run as Python. Unset the variable, or run `fastmine warmup` once without it."
        )
    compile_log.info("Compiling the kernel %s", kernel.py_func.__name__)
    from fastmine._kernels.compiler import pipeline

    pipeline.declare(_steps, _intrinsics)
    compiled = pipeline.compile_kernel(
        name, kernel.py_func, signature, target, reassociate=kernel.reassociate, gil=kernel.gil
    )
    if compiled.is_self_contained:
        write_entry(name, compiled.code)
    return compiled.code


def _uninterrupted(compile_: Callable[[], bytes]) -> bytes:
    """Compile on a thread, where no signal is served: one would leave Numba half set up.

    Ctrl-C ends only the wait. The thread finishes its kernel, which the next call then finds.
    """
    outcomes: SimpleQueue[bytes | BaseException] = SimpleQueue()

    def work() -> None:
        try:
            with _llvm_lock:
                outcomes.put(compile_())
        except BaseException as error:
            outcomes.put(error)

    threading.Thread(target=work, name="fastmine compiler", daemon=False).start()
    if isinstance(outcome := outcomes.get(), BaseException):
        raise outcome
    return outcome


def all_kernels() -> list[Kernel]:
    """Every kernel in the package."""
    from pkgutil import walk_packages

    package = import_module("fastmine._kernels")
    for module in walk_packages(package.__path__, f"{package.__name__}."):
        if ".compiler." not in module.name:
            import_module(module.name)
    kernels = (callee for callee, *_ in _steps if isinstance(callee, Kernel))
    return [kernel for kernel in kernels if kernel.__module__.startswith(package.__name__)]
