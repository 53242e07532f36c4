"""Room for a stream that must be whole before it can be read, and may be larger than memory."""

import io
import shutil
import tempfile
from collections.abc import Callable
from typing import IO, Any

import pyarrow as pa

from fastmine._memory import check_memory, size_text
from fastmine.errors import InputError

HELD_BYTES = 1 << 26
TRUSTED_BYTES, MAX_EXPANSION = 1 << 29, 100
COPIED_BYTES = 1 << 22


class Spool(io.RawIOBase):
    """Bytes in memory or, past `HELD_BYTES`, in a nameless file of up to half the free disk."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._file: IO[bytes] = io.BytesIO()
        self._room = HELD_BYTES

    @property
    def is_on_disk(self) -> bool:
        return not isinstance(self._file, io.BytesIO)

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        size = self._file.tell() + len(data)
        if size > self._room and isinstance(held := self._file, io.BytesIO):
            self._room = shutil.disk_usage(tempfile.gettempdir()).free // 2
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(held.getbuffer())
        if size > self._room:
            raise InputError(
                f"{self.name} unpacks to over {size_text(self._room)}, which is half the free "
                "space for temporary files. Split it, or set TMPDIR to a larger disk."
            )
        return self._file.write(data)

    def reader(self) -> pa.NativeFile:
        """What was written, from its start."""
        if isinstance(self._file, io.BytesIO):
            return pa.BufferReader(self._file.getvalue())
        self._file.seek(0)
        return pa.PythonFile(self, "r")

    def read(self, size: int = -1) -> bytes:
        check_memory(size, f"One part of {self.name}", "Write it again in smaller batches.")
        return self._file.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def close(self) -> None:
        self._file.close()
        super().close()


def spooled(stream: Any, packed_bytes: Callable[[], int] | None) -> Spool:
    """All of `stream`. Nothing in it can be checked before its end, so its expansion is limited."""
    spool, size = Spool(stream.name), 0
    while part := stream.read(COPIED_BYTES):
        size += len(part)
        if packed_bytes and size > max(TRUSTED_BYTES, MAX_EXPANSION * packed_bytes()):
            raise InputError(
                f"{stream.name} unpacks to over {size_text(size)}, and to more than the limit of "
                f"{MAX_EXPANSION} times its size. If that is as it should be, unpack it first."
            )
        spool.write(part)
    return spool
