"""Dropping rules that are redundant."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.pruning import FIRST_SLOTS, Candidates, Trie, mark_improving
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.data.sorting import stable_order
from fastmine.results.blocks import RuleBlock

_RULES_AT_ONCE = 1 << 15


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

        def mark(span: tuple[int, int]) -> None:
            rows = order[slice(*span)]
            some = rules.take(rows)
            kept[rows] = _is_improving(some, int(lengths.take(some.antecedents).sum()) + 1, pool)

        pool.map(mark, sorted(spans, key=lambda span: span[0] - span[1]))
    return np.flatnonzero(kept)


def _confidences(rules: RuleBlock) -> NDArray[np.float64]:
    """An antecedent that no basket has gives no confidence, which ranks below zero."""
    counts = rules.sides.counts.take(rules.antecedents)
    return np.divide(rules.counts, counts, out=np.full(len(rules), -1.0), where=counts > 0)


def _is_improving(rules: RuleBlock, n_nodes: int, pool: Pool) -> NDArray[np.bool_]:
    sides = rules.sides.items
    candidates = Candidates(
        sides.offsets, sides.codes, rules.antecedents, rules.consequents, _confidences(rules)
    )
    trie = Trie(
        edges=allocate(n_nodes, np.int64),
        children=allocate(n_nodes, np.int64),
        own=allocate(n_nodes, np.float64),
        best=allocate(n_nodes, np.float64),
        slots=allocate(16 * n_nodes + FIRST_SLOTS, np.int32),
        sizes=np.zeros(3, np.int64),
        path=allocate(n_nodes, np.int64),
    )
    kept = np.empty(len(rules), np.bool_)
    for start in range(0, len(rules), _RULES_AT_ONCE):
        if not pool.cancelled:
            mark_improving(candidates, start, min(start + _RULES_AT_ONCE, len(rules)), trie, kept)
    return kept
