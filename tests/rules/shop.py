"""Generated order lines, and what plain Python makes of them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

import fastmine as fm


class Order(NamedTuple):
    values: dict  # By item
    customer: object
    weight: int
    store: object


def order_lines(seed, n_orders=150, n_items=9):
    """Shuffled lines, with repeated items, refunds, and orders of no known customer."""
    random = np.random.default_rng(seed)
    orders = random.integers(n_orders, size=4 * n_orders) ** 2 // n_orders
    cards = random.integers(n_orders // 6, size=n_orders)
    return {
        "order": orders,
        "sku": [f"i{item}" for item in random.zipf(1.3, len(orders)) % n_items],
        "revenue": random.integers(-4, 40, len(orders)) / 4,
        "card": [f"c{card}" if card % 5 else None for card in cards[orders]],
        "repeats": 1 + orders % 3,
        "store": orders % 2,
    }


def load(lines, **columns):
    named = {"basket": "order", "item": "sku", "value": "revenue", "customer": "card"}
    return fm.Transactions.from_table(lines, **named | columns)


def orders_of(lines, weight=None, by=None):
    found = {}
    for at, number in enumerate(lines["order"]):
        repeats, store = (
            lines[name][at] if name else none for name, none in ((weight, 1), (by, None))
        )
        order = Order(defaultdict(float), lines["card"][at] or number, repeats, store)
        found.setdefault(number, order).values[lines["sku"][at]] += lines["revenue"][at]
    return list(found.values())


def holding(orders, items, store=None):
    return [one for one in orders if one.store == store and one.values.keys() >= set(items)]


def shuffled_baskets(seed, n_baskets=4000, n_items=120, spread=0.9):
    """Baskets of very different sizes, in which no item has anything to do with another."""
    random = np.random.default_rng(seed)
    sizes = np.exp(random.normal(1.5, spread, n_baskets)).astype(int).clip(1, n_items // 2)
    arrivals = random.exponential(size=(n_baskets, n_items)) * (5 + np.arange(n_items))
    return arrivals.argsort(1).argsort(1) < sizes[:, None]


def with_customers(onehot, customers):
    orders, items = onehot.nonzero()
    lines = {"order": orders, "sku": items, "card": customers[orders]}
    return fm.Transactions.from_table(lines, basket="order", item="sku", customer="card")


def loyal_customers(seed, n_customers=300, n_items=60):
    """One-hot baskets and their customers, each of whom keeps to a list of unrelated items."""
    random = np.random.default_rng(seed)
    customers = np.arange(n_customers).repeat(random.zipf(1.6, n_customers).clip(1, 80))
    lists = random.random((n_customers, n_items)) < 0.12
    return lists[customers] & (random.random((len(customers), n_items)) < 0.7), customers
