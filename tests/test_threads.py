import threading

import pytest

from fastmine._threads import Pool, thread_count
from fastmine.errors import InputError


def test_tasks_run_side_by_side_and_come_back_in_order():
    together = threading.Barrier(3, timeout=120)
    with Pool(3) as pool:
        for _ in range(2):
            assert pool.map(lambda task: (together.wait(), task)[1], range(6)) == list(range(6))


def test_an_error_cancels_the_other_tasks():
    def task(number):
        while number == 0 and not pool.cancelled:
            pass
        if number:
            raise KeyError(number)

    with Pool(2) as pool, pytest.raises(KeyError, match="1"):
        pool.map(task, range(100))


def test_the_number_of_threads(monkeypatch):
    monkeypatch.setenv("FASTMINE_NUM_THREADS", "5")
    assert (thread_count(), thread_count(3)) == (5, 3)
    monkeypatch.setenv("FASTMINE_NUM_THREADS", "many")
    with pytest.raises(InputError, match="FASTMINE_NUM_THREADS"):
        thread_count()
