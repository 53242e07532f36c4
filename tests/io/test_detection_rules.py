"""Properties of detection, over generated files."""

import csv
import io
import random
import warnings

import pytest

import fastmine as fm
from tests.io.hints import hints_in

WORDS = [
    *("white", "green", "red", "silk", "wool", "hat", "tea", "milk", "whole", "salt", "sea", "oat"),
    *("2", "12", "2019", "A4", "x"),
]
AWKWARD = ["# 2 pencil", "Salt, sea", '12" pizza', "Total", "N/A", "order", "item 1", "a;b"]
SPELLINGS = [
    str,
    "i{}".format,
    "item {}".format,
    lambda n: "abcdefghij"[n % 10] * (1 + n // 10),
    lambda n: f"{WORDS[n % 3]} {WORDS[3 + n // 3 % 2]} hat{'s' * (n // 6)}",
]


def written(rows, sep=","):
    csv.writer(text := io.StringIO(), delimiter=sep, lineterminator="\n").writerows(rows)
    return text.getvalue()


def as_sets(rows):
    return [sorted(set(row)) for row in rows]


def read(content, name="data.csv", **options):
    file = io.BytesIO(content.encode())
    file.name = name
    with warnings.catch_warnings(action="ignore", category=fm.DataWarning):
        return fm.read_transactions(file, **options).to_arrow().to_pylist()


def outcomes(content, name, **given):
    """The reading of a file or, if it is refused, that under each hint. None may be refused."""
    try:
        return [read(content, name, **given)]
    except fm.InputError as error:
        return [read(content, name, **given | hint) for hint in hints_in(error)]


def orders_from(names, n_orders, share_of_singles, chance):
    sizes = (
        1 if chance.random() < share_of_singles else chance.randint(2, 4) for _ in range(n_orders)
    )
    return [chance.sample(names, size) for size in sizes]


def catalogue(seed):
    chance, names = random.Random(seed), set()
    n_names = chance.choice([8, 40, 400])
    while len(names) < n_names:
        names.add(
            " ".join([*chance.sample(WORDS, chance.randint(0, 3)), chance.choice(WORDS[:12])])
        )
    names = sorted(names) + AWKWARD * (seed % 2)
    share_of_singles = chance.choice([0, 0.5, 0.9, 0.99, 1])
    return orders_from(names, chance.choice([20, 100, 600]), share_of_singles, chance)


def test_catalogues_come_back_exactly_from_basket_lines():
    n_refused = 0
    for seed in range(150):
        orders = catalogue(seed)
        found = outcomes(written(orders), "data.csv")
        assert as_sets(orders) in found, seed
        n_refused += len(found) > 1
    assert n_refused <= 3


def test_catalogues_come_back_exactly_from_order_lines():
    for seed in range(60):
        orders, sep = catalogue(seed), ",;\t"[seed % 3]
        rows = [[number, item] for number, order in enumerate(orders) for item in order]
        content = written([["order", "item"], *rows], sep)
        assert read(content, basket="order", item="item") == as_sets(orders), seed


def random_baskets(seed):
    chance = random.Random(seed)
    names = list(map(chance.choice(SPELLINGS), range(chance.choice([4, 8, 30, 300]))))
    rows = orders_from(
        names, chance.choice([1, 2, 3, 5, 10, 40]), chance.choice([0, 0.3, 0.9]), chance
    )
    rows = [row[: chance.choice([2, 3])] for row in rows] if seed % 3 == 0 else rows
    return as_sets(rows) if seed % 2 else rows


def test_random_baskets_are_never_misread_and_seldom_refused():
    n_refused = 0
    for seed in range(1000):
        rows = random_baskets(seed)
        found = outcomes(written(rows), "data.csv")
        assert as_sets(rows) in found, seed
        n_refused += len(found) > 1
    assert n_refused < 20


def any_file(chance):
    """Lines in one of many forms, some of them in no form at all, and options to read them."""
    rows, sep = random_baskets(chance.randrange(1 << 30))[:12], chance.choice(",;\t ")
    form = chance.choice(["plain", "ids", "counts", "cells", "flags", "ticks", "orders", "mixed"])
    if form == "orders":
        lines = [["order", "item"], *([n, item] for n, row in enumerate(rows) for item in row)]
        options = chance.choice([{"basket": "order", "item": "item"}, {"item": "item"}])
        return written(lines, sep).splitlines(True)[:12], options
    rows = {
        "ids": [[f"{'T' * (len(rows) % 2)}{n}", *row] for n, row in enumerate(rows, 1)],
        "counts": [[len(row), *row] for row in rows],
        "cells": [[n, "|".join(row)] for n, row in enumerate(rows, 1)],
        "flags": [["tea", "jam", "rye"], *(chance.choices("01", k=3) for _ in rows)],
        "ticks": [["tea", "jam", "rye"], *(chance.choices(["", "", "x"], k=3) for _ in rows)],
        "mixed": [chance.sample(WORDS + AWKWARD, chance.randint(1, 3)) for _ in rows],
    }.get(form, rows)
    top = chance.choice(["", "", "", "items\n", "Sales report 2024\n", f"Item 1{sep}Item 2\n"])
    return (top + written(rows, sep)).splitlines(True), {}


def test_appending_a_row_never_changes_how_earlier_rows_are_read():
    n_compared = 0
    for seed in range(130):
        chance, before = random.Random(seed), None
        (lines, options), name = any_file(chance), chance.choice(["data.csv", "data.txt"])
        for n_lines in range(1, len(lines) + 1):
            try:
                after = read("".join(lines[:n_lines]), name, **options)
            except fm.InputError:
                after = None
            if before and after:
                *closed, last = before  # The new row may be a line of the last order.
                assert after[: len(closed)] == closed, (seed, n_lines)
                assert {*last} <= {*after[len(closed)]}, (seed, n_lines)
                n_compared += 1
            before = after
    assert n_compared > 200


BASKETS = orders_from(["bread", "jam", "oat milk", "rice", "tea"], 30, 0.3, random.Random(1))
FOODS = sorted({item for basket in BASKETS for item in basket})
LINES = [(n, item) for n, basket in enumerate(BASKETS, 101) for item in basket]
COUNTS = [[(1 + n % 3) * (food in basket) for food in FOODS] for n, basket in enumerate(BASKETS)]

REFUSED = {
    "order lines": written([["order_id", "sku"], *LINES]),
    "unknown names": written([["Nummer", "Bezeichnung"], *LINES], ";"),
    "item first": written([["product", "invoice"], *((item, n) for n, item in LINES)]),
    "a title": "Sales in May\n\n" + written([["order", "item"], *LINES]),
    "names with quotes": written(
        [["Order #", "Item (name)", "it's"], *((*line, 1) for line in LINES)]
    ),
    "no header": written(LINES),
    "no header, and dates": written((n, f"2021-03-{n % 9 + 10}", item) for n, item in LINES),
    "no header, and customers": written((n, f"shop {n % 4}", item) for n, item in LINES),
    "no header, and quantities": written((n, item, 1 + n % 3) for n, item in LINES),
    "no header, and two colons": written((n, item, 1700000000 + n) for n, item in LINES).replace(
        ",", "::"
    ),
    "pandas' index": written(
        [["", "order", "item"], *((at, *line) for at, line in enumerate(LINES))]
    ),
    "a customer and an order": written(
        [["customer", "order", "item"], *((n // 3, n, item) for n, item in LINES)]
    ),
    "numbered lines": written(
        [["id", "Vorgang", "item"], *((at, *line) for at, line in enumerate(LINES))]
    ),
    "an id and a colon": "".join(f"T{n}: {', '.join(b)}\n" for n, b in enumerate(BASKETS, 1)),
    "a title before each cell of items": written(
        [["film", "title", "genres"]]
        + [[n, f"Part {n}, The", "|".join(basket)] for n, basket in enumerate(BASKETS, 1)]
    ),
    "ticks after names that repeat": written(
        [["who", *FOODS], *(["Ann", *("x" * bool(n) for n in row)] for row in COUNTS)]
    ),
    "counts": written([FOODS, *COUNTS]),
    "counts with ids": written([["order", *FOODS], *([n, *row] for n, row in enumerate(COUNTS))]),
    "flags after details": written(
        [["day", "shop", *FOODS], *(["Mon", "north", *map(bool, row)] for row in COUNTS)]
    ),
    "one sign of a title": "Weekly sales\n" + written(BASKETS),
    "an unknown header": "First,Second,Third,Fourth\n"
    + written((b + [""] * 3)[:4] for b in BASKETS),
    "ids that repeat": written([n % 7, *basket] for n, basket in enumerate(BASKETS)),
}


@pytest.mark.parametrize("content", REFUSED.values(), ids=REFUSED)
def test_the_first_hint_gives_the_baskets_and_every_other_is_a_reading(content):
    with pytest.raises(fm.InputError):
        read(content)
    assert outcomes(content, "data.csv")[0] == as_sets(BASKETS)


def test_a_column_of_items_alone_gets_the_hint_that_fits():
    assert outcomes(REFUSED["order lines"], "data.csv", item="sku")[0] == as_sets(BASKETS)
    textbook = "TID,Items\n1,bread milk\n2,jam\n"
    assert outcomes(textbook, "data.csv")[0] == [["bread", "milk"], ["jam"]]


@pytest.mark.parametrize("name", ["data.csv", "data.txt"])
@pytest.mark.parametrize("sep", ",;|")
def test_a_separator_that_the_first_rows_lack_is_not_missed(name, sep):
    rows = [[FOODS[n % 5]] for n in range(400)] + BASKETS
    assert outcomes(written(rows, sep), name)[0] == as_sets(rows)


@pytest.mark.parametrize("spell", [str, "T{}".format])
def test_a_late_row_without_its_id_does_not_lose_an_item(spell):
    rows = [[spell(n), *BASKETS[n % len(BASKETS)]] for n in range(400)]
    with pytest.raises(fm.InputError, match=f"item '{FOODS[0]}' in place of an id") as refusal:
        read(written([*rows, FOODS[:2]]))
    assert read(written([*rows, FOODS[:2]]), **hints_in(str(refusal.value))[0])[-1] == [FOODS[1]]


def test_joined_files_may_each_start_with_comments():
    part = "# Exported: today, by till 4\n" + written([*BASKETS, ["# 2 pencil"]])
    assert read(part * 2) == as_sets([*BASKETS, ["# 2 pencil"]]) * 2


def test_a_comment_among_the_baskets_is_told(save):
    rows = [*BASKETS, ["# second shop"], *BASKETS]
    with pytest.warns(fm.DataWarning, match="'# second shop' may be a comment"):
        assert len(fm.read_transactions(save(written(rows)))) == len(rows)


def test_a_header_does_not_hide_ids_that_are_joined_to_items():
    found = outcomes("TID Items\n1 rye,jam\n2 tea\n3 rye,tea\n", "data.txt")
    assert found[0] == [["jam", "rye"], ["tea"], ["rye", "tea"]]


def test_given_options_are_obeyed():
    titled = "Sales report, March 2024\n" + written(BASKETS)
    assert (
        read(titled, skip_rows=0)[0]
        == read(titled, header=False)[0]
        == ["March 2024", "Sales report"]
    )
    assert read("a;b\nb;c\n", sep=",") == [["a;b"], ["b;c"]]
    assert read("1,tea\n2,jam,rye\n", skip_columns=0)[0] == ["1", "tea"]
    assert read("items\ntea\n", header=False) == [["items"], ["tea"]]


def test_known_items_settle_a_short_file():
    assert read("red wine\n", "-") == [["red", "wine"]]
    assert read("red wine\n", "-", known_items=["red wine", "red"]) == [["red wine"]]
    assert read("red wine\n", "-", known_items=["red", "wine"]) == [["red", "wine"]]
    assert read("85123,tea\n", "-", known_items=[85123]) == [["85123", "tea"]]
