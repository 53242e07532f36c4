"""The report, as headless Chromium shows it."""

import datetime
import os
import shutil
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest

import fastmine as fm

EXAMPLES = Path(__file__).parents[2] / "examples"
ODD_LABELS = ["全脂牛奶", "</script><b>x</b>", "<img src=x>", "$5 & $6", "{{ 7 }} %{x} &lt;"]
HOME, DOWN = "\ue011", "\ue015"  # WebDriver's codes for those keys
OFFLINE_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
--disable-background-networking --disable-component-update --window-size=1300,900"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = [*OFFLINE_FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium does not start as root without it.
    for flag in flags:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def show(browser, tmp_path):
    def show(rules, **options):
        rules.report(tmp_path / "report.html", **options)
        browser.get((tmp_path / "report.html").as_uri())
        return browser

    yield show
    assert browser.get_log("browser") == []  # No script error, and nothing that tried to load


def visible(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])]"
        ".filter(node => node.checkVisibility()).map(node => node.textContent.trim())",
        selector,
    )


def marks(page, chart):
    wait_for(page, "main:not([aria-busy]) #matches")
    return page.find_elements("css selector", f"#{chart} .point")


def column(page, heading):
    return visible(page, f"td:nth-child({visible(page, 'th').index(heading) + 1})")


def click(page, text):
    page.find_element("xpath", f"(//button|//label)[starts-with(., '{text}')]").click()


def choose(page, heading, text):
    menu = page.find_element("css selector", f"select[aria-label='{heading}']")
    options = [option.text for option in menu.find_elements("tag name", "option")]
    steps = next(at for at, option in enumerate(options) if option.startswith(text))
    menu.send_keys(HOME + DOWN * steps)  # Typed text would run on from the choice before.


def pointer(page, element):
    from selenium.webdriver import ActionChains

    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    return ActionChains(page, duration=120).move_to_element(element)


def wait_for(page, selector):
    from selenium.webdriver.support.wait import WebDriverWait

    return WebDriverWait(page, 60, 0.05).until(lambda _: visible(page, selector))


def shown_rules(page):
    """The names of the table's rules, where there are no groups."""
    sides = page.execute_script(
        "return [...document.querySelectorAll('td.items')]"
        ".map(cell => [...cell.children].map(item => item.textContent).join(', '))"
    )
    return [f"{{{a}}} => {{{c}}}" for a, c in zip(sides[::2], sides[1::2], strict=True)]


def example_rules(**options):
    return fm.association_rules(fm.read_transactions(EXAMPLES / "baskets.csv"), **options)


def test_it_opens_on_the_short_list_and_searches_every_rule(show):
    rules = example_rules(min_count=25)
    page = show(rules)
    assert shown_rules(page) == rules.shortlist().names()
    assert visible(page, ".totals dd")[-1] == str(len(rules.significant()))
    assert "no customers were named" in visible(page, "#standing.sound")[0]

    page.find_element("id", "search").send_keys("SALSA beer")
    wanted = rules.filter(items="salsa").filter(items="beer")
    assert sorted(shown_rules(page)) == sorted(wanted.names())
    assert visible(page, "#matches") == [f"{len(wanted)} of {len(rules):,} rules"]
    assert len(marks(page, "scatter")) == len(wanted)
    real = set(rules.significant().names())
    assert column(page, "beats chance") == [
        "yes" if name in real else "no" for name in shown_rules(page)
    ]
    click(page, "Clear")
    assert shown_rules(page) == rules.shortlist().names()


def test_columns_of_every_type_sort_and_filter(show):
    rules = example_rules(min_count=45).with_measures("conviction")
    n = len(rules)
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in range(n)]
    margins = [None, np.inf, *range(n - 2)]
    rules = rules.with_columns(since=days, margin=margins, on=np.arange(n) % 2 == 0)
    page = show(rules)
    click(page, "All in")
    click(page, "margin")
    assert column(page, "margin")[0] == "inf"
    click(page, "since")
    assert column(page, "since") == list(map(str, days))

    click(page, "Filters")
    page.find_element("css selector", "[aria-label='min confidence']").send_keys("50")
    assert shown_rules(page) == rules.filter(rules["confidence"] >= 0.5).names()
    choose(page, "on", "True")
    assert shown_rules(page) == rules.filter((rules["confidence"] >= 0.5) & rules["on"]).names()


