"""The report, as headless Chromium shows it."""

import datetime
import os
import re
import shutil
from pathlib import Path

import matplotlib
import pytest

import fastmine as fm
from fastmine.plots import style

EXAMPLES = Path(__file__).parents[2] / "examples"
ODD_LABELS = ["全脂牛奶", "</script><b>x</b>", "<img src=x>", "$5 & $6", "{{ 7 * 7 }}"]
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


def example_rules(**options):
    return fm.association_rules(fm.read_transactions(EXAMPLES / "baskets.csv"), **options)


def test_the_table_sorts_and_searches(show):
    rules = example_rules(min_count=8).with_measures("conviction")
    page = show(rules)
    assert len(visible(page, "svg")) == 4

    counts = sorted(rules.column("count").tolist())
    for expected in (counts[::-1], counts):
        page.find_element("xpath", "//button[.='count']").click()
        assert list(map(int, visible(page, "td:nth-child(3)"))) == expected
    page.find_element("xpath", "//button[.='conviction']").click()
    assert visible(page, "td:nth-child(7)")[0] == "inf"

    page.find_element("id", "search").send_keys("SALSA beer")
    rows = rules.to_arrow().to_pylist()
    n = sum({"salsa", "beer"} <= {*row["antecedent"], *row["consequent"]} for row in rows)
    assert 0 < len(visible(page, "tbody tr")) == n
    assert visible(page, "#matches") == [f"{n} of {len(rules):,} rows"]


@pytest.mark.filterwarnings("error")
def test_labels_stay_text(show, monkeypatch):
    monkeypatch.setattr(style, "_installed_cjk_fonts", list)  # Only the browser needs one.
    rules = fm.association_rules([ODD_LABELS, ODD_LABELS[:2]], min_count=1, max_length=2)
    page = show(rules, title="<i>Q1</i>")
    assert visible(page, "h1") == ["<i>Q1</i>"]
    assert set(visible(page, "td bdi")) == set(ODD_LABELS)
    for chart in (1, 2, 4):
        assert set(ODD_LABELS) <= set(visible(page, f"figure:nth-child({chart}) text"))
    assert page.find_elements("css selector", "img, td b, svg b, h1 i") == []
    page.find_element("id", "search").send_keys("牛奶")
    assert len(visible(page, "tbody tr")) == 8


def test_a_group_gets_its_own_rows_and_charts(show):
    baskets = fm.read_transactions(
        EXAMPLES / "orders.csv", basket="order_id", item="sku", by="store"
    )
    rules = fm.association_rules(baskets, min_count=15).relabel({"P031": "newspaper"})
    page = show(rules, max_rows=150)
    assert "up to 50 for each group" in visible(page, "#scope")[0]
    for store, sells_papers in (("north", False), ("station", True)):
        page.find_element("xpath", f"//option[.='{store}']").click()
        assert visible(page, "td:first-child") == [store] * 50
        assert len(visible(page, "svg")) == 4
        assert ("newspaper" in visible(page, "svg text")) == sells_papers


def test_added_columns_of_any_type_show(show):
    rules = fm.association_rules([["tea", "jam"]], min_count=1, across={"tea": "hot", "jam": "jar"})
    day = datetime.date(2024, 5, 1)
    page = show(rules.with_columns(note=["<b>", None], since=[day, day], on=[True, False]))
    assert {"hot", "jar", "<b>", "2024-05-01", "True", "False"} <= set(visible(page, "td"))


def test_no_rules(show):
    page = show(example_rules(min_support=0.9))
    assert visible(page, "h2") == ["No rules"]


def test_a_million_rules_make_a_small_page_that_says_so(tmp_path):
    rules = fm.association_rules([range(17), range(9), [99]], min_count=1)
    before = dict(matplotlib.rcParams)
    rules.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"Showing the best 2,000 of {17 * (2**16 - 1):,} rules by lift" in page
    assert len(page) < 2_000_000
    assert not re.search(r'(href|src)="(?!#|data:)', page)
    assert dict(matplotlib.rcParams) == before
