"""Timings to compare between commits: `pytest benchmarks/test_mining.py --benchmark-autosave`."""

import pytest

import fastmine
from benchmarks.cases import CASES
from benchmarks.mining.measure import COMPILED_PEERS
from benchmarks.mining.variants import PurePython
from fastmine.bench.answers import answer_of
from fastmine.bench.miners import Fastmine, Task
from fastmine.search.query import ALGORITHMS

OURS = [Fastmine(name) for name in ALGORITHMS]
AUTO = OURS[0]


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def each(miners):
    return pytest.mark.parametrize("miner", miners, ids=lambda miner: miner.name)


def timed(benchmark, case, task, miner):
    """Time `miner`, and check its answer against that of another algorithm."""
    if not (miner.is_installed and miner.can_find(task.goal)):
        pytest.skip(f"{miner.name} is not installed, or does not find {task.goal}")
    n_baskets, data = len(case.baskets), miner.load(case.baskets, task)

    def run():
        result = miner.mine(data, task)
        return miner.output(result, task, n_baskets) if miner.is_lazy else result

    benchmark.group = f"{case.name}, {task.goal}, count {task.min_count}"
    result = benchmark.pedantic(
        run, rounds=2 if miner.is_peer else 5, warmup_rounds=int(not miner.is_peer)
    )
    found = answer_of(result if miner.is_lazy else miner.output(result, task, n_baskets), n_baskets)
    judge = Fastmine("eclat" if miner.algorithm == "fpgrowth" else "fpgrowth")
    judged = judge.mine(case.baskets.to_scipy(), task)
    expected = answer_of(judge.output(judged, task, n_baskets), n_baskets)
    assert found.checksum_below_total == expected.checksum_below_total
    assert found == expected or miner.omits_universal


@each([*OURS, *COMPILED_PEERS[:2]])
def test_all_itemsets(benchmark, case, miner):
    timed(benchmark, case, Task(case.min_count), miner)


@each([AUTO, COMPILED_PEERS[1]])
@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_closed_and_maximal(benchmark, case, miner, kind):
    timed(benchmark, case, Task(case.min_count, kind), miner)


@each([AUTO, *COMPILED_PEERS[:2]])
@pytest.mark.parametrize("every_split", [False, True])
def test_rules(benchmark, case, miner, every_split):
    timed(benchmark, case, Task(case.easy_count, "all", 0.5, every_split), miner)


@each([kind(name) for name in ALGORITHMS[1:] for kind in (Fastmine, PurePython)])
@pytest.mark.parametrize("name", ["tiny", "dense"])
def test_beside_plain_python(benchmark, name, miner):
    timed(benchmark, CASES[name], Task(CASES[name].easy_count), miner)


@pytest.mark.parametrize("strings", [False, True])
def test_from_lists(benchmark, case, strings):
    benchmark.group = f"{case.name}, from lists"
    baskets = benchmark(fastmine.Transactions.from_lists, case.baskets.to_lists(strings=strings))
    assert baskets.n_entries == len(case.baskets.items)
