"""Record batches as CSV, JSON Lines and FIMI text, made a column at a time by Arrow."""

import json
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastmine.data.arrow import from_strings, is_list, lists_of, to_bytes, to_numpy, unnested
from fastmine.data.label_lists import LabelLists
from fastmine.data.matrix import ItemMatrix, offsets_of
from fastmine.data.spelling import as_text

Utf8 = NDArray[np.uint8]

# What a spreadsheet would run. A plain signed number is harmless, and stays as it is.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"
# Where spreadsheets split at semicolons, they ignore our quotes, and a cell can start inside one.
_FORMULA_START = r'[\s"]*[=+\-@]'
_NEEDS_JSON_ESCAPE = b'\\"' + bytes(range(32))  # The backslash must be replaced first.


def csv_header(schema: pa.Schema) -> bytes:
    return (",".join(_csv_cells(from_strings(schema.names)).to_pylist()) + "\n").encode()


def csv_lines(batch: pa.RecordBatch) -> Utf8:
    """Lists are JSON arrays. Their cells open with a bracket, so no label can start a formula."""
    parts: list[pa.Array | str] = []
    for column in batch.columns:
        parts += [*_csv_parts(column), ","]
    return _bytes(_joined(*parts[:-1], "\n"))


def json_lines(batch: pa.RecordBatch) -> Utf8:
    return _bytes(_joined(*_json_object(batch.schema.names, batch.columns, '"'), "\n"))


def fimi_lines(batch: pa.RecordBatch) -> Utf8:
    """`a b c (12)` for an itemset, and `a b => c (12)` for a rule."""
    parts: list[pa.Array | str] = []
    for column in filter(lambda column: is_list(column.type), batch.columns):
        parts += [_joined_lists(column, " ", _fimi_labels), " => "]
    return _bytes(_joined(*parts[:-1], " (", as_text(batch["count"]), ")\n"))


def as_phrases(items: ItemMatrix) -> pa.Array:
    """Each row's labels, between commas. One that would look like two is quoted, as in CSV."""
    labels = as_text(items.labels)
    labels = pc.if_else(pc.match_substring_regex(labels, '^"|, '), _in_quotes(labels), labels)
    return pc.binary_join(LabelLists(labels).build(items.offsets, items.codes), _constant(", "))


def _joined_lists(
    lists: pa.Array, separator: str, spell: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """One text for each list: its values, spelled by `spell`, with `separator` between them."""
    lengths, values = unnested(lists)
    spelled = lists_of(offsets_of(lengths), spell(values))
    return pc.binary_join(spelled, _constant(separator))


def _csv_parts(values: pa.Array) -> list[pa.Array | str]:
    if pa.types.is_nested(values.type):
        return ['"', *_json_parts(values, '""'), '"']
    return [as_text(values) if _is_number(values.type) else _csv_cells(values)]


def _csv_cells(values: pa.Array) -> pa.Array:
    texts = as_text(values)
    if _has_any(texts, b"=+-@\t\r"):
        is_number = pc.match_substring_regex(texts, _NUMBER)
        is_formula = pc.and_not(pc.match_substring_regex(texts, _FORMULA), is_number)
        texts = pc.if_else(is_formula, _joined("'", texts), texts)
        texts = pc.replace_substring_regex(texts, rf"([;\r\n])({_FORMULA_START})", r"\1'\2")
    return _quoted(texts, ',;\t"\r\n')


def _fimi_labels(values: pa.Array) -> pa.Array:
    return _quoted(as_text(values), ' \t"\r\n(>')


def _quoted(texts: pa.Array, specials: str) -> pa.Array:
    """Put the texts that have one of `specials` in double quotes, as CSV does."""
    if not _has_any(texts, specials.encode()):
        return texts
    distinct = texts.dictionary_encode()
    texts = distinct.dictionary
    needs_quotes = pc.match_substring_regex(texts, f"[{specials}]")
    return pc.if_else(needs_quotes, _in_quotes(texts), texts).take(distinct.indices)


def _in_quotes(texts: pa.Array) -> pa.Array:
    return _joined('"', pc.replace_substring(texts, '"', '""'), '"')


def _json_parts(values: pa.Array, quote: str) -> list[pa.Array | str]:
    """The pieces of each value's JSON. `quote` is how a quotation mark is written."""
    if pa.types.is_struct(values.type):
        return _json_object([field.name for field in values.type], values.flatten(), quote)
    if is_list(values.type):  # Of labels, so never empty and without nulls.
        if _is_number(values.type.value_type):
            return ["[", _joined_lists(values, ",", _json_numbers), "]"]
        texts = _joined_lists(values, f"{quote},{quote}", lambda labels: _escaped(labels, quote))
        return [f"[{quote}", texts, f"{quote}]"]
    if _is_number(values.type):
        return [_json_numbers(values)]
    texts = pc.binary_join_element_wise(
        *map(_constant, [quote, _escaped(values, quote), quote, ""])
    )
    return [pc.coalesce(texts, _constant("null"))]


def _json_object(names: list[str], columns: list[pa.Array], quote: str) -> list[pa.Array | str]:
    parts: list[pa.Array | str] = []
    for name, column in zip(names, columns, strict=True):
        key = json.dumps(name, ensure_ascii=False).replace('"', quote)
        parts += [f"{',' if parts else '{'}{key}:", *_json_parts(column, quote)]
    return [*parts, "}"]


def _json_numbers(values: pa.Array) -> pa.Array:
    """JSON has neither infinity nor NaN, so they become null."""
    texts, null = as_text(values), _constant("null")
    if pa.types.is_floating(values.type) and not np.isfinite(to_numpy(values)).all():
        texts = pc.if_else(pc.is_finite(values), texts, null)
    return pc.coalesce(texts, null) if texts.null_count else texts


def _escaped(values: pa.Array, quote: str) -> pa.Array:
    texts = as_text(values)
    data = _bytes(texts)
    present = set(data[(data < 32) | (data == ord('"')) | (data == ord("\\"))].tobytes())
    for character in (chr(byte) for byte in _NEEDS_JSON_ESCAPE if byte in present):
        escape = json.dumps(character)[1:-1].replace('"', quote)
        texts = pc.replace_substring(texts, character, escape)
    if _has_any(texts, b";"):
        texts = pc.replace_substring_regex(texts, f";({_FORMULA_START})", r"\\u003b\1")
    return texts


def _joined(*parts: pa.Array | str) -> pa.Array:
    """The parts end to end, row by row. A null is left out."""
    merged: list[pa.Array | str] = []
    for part in parts:
        if merged and isinstance(part, str) and isinstance(merged[-1], str):
            merged[-1] += part
        else:
            merged.append(part)
    return pc.binary_join_element_wise(*map(_constant, [*merged, ""]), null_handling="replace")


def _constant(part: pa.Array | str) -> pa.Array | pa.Scalar:
    return from_strings([part])[0] if isinstance(part, str) else part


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
