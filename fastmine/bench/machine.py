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


def facts(libraries: Iterable[str]) -> dict[str, Any]:
    """The `hardware`, and the `versions` of fastmine, what it stands on and any `libraries`."""
    hardware = {
        "cpu": _linux_field("/proc/cpuinfo", "model name") or platform.machine(),
        "threads": thread_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
        "system": f"{platform.system()} {platform.machine()}",
    }
    versions = {"python": platform.python_version(), "fastmine": __version__}
    for library in ("numba", "numpy", "pyarrow", *libraries):
        with suppress(PackageNotFoundError):
            versions.setdefault(library, version(library))
    return {"hardware": hardware, "versions": versions}


def summary(hardware: dict[str, Any], versions: dict[str, str]) -> str:
    machine = "{cpu}, {threads} threads, {memory_gb} GB, {system}".format(**hardware)
    return f"{machine}\n{', '.join(f'{name} {number}' for name, number in versions.items())}"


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


def reset_peak() -> int:
    """Start the peak anew, from the bytes that the process holds now, and give those."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    return psutil.Process().memory_info().rss


def _linux_field(path: str, name: str) -> str | None:
    with suppress(OSError):
        if match := re.search(rf"^{name}\s*:\s*(.+)", Path(path).read_text(), re.MULTILINE):
            return match[1]
    return None
