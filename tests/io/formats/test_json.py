import gzip
import io
import json
from decimal import Decimal

import pytest
from hypothesis import given, settings, strategies as st

import fastmine as fm
from fastmine.io.tables import read_table

NAMES = {"basket": "order", "item": "item"}


@pytest.fixture(params=[200, 1 << 24], ids=["small blocks", "one block"])
def any_json_block(request, monkeypatch):
    monkeypatch.setattr("fastmine.io.formats.json_blocks.BLOCK_BYTES", request.param)
    monkeypatch.setattr("fastmine.io.spool.HELD_BYTES", request.param)


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def table_of(text):
    file = io.BytesIO(text.encode())
    file.name = "data.json"
    return read_table(file)


@pytest.mark.usefixtures("any_json_block")
@pytest.mark.parametrize("spell", [as_lines, json.dumps])
@pytest.mark.parametrize(
    "ids",
    [
        range(2**63, 2**63 + 100),
        range(2**63 - 50, 2**63 + 50),
        range(2**64 - 50, 2**64 + 50),
        range(2**128 - 100, 2**128),
        [*range(-50, 0), *range(2**63, 2**63 + 50)],
    ],
)
def test_large_ids_and_labels_keep_every_digit(save, spell, ids):
    path = save(spell([{"order": one, "item": [one]} for one in ids]), "data.jsonl")
    baskets = fm.read_transactions(path, **NAMES)
    assert baskets.ids.to_pylist() == baskets.labels.to_pylist() == list(ids)
    assert isinstance(baskets.ids[0].as_py(), int if 0 < min(ids) < max(ids) < 2**64 else Decimal)


@pytest.mark.usefixtures("any_json_block")
@pytest.mark.parametrize("other", [0.5, "7"])
@pytest.mark.parametrize("first", [2**53 + 1, 2**63 + 1, 2**64 + 1])
def test_large_ids_are_not_rounded_to_fit_other_values(read, first, other):
    rows = [{"order": one, "item": "a"} for one in [first] * 20 + [other] * 20]
    with pytest.raises(fm.InputError, match="'order' mix types"):
        read(as_lines(rows), "data.jsonl", **NAMES)


ROWS = st.lists(
    st.fixed_dictionaries(
        {"n": st.none() | st.integers(-9, 9) | st.just(0.5)},
        optional={
            "text": st.sampled_from(["2024-01-31", "é]", '",\n{', None]),
            "items": st.none() | st.lists(st.sampled_from(["2024-01-31", "a", None]), max_size=3),
            "id": st.integers(-(2**65), 2**65),
        },
    ),
    min_size=1,
    max_size=30,
)
SPELLINGS = [as_lines, json.dumps, lambda rows: "".join(json.dumps(r, indent=1) for r in rows)]


@pytest.mark.usefixtures("any_json_block")
@settings(max_examples=40)
@given(ROWS, st.sampled_from(SPELLINGS))
def test_rows_come_back_wherever_blocks_end(rows, spell):
    names = {name for row in rows for name in row}
    assert table_of(spell(rows)).to_pylist() == [dict.fromkeys(names) | row for row in rows]


@pytest.mark.usefixtures("any_json_block")
@settings(max_examples=40)
@given(ROWS, st.data())
def test_an_array_that_is_cut_anywhere_is_refused(rows, data):
    text = json.dumps(rows, indent=1)
    with pytest.raises(fm.InputError, match="not JSON"):
        table_of(text[: data.draw(st.integers(1, len(text) - 1))])


@pytest.mark.usefixtures("any_json_block")
def test_a_fault_names_its_line():
    with pytest.raises(fm.InputError, match="line 101: this is not JSON"):
        table_of('{"a": 1}\n' * 100 + '{"a": one}\n' + '{"a": 1}\n' * 100)


def test_an_endless_row_is_refused_without_being_read(save, monkeypatch):
    monkeypatch.setattr("fastmine.io.formats.json_blocks.BLOCK_BYTES", 1 << 20)
    damaged_later = gzip.compress(b'{"item": "' + b"a" * (1 << 23))[:-8]
    with pytest.raises(fm.InputError, match="A row may take up to 1 MiB"):
        fm.read_transactions(save(damaged_later, "data.jsonl.gz"))


def test_deep_nesting_is_refused():
    with pytest.raises(fm.InputError, match=r"data\.json"):
        table_of('{"a":' + "[" * 200_000 + "]" * 200_000 + "}\n")
