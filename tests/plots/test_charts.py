from io import BytesIO
from itertools import combinations, product
from pathlib import Path

import matplotlib
import numpy as np
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

import fastmine as fm
from fastmine.plots.charts import draw_scatter

EXAMPLES = Path(__file__).parents[2] / "examples"
KINDS = ["items", "scatter", "matrix", "network"]
BASKETS = [list(basket) for basket in ["ab", "ab", "abc", "a", "cd", "cd", "e", "e"]]


@pytest.fixture
def ax():
    return Figure((7.2, 5.4), layout="constrained").add_subplot()


def texts(artists):
    return [artist.get_text() for artist in artists]


def bars(ax):
    return dict(
        zip(texts(ax.get_yticklabels()), (bar.get_width() for bar in ax.patches), strict=True)
    )


@pytest.mark.parametrize("options", [{}, {"kind": "maximal"}, {"min_length": 2}])
def test_bars_are_the_supports_of_single_items(ax, options):
    fm.frequent_itemsets(BASKETS, min_count=2, **options).plot(top=3, ax=ax)
    assert list(bars(ax).items()) == [("a", 4 / 8), ("b", 3 / 8), ("c", 3 / 8)]


def test_each_group_has_its_own_supports(ax):
    table = pa.table({"shop": [1, 1, 2, 2, 2, 2], "items": BASKETS[:6]})
    rules = fm.association_rules(
        fm.Transactions.from_table(table, item="items", by="shop"), min_count=2
    )
    assert bars(rules.plot("items", ax=ax)) == {"1: a": 1, "1: b": 1, "2: c": 0.75, "2: d": 0.5}
    ax.clear()
    assert bars(rules.plot("items", group=2, ax=ax)) == {"c": 0.75, "d": 0.5}
    with pytest.raises(fm.InputError, match="no group 3"):
        rules.plot(group=3, ax=ax)


def test_the_scatter_plot_has_each_rule(ax):
    (dots,) = fm.association_rules(BASKETS, min_count=2).plot(ax=ax).collections
    points = sorted(map(tuple, np.c_[dots.get_offsets(), dots.get_array()].tolist()))
    assert points == [(2 / 8, 2 / 3, 8 / 3), (2 / 8, 1, 8 / 3), (3 / 8, 3 / 4, 2), (3 / 8, 1, 2)]


def test_a_million_dots_are_thinned_without_losing_outliers(ax):
    support, confidence, lift = np.random.default_rng(0).uniform(0.1, 0.5, (3, 1_000_000))
    confidence[7], lift[9] = 1, 50
    draw_scatter(ax, support, confidence, lift)
    (dots,) = ax.collections
    assert 1000 < len(dots.get_offsets()) <= 3000
    assert (dots.get_offsets()[:, 1].max(), dots.get_array()[-1]) == (1, 50)


def test_the_matrix_has_a_dot_for_each_rule(ax):
    fm.association_rules(BASKETS, min_count=2).plot("matrix", top=3, ax=ax)
    rows, columns = texts(ax.get_yticklabels()), texts(ax.get_xticklabels())
    cells = [rows[int(y)] + columns[int(x)] for x, y in ax.collections[0].get_offsets()]
    assert cells == ["cd", "dc", "ab"]


def test_substitutes_are_drawn_from_the_lowest_lift(ax):
    meals = list(map(list, product("ab", "cd", "e", "fghijk")))
    substitutes = fm.substitutes(
        25 * meals + 9 * [list("abef")], within=dict(zip("abcd", "xxyy", strict=True))
    )
    substitutes.plot("matrix", top=2, ax=ax)
    assert len(substitutes) == 4
    assert sorted(texts(ax.get_yticklabels())) == ["c", "d"]


def test_arrows_point_at_consequents(ax):
    fm.association_rules(BASKETS, min_count=2, min_confidence=1).plot("network", ax=ax)
    item_at = {tuple(text.get_position()): text.get_text() for text in ax.texts}
    ends = [[item_at.get(tuple(end), "o") for end in line._posA_posB] for line in ax.patches]
    assert sorted(map("".join, ends)) == ["bo", "do", "oa", "oc"]


def test_no_edge_passes_another_node_and_groups_share_none(ax):
    options = {"basket": "order_id", "item": "sku", "by": "store"}
    baskets = fm.read_transactions(EXAMPLES / "orders.csv", **options)
    rules = fm.association_rules(baskets, min_count=15)
    rules.plot("network", ax=ax)
    item_at = {tuple(text.get_position()): text.get_text() for text in ax.texts}
    sides = {y: ([], []) for _, y in ax.collections[0].get_offsets().tolist()}
    for start, end in (line._posA_posB for line in ax.patches):
        assert not any(
            start[0] < x < end[0] for x, _ in [*item_at, *ax.collections[0].get_offsets()]
        )
        if start in item_at:
            sides[end[1]][0].append(item_at[start])
        else:
            sides[start[1]][1].append(item_at[end])
    real = [
        ([f"{rule['store']}: {item}" for item in rule["antecedent"]], rule["consequent"])
        for rule in rules.to_arrow().to_pylist()
    ]
    assert len(sides) > 5
    assert all((sorted(left), right) in real for left, right in sides.values())


@pytest.mark.parametrize("min_count", [3, 10, 30])
def test_the_labels_of_a_network_do_not_overlap(ax, min_count):
    baskets = fm.read_transactions(EXAMPLES / "baskets.csv")
    fm.association_rules(baskets, min_count=min_count).plot("network", ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 8
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", ["odd labels", "empty", "never seen", "numbers"])
def test_awkward_rules_are_drawn(ax, kind, case):
    baskets = [[1, 2]] if case == "numbers" else [[r"$\nonsense$", "a\nb", "x" * 500]]
    rules = fm.association_rules(baskets, min_count=2 if case == "empty" else 1)
    if case == "never seen":
        rules = rules.evaluate([["other"]])
    rules.plot(kind, ax=ax).figure.savefig(BytesIO(), format="png", dpi=30)
    assert (texts(ax.texts) == ["No rules"]) == (case == "empty")


def test_pyplot_gets_a_new_figure_and_no_new_settings():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    before = dict(matplotlib.rcParams)
    ax = fm.association_rules(BASKETS, min_count=2).plot("network")
    assert ax.figure is pyplot.gcf()
    assert dict(matplotlib.rcParams) == before
    pyplot.close(ax.figure)


def test_itemsets_have_only_one_kind(ax):
    with pytest.raises(fm.InputError, match="one of 'items'"):
        fm.frequent_itemsets(BASKETS, min_count=2).plot("network", ax=ax)
