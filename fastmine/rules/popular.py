"""The most frequent items of the baskets that rules were mined from."""

import numpy as np

from fastmine.data.labels import codes_in
from fastmine.data.sorting import reorder
from fastmine.results.blocks import Origin, Popular, RuleBlock, groups_of
from fastmine.results.matching import key_positions, labels_for, positions_in
from fastmine.results.ordering import best_first, places_in_runs
from fastmine.rules.counting import item_totals, single_items

# What goes with rules that are stored or relabelled, for each group and for all together.
_MOST_KEPT, _FEWEST_KEPT, _KEPT_IN_ALL = 200, 10, 100_000


def popular_items(rules: RuleBlock, origin: Origin) -> Popular:
    """Without the baskets or a stored list, they are the items that the rules have alone."""
    if origin.popular is not None:
        return origin.popular
    data = origin.mined or origin.data
    items = (
        single_items(rules, origin)
        if data is None
        else item_totals(data, origin.groups is not None)[0]
    )
    order = best_first(items, items.counts)
    order = order[items.counts[order] > 0]
    codes, groups = items.items.codes[order], groups_of(items)[order]
    is_kept = np.ones(len(order), np.bool_)
    if data is not None:
        if excluded := origin.settings.get("exclude"):
            is_kept = ~np.isin(codes, codes_in(data.labels, excluded))
        codes = positions_in(data.labels, labels_for(origin, data)).take(codes)
        is_kept &= codes < len(origin.labels)
        if origin.groups is not None and data.groups is not None:
            groups = key_positions(data.groups.keys, origin.groups.keys).take(groups)
            is_kept &= groups < len(origin.groups)
    order = reorder(np.flatnonzero(is_kept), groups)
    return Popular(codes[order], groups[order])


def most_popular(rules: RuleBlock, origin: Origin) -> Popular:
    """As many as any basket is likely to need."""
    codes, groups = popular_items(rules, origin)
    n_kept = np.clip(_KEPT_IN_ALL // len(origin.groups or [0]), _FEWEST_KEPT, _MOST_KEPT)
    is_kept = places_in_runs(groups) < n_kept
    return Popular(codes[is_kept], groups[is_kept])
