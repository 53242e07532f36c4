"""What stored baskets and results share: a description, a version and a checksum.

The description is JSON in the schema's metadata. Readers pass over fields and last columns that
they do not know, which is the room for more.

Arrow and Parquet files both end in a footer, its length and a signature, and neither minds what
lies just before the footer. From format 2 the seal lies there: eight letters, then the CRC-32 of
every other byte of the file, as a little-endian 64-bit number. A file that another program wrote,
or wrote again, has none.
"""

import io
import json
import operator
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from zlib import crc32

import pyarrow as pa

from fastmine.errors import InputError
from fastmine.io.sources import reading, require
from fastmine.results.schemas import FORMAT_VERSION, METADATA_KEY

_SEAL, _LETTERS = struct.Struct("<8sQ"), b"FASTMINE"
_MOST_DAMAGED_LETTERS = 2
_SIGNATURES = (b"ARROW1", b"PAR1")
_CHECKED_AT_ONCE = 1 << 26


@contextmanager
def table_writer(file: IO[bytes], schema: pa.Schema, format: str) -> Iterator[Any]:
    """A writer of "arrow" or "parquet". If `schema` has a description, a whole file is sealed."""
    open_writer, options = pa.ipc.new_file, {}
    if format == "parquet":
        from pyarrow.parquet import ParquetWriter

        open_writer, options = ParquetWriter, {"write_page_checksum": True}
    if METADATA_KEY not in (schema.metadata or {}):
        with open_writer(file, schema, **options) as writer:
            yield writer
        return
    sink = Sealer(file)
    with open_writer(sink, schema, **options) as writer:
        yield writer
        sink.hold_back()
    sink.seal()


class Sealer(io.RawIOBase):
    """Passes bytes on to a file, except the last, among which the seal must go."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._checksum = file, 0
        self._ending: bytearray | None = None

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._checksum = crc32(data, self._checksum)
        if self._ending is None:
            self._file.write(data)
        else:
            self._ending += data
        return len(data)

    def hold_back(self) -> None:
        self._ending = bytearray()

    def seal(self) -> None:
        assert self._ending is not None
        at = _footer_start(pa.BufferReader(self._ending))
        seal = _SEAL.pack(_LETTERS, self._checksum)
        self._file.write(bytes(self._ending[:at] + seal + self._ending[at:]))


def check_seal(source: pa.NativeFile) -> bool:
    """Whether a file has a seal. Inside `reading`, a broken one is reported."""
    stop = _footer_start(source)
    if (start := stop - _SEAL.size) < 0:
        return False
    letters, wanted = _SEAL.unpack(source.read_at(_SEAL.size, start))
    if sum(map(operator.ne, letters, _LETTERS)) > _MOST_DAMAGED_LETTERS:
        return False
    found = 0
    for first, last in ((0, start), (stop, source.size())):
        source.seek(first)
        for at in range(first, last, _CHECKED_AT_ONCE):
            found = crc32(source.read_buffer(min(_CHECKED_AT_ONCE, last - at)), found)
    require((letters, found) == (_LETTERS, wanted), "its checksum is wrong")
    return True


def _footer_start(source: pa.NativeFile) -> int:
    """Not above 0 for a file that has no footer."""
    for signature in _SIGNATURES:
        stop = source.size() - len(signature) - 4
        if stop > 0 and (ending := source.read_at(4 + len(signature), stop)).endswith(signature):
            return stop - int.from_bytes(ending[:4], "little")
    return 0


def description_in(
    name: str, schema: pa.Schema, holds: str = "transactions"
) -> dict[str, Any] | None:
    """What fastmine said of a file when it stored `holds` there, or None for another table."""
    if METADATA_KEY not in (schema.metadata or {}):
        return None
    with reading(name):
        about = json.loads(schema.metadata[METADATA_KEY])
        found, version = about["holds"], about["format"]
    if found != holds:
        raise InputError(f"{name} holds saved {found}, not {holds}. Use read_{found}.")
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{name} has format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade fastmine."
        )
    return about
