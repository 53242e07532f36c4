"""Compiled kernels on disk.

Numba's own cache misses a change to a callee in another file, ignores compile flags, and raises
on a read-only install or a damaged entry. Here an entry is named by everything that shaped its
code, is checked before use, and is never required.
"""

import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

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
def source_digest(module: str) -> str:
    """A hash of a kernel module and of every kernel module that it draws on."""
    loaded: Any = sys.modules[module]
    source = loaded.__loader__.get_data(loaded.__file__)
    imported = [source_digest(name.decode()) for name in _IMPORTED_MODULE.findall(source)]
    return sha256(source + "".join(imported).encode()).hexdigest()


class KernelCache:
    """The two methods that a Numba dispatcher calls on its cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        name = self._entry_name(signature, context)
        for folder in cache_folders():
            with suppress(OSError):
                entry = (folder / name).read_bytes()
                checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
                if sha256(payload).digest() == checksum:
                    # Kernels use no Numba runtime, so its slow start-up is skipped here.
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:
            return  # It holds addresses that only this process can use.
        name = self._entry_name(signature, compiled.target_context)
        payload = dumps(compiled._reduce())
        for folder in cache_folders():
            with suppress(OSError, InputError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as draft:
                    draft.write_bytes(sha256(payload).digest() + payload)
                return

    def _entry_name(self, signature: Any, context: Any) -> str:
        config = numba.config
        key = (
            source_digest(self._function.__module__),
            self._function.__qualname__,
            str(signature),
            context.codegen().magic_tuple(),
            (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__),
            (config.BOUNDSCHECK, int(config.OPT), config.LOOP_VECTORIZE, config.SLP_VECTORIZE),
        )
        return f"{self._function.__name__}-{sha256(repr(key).encode()).hexdigest()[:24]}.kernel"
