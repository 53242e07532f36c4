"""A product hierarchy: the category of each item."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.rules.categories import mark_crossing
from fastmine.data.arrow import take
from fastmine.data.baskets import Baskets
from fastmine.data.labels import as_labels, is_blank, ranked
from fastmine.data.matrix import ItemMatrix
from fastmine.data.spelling import as_python
from fastmine.errors import InputError
from fastmine.ingest.assemble import assemble
from fastmine.ingest.cleaning import Cleaning
from fastmine.results.blocks import Origin, RuleBlock
from fastmine.results.relabelling import mapped
from fastmine.results.schemas import RULE_SIDES

CATEGORY_COLUMNS = ("antecedent_category", "consequent_category")


def categories_of(labels: pa.Array, mapping: Any, option: str | None) -> pa.Array:
    """The category of each label, or null. The mapping of an `option` must have at least one."""
    return _of_one_type(_found(as_python(labels), mapping, option))


def category_codes(categories: pa.Array) -> NDArray[np.int32]:
    """A number for each label's category. A label with none is a category by itself."""
    is_known = ~is_blank(categories)
    known, codes = ranked(categories, is_known)
    return np.where(is_known, codes, len(known) + np.arange(len(codes), dtype=np.int32))


def crossing(rules: RuleBlock, codes: NDArray[np.int32]) -> RuleBlock:
    """The rules whose two sides have no category in common."""
    crosses, sides = np.empty(len(rules), np.bool_), rules.sides.items
    mark_crossing(sides.offsets, sides.codes, codes, rules.antecedents, rules.consequents, crosses)
    return rules.take(np.flatnonzero(crosses))


def as_categories(items: ItemMatrix, origin: Origin) -> ItemMatrix:
    """Each row as the distinct categories of its items."""
    assert origin.categories is not None
    labels, recode = ranked(origin.categories, ~is_blank(origin.categories))
    return items.recoded(recode, labels)


def beside_their_sides(names: list[str]) -> list[str]:
    """The columns of rules, with each side's categories right after it."""
    places = {f"{side}_category": names.index(side) + 0.5 for side in RULE_SIDES}
    return sorted(names, key=lambda name: places.get(name, names.index(name)))


def aggregated(data: Baskets, mapping: Any) -> Baskets:
    """The baskets with each item replaced by its category, if it has one."""
    labels = as_python(data.labels)
    pairs = zip(labels, _found(labels, mapping, "aggregate"), strict=True)
    names = _of_one_type([label if name is None else name for label, name in pairs])
    rows = data.matrix.offsets, data.matrix.codes.copy(), names
    merged = assemble(*rows, Cleaning(), values=data.values, keep_unused=True)
    kept = {
        name: getattr(data, name) for name in ("weights", "ids", "groups", "group_of", "customers")
    }
    return replace(merged, cleaned={}, **kept)


def _found(labels: list[Any], mapping: Any, option: str | None) -> list[Any]:
    found = mapped(labels, mapping, option or "")
    if option and labels and found.count(None) == len(found):
        raise InputError(
            f"The mapping for {option} has none of the items, such as {labels[0]!r}. "
            "It must give the items first, then their categories."
        )
    return found


def _of_one_type(names: list[Any]) -> pa.Array:
    if len({*map(type, names)} - {type(None)}) > 1:
        names = [None if name is None else str(name) for name in names]
    try:
        place_of = {name: at for at, name in enumerate(dict.fromkeys(names))}
    except TypeError as error:
        raise InputError(f"An item has one category, and not a collection: {error}.") from error
    places = np.fromiter(map(place_of.__getitem__, names), np.int64, len(names))
    return take(as_labels(list(place_of), "The categories"), places)