def test_the_charts_hover_pick_and_zoom(show):
    rules = example_rules(min_count=30)
    page = show(rules)
    pointer(page, marks(page, "bars")[2]).perform()
    assert wait_for(page, "#tip bdi") == visible(page, "tbody tr:nth-child(3) bdi")
    pointer(page, marks(page, "bars")[2]).click().perform()
    assert wait_for(page, ".picked bdi") == visible(page, "#explanation bdi")
    assert visible(page, ".picked") == visible(page, "tbody tr")[2:3]

    assert len(marks(page, "scatter")) == len(rules.shortlist())
    area = page.find_element("css selector", "#scatter .nsewdrag")
    pointer(page, area).click_and_hold().move_by_offset(-190, -150).release().perform()
    (left, right), (low, high) = page.execute_script("return zoomedRanges()")
    short = rules.shortlist()
    support, confidence = short["support"], short["confidence"]
    inside = (left <= support) & (support <= right) & (low <= confidence) & (confidence <= high)
    assert 0 < inside.sum() < len(short)
    assert shown_rules(page) == short.filter(inside).names()
    assert len(marks(page, "scatter")) == inside.sum()
    reset = page.find_element("css selector", "#scatter [data-title='Autoscale']")
    pointer(page, reset).click().perform()  # A busy machine would take a double click for two.
    assert shown_rules(page) == short.names()


def test_the_edges_of_the_network_spell_its_rules(show):
    page = show(example_rules(min_count=20))
    (edges, dots), layout = page.execute_script("return [network.data, network.layout]")
    items = [
        dict(zip(layout[axis]["tickvals"], layout[axis]["ticktext"], strict=True))
        for axis in ("yaxis", "yaxis2")
    ]
    sides = {height: ([], []) for height in dots["y"]}
    for x, y, height in zip(edges["x"][::4], edges["y"][::4], edges["y"][2::4], strict=True):
        sides[height][x].append(items[x][y])
    drawn = [f"{{{', '.join(sorted(a))}}} => {{{', '.join(c)}}}" for a, c in sides.values()]
    assert len(drawn) > 5
    assert sorted(drawn) == sorted(shown_rules(page)[: len(drawn)])


@pytest.mark.filterwarnings("error")
def test_labels_stay_text(show):
    rules = fm.association_rules([ODD_LABELS, ODD_LABELS[:2]], min_count=1, max_length=2)
    rules = rules.with_columns(**{"<i>n</i>": range(20), "note": ["<i>a</i>"] * 20})
    page = show(rules, title="<i>Q1</i>", rank_by="<i>n</i>")
    assert visible(page, "h1") == ["<i>Q1</i>"]
    assert visible(page, "#bars .xtitle") == ["<i>n</i>"]
    assert set(visible(page, "td bdi")) == set(ODD_LABELS)
    for chart in ("network", "matrix"):
        assert set(ODD_LABELS) <= set(visible(page, f"#{chart} text"))
    pointer(page, marks(page, "bars")[0]).perform()
    assert wait_for(page, "#tip bdi") == visible(page, "tbody tr:first-child bdi")
    assert "<i>a</i>" in visible(page, "#tip dd")
    assert page.find_elements("css selector", "img, i, td b, #tip b") == []
    page.find_element("id", "search").send_keys("牛奶")
    assert len(visible(page, "tbody tr")) == 8


def test_groups_money_and_categories(show):
    lines = {"basket": "order_id", "item": "sku", "value": "revenue", "customer": "card"}
    baskets = fm.read_transactions(EXAMPLES / "orders.csv", by="store", **lines)
    departments = pyarrow.csv.read_csv(EXAMPLES / "departments.csv")
    rules = fm.association_rules(baskets, min_count=10, across=departments)
    page = show(rules.relabel({"P031": "newspaper"}), max_rows=150, rank_by="value")
    headings = visible(page, "th")
    assert headings[:4] == ["store", "If a basket has", "first category", "it also has"]
    assert {"value", "customers", "adjusted lift"} <= set(headings)
    assert "customers' habits" in visible(page, "#standing")[0]
    assert visible(page, "#explanation bdi")[0] == column(page, "store")[0]
    click(page, "All in")
    for store, sells_papers in (("north", False), ("station", True)):
        choose(page, "store", store)
        assert set(column(page, "store")) == {store}
        assert 40 < len(column(page, "store")) < 60
        assert len(marks(page, "scatter")) == len(column(page, "store"))
        assert ("newspaper" in "".join(visible(page, "svg text"))) == sells_papers
        for chart in ("bars", "network", "matrix"):
            assert all(text.startswith(store) for text in visible(page, f"#{chart} .ytick"))


