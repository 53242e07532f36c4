"""Arrow's file and stream formats."""

from collections.abc import Iterator

import pyarrow as pa

from fastmine.io.formats import Opened
from fastmine.io.sources import File
from fastmine.io.stored_format import check_seal


def open_arrow(file: File) -> Opened:
    source = file.random_access()
    if not file.stream.head.startswith(b"ARROW1"):
        stream = pa.ipc.open_stream(source)
        return Opened(stream.schema, lambda _: stream)
    check_seal(source)
    schema = pa.ipc.open_file(source).schema

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.ipc.IpcReadOptions(included_fields=list(map(schema.get_field_index, names)))
        reader = pa.ipc.open_file(source, options=wanted)
        return map(reader.get_batch, range(reader.num_record_batches))

    return Opened(schema, read)
