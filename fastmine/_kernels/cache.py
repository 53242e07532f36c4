"""Compiled kernels on disk.

Numba's own cache misses a change to a callee in another file, ignores compile flags, and raises
on a read-only install or a damaged entry. Here an entry is named by everything that shaped its
code, is checked before use, and is never required.
"""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from fastmine._files import replacing
from fastmine.errors import InputError

_KERNELS = Path(__file__).parent
_IMPORTED_MODULE = re.compile(rb"^from (fastmine\._kernels\.[\w.]+) import", re.MULTILINE)
_CHECKSUM_BYTES = sha256().digest_size


def cache_folders() -> list[Path]:
    """Where entries are looked for. A new one goes to the first folder that takes it."""
    if chosen := os.environ.get("FASTMINE_CACHE_DIR"):
        return [Path(chosen)]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "fastmine")]
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folders = [_KERNELS / "__pycache__" / "compiled", Path(user, "fastmine")]
    return [folder for folder in folders if folder.is_absolute()]  # "~" stays when homeless.


@cache
def _source_digest(module: str) -> str:
    """A hash of a kernel module and of every kernel module that it draws on."""
    loaded: Any = sys.modules[module]
    source = loaded.__loader__.get_data(loaded.__file__)
    imported = [_source_digest(name.decode()) for name in _IMPORTED_MODULE.findall(source)]
    return sha256(source + "".join(imported).encode()).hexdigest()


def read_entry(function: Callable[..., Any], settings: tuple[Any, ...]) -> bytes | None:
    """The code that was stored for `function` under these settings, if it is whole."""
    for folder in cache_folders():
        with suppress(OSError):
            entry = (folder / _entry_name(function, settings)).read_bytes()
            checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
            if sha256(payload).digest() == checksum:
                return payload
    return None


def write_entry(function: Callable[..., Any], settings: tuple[Any, ...], payload: bytes) -> None:
    for folder in cache_folders():
        with suppress(OSError, InputError):
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / _entry_name(function, settings)) as draft:
                draft.write_bytes(sha256(payload).digest() + payload)
            return


def _entry_name(function: Callable[..., Any], settings: tuple[Any, ...]) -> str:
    key = _source_digest(function.__module__), function.__qualname__, settings
    return f"{function.__name__}-{sha256(repr(key).encode()).hexdigest()[:24]}.kernel"
