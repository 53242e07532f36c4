"""From what a caller names to open, decompressed files of a known format."""

import glob
import io
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from fastmine._filesystems import resolve
from fastmine._memory import check_memory
from fastmine.errors import FastmineError, InputError, warn
from fastmine.io.folders import check_is_no_lakehouse, data_files, partitions_of, reaches
from fastmine.io.spool import COPIED_BYTES, Spool, spooled

_HEAD_BYTES = 1 << 14  # An ARFF file may start with pages of comments.
_MAX_NESTING = 3
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
    "xz": rb"\xfd7zXZ\x00",
    "zip": rb"PK\x03\x04",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\x00\x00|\xff\xff\xff\xff",
    "tar": rb"(?s).{257}ustar[\x00 ]",
    "json": rb'(\xef\xbb\xbf)?\s*(\{\s*"[^"]*"\s*:|\[\s*[\[{])',
    "arff": rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s",
}
_LIBSVM_ROWS = (
    rb"(?:\s|#[^\r\n]*+|NUMBER(?:,NUMBER)*+(?:[ \t]++(?:\d+|qid):NUMBER)*+[ \t]*+(?=[\r\n#]|\Z))*+"
).replace(b"NUMBER", rb"[-+]?[\d.]++(?:[eE][-+]?\d+)?+")
_FORMATS_BY_SUFFIX = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), "workbook"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".libsvm", ".svm", ".svmlight"), "libsvm"),
    **dict.fromkeys((".csv", ".tsv", ".xls"), "text"),  # A true .xls has the signature.
    ".arff": "arff",
}
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".zst", ".lz4", ".xz", ".zip")


