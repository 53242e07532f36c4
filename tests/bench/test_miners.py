"""Every adapter against brute force, on baskets where peers are known to slip."""

import pytest

from benchmarks.mining.variants import FromLists, PurePython, Streaming
from fastmine.bench.answers import answer_of
from fastmine.bench.miners import PEERS, Fastmine, Task, as_batches
from fastmine.search.query import ALGORITHMS
from tests.bench.fakes import coded
from tests.oracles import frequent, subsets

# 0.07 * 100 rounds up to 8, 0.28 / 0.35 is a tie at 0.8, and one itemset has more than 8 items.
ROWS = [list(range(1, 10))] * 7 + [[0, 1]] * 28 + [[1, 11]] * 58 + [[0, 10]] * 6 + [[0]]
TASKS = [
    Task(7),
    Task(7, "closed"),
    Task(7, "maximal"),
    Task(7, "all", 0.8),
    Task(8, "all", 0.8, True),
    Task(100),
    Task(100, "all", 0.8, True),
]
MINERS = [*PEERS, *map(Fastmine, ALGORITHMS), *map(PurePython, ALGORITHMS[1:])]


def expected_answer(task):
    counts = frequent(ROWS, task.min_count, kind=task.kind)
    if task.min_confidence is None:
        return answer_of(as_batches(list(counts.values()), items=list(counts)), len(ROWS))
    rules = [
        (count, left, sorted(set(items) - set(left)))
        for items, count in counts.items()
        for left in subsets(items)[:-1]
        if count / counts[left] >= task.min_confidence
        and (task.every_split or len(left) == len(items) - 1)
    ]
    both, antecedents, consequents = ([rule[i] for rule in rules] for i in range(3))
    return answer_of(as_batches(both, antecedent=antecedents, consequent=consequents), len(ROWS))


def answer(miner, task):
    result = miner.mine(miner.load(coded(ROWS), task), task)
    return answer_of(miner.output(result, task, len(ROWS)), len(ROWS))


@pytest.mark.parametrize("miner", MINERS, ids=lambda miner: miner.name)
def test_each_miner_gives_the_right_answer(miner):
    if not miner.is_installed:
        pytest.skip(f"{miner.library} is not installed")
    tasks = [task for task in TASKS if miner.can_find(task.goal)]
    assert tasks
    for task in tasks:
        assert answer(miner, task) == expected_answer(task), task


@pytest.mark.parametrize(
    "miner", [FromLists("auto"), FromLists("auto", strings=True), Streaming("auto")]
)
def test_the_other_ways_in_and_out(miner):
    assert answer(miner, TASKS[0]) == expected_answer(TASKS[0])
