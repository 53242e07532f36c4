"""Facts about this machine and this process."""

import platform
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil

from fastmine import __version__
from fastmine._threads import thread_count


def hardware() -> dict[str, Any]:
    return {
        "cpu": _linux_field("/proc/cpuinfo", "model name") or platform.machine(),
        "threads": thread_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
        "system": f"{platform.system()} {platform.machine()}",
    }


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """The versions of Python, of fastmine and what it stands on, and of installed `libraries`."""
    found = {"python": platform.python_version(), "fastmine": __version__}
    for library in ("numba", "numpy", "pyarrow", *libraries):
        with suppress(PackageNotFoundError):
            found.setdefault(library, version(library))
    return found


def summary(hardware: dict[str, Any], versions: dict[str, str]) -> str:
    machine = "{cpu}, {threads} threads, {memory_gb} GB, {system}".format(**hardware)
    return f"{machine}\n{', '.join(f'{name} {number}' for name, number in versions.items())}"


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def peak_bytes() -> int:
    """The most memory that this process has held, on Linux since `reset_peak`."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    # On Linux, `getrusage` would also count what the parent process held.
    if kilobytes := _linux_field("/proc/self/status", "VmHWM"):
        return int(kilobytes.split()[0]) * 1024
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def reset_peak() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _linux_field(path: str, name: str) -> str | None:
    with suppress(OSError):
        if match := re.search(rf"^{name}\s*:\s*(.+)", Path(path).read_text(), re.MULTILINE):
            return match[1]
    return None
