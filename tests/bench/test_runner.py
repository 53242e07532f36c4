import multiprocessing

from fastmine.bench.comparison import Comparison
from fastmine.bench.miners import Task
from fastmine.bench.runner import RunLimits, compare, dissenters
from tests.bench.fakes import COLD_SECONDS, Fake, Forgetful, coded

BASKETS = coded([[0, 1], [0], [0, 2], [0, 1]])


def statuses(report):
    return [result["status"] for result in report.results]


def test_each_kind_of_failure_is_reported_and_spares_the_rest():
    miners = [*map(Fake, ["crashing", "right", "raising", "greedy", "wrong"]), Forgetful("terse")]
    report = Comparison(BASKETS, 0.0, miners, RunLimits(max_mb=300, repeats=2))
    report.add(Task(1))
    assert statuses(report) == [
        "crashed with status 7",
        "agrees",
        "ValueError: no such thing",
        "over 300 MB",
        "DIFFERS",
        "agrees",
    ]
    assert not report.answers_agree
    assert not multiprocessing.active_children()


def test_a_miner_past_its_time_is_skipped_at_lower_thresholds():
    report = Comparison(BASKETS, 0.0, [Fake("slow")], RunLimits(max_seconds=1))
    report.add(Task(2))
    report.add(Task(1))
    assert statuses(report) == ["over 1 s", "skipped"]


def test_a_peer_that_cannot_be_the_fastest_is_cut_off():
    settings = RunLimits(max_seconds=600, cut_off=2)
    right, slow = outcomes = compare(BASKETS, Task(1), [Fake("right"), Fake("slow")], settings)
    assert right.answer.rows == 3
    assert str(slow.stopped) == "cut off"
    assert not dissenters(outcomes)


def test_the_fastest_peer_is_never_judged_by_its_first_run_alone():
    [cold] = compare(BASKETS, Task(1), [Fake("cold")], RunLimits(budget=0.01, repeats=2))
    assert cold.run.mine_seconds < COLD_SECONDS
