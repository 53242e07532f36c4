"""Inputs that the tests of results share."""

import random

import pyarrow as pa
from hypothesis import strategies as st

import fastmine as fm
from tests.rule_oracles import listed

ITEMS = "abcdef"

item_lists = st.lists(st.sampled_from(ITEMS), min_size=1, unique=True)
basket_lists = st.lists(item_lists, min_size=1, max_size=12)
stores = st.dictionaries(st.sampled_from(["east", "north", "west"]), basket_lists, min_size=1)
rule_options = st.fixed_dictionaries(
    {},
    optional={
        "min_confidence": st.sampled_from([0.25, 0.5, 2 / 3, 0.8, 1]),
        "min_lift": st.sampled_from([1, 1.2, 1.5]),
        "max_consequent": st.sampled_from([2, None]),
        "antecedent": item_lists,
        "consequent": item_lists,
    },
)


def spelled(*baskets):
    """Baskets of one-letter items."""
    return [list(basket) for basket in baskets]


def random_baskets(n, n_items, longest, seed=0):
    """Baskets of integers, the low ones more popular."""
    rng = random.Random(seed)
    return [
        sorted({int(n_items * rng.random() ** 3) for _ in range(rng.randint(1, longest))})
        for _ in range(n)
    ]


def by_store(baskets_of):
    """Grouped transactions, from a dict of each store's baskets."""
    lines = [
        {"store": store, "receipt": receipt, "item": item}
        for store, baskets in baskets_of.items()
        for receipt, basket in enumerate(baskets)
        for item in basket
    ]
    table = pa.Table.from_pylist(lines)
    return fm.Transactions.from_table(table, item="item", basket="receipt", by="store")


def rows_of(rules, store=None):
    """The rules, or those of one store, as the oracle gives them."""
    table = rules.to_arrow()
    if store is not None:
        table = table.filter(pa.array([s == store for s in table["store"].to_pylist()], pa.bool_()))
    return listed(table)


def pairs_of(rules):
    """The rules of one-letter items, as texts such as "ab>c"."""
    return ["".join((*rule.antecedent, ">", *rule.consequent)) for rule in rows_of(rules)]
