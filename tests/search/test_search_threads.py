"""Threads, forks, interruption and streams."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import fastmine as fm
from fastmine.search import depth_first

each_algorithm = pytest.mark.parametrize("algorithm", ["apriori", "fpgrowth", "eclat"])


def coin_flips(n_baskets, n_items):
    return fm.Transactions.from_onehot(np.random.default_rng(1).random((n_baskets, n_items)) < 0.5)


def mine(algorithm="auto", n_threads=3):
    options = {"min_count": 200, "algorithm": algorithm, "n_threads": n_threads}
    return fm.frequent_itemsets(coin_flips(12_000, 28), **options).to_arrow()


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name == "fastmine"]


@each_algorithm
def test_the_output_is_the_same_for_any_number_of_threads(algorithm):
    expected = mine(algorithm, 1)
    assert len(expected) > 100_000
    for n_threads in (2, 5, 32):
        assert mine(algorithm, n_threads) == expected


def test_several_python_threads_mine_at_once():
    algorithms = ["apriori", "fpgrowth", "eclat"] * 2
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(mine, algorithms)) == list(map(mine, algorithms))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_mining_goes_on_after_a_fork():
    expected = mine()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(mine).get(120) == expected
    assert mine() == expected


@each_algorithm
def test_ctrl_c_ends_an_endless_search_and_its_threads(algorithm):
    sent = []

    def interrupt(_):
        if our_threads() and not sent:
            sent.append(True)
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        fm.count_itemsets(
            coin_flips(5000, 200), min_count=1, algorithm=algorithm, n_threads=2, progress=interrupt
        )
    assert not our_threads()


@each_algorithm
def test_progress_rises_to_one(algorithm, capsys):
    seen = []
    fm.frequent_itemsets(
        coin_flips(900, 24), min_count=9, algorithm=algorithm, progress=seen.append
    )
    assert seen == sorted(seen)
    assert 0 <= seen[0] < seen[-1] == 1
    assert capsys.readouterr() == ("", "")


def test_a_progress_bar_goes_to_standard_error(capsys):
    fm.frequent_itemsets([["a"]], min_count=1, progress=True)
    printed = capsys.readouterr()
    assert (printed.out, printed.err[:6]) == ("", "Mining")


@pytest.mark.parametrize("algorithm", ["fpgrowth", "eclat"])
def test_an_endless_stream_waits_for_its_reader(algorithm):
    for data in (coin_flips(5000, 200), [range(500)]):
        with fm.stream_itemsets(data, min_count=1, algorithm=algorithm, n_threads=3) as reader:
            assert sum(len(reader.read_next_batch()) for _ in range(8)) > 8
            assert not our_threads()


def test_a_stream_keeps_its_order_when_threads_are_held_back(monkeypatch):
    monkeypatch.setattr(depth_first, "_BACKLOG_BYTES", 1)
    assert (
        fm.stream_itemsets(coin_flips(12_000, 28), min_count=200, n_threads=4).read_all() == mine()
    )


def test_a_stream_takes_a_limit():
    with pytest.raises(fm.TooManyResults):
        fm.stream_itemsets([range(40)], min_count=1, max_results=10**9).read_all()


def test_many_threads_hold_little_of_arrows_pool():
    """Its pages are resident whether they are used or not."""
    data, before = coin_flips(8000, 60), pa.total_allocated_bytes()
    with fm.stream_itemsets(data, min_support=0.3, n_threads=32) as reader:
        first = reader.read_next_batch()
        assert pa.total_allocated_bytes() - before < 100e6
        found = pa.Table.from_batches([first, *reader])
    assert found == fm.frequent_itemsets(data, min_support=0.3, n_threads=1).to_arrow()
