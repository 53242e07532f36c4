"""`python -m benchmarks.scoring [TABLE]...`: the work after a search, with answers checked."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

import fastmine as fm
from benchmarks.cases import CASES, Case
from benchmarks.table import Table
from benchmarks.timing import race, time_once

Row = dict[str, Any]

DEFAULT_CASES = ("chess", "mushroom", "retail", "T10I4D100K", "online-retail", "sparse", "dense")
N_SCORED, K = 100_000, 5
N_SCORED_BY_SCIPY = 2_000  # Its time is in proportion to the baskets, and is scaled up.


def prune(case: Case, baskets: fm.Transactions) -> Iterator[Row]:
    """Pruning about a million rules, against mining them to a finished table."""
    min_count = _last_count(fm.association_rules(baskets, top_k=10**6))
    rules = fm.association_rules(baskets, min_count=min_count)
    generate = partial(_mined, baskets, min_count=min_count)
    ms = _race({"prune ms": lambda: rules.prune().to_arrow(), "generate ms": generate})
    cost = ms["prune ms"] / ms["generate ms"]
    yield {"rules": len(rules), "kept": len(rules.prune()), **ms, "cost": cost}


def recommend(case: Case, baskets: fm.Transactions) -> Iterator[Row]:
    """The best 5 items for 100,000 baskets from 100,000 rules, against a SciPy sparse product."""
    rules = fm.association_rules(baskets, top_k=N_SCORED, min_confidence=0.1)
    matrix = case.baskets.to_scipy()[np.arange(N_SCORED) % len(baskets)]
    scored = fm.Transactions.from_onehot(matrix)
    # `head` gives new rules, so each run ranks them again.
    ms = _race({"ms": lambda: rules.head(len(rules)).recommend(scored, k=K)})
    baseline = SparseProduct(rules, matrix.shape[1])
    sample = matrix[:N_SCORED_BY_SCIPY]
    timing = time_once(lambda: baseline.recommend(sample), lambda pairs: pairs)
    ours = rules.recommend(sample, k=K)
    _check(np.array_equal(timing.answer, [ours["basket"], ours["item"]]), case)
    scipy_ms = 1e3 * timing.seconds * N_SCORED / N_SCORED_BY_SCIPY
    yield {"rules": len(rules), **ms, "SciPy ms, scaled": scipy_ms, "ratio": scipy_ms / ms["ms"]}


class SparseProduct:
    """A rule matches where baskets times antecedents equals the antecedent's length."""

    def __init__(self, rules: fm.Rules, n_items: int) -> None:
        table = rules.sort("confidence").to_arrow()
        sides = table["antecedent"].combine_chunks()
        self.lengths = np.diff(sides.offsets)
        parts = np.ones(len(sides.values), np.int8), sides.values.to_numpy(), sides.offsets
        self.antecedents = csr_matrix(parts, shape=(len(table), n_items)).T.tocsr()
        self.offered = pc.list_flatten(table["consequent"]).to_numpy()

    def recommend(self, baskets: csr_matrix, at_once: int = 100) -> np.ndarray:
        starts = range(0, baskets.shape[0], at_once)
        return np.hstack(
            [self._best(baskets[i : i + at_once]) + np.array([[i], [0]]) for i in starts]
        )

    def _best(self, baskets: csr_matrix) -> np.ndarray:
        shared = baskets.astype(np.int8) @ self.antecedents
        matches = np.flatnonzero(shared.data == self.lengths[shared.indices])
        rows, rules = shared.indptr.searchsorted(matches, "right") - 1, shared.indices[matches]
        best = np.full(baskets.shape, n_rules := len(self.lengths), np.int32)
        np.minimum.at(best, (rows, self.offered[rules]), rules)
        best[baskets.nonzero()] = n_rules
        best = np.sort(np.partition(best, K)[:, :K])
        return np.array([np.nonzero(best < n_rules)[0], self.offered[best[best < n_rules]]])