class Stream(io.RawIOBase):
    """Shows its first bytes in advance, names itself in errors, and leaves its source open."""

    def __init__(self, name: str, source: Any, *, is_local_file: bool = False) -> None:
        self._has_positions = is_local_file and hasattr(os, "pread")
        self.name, self._source, self._unread, self._n_taken = name, source, b"", 0
        self.head = self._unread = self.read(_HEAD_BYTES)

    def readable(self) -> bool:
        return True

    def n_taken(self) -> int:
        """The bytes that the source has given so far."""
        return self._n_taken

    def read(self, size: int = -1) -> bytes:
        """Exactly `size` bytes unless the stream ends, or all of them."""
        if size < 0:
            parts, held = [], 0
            while part := self.read(COPIED_BYTES):
                parts.append(part)
                held += len(part)
                check_memory(
                    held, f"Reading {self.name}", "Split it, or save it as CSV.", held=held
                )
            return b"".join(parts)
        data, self._unread = self._unread[:size], self._unread[size:]
        with reading(self.name):
            while len(data) < size and (more := self._source.read(size - len(data))):
                data += more
                self._n_taken += len(more)
        return data

    def readers(self, size: int) -> Iterator[Callable[[], bytes]]:
        """What gives each further `size` bytes. Any threads may call these, in any order."""
        if self._has_positions and not self._unread:
            for _ in range((os.fstat(self._source.fileno()).st_size - self._n_taken) // size):
                yield partial(self._read_at, self._n_taken, size)
                self._n_taken += size
            self._source.seek(self._n_taken)
        while data := self.read(size):
            yield partial(bytes, data)
            if len(data) < size:  # A terminal would wait for more.
                return

    def _read_at(self, start: int, size: int) -> bytes:
        data = b""
        with reading(self.name):
            while len(data) < size:
                more = os.pread(self._source.fileno(), size - len(data), start + len(data))
                require(more, "it became shorter")
                data += more
        return data


@dataclass(frozen=True)
class File:
    name: str
    stream: Stream
    format: str = "text"
    partitions: dict[str, str | None] = field(default_factory=dict)  # From `store=a/` folders.
    reopen: Callable[[], pa.NativeFile] | None = None
    is_alone: bool = True  # The source has no other file.
    packed_bytes: Callable[[], int] | None = None  # What `stream` has been unpacked from, so far.

    @property
    def suffix(self) -> str:
        """The extension in lower case, seen through that of a compression."""
        path = PurePath(self.name.lower())
        return PurePath(path.stem).suffix if path.suffix in _COMPRESSED_SUFFIXES else path.suffix

    def random_access(self) -> pa.NativeFile:
        return self.reopen() if self.reopen else self._copy.reader()

    @cached_property
    def _copy(self) -> Spool:
        return spooled(self.stream, self.packed_bytes)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report whatever a file system, decompressor or format library raises as an `InputError`."""
    try:
        yield
    except (FastmineError, MemoryError, ImportError, Warning):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"Cannot read {name}: {os.strerror(error.errno)}.") from error
        detail = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {name}: {detail}. Is it cut short or damaged?") from error


def require(is_sound: Any, fault: str) -> None:
    """Inside `reading`, report the file as damaged unless it `is_sound`."""
    if not is_sound:
        raise ValueError(fault)


def open_files(source: Any, filesystem: Any = None) -> Generator[File]:
    """Each file of `source` in turn. A file is open until the next one is asked for."""
    names: dict[str, str] = {}
    with closing(_open(source, filesystem, None)) as files:
        for file in files:
            if not file.is_alone and os.path.isfile(file.name):
                if first := names.get(place := os.path.realpath(file.name)):
                    warn(f"{file.name} was read already, as {first}, so its rows count again.")
                names[place] = file.name
            yield file


def _open(source: Any, filesystem: Any, seen: set[PurePath] | None) -> Generator[File]:
    """Within a list, `seen` has the folders of its earlier files."""
    if isinstance(source, list | tuple):
        if not source:
            raise InputError("There is no file to read: the list of paths is empty.")
        seen = set() if seen is None and len(source) > 1 else seen
        for part in source:
            yield from _among(len(source), _open(part, filesystem, seen))
    elif isinstance(source, str | os.PathLike):
        filesystem, path = resolve(source, filesystem)
        if glob.has_magic(path) and os.fsdecode(source).endswith("/"):
            path = path.rstrip("/") + "/"  # Some file systems drop it, but it asks for folders.
        with reading(path):
            root, found = _find_remote(path, filesystem) if filesystem else _find_local(path)
        if found != [path] or seen is not None:  # One file, named alone, is surely meant.
            whole_paths = found if filesystem else map(os.path.abspath, found)
            check_is_no_lakehouse(whole_paths, partial(_names_in, filesystem), seen)
        yield from _opened(
            root, found if found == [path] else data_files(path, root, found), filesystem
        )
    elif hasattr(source, "read"):
        name = getattr(source, "name", None)
        name = name if isinstance(name, str) else "the file"
        if isinstance(source, io.TextIOBase):
            with reading(name):
                source = io.BytesIO(source.read().encode())
        yield from _unpacked(File(name, Stream(name, source)))
    else:
        raise InputError(
            f"Cannot read a {type(source).__name__}: give a path, a list of paths or a binary file "
            "object. For data in memory, use Transactions.from_lists or Transactions.from_table."
        )


def _among(n_files: int, files: Iterator[File]) -> Iterator[File]:
    for file in files:
        yield replace(file, is_alone=False) if n_files > 1 else file


def local_files(path: str) -> list[str]:
    """Every file that a path, a folder or a pattern reaches. A path that exists is no pattern."""

    def fail(error: OSError) -> None:
        raise error

    def walked(folder: str) -> list[str]:
        levels = os.walk(folder, onerror=fail, followlinks=True)
        return [os.path.join(parent, name) for parent, _, names in levels for name in names]

    is_pattern = glob.has_magic(path) and not os.path.exists(path)
    matches = glob.glob(path, recursive=True) if is_pattern else [path]
    return [file for one in matches for file in (walked(one) if os.path.isdir(one) else [one])]


def _find_local(path: str) -> tuple[str, list[str]]:
    """The folder that a path or a pattern starts from, and the files that it reaches."""
    return path if os.path.exists(path) else _fixed_part(path), local_files(path)


def _find_remote(pattern: str, filesystem: Any) -> tuple[str, list[str]]:
    from pyarrow import fs

    kind = filesystem.get_file_info(pattern).type
    is_pattern = kind == fs.FileType.NotFound and glob.has_magic(pattern)
    if not is_pattern and kind != fs.FileType.Directory:
        return pattern, [pattern]
    root = _fixed_part(pattern) if is_pattern else pattern
    listed = filesystem.get_file_info(fs.FileSelector(root, recursive=True))
    found = [info.path for info in listed if info.is_file]
    return root, [path for path in found if not is_pattern or reaches(pattern, path)]


def _names_in(filesystem: Any, folder: str) -> list[str]:
    """Nothing for a folder that is not there, or that may not be seen."""
    with suppress(OSError, ValueError):
        if not filesystem:
            return os.listdir(folder)
        from pyarrow.fs import FileSelector

        return [info.base_name for info in filesystem.get_file_info(FileSelector(folder))]
    return []


def _opened(root: str, paths: list[str], filesystem: Any = None) -> Iterator[File]:
    for path in paths:
        with reading(path):
            handle = filesystem.open_input_stream(path, None) if filesystem else open(path, "rb")  # noqa: SIM115
        with handle:
            is_local_file = not filesystem and os.path.isfile(path)  # And not a pipe.
            stream = Stream(path, handle, is_local_file=is_local_file)
            file = File(path, stream, partitions=partitions_of(root, path))
            if filesystem:
                file = replace(file, reopen=partial(filesystem.open_input_file, path))
            elif is_local_file:
                # Windows cannot replace a file while it is mapped.
                is_mapped = file.stream.head.startswith(b"ARROW1") and os.name != "nt"
                opener = pa.memory_map if is_mapped else pa.OSFile
                file = replace(file, reopen=partial(opener, path))
            yield from _among(len(paths), _unpacked(file))


def _fixed_part(pattern: str) -> str:
    """The folder above a pattern's first wildcard."""
    return os.path.dirname(re.split(r"[*?\[]", pattern)[0])


def _unpacked(file: File, depth: int = 0) -> Iterator[File]:
    """`file` with its format, or what it holds. The first bytes decide, before the name."""
    head = file.stream.head
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, head)), None)
    if kind == "tar" or depth > _MAX_NESTING:
        raise InputError(f"Cannot read {file.name}: it is an archive. Unpack it first.")
    if kind == "zip":
        yield from _unzipped(file, depth)
    elif kind in ("gzip", "bz2", "zstd", "lz4", "xz"):
        stream = Stream(file.name, _decompressed(file.stream, kind))
        packed_bytes = file.packed_bytes or file.stream.n_taken
        inner = replace(file, stream=stream, reopen=None, packed_bytes=packed_bytes)
        yield from _unpacked(inner, depth + 1)
    else:
        kind = kind or _FORMATS_BY_SUFFIX.get(file.suffix)
        yield replace(file, format=kind or ("libsvm" if _is_libsvm(head) else "text"))


