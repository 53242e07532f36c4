import fastmine as fm
from benchmarks.mining.trace import Trace
from fastmine._kernels.search.records import Form
from fastmine._threads import Pool
from tests.search.test_search import skewed


def test_a_trace_tells_tasks_from_serial_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("benchmarks.mining.trace.perf_counter", lambda: now[0])

    def spend(seconds):
        now[0] += seconds

    def call(n_threads):
        spend(2)
        with Pool(n_threads) as pool:
            pool.map(spend, [1, 4, 3])

    trace = Trace(call, 2)
    assert (trace.total, trace.serial, trace.with_gil, trace.longest_task) == (10, 2, 8, 4)
    assert trace.projected == 10  # Python's own work gains nothing from threads.


def test_a_traced_search_in_bands_finds_the_same_rows(monkeypatch):
    def mine(n_threads):
        found.append(fm.eclat(baskets, min_count=3, n_threads=n_threads).to_arrow())

    baskets, found = skewed(1200, 150, 9, seed=5), []
    mine(1)
    monkeypatch.setattr("fastmine.search.root.root_form", lambda *_: Form.OCCURRENCES)
    monkeypatch.setattr("fastmine.search.bands._FEWEST_ENTRIES", 0)
    monkeypatch.setattr("fastmine.search.bands._BAND_ENTRIES", 50)
    Trace(mine, 4)
    assert found[1] == found[0]
