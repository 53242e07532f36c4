"""Many small calls in a loop, as over the stores of a chain."""

import gc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

import fastmine
from benchmarks.cases import CASES, Case
from benchmarks.generate import SPARSE, Baskets, generate
from benchmarks.mining.measure import WrongAnswer, ms
from benchmarks.mining.mlxtend_layer import mlxtend
from benchmarks.table import Table
from benchmarks.timing import Timing, race
from fastmine.bench.miners import Contender, Fastmine, Pyfim, Task

_MIN_COUNTS = {10: 2, 100: 3, 1000: 5}  # By the baskets of a store
_N_STORES, _N_GROUPS = 9, 300
_OURS, _PEERS = Fastmine("auto"), (Pyfim("fpgrowth"), Pyfim("eclat"))
_FORMS: dict[str, Callable[[Baskets], Any]] = {
    "Transactions": lambda store: fastmine.Transactions(store.to_scipy()),
    "CSR": Baskets.to_scipy,
    "integers": Baskets.to_lists,
    "strings": partial(Baskets.to_lists, strings=True),
}


def small(_cases: Sequence[Case]) -> Iterator[Table]:
    """Calls on 10 to 1,000 baskets against pyfim, and through the mlxtend layer."""
    chains = {"generated": generate(9_000, replace(SPARSE, n_items=200, n_patterns=200))}
    chains |= {name: CASES[name].baskets for name in ("groceries", "retail") if name in CASES}
    gc.freeze()  # Or the collection before each run would take longer than the runs.
    for title, confidence in (("Itemsets", None), ("Rules", 0.5)):
        rows = [
            {"case": name, "baskets": size}
            | _row(_stores(chain, size, _N_STORES), Task(count, min_confidence=confidence))
            for size, count in _MIN_COUNTS.items()
            for name, chain in chains.items()
        ]
        yield Table(f"{title} of one store: ratios by input form", rows, tuple(_FORMS))
    rows = [{"case": name} | _grouped_row(chain) for name, chain in chains.items()]
    yield Table(f"Itemsets of {_N_GROUPS} stores of 30 baskets, with by=", rows)
    gc.unfreeze()
    chain = chains.get("groceries", chains["generated"])
    yield from mlxtend(
        [
            Case(f"{size} baskets", partial(_store, chain, 0, size), count, count)
            for size, count in ((100, 3), (1000, 8))
        ]
    )


def _store(chain: Baskets, start: int, size: int) -> Baskets:
    offsets = chain.offsets[start : start + size + 1]
    return Baskets(offsets - offsets[0], chain.items[offsets[0] : offsets[-1]], chain.n_items)


def _stores(chain: Baskets, size: int, n_stores: int) -> list[Baskets]:
    return [_store(chain, size * at, size) for at in range(n_stores)]


def _loop(miner: Contender, inputs: list[Any], task: Task) -> list[Any]:
    if miner.is_peer:
        return [miner.mine(data, task) for data in inputs]
    return [miner.mine(data, task).to_arrow() for data in inputs]


def _against_pyfim(
    ours: dict[str, Callable[[], list[pa.Table]]], stores: list[Baskets], task: Task
) -> tuple[dict[str, Timing], Timing]:
    """Our timings and the faster peer's. Each answer is a number of rows and a sum of counts."""

    def totals(results: list[Any]) -> tuple[int, int]:
        if not isinstance(results[0], pa.Table):
            results = [pa.Table.from_batches([one]) for rows in results for one in batches(rows)]
        counts = np.concatenate([table["count"].to_numpy() for table in results])
        counts = counts[counts < len(stores[0])]  # pyfim leaves out what is in every basket.
        return len(counts), int(counts.sum())

    batches = partial(_PEERS[0].output, task=task, n_baskets=len(stores[0]))
    lists = [store.to_lists() for store in stores]
    runs = ours | {peer.name: partial(_loop, peer, lists, task) for peer in _PEERS}
    timings = race(runs, totals, rounds=4, budget=0.1)
    if len({timing.answer for timing in timings.values()}) > 1:
        raise WrongAnswer(f"The answers to {task} differ: {timings}")
    return timings, min((timings[peer.name] for peer in _PEERS), key=ms)


def _row(stores: list[Baskets], task: Task) -> dict[str, Any]:
    ours = {
        form: partial(_loop, _OURS, list(map(convert, stores)), task)
        for form, convert in _FORMS.items()
    }
    timings, peer = _against_pyfim(ours, stores, task)
    return {
        "rows": peer.answer[0] // len(stores),
        "CSR ms": ms(timings["CSR"]) / len(stores),
        "pyfim ms": ms(peer) / len(stores),
    } | {form: peer.seconds / timings[form].seconds for form in _FORMS}


def _grouped_row(chain: Baskets, size: int = 30) -> dict[str, Any]:
    whole, task = _store(chain, 0, size * _N_GROUPS), Task(3)
    basket = np.arange(len(whole)).repeat(np.diff(whole.offsets))
    lines = pa.table({"basket": basket, "item": whole.items, "store": basket // size})
    data = fastmine.Transactions.from_table(lines, basket="basket", item="item", by="store")
    ours = {"by": partial(_loop, _OURS, [data], task)}
    timings, peer = _against_pyfim(ours, _stores(chain, size, _N_GROUPS), task)
    return {
        "rows": peer.answer[0],
        "ms": ms(timings["by"]),
        "pyfim ms": ms(peer),
        "ratio": peer.seconds / timings["by"].seconds,
    }
