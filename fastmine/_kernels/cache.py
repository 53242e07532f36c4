"""Compiled kernels on disk: those that the wheel carries, and those compiled here.

An entry is named by everything that decides what its code does, is checked before use, and is
never required. The versions of Python and Numba do not decide that, so they are not in the name.
"""

import os
import re
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from fastmine._files import replacing
from fastmine._kernels.targets import PLATFORM, Target, checks_bounds
from fastmine.errors import FastmineError, InputError

_KERNELS = Path(__file__).parent
_SHIPPED = _KERNELS / "shipped"
_COMPILER = "fastmine._kernels.compiler.pipeline"
_IMPORTED_MODULE = re.compile(rb"\nfrom (fastmine\._kernels\.[\w.]+) import")
_CHECKSUM_BYTES = sha256().digest_size

_read_file = __spec__.loader.get_data  # type: ignore[union-attr]  # Also from a zipped package.


class Source(NamedTuple):
    digest: str
    modules: frozenset[str]


@cache
def source_of(module: str) -> Source:
    """A hash of a module and of every kernel module that it draws on, and their names."""
    path = getattr(sys.modules.get(module), "__file__", None)
    path = Path(path or _KERNELS.joinpath(*module.split(".")[2:])).with_suffix(".py")
    try:
        text = _read_file(str(path))
    except OSError as error:
        raise FastmineError(
            f"Cannot read {path}. fastmine finds its kernels by their source, so a bundle or a "
            "slimmed image must keep the package's .py files. Install it again with them."
        ) from error
    imported = [source_of(name.decode()) for name in _IMPORTED_MODULE.findall(text)]
    digest = sha256(text + "".join(source.digest for source in imported).encode()).hexdigest()
    return Source(digest, frozenset([module]).union(*(source.modules for source in imported)))


@cache
def _constants_of(module: str) -> str:
    """Numba compiles these in, and the same source may give others on another machine."""
    values = vars(sys.modules[module]).items()
    return repr(sorted(pair for pair in values if type(pair[1]) in (bool, int, float)))


def entry_name(function: Any, variant: int, target: Target) -> str:
    source = source_of(function.__module__)
    key = (
        (function.__qualname__, variant, source.digest, source_of(_COMPILER).digest),
        [_constants_of(module) for module in sorted(source.modules)],
        (PLATFORM, target, checks_bounds()),
    )
    return f"{function.__name__}-{sha256(repr(key).encode()).hexdigest()[:24]}"


def cache_folders() -> list[Path]:
    """Where code that was compiled here is kept. It goes to the first folder that takes it."""
    if chosen := os.environ.get("FASTMINE_CACHE_DIR"):
        return [Path(chosen)]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "fastmine")]
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folders = [_KERNELS / "__pycache__" / "compiled", Path(user, "fastmine")]
    return [folder for folder in folders if folder.is_absolute()]  # "~" stays when homeless.


def read_entry(name: str) -> bytes | None:
    """The code that was stored under this name, if it is whole."""
    readers = [(_read_file, _SHIPPED), *((_read_bytes, folder) for folder in cache_folders())]
    for read, folder in readers:
        with suppress(OSError):
            entry = read(str(folder / f"{name}.kernel"))
            checksum, code = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
            if checksum == _checksum(name, code):
                return code
    return None


def write_entry(name: str, code: bytes) -> None:
    for folder in cache_folders():
        with suppress(OSError, InputError):
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / f"{name}.kernel") as draft:
                draft.write_bytes(_checksum(name, code) + code)
            return


def _read_bytes(path: str) -> bytes:
    return Path(path).read_bytes()


def _checksum(name: str, code: bytes) -> bytes:
    return sha256(name.encode() + code).digest()
