"""Writing to a path, a URI or a file object, and reading such a file back."""

import io
import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import PurePath
from typing import IO, Any

from fastmine._checks import one_of
from fastmine._files import EagerFile, PathOrFile, draft_name, replacing, writing_errors
from fastmine._filesystems import resolve
from fastmine._memory import check_memory
from fastmine._signals import unwinding_on_termination
from fastmine.errors import InputError
from fastmine.io.sources import reading

_URI = re.compile(r"(?!file:)([a-z][a-z0-9+]+://)(?:[^/@:]*:[^@]*@)?([^?]*).*", re.IGNORECASE)
_waiting_drafts: ContextVar[ExitStack] = ContextVar("waiting_drafts")


def name_of(place: PathOrFile) -> str:
    """What messages call a file. A URI loses its password and its options, which may hold keys."""
    if isinstance(place, str | os.PathLike):
        return uri[1] + uri[2] if (uri := _URI.match(os.fsdecode(place))) else os.fsdecode(place)
    name = getattr(place, "name", None)
    return name if isinstance(name, str) else "the file"


def format_of(target: PathOrFile, formats: Collection[str], format: str | None = None) -> str:
    """`format`, or else the extension of `target`, without a dot. It must be among `formats`."""
    _check_kind(target, "write")
    if format is not None:
        return one_of("format", str(format).lower().removeprefix("."), formats)
    if (extension := extension_of(target)) not in formats:
        choices = ", ".join(f".{one}" for one in formats)
        raise InputError(
            f"Cannot write {name_of(target)}: give format=, or end its name in one of {choices}."
        )
    return extension


def extension_of(target: PathOrFile) -> str:
    return PurePath(name_of(target)).suffix[1:].lower()


@contextmanager
def writing(target: PathOrFile, filesystem: Any = None) -> Iterator[IO[bytes]]:
    """Give a binary file, which takes the place of `target` only if the block succeeds.

    A file object is the caller's: it is written as it is, left open, and raises its own errors.
    """
    _check_kind(target, "write", filesystem)
    if not isinstance(target, str | os.PathLike):
        with (
            _buffering(target) if isinstance(target, io.RawIOBase) else nullcontext(target) as file
        ):
            yield file
        return
    filesystem, path = resolve(target, filesystem)
    with ExitStack() as alone:
        enter = _waiting_drafts.get(alone).enter_context
        if filesystem is None:
            opened = io.BufferedWriter(EagerFile(enter(replacing(path)), "wb"))
        else:
            enter(writing_errors(name_of(target)))
            opened = filesystem.open_output_stream(enter(_uploading(filesystem, path)), None)
        with opened as file:
            yield file


@contextmanager
def all_or_none() -> Iterator[None]:
    """The files that are written in the block take their places only when all of them are whole."""
    with ExitStack() as drafts:
        drafts.callback(_waiting_drafts.reset, _waiting_drafts.set(drafts))
        yield


@contextmanager
def _buffering(raw: io.RawIOBase) -> Iterator[IO[bytes]]:
    """A raw file may take only a part of what it is given, and few libraries check."""
    file = io.BufferedWriter(raw)
    try:
        yield file
    finally:
        file.detach()


@contextmanager
def _uploading(filesystem: Any, path: str) -> Iterator[str]:
    """An object store needs a draft too, since PyArrow completes an upload that is broken off."""
    from pyarrow.fs import FileType

    if filesystem.get_file_info(path).type == FileType.Directory:
        raise IsADirectoryError("it is a folder")
    folder, slash, name = path.rpartition("/")
    draft = folder + slash + draft_name(name)
    with unwinding_on_termination():
        try:
            yield draft
            filesystem.move(draft, path)
        except BaseException:
            with suppress(Exception):
                filesystem.delete_file(draft)
            raise


def read_back(source: PathOrFile, filesystem: Any = None) -> bytes:
    """All the bytes of one file, which others may then replace or remove."""
    _check_kind(source, "read", filesystem)
    with reading(name := name_of(source)):
        if not isinstance(source, str | os.PathLike):
            return source.read()
        filesystem, path = resolve(source, filesystem)
        size = filesystem.get_file_info(path).size if filesystem else os.path.getsize(path)
        check_memory(size or 0, f"Reading {name}", "Open it where there is more.")
        with filesystem.open_input_stream(path, None) if filesystem else open(path, "rb") as file:
            return file.read()


def _check_kind(place: Any, verb: str, filesystem: Any = None) -> None:
    if isinstance(place, str | os.PathLike):
        return
    if isinstance(place, io.TextIOBase) or not hasattr(place, verb):
        raise InputError(
            f"Cannot {verb} a {type(place).__name__}: give a path, a URI or a binary file object, "
            f"such as open(name, '{verb[0]}b')."
        )
    if filesystem is not None:
        raise InputError("filesystem is for a path. An open file has no use for it.")
