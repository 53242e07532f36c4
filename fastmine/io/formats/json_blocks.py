"""JSON Lines, or one JSON array, as a table for each block of rows."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.io.text import MAX_LINE_BYTES, Text

BLOCK_BYTES = MAX_LINE_BYTES

_DEEPEST = 500
_SAFE_PYARROW = 27  # The oldest that is known to refuse such nesting by itself
_ARRAY_OF_ROWS = re.compile(rb"\s*+\[(?=\s*+([\[{]|\]\s*\Z))")
_AFTER_ELEMENT = re.compile(r"\s*+(,|\]\s*\Z)")
_SPACE = re.compile(r"\s*")
_LONG_INTEGER = re.compile(rb"[\s:,\[-]\d{16,}+\s*+[,\]}]")


class JsonBlocks:
    """PyArrow parses what it can. Python parses the rest, and names the line of a fault."""

    def __init__(self, text: Text) -> None:
        self.mixed: dict[str, str] = {}  # The columns whose values have no one type, and why.
        self._text = text
        self._corrected: dict[str, pa.DataType] = {}  # Where PyArrow would infer a wrong type.
        self._in_array = False

    def __iter__(self) -> Iterator[pa.Table]:
        text = self._text
        if start := _ARRAY_OF_ROWS.match(text.peek(BLOCK_BYTES)):
            if start[1].startswith(b"]"):
                return
            self._in_array = True
            text.skip(start.end())
        while block := text.peek(BLOCK_BYTES):
            table, n_bytes = self._by_arrow(block) or self._by_python(block)
            text.skip(n_bytes)
            yield table
        if self._in_array:
            raise self._not_json(0, "The array does not end")

    def _by_arrow(self, block: bytes) -> tuple[pa.Table, int] | None:
        if self._in_array or not re.match(rb"\s*+\{", block) or _is_deep(block):
            return None
        lines = pa.py_buffer(block)[: block.rfind(b"\n") + 1]
        with suppress(pa.ArrowInvalid):
            table = self._read(lines)
            names = _in_written_order(table.column_names, block)
            columns = zip(table.column_names, table.columns, strict=True)
            if wrong := {name: kind for name, one in columns if (kind := _correction(one, block))}:
                self._corrected |= wrong
                table = self._read(lines)
            return table.select(names), len(lines)
        self._corrected.clear()  # The rows may have changed their type.
        return None

    def _read(self, lines: pa.Buffer) -> pa.Table:
        from pyarrow.json import ParseOptions, read_json

        options = ParseOptions(explicit_schema=pa.schema(self._corrected))
        table = read_json(pa.BufferReader(lines), parse_options=options)
        table.validate()  # It is not always sound where lists hold only nulls.
        return table

    def _by_python(self, block: bytes) -> tuple[pa.Table, int]:
        rows, n_bytes = self._rows(block)
        columns = {}
        for name in {name: None for row in rows for name in row}:
            try:
                columns[name] = _as_column([row.get(name) for row in rows])
            except (pa.ArrowException, OverflowError) as error:
                columns[name], self.mixed[name] = pa.nulls(len(rows)), str(error)
        return pa.table(columns), n_bytes

    def _rows(self, block: bytes) -> tuple[list[dict[str, Any]], int]:
        """The whole rows at the start of `block`. A list stands for `{"items": list}`."""
        text, decode, rows = block.decode(errors="ignore"), json.JSONDecoder().raw_decode, []
        done = 0
        try:
            while (gap := _SPACE.match(text, done)) and (done := gap.end()) < len(text):
                row, end = decode(text, done)
                if not isinstance(row, dict | list):
                    raise InputError(
                        f"{self._text.name} must hold one JSON object or list for each row."
                    )
                if self._in_array:
                    if not (after := _AFTER_ELEMENT.match(text, end)):
                        raise json.JSONDecodeError("Expecting ',' or the array's end", text, end)
                    self._in_array, end = after[1] == ",", after.end()
                rows.append(row if isinstance(row, dict) else {"items": row})
                done = end
        except json.JSONDecodeError as error:
            if not done:  # Otherwise the row may go on in the next block.
                raise self._not_json(
                    error.lineno - 1, error.msg, len(block) == BLOCK_BYTES
                ) from error
        return rows, len(text[:done].encode())

    def _not_json(self, n_lines_on: int, fault: str, may_be_long: bool = False) -> InputError:
        limit = f" A row may take up to {BLOCK_BYTES >> 20} MiB." * may_be_long
        return InputError(
            f"{self._text.name}, line {self._text.line + n_lines_on}: this is not JSON ({fault}). "
            f"Is the file cut short or damaged?{limit}"
        )


def _is_deep(block: bytes) -> bool:
    """Older PyArrow overflows its stack on lists or objects that nest very deeply."""
    if int(pa.__version__.partition(".")[0]) >= _SAFE_PYARROW:
        return False
    folded = np.frombuffer(block, np.uint8) | 0x20  # Square brackets become curly.
    brackets = folded[(folded == ord("{")) | (folded == ord("}"))]
    return bool(np.where(brackets == ord("{"), 1, -1).cumsum().max(initial=0) > _DEEPEST)


def _in_written_order(names: list[str], block: bytes) -> list[str]:
    """The first row's keys come first, whichever of PyArrow's threads met its keys first."""
    keys = re.findall(r'"([^"]*)"\s*:', block[: block.find(b"\n")].decode())
    position = {key: at for at, key in enumerate(dict.fromkeys(keys))}
    return sorted(names, key=lambda name: position.get(name, len(position)))


def _correction(column: pa.ChunkedArray, block: bytes) -> pa.DataType | None:
    """PyArrow takes the label 2024-01-31 for a time, and integers from 2^63 up for floats."""
    is_list = arrow.is_list(column.type)
    kind = column.type.value_type if is_list else column.type
    if pa.types.is_timestamp(kind):
        kind = pa.string()
    elif kind == pa.float64() and _is_beyond_floats(column) and _LONG_INTEGER.search(block):
        kind = pa.uint64()
    else:
        return None
    return pa.list_(kind) if is_list else kind


def _is_beyond_floats(column: pa.ChunkedArray) -> bool:
    numbers = arrow.to_numpy(arrow.leaves(arrow.plain(column)).drop_null())
    return bool((abs(numbers) >= 2**53).any())


def _as_column(values: list[Any]) -> pa.Array:
    if values.count(None) == len(values):
        return pa.nulls(len(values))
    with suppress(OverflowError):
        column = arrow.from_values(values)
        return column.cast(pa.string()) if arrow.is_text(column.type) else column  # As PyArrow's
    column = pa.array(list(map(_as_decimals, values)))  # No integer type holds them all.
    kind = arrow.decimal_type(38 if arrow.leaves(column).type.precision <= 38 else 76)
    return column.cast(pa.list_(kind) if arrow.is_list(column.type) else kind)


def _as_decimals(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_decimals, value))
    return Decimal(value) if type(value) is int else value
