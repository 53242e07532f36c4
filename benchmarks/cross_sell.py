"""`python -m benchmarks.cross_sell [TABLE]...`: partners, the measures of baskets, one basket."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import click
import numpy as np
import pyarrow as pa

import fastmine as fm
from benchmarks.cases import CASES, Case
from benchmarks.generate import ORDERS, generate
from benchmarks.table import Table
from benchmarks.timing import race
from fastmine._threads import thread_count

Row = dict[str, Any]

K = 10
CATALOGUE = replace(ORDERS, n_items=68_000)
SHOPS = {
    name: Case(name, partial(generate, n_baskets, CATALOGUE), 1, 1)
    for name, n_baskets in (("20k-lines", 2_000), ("1.5M-lines", 150_000), ("30M-lines", 3_000_000))
}


def partners(case: Case) -> Iterator[Row]:
    """The 10 best partners of every item, from a CSR matrix, against sparse_dot_topn."""
    from sparse_dot_topn import sp_matmul_topn

    matrix = case.baskets.to_scipy()
    numbers = matrix.astype(np.int32)

    def theirs() -> Any:  # An item is its own best partner there.
        return sp_matmul_topn(numbers.T.tocsr(), numbers, K + 1, n_threads=thread_count())

    def total(found: Any) -> int:
        is_ours = isinstance(found, pa.Table)
        return int(found["count"].to_numpy().sum() if is_ours else found.sum() - matrix.nnz)

    fm.partners(matrix[:10]).to_arrow()
    contenders = {"ours": lambda: fm.partners(matrix, K).to_arrow(), "theirs": theirs}
    ours, peer = race(contenders, total, budget=2).values()
    if ours.answer != peer.answer:
        raise click.ClickException(f"The answers on {case.name} differ.")
    times = {"ms": 1e3 * ours.seconds, "peer ms": 1e3 * peer.seconds}
    yield {"lines": matrix.nnz, **times, "ratio": peer.seconds / ours.seconds}


def measures(case: Case) -> Iterator[Row]:
    """Milliseconds on about a million rules, with random values and five baskets to a customer."""
    baskets, random = case.baskets, np.random.default_rng(0)
    orders = np.arange(len(baskets.offsets) - 1).repeat(np.diff(baskets.offsets))
    lines = {
        "order": orders,
        "item": baskets.items,
        "value": random.random(len(orders)),
        "customer": random.integers(orders[-1] // 5, size=orders[-1] + 1)[orders],
    }
    data = fm.Transactions.from_table(
        lines, basket="order", item="item", value="value", customer="customer"
    )
    mine = partial(fm.association_rules, data, min_count=_count_of_a_million(data))
    rules = mine()
    calls = {"mining": lambda: mine().to_arrow(), "significant": rules.significant}
    calls |= {name: partial(rules.column, name) for name in ("adjusted_lift", "value", "customers")}
    rules.head(9).with_measures("value").significant(1).with_measures("adjusted_lift")
    times = {name: 1e3 * run.seconds for name, run in race(calls, rounds=3, budget=0.5).items()}
    worst = max(times[name] for name in ("adjusted_lift", "value", "customers"))
    yield {"rules": len(rules), **times, "cost": worst / times["mining"]}


def one_basket(case: Case) -> Iterator[Row]:
    """Microseconds to recommend 5 items for one list of items, from about a million rules."""
    data = fm.Transactions.from_onehot(case.baskets.to_scipy())
    rules, times = fm.association_rules(data, min_count=_count_of_a_million(data)), []
    for basket in data[:: max(len(data) // 1000, 1)].to_arrow().to_pylist():
        start = perf_counter()
        rules.recommend([basket])
        times.append(1e6 * (perf_counter() - start))
    median, high = np.percentile(times, [50, 90]).tolist()
    yield {"rules": len(rules), "first call ms": times[0] / 1e3, "median": median, "90%": high}


def _count_of_a_million(data: fm.Transactions) -> int:
    return int(fm.association_rules(data, top_k=10**6)["count"].min())


TABLES = {table.__name__: table for table in (partners, measures, one_basket)}
REAL = ("groceries", "retail", "online-retail")


@click.command()
@click.argument("names", metavar="[TABLE]...", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("-c", "--case", "chosen", multiple=True, type=click.Choice([*CASES, *SHOPS]))
def main(names: Sequence[str], chosen: Sequence[str]) -> None:
    """Print each TABLE, or all: partners, measures, one_basket."""
    known = CASES | SHOPS
    for name in names or TABLES:
        usual = [*REAL, *SHOPS] if name == "partners" else [*REAL[1:], "T10I4D100K", "mushroom"]
        cases = [known[case] for case in chosen or usual if case in known]
        rows = [{"case": case.name, **row} for case in cases for row in TABLES[name](case)]
        click.echo(
            f"\n{Table(inspect.getdoc(TABLES[name]) or name, rows, ratios=('ratio', 'cost'))}"
        )


if __name__ == "__main__":
    main()
