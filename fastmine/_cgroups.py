"""The limits of a Linux container, from control groups of version 1 or 2."""

import math
from contextlib import suppress
from pathlib import Path, PurePosixPath

MEMBERSHIPS, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# The limit, the usage, and the prefix of the statistics that include the groups below.
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]
_NO_LIMIT = 1 << 62  # Version 1 writes nearly 2**63 for none.


def cpu_quota() -> float:
    """How many CPUs' worth of time the process may use, or infinity."""
    quotas = [math.inf]
    for folder in _folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            match [word for name in names for word in _words(folder / name)]:
                case quota, period if quota.isdecimal():  # No limit is "max", or -1.
                    quotas.append(int(quota) / int(period))
    return min(quotas)


def memory_left() -> float:
    """The bytes that the process can add before it is killed, or infinity."""
    left = [math.inf]
    for folder in _folders("memory"):
        for limit_name, usage_name, prefix in _MEMORY_FILES:
            match _words(folder / limit_name):
                case [limit] if limit.isdecimal() and int(limit) < _NO_LIMIT:
                    usage = sum(map(int, _words(folder / usage_name)))
                    words = _words(folder / "memory.stat")
                    sizes = dict(zip(words[::2], map(int, words[1::2]), strict=True))
                    # Cached files count as used, but give way.
                    cached = (sizes.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                    left.append(int(limit) - usage + sum(cached))
    return min(left)


def _folders(controller: str) -> list[Path]:
    """The process's group and those above it, since the limits of all apply.

    A container may be told its path on the host, yet have its own group mounted as the root.
    """
    folders: list[Path] = []
    with suppress(OSError):
        for line in MEMBERSHIPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root = MOUNT / controller if controllers else MOUNT
                group = PurePosixPath(path.lstrip("/"))
                folders += [root / one for one in (group, *group.parents)]
    return folders


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
