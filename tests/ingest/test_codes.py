from itertools import compress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from fastmine import InputError, Transactions
from fastmine.data.baskets import Baskets
from fastmine.data.labels import codes_in, ranked
from fastmine.ingest import encoder
from fastmine.ingest.assemble import assemble
from fastmine.ingest.cleaning import Cleaning
from tests.ingest.baskets import as_sets, rows_of

BASKETS = st.lists(st.sets(st.integers(0, 60), max_size=50), min_size=1, max_size=8)


def test_raw_labels_from_text_are_cleaned_and_merged():
    labels = pa.array(["b ", "\u00a0b", "e\u0301", "é", " ", "unused", "007"])
    codes = np.array([3, 0, 1, -1, 4, 2, 6], np.int32)
    loaded = assemble(np.array([0, 4, 5, 7]), codes, labels, Cleaning(text=True))
    assert (rows_of(loaded), loaded.n_items) == ([["b", "é"], [], ["007", "é"]], 3)
    assert loaded.cleaned == {"empty cells dropped": 2, "repeated items merged": 1}


@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_million_labels_in_rows_of_every_length(n_threads):
    random = np.random.default_rng(0)
    lengths = np.append(random.integers(0, 70, 20_000), 600_000)
    offsets, labels = np.append(0, lengths.cumsum()), random.permutation(1_000_000)
    codes = random.integers(-1, len(labels), offsets[-1], np.int32)
    pairs = np.arange(len(lengths)).repeat(lengths) * len(labels) + labels[codes]
    matrix = assemble(offsets, codes.copy(), pa.array(labels), Cleaning(n_threads=n_threads)).matrix
    rows = np.arange(len(matrix)).repeat(matrix.lengths)
    found = rows * len(labels) + matrix.labels.to_numpy()[matrix.codes]
    assert np.array_equal(found, np.unique(pairs[codes >= 0]))


def test_runs_of_rows_that_rise_already_move_up_behind_those_that_shrink():
    rising, repeated = np.tile([0, 1, 2], 200_000), np.tile([2, -1, 2], 200_000)
    codes = np.concatenate([rising, repeated, rising], dtype=np.int32)
    loaded = assemble(np.arange(0, len(codes) + 1, 3), codes, pa.array([5, 6, 7]), Cleaning())
    assert np.array_equal(loaded.matrix.lengths, np.repeat([3, 1, 3], 200_000))
    assert np.array_equal(loaded.matrix.codes, np.concatenate([rising, [2] * 200_000, rising]))
    assert loaded.cleaned == {"empty cells dropped": 200_000, "repeated items merged": 200_000}


@given(st.lists(st.binary(max_size=9), min_size=1, max_size=6), st.integers(0, 99))
def test_many_texts_are_put_in_byte_order(pieces, seed):
    pieces, random = [b"", b"\0", b"\xff", *pieces], np.random.default_rng(seed)
    texts = [b"".join(pieces[i] for i in row) for row in random.integers(0, len(pieces), (1500, 4))]
    wanted = random.random(len(texts)) < 0.9
    labels, codes = ranked(pa.array([b"sliced off", *texts])[1:], wanted)
    expected = sorted({text for text, is_wanted in zip(texts, wanted, strict=True) if is_wanted})
    assert labels.to_pylist() == expected
    assert [expected[code] for code in codes[wanted]] == list(compress(texts, wanted))
    assert (codes[~wanted] == -1).all()


@given(BASKETS, st.data())
def test_taking_slicing_and_recoding_rows(baskets, data):
    matrix, expected = Transactions.from_lists(baskets).matrix, as_sets(baskets)
    rows = data.draw(st.lists(st.integers(0, len(baskets) - 1)))
    assert rows_of(Baskets(matrix.take(np.array(rows, int)))) == [expected[r] for r in rows]
    start, stop = data.draw(st.tuples(st.integers(0, 10), st.integers(0, 10)))
    assert rows_of(Baskets(matrix.slice(start, stop))) == expected[start:stop]
    labels = data.draw(st.sets(st.integers(-5, 70)))
    recoded = matrix.over(pa.array(sorted(labels), pa.int8()))
    assert rows_of(Baskets(recoded)) == as_sets(basket & labels for basket in baskets)


def test_finding_names_among_labels():
    numbers = pa.array([2, 44, 255], pa.uint8())
    assert codes_in(numbers, [255, -1, 300, None, 2]).tolist() == [2, -1, -1, -1, 0]
    assert codes_in(numbers, [2.0, 2.5]).tolist() == [0, -1]
    assert codes_in(pa.array([2**64 - 1], pa.uint64()), [-1]).tolist() == [-1]
    assert codes_in(pa.array(["ab", "b"]), "ab").tolist() == [0]
    with pytest.raises(InputError, match="are text, such as '2', but the labels are numbers"):
        codes_in(numbers, ["2"])


def test_texts_with_the_same_hash_stay_apart(monkeypatch):
    tag_texts = encoder.tag_texts

    def tag_with_a_poor_hash(texts, seed, tags):
        any_hashed = tag_texts(texts, seed, tags)
        tags[tags < 0] |= -16
        tags[tags < 0] -= 16 * (seed // 2)
        return any_hashed

    monkeypatch.setattr(encoder, "tag_texts", tag_with_a_poor_hash)
    random, numbers = np.random.default_rng(0), encoder.Encoder("The texts")
    batches = [pa.array([f"{i:0{6 + i % 20}}" for i in random.integers(0, 99, 80)]) for _ in "abc"]
    codes = [numbers.encode(batch) for batch in batches]
    values = numbers.values()
    assert len(values) == len(pa.concat_arrays(batches).unique())
    assert [values.take(part).to_pylist() for part in codes] == [b.to_pylist() for b in batches]


@pytest.mark.parametrize("start", [0, -(2**63), 2**63 - 10**7, 10**12])
def test_numbers_get_codes_in_order_of_first_sight(start):
    random, numbers, seen = np.random.default_rng(0), encoder.Encoder("The numbers"), {}
    for spread in (100, 5000, 10**7, 100):
        values = start + random.integers(0, spread, 20_000)
        expected = [seen.setdefault(value, len(seen)) for value in values.tolist()]
        assert numbers.encode(pa.array(values)).tolist() == expected


def test_texts_of_digits_that_differ_in_one_place_or_in_length_stay_apart():
    texts = {
        "0" * at + other + "0" * (length - at - 1)
        for length in range(6, 18)
        for at in range(length)
        for other in "019:?@ p"
    }
    numbers, column = encoder.Encoder("The bar codes"), pa.array(sorted(texts))
    for _ in range(2):
        assert numbers.encode(column).tolist() == list(range(len(texts)))
    assert numbers.values().to_pylist() == sorted(texts)


@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_so_many_numbers_that_their_slots_look_alike(kind):
    random, numbers = np.random.default_rng(0), encoder.Encoder("The numbers")
    distinct = random.permutation(np.unique([0, *random.integers(-(2**31), 2**31, 300_000)]))
    again = random.permutation(len(distinct))
    assert np.array_equal(numbers.encode(pa.array(distinct.astype(kind))), np.sort(again))
    assert np.array_equal(numbers.encode(pa.array(distinct[again].astype(kind))), again)