def _is_libsvm(head: bytes) -> bool:
    """Such files mostly have no extension."""
    rows = head if len(head) < _HEAD_BYTES else head.rpartition(b" ")[0]
    has_pair = b":" in rows and re.search(rb"(?m)^[^#\n]*:", rows)
    return bool(has_pair and re.fullmatch(_LIBSVM_ROWS, rows))


def _decompressed(stream: Any, codec: str) -> Any:
    if codec != "xz":
        return pa.input_stream(stream, codec)
    from lzma import LZMAFile

    return LZMAFile(stream)


def _unzipped(file: File, depth: int) -> Iterator[File]:
    from zipfile import ZipFile

    with reading(file.name):
        whole = file.random_access()
        archive = ZipFile(whole)
    with whole, archive:
        members = [member for member in archive.namelist() if not member.endswith("/")]
        if "[Content_Types].xml" in members or "mimetype" in members:
            whole.seek(0)
            yield replace(file, format="workbook", stream=Stream(file.name, whole), reopen=None)
            return
        check_is_no_lakehouse(members, partial(_members_in, members))
        members = data_files(file.name, "", members)
        for member in members:
            name = f"{file.name}/{member}"
            with reading(name):
                stream = Stream(name, archive.open(member))
            partitions = file.partitions | partitions_of("", member)
            packed_bytes = file.packed_bytes or partial(int, archive.getinfo(member).compress_size)
            inner = File(name, stream, partitions=partitions, packed_bytes=packed_bytes)
            yield from _among(len(members), _unpacked(inner, depth + 1))


def _members_in(members: list[str], folder: str) -> list[str]:
    return [PurePath(member).name for member in members if member.startswith(f"{folder}/")]
