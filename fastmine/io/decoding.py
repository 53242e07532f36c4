"""Chunks of text in any encoding, as UTF-8. One that is UTF-8 already is only checked."""

import codecs
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastmine.data.arrow import from_bytes


class Examined(NamedTuple):
    chunk: bytes
    is_ascii: bool
    edges: bytes | None  # Its first and last line, if all between them is sound UTF-8


class Decoder:
    """Any thread may `examine` a chunk. One thread then decodes them, in order."""

    def __init__(self, encoding: str) -> None:
        self._decoder = codecs.getincrementaldecoder(encoding)()
        self._is_utf8 = codecs.lookup(encoding).name == "utf-8"
        self.is_ascii = True  # So far

    def examine(self, chunk: bytes) -> Examined:
        if self._is_utf8 and chunk.isascii():
            return Examined(chunk, True, chunk[:1])
        start, stop = chunk.find(b"\n") + 1, chunk.rfind(b"\n") + 1
        if self._is_utf8:
            with suppress(pa.ArrowInvalid):
                from_bytes(np.array([start, stop]), chunk, pa.large_string()).validate(full=True)
                return Examined(chunk, False, chunk[:start] + chunk[stop:])
        return Examined(chunk, False, None)

    def decode(self, examined: Examined) -> bytes:
        """Whole characters. A `UnicodeError` holds the text that it was found in."""
        chunk, is_ascii, edges = examined
        self.is_ascii &= is_ascii
        if edges is not None:
            chunk_with_start = self._decoder.getstate()[0] + chunk
            with suppress(UnicodeError):
                self._decoder.decode(edges)
                return chunk_with_start.removesuffix(self._decoder.getstate()[0])
        return self._decoder.decode(chunk).encode()

    def finish(self) -> bytes:
        return self._decoder.decode(b"", final=True).encode()
