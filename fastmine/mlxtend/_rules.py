"""From a frame of supports and itemsets to a frame of rules."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import MAX_RESULTS, number_between, one_of
from fastmine._memory import check_memory
from fastmine._threads import Pool
from fastmine.data import arrow
from fastmine.data.containers import frozensets
from fastmine.data.matrix import ItemMatrix, tidy
from fastmine.data.sorting import reorder
from fastmine.errors import FastmineError, InputError, TooManyResults
from fastmine.mlxtend._frames import Frame, check_frame, pd
from fastmine.mlxtend._objects import coded
from fastmine.results.blocks import ItemsetBlock, RuleBlock
from fastmine.results.frames import frame_of
from fastmine.rules.measures import MEASURES, ROUNDING, Counts, Floats, reaches
from fastmine.rules.splitting import Splitting, split_itemsets
from fastmine.rules.subset_index import SubsetIndex, first_equal_rows

Metric = Literal[
    "antecedent support",
    "consequent support",
    "support",
    "confidence",
    "lift",
    "representativity",
    "leverage",
    "conviction",
    "zhangs_metric",
    "jaccard",
    "certainty",
    "kulczynski",
]
_EVERY_METRIC = list(get_args(Metric))
_METRICS: dict[str, Callable[[Counts], Floats]] = MEASURES | {
    "antecedent support": lambda supports: supports.antecedent,
    "consequent support": lambda supports: supports.consequent,
    "support": lambda supports: supports.both,
    "representativity": lambda supports: np.ones_like(supports.both),
}

_RULE_BYTES = 48  # For its place in the order, and its two sides
_BLOCK_RULES = 1 << 14  # The arrays that a measure makes stay in the cache.


class MissingSubset(FastmineError, KeyError):
    """The frame lacks the support of an antecedent or consequent."""

    def __str__(self) -> str:
        return str(self.args[0])


class _Given(NamedTuple):
    """The distinct itemsets of a frame, with their supports in place of counts."""

    itemsets: ItemsetBlock
    labels: list[Any]
    objects: NDArray[np.object_] | None  # The frame's own frozensets, if rules can share them.

    def take(self, rows: NDArray[np.int64]) -> "_Given":
        objects = None if self.objects is None else self.objects[rows]
        return _Given(self.itemsets.take(rows), self.labels, objects)


def association_rules(
    df: Frame,
    num_itemsets: int | None = 1,
    df_orig: Frame | None = None,
    null_values: bool = False,
    metric: Metric = "confidence",
    min_threshold: float = 0.8,
    support_only: bool = False,
    return_metrics: Sequence[Metric] = _EVERY_METRIC,
) -> Frame:
    """A frame of `antecedents`, `consequents` and `return_metrics`, for every split of an itemset.

    Rules are in the order of `df`, longer antecedents first.

    Args:
        df: A frame of `support` and `itemsets`.
        num_itemsets: Ignored, as is `df_orig`. mlxtend needs them only with `null_values`.
        metric: What a rule must have at least `min_threshold` of.
        support_only: Go by support and leave the other measures NaN, so that `df` may lack subsets.
        return_metrics: Any of "antecedent support", "consequent support", "support", "confidence",
            "lift", "representativity" (always 1), "leverage", "conviction", "zhangs_metric",
            "jaccard", "certainty" and "kulczynski".

    Raises:
        InputError: `df` is empty, an option is wrong, or `null_values` is true.
        KeyError: `df` lacks a side of a rule.

    Example:
        >>> import fastmine as fm, pandas as pd
        >>> itemsets = fm.mlxtend.apriori(pd.DataFrame([[1, 1], [1, 0]]))
        >>> fm.mlxtend.association_rules(itemsets)["antecedents"].tolist()
        [frozenset({1})]
    """
    check_frame(df, null_values)
    if not len(df):
        raise InputError("df holds no itemsets. Search again with a lower min_support.")
    if "support" not in df or "itemsets" not in df:
        raise InputError("df needs the columns 'support' and 'itemsets'.")
    metric = "support" if support_only else metric
    one_of("metric", metric, _EVERY_METRIC)
    least = number_between("min_threshold", min_threshold, -inf)
    given = _read(df)
    if support_only:
        given = given.take(np.flatnonzero(given.itemsets.counts >= least))
    rules = _split(given, metric, least, support_only)
    n_bytes = (_RULE_BYTES + 8 * len(return_metrics)) * len(rules)
    check_memory(n_bytes, f"A frame of {len(rules):,} rules", "Raise min_threshold or min_support.")
    rules = rules.take(_order(rules))

    names = list(dict.fromkeys([*return_metrics, *(["support"] if support_only else [])]))
    values = _measured(
        rules, [_blank_unless_support(name) if support_only else _METRICS[name] for name in names]
    )
    if metric in names:  # A rule that meets the threshold exactly must not seem to fall short.
        np.maximum(column := values[names.index(metric)], least, out=column)
    return frame_of(pd, ["antecedents", "consequents", *names], [*_sides(rules, given), values])


def _read(df: Any) -> _Given:
    objects = df["itemsets"].to_numpy(object)
    offsets, codes, labels = coded(collections := objects.tolist())
    are_plain = not any(issubclass(kind, np.generic) for kind in set(map(type, labels)))
    if not are_plain:
        labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    by_label = list(range(len(labels)))
    with suppress(TypeError):  # Mixed types stay in the order of their first sight.
        by_label = sorted(by_label, key=labels.__getitem__)
    recode, places = np.empty(len(labels), np.int32), np.arange(len(labels))
    recode[by_label] = places
    offsets, codes, _ = tidy(offsets, codes, recode)
    items = ItemMatrix(offsets, codes, arrow.from_numpy(places))
    itemsets = ItemsetBlock(items, df["support"].to_numpy(np.float64, copy=True))
    can_share = are_plain and set(map(type, collections)) == {frozenset}
    return _distinct(
        _Given(itemsets, [labels[i] for i in by_label], objects if can_share else None)
    )


def _distinct(given: _Given) -> _Given:
    """A repeated itemset keeps its first row and its last support, as in a dict."""
    with Pool() as pool:
        if SubsetIndex(given.itemsets, pool).tags_suffice:  # Then no two hashes are equal.
            return given
        first = first_equal_rows(given.itemsets, pool)
    given.itemsets.counts[first] = given.itemsets.counts.copy()
    is_first = first == np.arange(len(first))
    return given if is_first.all() else given.take(np.flatnonzero(is_first))


def _split(given: _Given, metric: str, least: float, support_only: bool) -> RuleBlock:
    def supports_of(missing: ItemMatrix, _groups: Any) -> Floats:
        if support_only:
            return np.full(len(missing), np.nan)
        raise MissingSubset(
            f"df has no row for {frozensets(missing.slice(0, 1), given.labels)[0]}, a side of "
            "a rule. Give all the frequent itemsets, or pass support_only=True."
        )

    def passing(rules: RuleBlock) -> RuleBlock:
        return rules.take(np.flatnonzero(reaches(_METRICS[metric], _supports(rules), least)))

    if support_only:
        splitting = Splitting(max_consequent=None)
    elif metric == "confidence" and least > 0:
        splitting = Splitting(least * (1 - ROUNDING), max_consequent=None)
    else:
        splitting = Splitting(max_consequent=None, select=passing)
    try:
        return split_itemsets(given.itemsets, splitting, supports_of)
    except TooManyResults as error:
        raise TooManyResults(
            f"There are more than {MAX_RESULTS:,} rules or sides of rules. Raise min_threshold, "
            "or search again with a higher min_support or a lower max_len."
        ) from error


def _supports(rules: RuleBlock) -> Counts:
    sides: Any = rules.sides.counts
    both: Any = rules.counts
    return Counts(both, sides.take(rules.antecedents), sides.take(rules.consequents), 1.0)


def _order(rules: RuleBlock) -> NDArray[np.int64]:
    """By the row of the itemset that was split, and then from the longest antecedent down."""
    with Pool() as pool:  # A clash of hashes could only change the order.
        wholes = SubsetIndex(rules.sides, pool).unions(rules.antecedents, rules.consequents)
    lengths = rules.sides.items.lengths.take(rules.consequents)
    places = wholes * np.int64(len(rules.sides.items.labels)) + lengths
    return reorder(np.arange(len(rules))[::-1], places)


def _blank_unless_support(name: str) -> Callable[[Counts], Any]:
    return _METRICS[name] if name == "support" else lambda _: np.nan


def _measured(rules: RuleBlock, metrics: list[Callable[[Counts], Floats]]) -> Floats:
    """A row for each metric, which is how pandas lays out a frame."""
    values = np.empty((len(metrics), len(rules)))

    def measure_from(start: int) -> None:
        supports = _supports(rules.block(start, start + _BLOCK_RULES))
        with np.errstate(divide="ignore", invalid="ignore"):
            for row, metric in zip(values, metrics, strict=True):
                row[start : start + _BLOCK_RULES] = metric(supports)

    with Pool() as pool:
        pool.map(measure_from, range(0, len(rules), _BLOCK_RULES))
    return values


def _sides(rules: RuleBlock, given: _Given) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
    objects = given.objects
    if objects is None or len(objects) < len(rules.sides):
        rules = rules.compacted()
        objects = frozensets(rules.sides.items, given.labels)
    return objects[rules.antecedents], objects[rules.consequents]
