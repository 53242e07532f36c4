import inspect
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings, strategies as st
from mlxtend.preprocessing import TransactionEncoder as Theirs
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from fastmine import DataWarning
from fastmine.mlxtend import TransactionEncoder

BASKETS = [["milk", "eggs", "milk"], [], ["tea", " tea", ""]]
ITEMS = (
    st.text("aA é\u0301\0", max_size=2) | st.just("\ud800"),
    st.integers(-3, 3) | st.sampled_from([-(2**63), 2**70]),
    st.sampled_from([0, 1, 1.0, 2.5, True]),
    st.tuples(st.integers(0, 2), st.sampled_from("ab")),
)
baskets = st.one_of(st.lists(st.lists(items, max_size=5), max_size=6) for items in ITEMS)


@settings(max_examples=150)
@given(baskets, st.sampled_from([list, tuple, set]))
def test_encoding_agrees(rows, container):
    rows = list(map(container, rows))
    ours, theirs = TransactionEncoder().fit(rows), Theirs().fit(rows)
    assert repr(ours.columns_) == repr(theirs.columns_)
    assert ours.columns_mapping_ == theirs.columns_mapping_
    expected = theirs.transform(rows)
    np.testing.assert_array_equal(ours.transform(rows), expected, strict=True)
    np.testing.assert_array_equal(ours.fit_transform(iter(rows)), expected, strict=True)
    sparse = ours.transform(rows, sparse=True)
    assert sparse.format == "csr"
    assert sparse.nnz == expected.sum()
    np.testing.assert_array_equal(sparse.toarray(), expected, strict=True)
    for cells in (expected, expected.tolist(), 3 * expected, sparse):
        assert ours.inverse_transform(cells) == theirs.inverse_transform(expected)


def test_a_large_input_is_encoded_in_parts():
    rows = np.random.default_rng(0).integers(3000, size=(4000, 6))
    ours = TransactionEncoder()
    cells = ours.fit_transform(rows)
    np.testing.assert_array_equal(cells, Theirs().fit_transform(rows))
    assert ours.inverse_transform(cells) == [sorted(set(row)) for row in rows.tolist()]


@pytest.mark.parametrize("name", ["fit", "transform", "fit_transform", "inverse_transform"])
def test_signatures_are_the_same(name):
    def parameters(kind):
        found = inspect.signature(getattr(kind, name)).parameters.values()
        return [(parameter.name, parameter.default) for parameter in found]

    assert parameters(TransactionEncoder) == parameters(Theirs)


@pytest.mark.parametrize("kind", [TransactionEncoder, Theirs])
def test_mistakes_raise_the_same_types(kind):
    with pytest.raises(AttributeError):
        kind().transform(BASKETS)
    with pytest.raises(NotFittedError):
        kind().get_feature_names_out()
    for rows in ([["a", None]], [["a", np.nan]], [[1, None]], [["a", 1]], [[["a"]]], [None]):
        with pytest.raises(TypeError):
            kind().fit(rows)
    fitted = kind().fit(BASKETS)
    with pytest.raises(KeyError, match="jam"):
        fitted.transform([["jam"]])
    with pytest.raises(IndexError):
        fitted.inverse_transform(np.ones((1, 6), bool))
    with pytest.raises(ValueError, match="parse"):
        fitted.set_output(transform="pandas").transform(BASKETS, sparse=True)
    fitted.columns_mapping_["milk"] = 99
    with pytest.raises(IndexError):
        fitted.transform(BASKETS)


def test_frames_as_output():
    rows = pd.Series(BASKETS, index=list("xyz"))
    ours, theirs = (kind().set_output(transform="pandas") for kind in (TransactionEncoder, Theirs))
    expected = theirs.fit_transform(rows)
    pd.testing.assert_frame_equal(sklearn.clone(ours).fit_transform(rows), expected)
    with sklearn.config_context(transform_output="pandas"):
        pd.testing.assert_frame_equal(TransactionEncoder().fit_transform(rows), expected)
    polars = ours.set_output(transform="polars").fit_transform(BASKETS)
    assert [polars[:, i].to_list() for i in range(5)] == expected.T.to_numpy().tolist()
    assert ours.inverse_transform(expected) == [["eggs", "milk"], [], ["", " tea", "tea"]]


def test_pipelines_and_pickles():
    pipeline = make_pipeline(TransactionEncoder(), "passthrough").fit(BASKETS)
    reopened = pickle.loads(pickle.dumps(pipeline))
    np.testing.assert_array_equal(reopened.transform(BASKETS), Theirs().fit_transform(BASKETS))
    assert repr(reopened[0]) == "TransactionEncoder()"


def test_a_sparse_matrix_has_every_column():
    assert TransactionEncoder().fit(BASKETS).transform([["eggs"]], sparse=True).shape == (1, 5)


def test_text_as_baskets_is_split_as_in_mlxtend_with_a_warning():
    with pytest.warns(DataWarning, match="letters"):
        assert TransactionEncoder().fit(["ab", "bc"]).columns_ == ["a", "b", "c"]


def test_decoded_lists_own_their_items():
    encoder = TransactionEncoder().fit([["a long label"]])
    before = sys.getrefcount(encoder.columns_[0])
    decoded = encoder.inverse_transform(np.ones((10, 1), bool))
    during = sys.getrefcount(encoder.columns_[0])
    del decoded
    after = sys.getrefcount(encoder.columns_[0])
    assert (during, after) == (before + 10, before)
