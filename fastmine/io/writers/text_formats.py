"""Record batches as CSV, JSON Lines and FIMI text."""

import json

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.text.lines import FINITE_FLOATS, FLOATS
from fastmine.data import compute as pc
from fastmine.data.arrow import from_strings, is_list, plain, to_bytes
from fastmine.data.label_lists import LabelLists
from fastmine.data.matrix import ItemMatrix
from fastmine.data.spelling import as_text
from fastmine.io.writers.lines import Lines, Parts, enclosed, single_field

Utf8 = NDArray[np.uint8]

# What a spreadsheet would run. A plain signed number is harmless, and stays as it is.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"
# Where spreadsheets split at semicolons, they ignore our quotes, and a cell can start inside one.
_FORMULA_START = r'[\s"]*[=+\-@]'
_NEEDS_JSON_ESCAPE = b'\\"' + bytes(range(32))  # The backslash must be replaced first.
_json_text = json.JSONEncoder(ensure_ascii=False).encode


def csv_header(schema: pa.Schema) -> bytes:
    return (",".join(_csv_cells(from_strings(schema.names)).to_pylist()) + "\n").encode()


class JsonLines(Lines):
    quote = '"'  # How a quotation mark is written

    def parts(self, batch: pa.RecordBatch) -> Parts:
        return [*self._object(batch.schema.names, batch.columns), "\n"]

    def spell_listed(self, values: pa.Array) -> pa.Array:
        """JSON has neither infinity nor NaN, so they become null."""
        values = plain(values)
        texts, null = as_text(values), _constant("null")
        if pa.types.is_floating(values.type):
            texts = pc.if_else(pc.is_finite(values), texts, null)
        elif not _is_number(values.type):
            texts = enclosed(_escaped(texts, self.quote), self.quote)
        return pc.coalesce(texts, null) if texts.null_count else texts

    def _value(self, values: pa.Array) -> Parts:
        if pa.types.is_struct(values.type):
            return self._object([field.name for field in values.type], values.flatten())
        if is_list(values.type):
            return ["[", self.list_field(values), "]"]
        return [single_field(values, FINITE_FLOATS, self.spell_listed)]

    def _object(self, names: list[str], columns: list[pa.Array]) -> Parts:
        parts: Parts = []
        for name, column in zip(names, columns, strict=True):
            key = _json_text(name).replace('"', self.quote)
            parts += [f"{',' if parts else '{'}{key}:", *self._value(column)]
        return [*parts, "}"]


class CsvLines(JsonLines):
    """Lists are JSON arrays. Their cells open with a bracket, so no label can start a formula."""

    quote = '""'

    def parts(self, batch: pa.RecordBatch) -> Parts:
        parts: Parts = []
        for column in batch.columns:
            if pa.types.is_nested(column.type):
                parts += ['"', *self._value(column), '"', ","]
            else:
                spell = as_text if _is_number(column.type) else _csv_cells
                parts += [single_field(column, FLOATS, spell), ","]
        return [*parts[:-1], "\n"]


class FimiLines(Lines):
    """`a b c (12)` for an itemset, and `a b => c (12)` for a rule."""

    separator = " "

    def parts(self, batch: pa.RecordBatch) -> Parts:
        parts: Parts = []
        for column in filter(lambda column: is_list(column.type), batch.columns):
            parts += [self.list_field(column), " => "]
        return [*parts[:-1], " (", single_field(batch["count"], FLOATS, as_text), ")\n"]

    def spell_listed(self, values: pa.Array) -> pa.Array:
        return _quoted(as_text(values), ' \t"\r\n(>')


def as_phrases(items: ItemMatrix) -> pa.Array:
    """Each row's labels, between commas. One that would look like two is quoted, as in CSV."""
    labels = as_text(items.labels)
    labels = pc.if_else(pc.match_substring_regex(labels, '^"|, '), _in_quotes(labels), labels)
    return pc.binary_join(LabelLists(labels).build(items.offsets, items.codes), _constant(", "))


def _csv_cells(values: pa.Array) -> pa.Array:
    texts = as_text(values)
    if _has_any(texts, b"=+-@\t\r"):
        is_number = pc.match_substring_regex(texts, _NUMBER)
        is_formula = pc.and_not(pc.match_substring_regex(texts, _FORMULA), is_number)
        texts = pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
        texts = pc.replace_substring_regex(texts, rf"([;\r\n])({_FORMULA_START})", r"\1'\2")
    return _quoted(texts, ',;\t"\r\n')


def _quoted(texts: pa.Array, specials: str) -> pa.Array:
    """Put the texts that have one of `specials` in double quotes, as CSV does."""
    if not _has_any(texts, specials.encode()):
        return texts
    distinct = texts.dictionary_encode()
    texts = distinct.dictionary
    needs_quotes = pc.match_substring_regex(texts, f"[{specials}]")
    return pc.if_else(needs_quotes, _in_quotes(texts), texts).take(distinct.indices)


def _in_quotes(texts: pa.Array) -> pa.Array:
    return enclosed(pc.replace_substring(texts, '"', '""'), '"')


def _escaped(texts: pa.Array, quote: str) -> pa.Array:
    data = _bytes(texts)
    present = set(data[(data < 32) | (data == ord('"')) | (data == ord("\\"))].tobytes())
    for character in (chr(byte) for byte in _NEEDS_JSON_ESCAPE if byte in present):
        escape = json.dumps(character)[1:-1].replace('"', quote)
        texts = pc.replace_substring(texts, character, escape)
    if _has_any(texts, b";"):
        texts = pc.replace_substring_regex(texts, f";({_FORMULA_START})", r"\\u003b\1")
    return texts


def _constant(text: str) -> pa.Scalar:
    return from_strings([text])[0]


def _has_any(texts: pa.Array, specials: bytes) -> bool:
    data = _bytes(texts)
    return any((data == byte).any() for byte in specials)


def _bytes(texts: pa.Array) -> Utf8:
    """All the texts, end to end."""
    offsets, data = to_bytes(texts)
    return data[offsets[0] : offsets[-1]]


def _is_number(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
