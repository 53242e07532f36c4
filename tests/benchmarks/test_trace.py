from benchmarks.mining.trace import Trace
from fastmine._threads import Pool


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
