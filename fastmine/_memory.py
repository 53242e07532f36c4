"""Refusing a step that would not fit in memory, before it allocates."""

import math
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path

from fastmine._cgroups import memory_left
from fastmine.errors import InputError, TooManyResults

LARGE_BYTES = 1 << 26  # Less is taken on trust: asking the system would be a part of the work.

SMALL_BYTES = 1 << 16  # For less, even reading the variable would be.
_UNWATCHED = nullcontext()
_VARIABLE = "FASTMINE_MAX_MEMORY"
_PREFIXES = ("", "k", "m", "g", "t", "p")


def check_memory(n_bytes: float, step: str, way_out: str, *, held: float = 0) -> float:
    """Raise `TooManyResults` unless there is room for `n_bytes` more. Gives the room known of.

    Args:
        n_bytes: The most that the step will add at any moment.
        step: The message's subject, such as "Sorting 1,000 rows".
        way_out: A sentence that says what to do instead.
        held: What a step that grows has taken so far, which counts against FASTMINE_MAX_MEMORY.
    """
    needed, stated = n_bytes + held, _stated_limit()
    if needed > stated:
        bound = f"{_VARIABLE} allows {size_text(stated)}"
    elif needed < LARGE_BYTES:
        return min(stated, LARGE_BYTES) - held
    elif (room := _room_for(n_bytes)) >= n_bytes:
        return min(room, stated - held)
    else:
        bound = f"{size_text(room + held)} is free"
    amount = f"{'over' if held else 'about'} {size_text(needed)}"
    raise TooManyResults(f"{step} needs {amount} of memory, and {bound}. {way_out}")


def needing(
    n_bytes: float,
    step: str | Callable[[], str],
    way_out: str,
    *,
    closer: Callable[[], float] | None = None,
) -> AbstractContextManager[None]:
    """Check memory for the block, and give the same advice if it runs out all the same.

    Where `n_bytes` is a loose bound, `closer` is a slower estimate, which has the last word.
    """
    if n_bytes < SMALL_BYTES:
        return _UNWATCHED
    return _watching(n_bytes, step() if callable(step) else step, way_out, closer)


@contextmanager
def _watching(
    n_bytes: float, step: str, way_out: str, closer: Callable[[], float] | None
) -> Iterator[None]:
    if n_bytes > (free_memory() if n_bytes >= LARGE_BYTES else _stated_limit()):
        check_memory(closer() if closer else n_bytes, step, way_out)
    try:
        yield
    except MemoryError as error:
        need = f"{step} needs up to about {size_text(n_bytes)} of memory"
        raise TooManyResults(f"{need}, which is more than is free. {way_out}") from error


class Growth:
    """Watches a step whose size shows only as it goes. Several threads may report at once."""

    def __init__(self, step: str, way_out: str) -> None:
        self._step, self._way_out, self._cleared = step, way_out, float(SMALL_BYTES)

    def check(self, held: float, coming: float) -> None:
        """As `check_memory`, but the system is asked again only when half of the room is gone."""
        if held + coming > self._cleared:
            room = check_memory(coming, self._step, self._way_out, held=held)
            self._cleared = held + max(coming, room / 2)


def free_memory() -> float:
    """The bytes that one step may take, or infinity if nothing says.

    FASTMINE_MAX_MEMORY replaces the machine's figure, which swap may stretch. It cannot lift the
    limits of a container or of the process.
    """
    stated = _stated_limit()
    machine = _machine_left() if stated == math.inf else stated
    return max(min(machine, memory_left(), _address_space_left()), 0)


def size_text(n_bytes: float) -> str:
    """Such as "4.25 GB"."""
    rounded = float(f"{n_bytes:.3g}")
    power = min(int(math.log10(max(rounded, 1))) // 3, len(_PREFIXES) - 1)
    return f"{rounded / 1000**power:,.6g} {_PREFIXES[power].upper()}B"


def release_unused() -> None:
    """Give the system back the freed pages that Arrow's pool and, under NumPy, malloc recycle."""
    import ctypes

    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def _room_for(n_bytes: float) -> float:
    """What is free, if need be after the pages that are kept for recycling have been given back."""
    if (room := free_memory()) >= n_bytes:
        return room
    release_unused()
    return free_memory()


def _stated_limit() -> float:
    return _parsed_size(os.environ.get(_VARIABLE, ""))


@lru_cache(maxsize=1)
def _parsed_size(text: str) -> float:
    if not text.strip():
        return math.inf
    size = re.fullmatch(r"(\d*\.?\d+(?:e\d\d?)?) *(?:([kmgtp])(i)?)?b?", text.strip().lower())
    if not size or not float(size[1]):
        raise InputError(f"{_VARIABLE} must be a size such as 4GB or 512MiB, not {text!r}.")
    return float(size[1]) * (1024 if size[3] else 1000) ** _PREFIXES.index(size[2] or "")


def _machine_left() -> float:
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own size
        is_known = ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[2] if is_known else math.inf  # ullAvailPhys
    # macOS has no such figure: it compresses or swaps whatever is in the way.
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return _sizes_in("/proc/meminfo").get("MemAvailable", physical)


def _address_space_left() -> float:
    """What `ulimit -v` and `ulimit -d` leave. Only Linux enforces them.

    Arrow's pool reserves gigabytes of addresses, and keeps them. Those that are idle count as free:
    if that proves wrong, an allocation fails, and the process lives.
    """
    if sys.platform != "linux":
        return math.inf
    import resource

    left = [math.inf]
    for kind, usage in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            sizes = Counter(_sizes_in("/proc/self/status"))
            left.append(limit - sizes[usage] + sizes["VmData"] - sizes["RssAnon"])
    return min(left)


def _sizes_in(path: str) -> dict[str, int]:
    """The bytes on each line such as "MemAvailable: 1024 kB"."""
    try:
        lines = re.findall(rb"(?m)^(\w+):\s+(\d+) kB", Path(path).read_bytes())
    except OSError:
        return {}
    return {name.decode(): 1024 * int(size) for name, size in lines}
