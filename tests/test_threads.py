import itertools
import threading
import time
from contextlib import suppress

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


@pytest.mark.parametrize("fails_in_making", [False, True])
def test_an_error_ends_an_endless_imap(fails_in_making):
    tasks = (1 / (number - 9) if fails_in_making else number for number in itertools.count())
    with Pool(3) as pool, pytest.raises(ZeroDivisionError):
        list(pool.imap(lambda number: 1 / (number - 9), tasks))


@pytest.mark.parametrize("n_threads", [1, 2, 5])
def test_imap_keeps_the_order_and_stays_near_the_caller(n_threads):
    made = []
    with Pool(n_threads) as pool:
        tasks = (made.append(threading.current_thread()) or number for number in range(200))
        for number, text in enumerate(pool.imap(str, pool.imap(abs, tasks))):
            assert text == str(number)
            assert len(made) <= number + 4 * n_threads
    assert made == 200 * [threading.current_thread()]


def test_imap_raises_the_error_of_the_earliest_task():
    with Pool(4) as pool, pytest.raises(ValueError, match="'x'"):
        list(pool.imap(int, (text.strip() for text in [*"12xy", None])))


def test_leaving_the_pool_waits_for_the_tasks_that_have_begun():
    caller, begun, ended = threading.get_ident(), threading.Event(), []

    def task(_):
        if threading.get_ident() != caller:
            begun.set()
            while not pool.cancelled:
                time.sleep(0.001)
            time.sleep(0.02)
            ended.append(True)

    def tasks():
        yield from range(2)
        assert begun.wait(120)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), Pool(2) as pool:
        next(pool.imap(task, tasks()))
    assert ended == [True]


def test_ctrl_c_while_a_helper_starts_leaves_no_thread_waiting(monkeypatch):
    """The helper runs without being listed. It must not take the word to stop from another."""
    start, helpers = threading.Thread.start, []

    def start_then_interrupt(helper):
        start(helper)
        helpers.append(helper)
        if len(helpers) == 2:
            raise KeyboardInterrupt

    def call():
        with suppress(KeyboardInterrupt), Pool(3) as pool:
            pool.start(begun.set, copies=1)
            begun.wait()
            pool.start(begun.set, copies=2)

    begun, caller = threading.Event(), threading.Thread(target=call, daemon=True)
    monkeypatch.setattr(threading.Thread, "start", start_then_interrupt)
    start(caller)
    caller.join(60)
    for helper in helpers:
        helper.join(60)
    assert [thread.is_alive() for thread in (caller, *helpers)] == [False] * 3
