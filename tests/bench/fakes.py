"""Miners that misbehave on request. GuardedProcess processes import them from here."""

import os
import time
from functools import cache

import numpy as np

from fastmine.bench.inputs import CodedBaskets
from fastmine.bench.miners import Contender, as_batches

COLD_SECONDS = 0.5


@cache
def _start_cold():
    time.sleep(COLD_SECONDS)


def coded(rows):
    items = np.array([item for row in rows for item in row], np.int32)
    return CodedBaskets(np.cumsum([0, *map(len, rows)]), items, int(items.max()) + 1)


class Fake(Contender):
    """Counts single items. Its algorithm's name says what goes wrong after the warm-up."""

    library, module = "fake", "tests"

    def can_find(self, goal):
        return True

    def load(self, baskets, task):
        return baskets

    def mine(self, data, task):
        counts = np.bincount(data.items)
        match self.algorithm if len(data) > 3 else "right":
            case "wrong":
                counts[-1] += 1
            case "cold":
                _start_cold()
            case "slow":
                time.sleep(600)
            case "greedy":
                counts = np.ones(400_000_000, np.uint8)
                time.sleep(600)
            case "crashing":
                os._exit(7)
            case "raising":
                raise ValueError("no such thing\nand more")
        return counts

    def output(self, result, task, n_baskets):
        return as_batches(result, items=[[item] for item in range(len(result))])


class Forgetful(Fake):
    omits_universal = True

    def output(self, result, task, n_baskets):
        items = np.flatnonzero(result < n_baskets)
        return as_batches(result[items], items=[[item] for item in items.tolist()])
