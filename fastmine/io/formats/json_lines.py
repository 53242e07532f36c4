"""JSON as one table. A column's name and type may show only in the last row, so blocks wait."""

from collections import defaultdict
from collections.abc import Iterator

import pyarrow as pa

from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.io.formats import Opened
from fastmine.io.formats.json_blocks import JsonBlocks
from fastmine.io.spool import Spool
from fastmine.io.text import Text


def open_json(text: Text) -> Opened:
    blocks, spool, n_blocks = JsonBlocks(text), Spool(text.name), 0
    kinds: dict[str, set[pa.DataType]] = defaultdict(set)
    signed: set[str] = set()  # The columns with a negative integer.
    for table in filter(len, blocks):
        for name, column in zip(table.column_names, table.columns, strict=True):
            kinds[name].add(column.type)
            if any(map(_has_negative_integer, column.chunks)):
                signed.add(name)
        options = pa.ipc.IpcWriteOptions(compression="lz4" if spool.is_on_disk else None)
        with pa.ipc.new_stream(spool, table.schema, options=options) as writer:
            writer.write_table(table)
        n_blocks += 1
    common = {}
    for name, some in kinds.items():
        try:
            common[name] = _common_type(some, name in signed)
        except pa.ArrowException:
            common[name], blocks.mixed[name] = pa.null(), " and ".join(sorted(map(str, some)))

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        source = spool.reader()
        for _ in range(n_blocks):
            table = pa.ipc.open_stream(source).read_all()
            yield pa.record_batch([column_of(table, name) for name in names], names)

    def column_of(table: pa.Table, name: str) -> pa.Array:
        if not (fault := blocks.mixed.get(name)):
            is_here = table.schema.get_field_index(name) >= 0
            column = arrow.plain(table[name]) if is_here else pa.nulls(len(table), common[name])
            try:
                return column.cast(common[name])
            except pa.ArrowInvalid as error:  # An integer that a float would round
                fault = str(error)
        raise InputError(f"{text.name}: the values of {name!r} mix types ({fault}).")

    return Opened(pa.schema(common), read)


def _has_negative_integer(column: pa.Array) -> bool:
    values = arrow.leaves(column)
    return values.type == pa.int64() and arrow.to_numpy(values.drop_null()).min(initial=0) < 0


def _common_type(kinds: set[pa.DataType], is_signed: bool) -> pa.DataType:
    kinds = kinds - {pa.null()} or kinds
    if all(map(arrow.is_list, kinds)):
        return pa.list_(_common_type({kind.value_type for kind in kinds}, is_signed))
    if len(kinds) > 1 and all(pa.types.is_integer(k) or pa.types.is_decimal(k) for k in kinds):
        digits = max(getattr(kind, "precision", 38 * is_signed) for kind in kinds)
        return arrow.decimal_type(digits) if digits else pa.uint64()
    if pa.float64() in kinds and any(map(pa.types.is_decimal, kinds)):
        raise pa.ArrowTypeError("Floats would round these integers.")
    schemas = [pa.schema({"values": kind}) for kind in kinds]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]
