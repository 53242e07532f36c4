"""One adapter for each library: its best input form, its call, and its result as Arrow."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

import fastmine
from fastmine.bench.inputs import CodedBaskets
from fastmine.search.query import KINDS, Kind

_BATCH_ROWS = 1 << 16
_DENSE_FRAME_CELLS = 500_000_000


@dataclass(frozen=True)
class Task:
    """What to find: itemsets of a kind, or rules when there is a `min_confidence`."""

    min_count: int
    kind: Kind = "all"
    min_confidence: float | None = None
    every_split: bool = False

    @property
    def goal(self) -> str:
        if self.min_confidence is None:
            return self.kind
        return "every split" if self.every_split else "one consequent"

    def safe_support(self, n_baskets: int) -> float:
        """Between two counts, so that a peer finds `min_count` however it rounds."""
        return (self.min_count - 0.5) / n_baskets

    @property
    def safe_confidence(self) -> float:
        """A hair lower, so that a peer's rounding loses no rule at the threshold."""
        return max((self.min_confidence or 0.0) - 1e-12, 0.0)


@dataclass(frozen=True)
class Contender(ABC):
    """An algorithm of a library. Its methods run in a worker process."""

    algorithm: str

    library: ClassVar[str]
    module: ClassVar[str]
    goals: ClassVar[tuple[str, ...]] = ("all", "every split")
    is_lazy: ClassVar[bool] = False  # Its result stays packed until `output`, which so counts.
    omits_universal: ClassVar[bool] = False  # It leaves out itemsets that are in every basket.

    @property
    def name(self) -> str:
        return f"{self.library}.{self.algorithm}"

    @property
    def is_peer(self) -> bool:
        return self.library != "fastmine"

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module) is not None

    def answers_to(self, name: str) -> bool:
        return name.lower() in (self.name, self.library, self.algorithm)

    def can_find(self, goal: str) -> bool:
        return goal in self.goals

    @abstractmethod
    def load(self, baskets: CodedBaskets, task: Task) -> Any:
        """The baskets in the form that `mine` is fastest on."""

    @abstractmethod
    def mine(self, data: Any, task: Task) -> Any:
        """The library's own result."""

    @abstractmethod
    def output(self, result: Any, task: Task, n_baskets: int) -> Iterable[pa.RecordBatch]:
        """The result in the form that `answer_of` takes."""


def as_batches(counts: Any, **columns: Sequence[Iterable[int]]) -> list[pa.RecordBatch]:
    """Counts beside columns of itemsets, each a list, tuple or array."""
    lists = {name: pa.array(rows, pa.large_list(pa.int64())) for name, rows in columns.items()}
    return pa.table({"count": pa.array(counts, pa.int64()), **lists}).to_batches(_BATCH_ROWS)


@dataclass(frozen=True)
class Fastmine(Contender):
    n_threads: int | None = None

    library = module = "fastmine"
    goals = (*KINDS, "one consequent", "every split")
    is_lazy = True

    def load(self, baskets: CodedBaskets, task: Task) -> Any:
        return baskets.to_scipy()

    def mine(self, data: Any, task: Task) -> Any:
        shared: dict[str, Any] = {"algorithm": self.algorithm, "n_threads": self.n_threads}
        if task.min_confidence is None:
            return fastmine.frequent_itemsets(
                data, min_count=task.min_count, kind=task.kind, **shared
            )
        return fastmine.association_rules(
            data,
            min_count=task.min_count,
            min_confidence=task.min_confidence,
            max_consequent=None if task.every_split else 1,
            **shared,
        )

    def output(self, result: Any, task: Task, n_baskets: int) -> Iterable[pa.RecordBatch]:
        return result.to_arrow().to_batches()


class Pyfim(Contender):
    library, module = "pyfim", "fim"
    goals = (*KINDS, "one consequent")
    omits_universal = True

    def load(self, baskets: CodedBaskets, task: Task) -> Any:
        return baskets.to_lists()

    def mine(self, data: Any, task: Task) -> Any:
        import fim

        search = getattr(fim, self.algorithm)
        if task.min_confidence is None:
            return search(data, target=task.kind[0], supp=-task.min_count)
        # Mode "o" takes a rule's support from both sides; `zmin` forbids an empty antecedent.
        confidence = 100 * task.safe_confidence
        options: dict[str, Any] = {"conf": confidence, "mode": "o", "zmin": 2, "report": "acl"}
        return search(data, target="r", supp=-task.min_count, **options)

    def output(self, result: Any, task: Task, n_baskets: int) -> Iterable[pa.RecordBatch]:
        if task.min_confidence is None:
            return as_batches([row[1] for row in result], items=[row[0] for row in result])
        return as_batches(
            [row[2] for row in result],
            antecedent=[row[1] for row in result],
            consequent=[row[:1] for row in result],
        )


