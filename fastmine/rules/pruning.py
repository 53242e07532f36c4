"""Dropping rules that are redundant, or that chance could explain."""

import threading
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.lattice import Lattice, Memo, Ranked, mark_by_parents
from fastmine._kernels.rules.pruning import FIRST_SLOTS, Candidates, Trie, mark_improving
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.results.blocks import ItemsetBlock, RuleBlock
from fastmine.results.ordering import stable_order
from fastmine.rules.subset_index import CompleteSides

_RULES_AT_ONCE = 1 << 15
_RULES_PER_SIDE = 2
_LONGEST_SIDE = 31  # A longer one has more subsets than there can be sides.


def improving_rows(rules: RuleBlock, n_threads: int | None) -> NDArray[np.int64]:
    """The rules that are more confident than each of their more general rules."""
    lengths = rules.sides.items.lengths
    keys = rules.consequents * (lengths.max(initial=0) + 1) + lengths.take(rules.antecedents)
    order = stable_order(keys)
    consequents = rules.consequents.take(order)
    cuts = np.searchsorted(consequents, consequents[::_RULES_AT_ONCE])
    spans = pairwise(dict.fromkeys([*cuts.tolist(), len(rules)]))
    kept = np.empty(len(rules), np.bool_)
    with Pool(n_threads) as pool:
        # Linking all the sides pays only if each has several rules.
        is_dense = rules.has_subsets and len(rules) >= _RULES_PER_SIDE * len(rules.sides)
        improving = _ByParents(rules.sides, pool) if is_dense else _by_trie

        def mark(span: tuple[int, int]) -> None:
            rows = order[slice(*span)]
            kept[rows] = improving(rules.take(rows), pool)

        pool.map(mark, sorted(spans, key=lambda span: span[0] - span[1]))
    return np.flatnonzero(kept)


def _confidences(rules: RuleBlock) -> NDArray[np.float64]:
    """An antecedent that no basket has gives no confidence, which ranks below zero."""
    counts = rules.sides.counts.take(rules.antecedents)
    return np.divide(rules.counts, counts, out=np.full(len(rules), -1.0), where=counts > 0)


class _ByParents:
    """The same test as `_by_trie`, for sides that include all their subsets."""

    def __init__(self, sides: ItemsetBlock, pool: Pool) -> None:
        self._lattice = Lattice(sides.items.offsets, CompleteSides(sides, pool).parents(pool))
        self._local = threading.local()

    def __call__(self, rules: RuleBlock, pool: Pool) -> NDArray[np.bool_]:
        if not hasattr(self._local, "memo"):
            n_sides, stack = len(rules.sides), np.empty(_LONGEST_SIDE**2, np.int32)
            self._local.memo = Memo(np.zeros(n_sides), np.full(n_sides, -1, np.int32), stack)
        kept = np.empty(len(rules), np.bool_)
        confidences = _confidences(rules)
        for start in range(0, len(rules), _RULES_AT_ONCE):
            part = slice(start, start + _RULES_AT_ONCE)
            if not pool.cancelled:
                ranked = Ranked(rules.antecedents[part], rules.consequents[part], confidences[part])
                mark_by_parents(self._lattice, ranked, self._local.memo, kept[part])
        return kept


def _by_trie(rules: RuleBlock, pool: Pool) -> NDArray[np.bool_]:
    antecedents, confidences = rules.sides.items.take(rules.antecedents), _confidences(rules)
    candidates = Candidates(antecedents.offsets, antecedents.codes, rules.consequents, confidences)
    n_nodes = len(antecedents.codes) + 1
    trie = Trie(
        edges=allocate(n_nodes, np.int64),
        children=allocate(n_nodes, np.int64),
        own=allocate(n_nodes, np.float64),
        best=allocate(n_nodes, np.float64),
        slots=allocate(16 * n_nodes + FIRST_SLOTS, np.int32),
        sizes=np.zeros(2, np.int64),
        path=allocate(n_nodes, np.int64),
    )
    kept = np.empty(len(rules), np.bool_)
    for start in range(0, len(rules), _RULES_AT_ONCE):
        if not pool.cancelled:
            mark_improving(candidates, start, min(start + _RULES_AT_ONCE, len(rules)), trie, kept)
    return kept
