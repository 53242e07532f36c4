"""Compiling every kernel for a wheel. The build runs this once for each target, all at once.

Most kernels have the same source for every target. Whichever process comes to such a kernel first
assembles it for all of them, which is far less work than to compile it again.
"""

import gc
import sys

from fastmine._kernels.cache import source_of
from fastmine._kernels.jit import Kernel, all_kernels
from fastmine._kernels.targets import SHIPPED, cpu_has, current_target


def _asks_about_the_cpu(kernel: Kernel) -> bool:
    modules = source_of(kernel.__module__).modules - {cpu_has.__module__}
    return any(hasattr(sys.modules[module], cpu_has.__name__) for module in modules)


def _store(kernel: Kernel) -> None:
    for target in [current_target()] if _asks_about_the_cpu(kernel) else SHIPPED:
        list(kernel.machine_code(target))
    if not kernel.is_stored():
        sys.exit(f"The kernel {kernel.py_func.__name__} needs Numba to run, so cannot be shipped.")


if __name__ == "__main__":
    gc.set_threshold(100_000)  # By default, collecting takes a tenth of Numba's time.
    # Each process does its own kernels, and then the shared ones from its end of the list.
    direction = 1 if current_target() == SHIPPED[0] else -1
    for kernel in sorted(all_kernels()[::direction], key=_asks_about_the_cpu, reverse=True):
        _store(kernel)
