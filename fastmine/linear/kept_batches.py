"""Batches that have been parsed once, for the passes that follow."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from tempfile import TemporaryFile, gettempdir
from typing import Any

import pyarrow as pa

from fastmine._memory import free_memory

_SHARE_OF_ROOM = 1 / 4


class KeptBatches:
    """A list of tables, which can be moved out of memory into a nameless file."""

    def __init__(self) -> None:
        self._batches: list[Any] = []  # Each is a table, or the range of its bytes in the file.
        self._file: Any = None
        self._n_stored = self._n_bytes = 0

    def __iter__(self) -> Iterator[pa.Table]:
        return (self._stored(one) if isinstance(one, range) else one for one in self._batches)

    def append(self, batch: pa.Table) -> None:
        self._batches.append(batch)

    def store(self) -> bool:
        """Move the batches to the file. False if it has no room for them, or cannot be written."""
        with suppress(OSError):
            file = self._file = self._file or TemporaryFile()  # noqa: SIM115
            for at in range(self._n_stored, len(self._batches)):
                if self._n_bytes + (batch := self._batches[at]).nbytes > self._room:
                    return False
                file.seek(start := self._n_bytes)
                with pa.ipc.new_stream(file, batch.schema) as writer:
                    writer.write_table(batch)
                file.flush()
                self._n_stored, self._n_bytes = at + 1, file.tell()
                self._batches[at] = range(start, self._n_bytes)
            return True
        return False

    def close(self) -> None:
        self._batches.clear()
        if self._file:
            with suppress(OSError):  # What a full disk has refused is no longer wanted.
                self._file.close()

    def _stored(self, place: range) -> pa.Table:
        self._file.seek(place.start)
        self._file.readinto(buffer := pa.allocate_buffer(len(place)))
        return pa.ipc.open_stream(buffer).read_all()

    @cached_property
    def _room(self) -> float:
        """The file pays only while the system can cache it, and its folder may lie in memory."""
        return _SHARE_OF_ROOM * min(free_memory(), shutil.disk_usage(gettempdir()).free)