class Rusket(Contender):
    library = module = "rusket"

    def load(self, baskets: CodedBaskets, task: Task) -> Any:
        return baskets.to_scipy(), baskets.names  # Without names, it makes some on each call.

    def mine(self, data: Any, task: Task) -> Any:
        import rusket

        matrix, names = data
        n_baskets = matrix.shape[0]
        search = getattr(rusket, self.algorithm)
        itemsets = search(
            matrix, task.safe_support(n_baskets), use_colnames=False, column_names=names
        )
        if task.min_confidence is None or itemsets.empty:
            return itemsets
        return rusket.association_rules(
            itemsets, n_baskets, min_threshold=task.safe_confidence, return_metrics=_MEASURES
        )

    def output(self, result: Any, task: Task, n_baskets: int) -> Iterable[pa.RecordBatch]:
        if result.empty:
            return []
        columns = {_OUR_COLUMN[name]: result[name] for name in _OUR_COLUMN if name in result}
        return as_batches(_counts(result, n_baskets), **columns)


class Mlxtend(Contender):
    library = module = "mlxtend"

    def can_find(self, goal: str) -> bool:
        return goal == "maximal" if self.algorithm == "fpmax" else goal in self.goals

    def load(self, baskets: CodedBaskets, task: Task) -> Any:
        """A one-hot frame without the rare items, whose columns would cost the most memory."""
        import pandas as pd

        items = np.flatnonzero(np.bincount(baskets.items) >= task.min_count)
        matrix = baskets.to_scipy()[:, items]
        if len(baskets) * len(items) <= _DENSE_FRAME_CELLS:
            return pd.DataFrame(matrix.toarray(), copy=False), items
        return pd.DataFrame.sparse.from_spmatrix(matrix), items

    def mine(self, data: Any, task: Task) -> Any:
        from mlxtend import frequent_patterns

        frame, items = data
        options = {"low_memory": True} if self.algorithm == "apriori" else {}
        search = getattr(frequent_patterns, self.algorithm)
        found = search(frame, task.safe_support(len(frame)), **options)
        if task.min_confidence is not None and not found.empty:
            found = frequent_patterns.association_rules(
                found, min_threshold=task.safe_confidence, return_metrics=_MEASURES
            )
        return found, items

    def output(self, result: Any, task: Task, n_baskets: int) -> Iterable[pa.RecordBatch]:
        found, items = result[0], result[1].tolist()
        columns = {
            ours: [[items[position] for position in row] for row in found[name]]
            for name, ours in _OUR_COLUMN.items()
            if name in found
        }
        return as_batches(_counts(found, n_baskets), **columns)


class EfficientApriori(Contender):
    library, module = "efficient-apriori", "efficient_apriori"

    def load(self, baskets: CodedBaskets, task: Task) -> Any:
        return baskets.to_lists()

    def mine(self, data: Any, task: Task) -> Any:
        from efficient_apriori import generate_rules_apriori, itemsets_from_transactions

        support = task.safe_support(len(data))
        by_length, _ = itemsets_from_transactions(data, support, max_length=2**31)
        if task.min_confidence is None:
            return by_length
        return list(generate_rules_apriori(by_length, task.safe_confidence, len(data)))

    def output(self, result: Any, task: Task, n_baskets: int) -> Iterable[pa.RecordBatch]:
        if task.min_confidence is None:
            found = {items: count for level in result.values() for items, count in level.items()}
            return as_batches(list(found.values()), items=list(found))
        return as_batches(
            [rule.count_full for rule in result],
            antecedent=[rule.lhs for rule in result],
            consequent=[rule.rhs for rule in result],
        )


_MEASURES = ["support", "confidence", "lift"]
_OUR_COLUMN = {"itemsets": "items", "antecedents": "antecedent", "consequents": "consequent"}


def _counts(frame: Any, n_baskets: int) -> Any:
    return np.rint(frame["support"].to_numpy(float) * n_baskets).astype(np.int64)


# The usually faster come first, which lets the others be cut off sooner.
PEERS = (
    Rusket("fpgrowth"),
    Pyfim("fpgrowth"),
    Pyfim("eclat"),
    Rusket("eclat"),
    Pyfim("apriori"),
    Mlxtend("fpgrowth"),
    Mlxtend("apriori"),
    Mlxtend("fpmax"),
    EfficientApriori("apriori"),
)


def compile_mining_kernels() -> None:
    """Fill the kernel cache, so that no worker spends its time or memory on compiling."""
    from fastmine._kernels.jit import all_kernels

    for kernel in all_kernels():
        if kernel.py_func.__module__.split(".")[2] in ("data", "search", "rules"):
            kernel.load()
