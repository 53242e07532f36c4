import io
import json
import random
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

import fastmine as fm

LINES = pa.table(
    {
        "store": ["b", "a", "b", "a"],
        "day": [date(2024, 1, 31)] * 4,
        "order": [1, 1, 1, 2],
        "item": ["007", "é", "a,b", "007"],
        "times": [2, 3, 2, 1],
    }
)
CASES = {
    "plain": lambda: fm.Transactions.from_lists([["b", "a", "a"], [], ["c"]]),
    "numbers": lambda: fm.Transactions.from_lists([[10, 9]], weights=[4]),
    "unused labels": lambda: fm.Transactions.from_onehot(np.array([[0, 1, 0]])),
    "empty": lambda: fm.Transactions.from_lists([]),
    "everything": lambda: fm.Transactions.from_table(
        LINES, item="item", basket=["day", "order"], by=["store", "day"], weight="times"
    ),
}


def contents(baskets):
    groups = baskets.groups
    return (
        baskets.to_arrow().to_pylist(),
        baskets.labels,
        baskets.ids,
        None if baskets.weights is None else baskets.weights.tolist(),
        groups and (groups.keys, groups.totals.tolist(), baskets.group_of.tolist()),
        baskets.cleaned,
    )


@pytest.mark.parametrize("make", CASES.values(), ids=CASES)
def test_all_is_kept(make, tmp_path):
    baskets, path = make(), tmp_path / "baskets.arrow"
    baskets.write(path)
    assert contents(fm.read_transactions(path)) == contents(baskets)
    assert contents(fm.read_transactions(io.BytesIO(path.read_bytes()))) == contents(baskets)


def test_the_file_is_mapped_and_may_be_replaced_while_open(tmp_path):
    path = tmp_path / "baskets.arrow"
    fm.Transactions.from_onehot(np.ones((20_000, 20), bool)).write(path)
    before = pa.total_allocated_bytes()
    baskets = fm.read_transactions(path)
    assert pa.total_allocated_bytes() - before < 10_000
    assert not baskets.matrix.codes.flags.owndata
    CASES["plain"]().write(path)
    assert baskets.matrix.codes.sum() == 20_000 * 190


def by_hand(codes=(0, 1, 1), labels=("a", "b"), about=(), **columns):
    """Format 1, as its description gives it."""
    values = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32()), list(labels), safe=False)
    items = pa.LargeListArray.from_arrays([0, 2, 3], values)
    about = {"format": 1, "holds": "transactions", "cleaned": {}} | dict(about)
    batch = pa.record_batch({"items": items, **columns}, metadata={"fastmine": json.dumps(about)})
    with pa.ipc.new_file(sink := io.BytesIO(), batch.schema) as writer:
        writer.write_batch(batch)
    return io.BytesIO(sink.getvalue())


def groups(codes, keys):
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32()), [{"k": k} for k in keys])


def test_format_1_opens():
    baskets = fm.read_transactions(by_hand(weight=[2, 5], id=[7, 8], group=groups([0, 1], "xy")))
    assert baskets.to_arrow().to_pylist() == [["a", "b"], ["b"]]
    assert (baskets.ids.to_pylist(), baskets.groups.totals.tolist()) == ([7, 8], [2, 5])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"codes": (0, 1, 2)}, "damaged"),
        ({"codes": (0, 1, -1)}, "damaged"),
        ({"codes": (1, 0, 1)}, "items are out of order"),
        ({"codes": (1, 1, 1)}, "items are out of order"),
        ({"codes": (0, None, 1)}, "codes are missing"),
        ({"labels": ("b", "a")}, "labels are out of order"),
        ({"labels": ("a", "a")}, "labels are out of order"),
        ({"labels": ("a", None)}, "label is empty"),
        ({"weight": [1, 0]}, "weights"),
        ({"group": groups([0, 1], "yx")}, "groups are out of order"),
        ({"about": {"format": 3}}, "version 3.*Upgrade"),
        ({"about": {"holds": "rules"}}, "read_rules"),
    ],
)
def test_a_wrong_file_is_refused(damage, message):
    with pytest.raises(fm.InputError, match=message):
        fm.read_transactions(by_hand(**damage))


def test_whatever_opens_after_damage_is_sound(tmp_path):
    CASES["everything"]().write(path := tmp_path / "baskets.arrow")
    chance, whole = random.Random(0), path.read_bytes()
    for _ in range(400):
        content = bytearray(whole)
        content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
        with suppress(fm.InputError):
            rows = fm.read_transactions(io.BytesIO(content)).to_arrow().to_pylist()
            assert all(row == sorted(set(row)) for row in rows)


def test_several_saved_files_are_joined_unless_that_loses_something(tmp_path):
    for name in ("plain", "everything"):
        CASES[name]().write(tmp_path / f"{name}.arrow")
    with pytest.warns(fm.DataWarning, match="was read already"):
        assert len(fm.read_transactions([tmp_path / "plain.arrow"] * 2)) == 6
    with pytest.raises(fm.InputError, match="more than their items"):
        fm.read_transactions(tmp_path)


def test_another_extension_is_refused(tmp_path):
    with pytest.raises(fm.InputError, match=r"\.arrow"):
        CASES["plain"]().write(tmp_path / "baskets.csv")
    assert not list(tmp_path.iterdir())
