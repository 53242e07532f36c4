"""Refusing, before the work is done, to write where it would fail or destroy an input."""

import glob
import os
import posixpath
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

from fastmine.errors import InputError


def check_destination(target: str, inputs: Iterable[str]) -> None:
    """Refuse `target` if it is among `inputs`, however they are spelt, or has nowhere to go."""
    from fastmine._files import replaced_by, writing_errors
    from fastmine._filesystems import resolve
    from fastmine.io.targets import name_of

    filesystem, path = resolve(target)
    with writing_errors(name := name_of(target)):
        if filesystem is None:
            file = replaced_by(path)
            if not file.parent.is_dir():
                raise InputError(f"Cannot write {name}: the folder {file.parent} does not exist.")
            exists = file.exists()
        else:
            exists = filesystem.get_file_info(path).is_file
    for source in inputs if exists else ():
        if _reaches_remote(source, path) if filesystem else _reaches(source, file.stat()):
            raise InputError(
                f"Cannot write {name}: it is an input of this command. Choose another name."
            )


def check_not_appended_to(inputs: Iterable[str]) -> None:
    """Refuse `fastmine rules baskets.csv >> baskets.csv`."""
    output = _status_of(sys.stdout)
    if output and output.st_size and any(_reaches(source, output) for source in inputs):
        raise InputError("Standard output goes to an input of this command. Choose another file.")


def _reaches(source: str, target: os.stat_result) -> bool:
    from fastmine._filesystems import resolve
    from fastmine.io.sources import local_files

    if source == "-":
        return bool((piped := _status_of(sys.stdin)) and os.path.samestat(piped, target))
    filesystem, path = resolve(source)
    files = [] if filesystem else filter(os.path.exists, local_files(path))
    return any(os.path.samestat(os.stat(file), target) for file in files)


def _reaches_remote(source: str, target: str) -> bool:
    """Only the paths are compared, since one store can have several schemes and endpoints."""
    from fastmine._filesystems import resolve
    from fastmine.io.folders import reaches

    filesystem, path = resolve(source)
    path, target = (posixpath.normpath(one).strip("/") for one in (path, target))
    return filesystem is not None and (reaches(path, target) or reaches(glob.escape(path), target))


def _status_of(stream: IO[Any]) -> os.stat_result | None:
    with suppress(OSError):
        return os.fstat(stream.fileno())
    return None