def top_k(case: Case, baskets: fm.Transactions) -> Iterator[Row]:
    """top_k with no threshold, against a search that is given the threshold it arrives at.

    That search gives its rules unsorted. "Cut" is with them sorted and cut to the same k rows.
    """
    matrix = case.baskets.to_scipy()
    for k, confidence in ((100, 0.5), (10_000, 0.5), (1_000, 0.9)):
        mined = partial(_mined, matrix, min_confidence=confidence)
        best = fm.association_rules(matrix, top_k=k, min_confidence=confidence)
        min_count = _last_count(best)
        every = fm.association_rules(matrix, min_count=min_count, min_confidence=confidence)
        _check(every.sort("count").head(k).to_arrow() == best.to_arrow(), case)
        given = partial(mined, min_count=min_count)
        cut = partial(given, top_k=k, rank_by="count")
        ms = _race({"ms": partial(mined, top_k=k), "given ms": given, "given, cut ms": cut})
        row = {"k": k, "confidence": confidence, "min count": min_count, **ms}
        yield row | {"cost": ms["ms"] / ms["given ms"], "cost, cut": ms["ms"] / ms["given, cut ms"]}


def constraints(case: Case, baskets: fm.Transactions) -> Iterator[Row]:
    """One item as the consequent, against mining every rule and filtering."""
    counts = np.bincount(case.baskets.items)
    frequent = np.argsort(-counts)[: np.count_nonzero(counts >= case.min_count)].tolist()
    mined = partial(_mined, baskets, min_count=case.min_count, min_confidence=0.5)

    def filtered(item: int) -> pa.Table:
        table = mined()
        return table.filter(pc.equal(pc.list_flatten(table["consequent"]), item))

    for place in (0, len(frequent) // 2):
        item = frequent[place]
        _check(len(found := mined(consequent=item)) == len(filtered(item)), case)
        ms = _race({"ms": partial(mined, consequent=item), "filter ms": partial(filtered, item)})
        yield {
            "item rank": place + 1,
            "rules": len(found),
            **ms,
            "ratio": ms["filter ms"] / ms["ms"],
        }


def results(case: Case, baskets: fm.Transactions) -> Iterator[Row]:
    """Milliseconds for each thing that is done with about a million rules."""
    rules = fm.association_rules(baskets, top_k=10**6)
    rules = fm.association_rules(baskets, min_count=_last_count(rules))
    with TemporaryDirectory() as folder:
        calls = {
            "to_arrow": rules.to_arrow,
            "sort": lambda: rules.sort("lift").to_arrow(),
            "best 50": lambda: rules.sort("lift").head(50).to_arrow(),
            "significant": rules.significant,
            "evaluate": partial(rules.evaluate, baskets),
            **{
                kind: partial(rules.write, Path(folder, f"x.{kind}")) for kind in ("csv", "parquet")
            },
            "reopen": partial(fm.read_rules, Path(folder, "x.parquet")),
        }
        yield {"rules": len(rules), **_race(calls)}


def _mined(data: Any, **options: Any) -> pa.Table:
    return fm.association_rules(data, **options).to_arrow()


def _last_count(rules: fm.Rules) -> int:
    return int(rules.column("count").min())


def _race(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """Milliseconds, after one run that loads the kernels."""
    for call in calls.values():
        call()
    return {name: 1e3 * run.seconds for name, run in race(calls, rounds=5, budget=0.1).items()}


def _check(agrees: bool, case: Case) -> None:
    if not agrees:
        raise click.ClickException(f"The answers on {case.name} differ.")


TABLES = {table.__name__: table for table in (prune, recommend, top_k, constraints, results)}


@click.command()
@click.argument("names", metavar="[TABLE]...", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("-c", "--case", "chosen", multiple=True, type=click.Choice(list(CASES)))
def main(names: Sequence[str], chosen: Sequence[str]) -> None:
    """Print each TABLE, or all: prune, recommend, top_k, constraints, results."""
    cases = [CASES[name] for name in chosen or DEFAULT_CASES if name in CASES]
    for name in names or TABLES:
        rows = [
            {"case": case.name, **row}
            for case in cases
            for row in TABLES[name](case, fm.Transactions.from_onehot(case.baskets.to_scipy()))
        ]
        title = inspect.getdoc(TABLES[name]) or name
        click.echo(f"\n{Table(title, rows, ratios=('ratio', 'cost', 'cost, cut'))}")


if __name__ == "__main__":
    main()