@pytest.mark.parametrize(
    ("refine", "said", "tone"),
    [
        (lambda rules: rules, "Basket size and customers could not be tested", "caution"),
        (lambda rules: rules.significant(), "had passed the test before", "sound"),
        (lambda rules: rules.shortlist(5), "had passed the test before", "sound"),
        (lambda rules: rules.significant(test="fisher"), "does not allow for basket", "caution"),
        (lambda rules: rules.shortlist(alpha=1), "chosen without a test", "caution"),
    ],
)
def test_reopened_rules_say_what_they_passed(refine, said, tone, tmp_path):
    refine(example_rules(min_count=20)).write(tmp_path / "rules.arrow")
    fm.read_rules(tmp_path / "rules.arrow").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert said in page
    assert f'id="standing" class="card {tone}"' in page


def test_what_basket_size_explains_is_not_on_the_short_list(show):
    rng = np.random.default_rng(0)
    baskets = [rng.choice(30, size, replace=False).tolist() for size in [2, 2, 2, 20] * 200]
    rules = fm.association_rules(baskets, min_count=20, max_length=2)
    assert len(rules.significant(test="fisher")) > 500
    page = show(rules)
    assert "Chance could explain every one" in visible(page, "#standing.caution")[0]
    assert set(column(page, "beats chance")) == {"no"}


def test_substitutes_lead_with_the_lowest_lift(show):
    meals = list(map(list, product(["rye", "spelt"], ["tea", "milk"], ["oil"], "abcdef")))
    aisles = {"rye": "bread", "spelt": "bread", "tea": "drinks", "milk": "drinks"}
    substitutes = fm.substitutes(25 * meals + 9 * [["rye", "spelt", "oil", "a"]], within=aisles)
    page = show(substitutes)
    lifts = list(map(float, column(page, "adjusted lift")))
    assert lifts == sorted(lifts)
    assert lifts[0] < lifts[-1] < 1
    assert len(lifts) == len(substitutes) / 2
    assert "it seldom has" in visible(page, "th")


def test_rules_that_beat_chance_get_room_before_luckier_ones(show):
    rules = example_rules(min_count=3, max_length=3)
    real, listed = rules.significant(), rules.shortlist()
    page = show(rules, max_rows=len(listed) + 20)
    click(page, "All in")
    assert len(shown_rules(page)) == len(listed) + 20
    assert set(shown_rules(page)) <= set(real.names())
    assert not set(rules.sort("lift").head(20).names()) <= set(real.names())


def test_tick_labels_stay_apart_and_colours_are_logarithmic(show):
    baskets = 8 * [["a", "b"]] + 250 * [["c", "d"]] + 20_000 * [["e"]]
    page = show(fm.association_rules(baskets, min_count=1))
    marks(page, "scatter")
    boxes = [tick.rect for tick in page.find_elements("css selector", "#scatter .xtick text")]
    assert len(boxes) > 2
    assert all(one["x"] + one["width"] < other["x"] for one, other in pairwise(boxes))
    assert visible(page, "#scatter .cbaxis text") == ["100", "1,000"]


def test_every_item_keeps_its_best_partners(show):
    partners = fm.partners(fm.read_transactions(EXAMPLES / "baskets.csv"))
    page = show(partners, max_rows=200)
    page.find_element("id", "search").send_keys("ham")
    assert set(partners.filter(antecedent="ham").head(3).names()) <= set(shown_rules(page))


def test_rules_that_are_too_many_to_test_are_shown_as_untested(monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise fm.TooManyResults("Too many.")

    monkeypatch.setattr(fm.Rules, "significant", refuse)
    example_rules(min_count=45).report(tmp_path / "report.html")
    assert "too many to test" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_no_rules(show):
    page = show(example_rules(min_support=0.9))
    assert visible(page, "h2") == ["No rules"]


def test_a_million_rules_make_a_small_page_that_says_so(tmp_path):
    rules = fm.association_rules([range(17), range(9), [99]], min_count=1)
    rules.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"This page holds 2,000 of {17 * (2**16 - 1):,} rules" in page
    assert len(page) < 7_000_000
    assert "default-src 'none'" in page
