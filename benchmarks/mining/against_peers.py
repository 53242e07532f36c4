"""fastmine against the fastest peer that does the same job."""

from collections.abc import Callable, Iterator, Sequence

from benchmarks.cases import Case
from benchmarks.mining.measure import (
    COMPILED_PEERS,
    PYTHON_PEERS,
    fastest_peer,
    measure,
    ms,
    ratio_row,
)
from benchmarks.mining.variants import FromLists, PurePython
from benchmarks.table import Table
from fastmine.bench.miners import PEERS, Contender, Fastmine, Task
from fastmine.search.query import ALGORITHMS

AUTO = Fastmine("auto")
CONFIDENCE = 0.5


def _ratios(
    title: str, cases: Sequence[Case], task_of: Callable[[Case], Task], miners: Sequence[Contender]
) -> Table:
    tasks = {case: task_of(case) for case in cases}
    rows = [
        ratio_row(case.name, task, measure(case.baskets, task, miners))
        for case, task in tasks.items()
    ]
    return Table(title, rows)


def _all_itemsets(case: Case) -> Task:
    return Task(case.min_count)


def auto(cases: Sequence[Case]) -> Iterator[Table]:
    """All itemsets, against the fastest algorithm of any compiled peer."""
    yield _ratios("All itemsets: auto", cases, _all_itemsets, [AUTO, *COMPILED_PEERS])


def algorithms(cases: Sequence[Case]) -> Iterator[Table]:
    """Each algorithm against the peers' versions of that algorithm."""
    for name in ALGORITHMS[1:]:
        miners = [Fastmine(name), *(peer for peer in COMPILED_PEERS if peer.algorithm == name)]
        yield _ratios(f"All itemsets: {name}", cases, _all_itemsets, miners)


def kinds(cases: Sequence[Case]) -> Iterator[Table]:
    """Closed and maximal itemsets, against pyfim's fastest algorithm."""
    for kind in ("closed", "maximal"):
        yield _ratios(
            f"{kind.title()} itemsets",
            cases,
            lambda case, kind=kind: Task(case.min_count, kind),
            [AUTO, *COMPILED_PEERS],
        )


def rules(cases: Sequence[Case]) -> Iterator[Table]:
    """From baskets to rules, with one consequent and with every split."""
    yield _ratios(
        f"Rules with one consequent, confidence {CONFIDENCE}",
        cases,
        lambda case: Task(case.middling_count, min_confidence=CONFIDENCE),
        [AUTO, *PEERS],
    )
    yield _ratios(
        f"Rules with every split, confidence {CONFIDENCE}",
        cases,
        lambda case: Task(case.easy_count, min_confidence=CONFIDENCE, every_split=True),
        [AUTO, *PEERS],
    )


def python_peers(cases: Sequence[Case]) -> Iterator[Table]:
    """All itemsets, against mlxtend and efficient-apriori."""
    for library in dict.fromkeys(peer.library for peer in PYTHON_PEERS):
        miners = [AUTO, *(peer for peer in PYTHON_PEERS if peer.library == library)]
        yield _ratios(f"All itemsets: {library}", cases, lambda case: Task(case.easy_count), miners)


def pure_python(cases: Sequence[Case]) -> Iterator[Table]:
    """Each algorithm, and rules, against the same in plain Python."""
    for name in ALGORITHMS[1:]:
        miners = [Fastmine(name), PurePython(name)]
        yield _ratios(
            f"Plain Python: {name}", cases, lambda case: Task(case.middling_count), miners
        )
    yield _ratios(
        "Plain Python: rules with every split",
        cases,
        lambda case: Task(case.easy_count, min_confidence=CONFIDENCE, every_split=True),
        [Fastmine("fpgrowth"), PurePython("fpgrowth")],
    )


def inputs(cases: Sequence[Case]) -> Iterator[Table]:
    """From each input form, against the fastest peer given its best form."""
    forms = {"CSR": AUTO, "integers": FromLists("auto"), "strings": FromLists("auto", strings=True)}
    table = Table("Input forms", ratios=tuple(f"{form} ratio" for form in forms))
    for case in cases:
        outcomes = measure(case.baskets, _all_itemsets(case), [*forms.values(), *COMPILED_PEERS])
        ours = dict(zip(forms, outcomes, strict=False))
        row = {"case": case.name} | {f"{form} ms": ms(ours[form]) for form in forms}
        if peer := fastest_peer(outcomes):
            row |= {"peer": peer.miner.name, "peer ms": ms(peer)}
            row |= {f"{form} ratio": peer.seconds / ours[form].seconds for form in forms}
        table.rows.append(row)
    yield table
