"""Finding the rules that improve on every more general rule.

Improvement is from Bayardo, Agrawal and Gunopulos, "Constraint-Based Rule Mining in Large, Dense
Databases" (1999).

For one consequent at a time, shortest antecedents first, the shorter rules that were kept form a
trie. A dropped rule need not be in it: whatever it would beat, the rule that beat it beats too.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Float64s, Int32s, Int64s, Out

FIRST_SLOTS = 64
_NO_RULE = -2.0  # Below any confidence.
_AHEAD = 8  # Rules between a prefetch and its use
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Candidates(NamedTuple):
    """Rules sorted by consequent and then by length, whose antecedents are rows of `codes`."""

    offsets: Int64s
    codes: Int32s
    antecedents: Int32s
    consequents: Int32s
    confidences: Float64s


class Trie(NamedTuple):
    """Node 0 is the root. `slots` is a hash table of the other nodes, by edge."""

    edges: Out[Int64s]  # The parent above the item.
    children: Out[Int64s]  # Bit `item % 64` is set for each child.
    own: Out[Float64s]  # The confidence of the rule that ends here.
    best: Out[Float64s]  # The highest confidence here or below.
    slots: Out[Int32s]
    sizes: Out[Int64s]  # The nodes and the slots in use, and the first rule of this length.
    path: Out[Int64s]  # A node and a position for each level of a search.


@step
def _slot_of(trie: Trie, n_slots: int, edge: int) -> int:
    """The slot that holds `edge`, or the empty one where it belongs."""
    fraction = np.uint64(edge) * _GOLDEN >> np.uint64(32)
    at: Any = np.int64(fraction * np.uint64(n_slots) >> np.uint64(32))
    while trie.slots[at] and trie.edges[trie.slots[at]] != edge:
        at = (at + 1) & (n_slots - 1)
    return at


@step
def _rehash(trie: Trie, n_nodes: int, n_slots: int) -> None:
    for at in range(n_slots):
        trie.slots[at] = 0
    for node in range(1, n_nodes):
        trie.slots[_slot_of(trie, n_slots, trie.edges[node])] = node


@step
def _is_beaten(trie: Trie, n_slots: int, items: Int32s, confidence: float) -> bool:
    """Whether the trie has a subset of `items` with at least this confidence."""
    node = position = depth = held = 0
    for i in range(len(items)):
        held |= 1 << (items[i] & 63)
    while True:
        children = trie.children[node]
        while position < len(items) and not (children >> (items[position] & 63)) & 1:
            position += 1
        if position < len(items):
            child = trie.slots[_slot_of(trie, n_slots, node << 32 | items[position])]
            position += 1
            if child and trie.best[child] >= confidence:
                if trie.own[child] >= confidence:
                    return True
                if trie.children[child] & held:
                    trie.path[depth] = node << 32 | position
                    node, depth = child, depth + 1
        elif depth:
            depth -= 1
            node, position = trie.path[depth] >> 32, trie.path[depth] & 0xFFFFFFFF
        else:
            return False


@step
def _insert(trie: Trie, items: Int32s, confidence: float) -> None:
    n_nodes, n_slots, node = trie.sizes[0], trie.sizes[1], 0
    while 4 * (n_nodes + len(items)) > n_slots:
        n_slots *= 4
        _rehash(trie, n_nodes, n_slots)
    for i in range(len(items)):
        edge = node << 32 | items[i]
        at = _slot_of(trie, n_slots, edge)
        if not trie.slots[at]:
            trie.children[node] |= 1 << (items[i] & 63)
            trie.slots[at], trie.edges[n_nodes], trie.children[n_nodes] = n_nodes, edge, 0
            trie.own[n_nodes] = trie.best[n_nodes] = _NO_RULE
            n_nodes += 1
        node = trie.slots[at]
        trie.best[node] = max(trie.best[node], confidence)
    trie.own[node] = confidence
    trie.sizes[0], trie.sizes[1] = n_nodes, n_slots


@kernel
def mark_improving(rules: Candidates, start: int, stop: int, trie: Trie, kept: Out[Bools]) -> None:
    """Set `kept` for the rules from `start` to `stop`. `trie` carries on from the call before."""
    offsets, codes, antecedents, consequents, confidences = rules
    for rule in range(start, stop):
        prefetch(offsets, antecedents[min(rule + 2 * _AHEAD, stop - 1)])
        prefetch(codes, offsets[antecedents[min(rule + _AHEAD, stop - 1)]])
        side, before = antecedents[rule], antecedents[max(rule - 1, 0)]
        items = codes[offsets[side] : offsets[side + 1]]
        if rule == 0 or consequents[rule] != consequents[rule - 1]:
            trie.sizes[0], trie.sizes[1], trie.sizes[2], trie.children[0] = 1, FIRST_SLOTS, rule, 0
            _rehash(trie, 1, FIRST_SLOTS)
        elif len(items) > offsets[before + 1] - offsets[before]:
            for shorter in range(trie.sizes[2], rule):
                if kept[shorter]:
                    side = antecedents[shorter]
                    _insert(trie, codes[offsets[side] : offsets[side + 1]], confidences[shorter])
            trie.sizes[2] = rule
        kept[rule] = not _is_beaten(trie, trie.sizes[1], items, confidences[rule])
