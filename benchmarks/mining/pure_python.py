"""The textbook algorithms in plain Python: a baseline to time, and the easiest way to read them.

Each search takes lists of items, and gives the count of every frequent itemset as a sorted tuple.

>>> baskets = [[1, 3, 4], [2, 3, 5], [1, 2, 3, 5], [2, 5]]
>>> apriori(baskets, 3) == fpgrowth(baskets, 3) == eclat(baskets, 3)
True
>>> sorted(apriori(baskets, 3).items())
[((2,), 3), ((2, 5), 3), ((3,), 3), ((5,), 3)]
>>> list(rules(apriori(baskets, 3), 1.0))
[((5,), (2,), 3), ((2,), (5,), 3)]
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import combinations

Itemset = tuple[int, ...]
Counts = dict[Itemset, int]


def apriori(baskets: list[list[int]], min_count: int) -> Counts:
    """Agrawal and Srikant (1994): level by level, count sets whose subsets are all frequent."""
    level = _frequent(Counter((item,) for basket in baskets for item in basket), min_count)
    rows = [[item for item in sorted(basket) if (item,) in level] for basket in baskets]
    found: Counts = {}
    while level:
        found |= level
        level = _frequent(_count(_candidates(level), rows), min_count)
    return found


def _frequent(counts: dict, min_count: int) -> dict:
    return {key: count for key, count in counts.items() if count >= min_count}


def _candidates(level: Collection[Itemset]) -> Iterator[Itemset]:
    """Join sets that differ only in their last item, and prune by the other subsets."""
    endings = defaultdict(list)
    for itemset in sorted(level):
        endings[itemset[:-1]].append(itemset[-1])
    for prefix, lasts in endings.items():
        for pair in combinations(lasts, 2):
            if all(prefix[:i] + prefix[i + 1 :] + pair in level for i in range(len(prefix))):
                yield prefix + pair


def _count(candidates: Iterator[Itemset], rows: list[list[int]]) -> Counter[Itemset]:
    """Walk each row down a prefix tree whose leaves are the candidates."""
    root: dict = {}
    for candidate in candidates:
        node = root
        for item in candidate[:-1]:
            node = node.setdefault(item, {})
        node[candidate[-1]] = candidate
    counts: Counter[Itemset] = Counter()

    def walk(node: dict, row: list[int]) -> None:
        for position, item in enumerate(row):
            child = node.get(item)
            if isinstance(child, dict):
                walk(child, row[position + 1 :])
            elif child:
                counts[child] += 1

    for row in rows:
        walk(root, row)
    return counts


@dataclass(slots=True)
class _Node:
    item: int | None
    parent: "_Node | None"
    count: int = 0
    children: dict[int, "_Node"] = field(default_factory=dict)

    def prefix(self) -> list[int]:
        items, node = [], self.parent
        while node.parent:
            items.append(node.item)
            node = node.parent
        return items


def fpgrowth(baskets: list[list[int]], min_count: int) -> Counts:
    """Han, Pei and Yin (2000): grow each item's itemsets in a tree of the paths that lead to it."""
    found: Counts = {}

    def grow(paths: list[tuple[list[int], int]], suffix: Itemset) -> None:
        for item, nodes in _header_table(paths, min_count).items():
            itemset = tuple(sorted((item, *suffix)))
            found[itemset] = sum(node.count for node in nodes)
            grow([(node.prefix(), node.count) for node in nodes], itemset)

    grow([(basket, 1) for basket in baskets], ())
    return found


def _header_table(paths: list[tuple[list[int], int]], min_count: int) -> dict[int, list[_Node]]:
    """Build the FP-tree of weighted paths, and give each frequent item's nodes."""
    counts: Counter[int] = Counter()
    for items, weight in paths:
        for item in items:
            counts[item] += weight
    frequent = sorted(_frequent(counts, min_count), key=counts.get, reverse=True)
    rank = {item: place for place, item in enumerate(frequent)}
    root, header = _Node(None, None), defaultdict(list)
    for items, weight in paths:
        node = root
        for item in sorted(rank.keys() & items, key=rank.get):
            if item not in node.children:
                node.children[item] = _Node(item, node)
                header[item].append(node.children[item])
            node = node.children[item]
            node.count += weight
    return header


def eclat(baskets: list[list[int]], min_count: int) -> Counts:
    """Zaki (2000): keep the baskets that hold each itemset, and intersect them depth first."""
    holders = defaultdict(set)
    for number, basket in enumerate(baskets):
        for item in basket:
            holders[item].add(number)
    found: Counts = {}

    def extend(prefix: Itemset, options: list[tuple[int, set[int]]]) -> None:
        frequent = [(item, held) for item, held in options if len(held) >= min_count]
        frequent.sort(key=lambda option: len(option[1]))
        for position, (item, held) in enumerate(frequent):
            itemset = tuple(sorted((*prefix, item)))
            found[itemset] = len(held)
            extend(itemset, [(other, held & its) for other, its in frequent[position + 1 :]])

    extend((), list(holders.items()))
    return found


def rules(
    counts: Counts, min_confidence: float, *, every_split: bool = False
) -> Iterator[tuple[Itemset, Itemset, int]]:
    """Antecedent, consequent and count. A consequent grows only while its rule stays confident."""
    for itemset, count in counts.items():
        consequents = [(item,) for item in itemset]
        while consequents and len(consequents[0]) < len(itemset):
            confident = set()
            for consequent in consequents:
                antecedent = tuple(item for item in itemset if item not in consequent)
                if count / counts[antecedent] >= min_confidence:
                    confident.add(consequent)
                    yield antecedent, consequent, count
            consequents = list(_candidates(confident)) if every_split else []
