"""Mistakes, notes and tables, as a person sees them."""

import inspect
import os
from pathlib import Path

import click
import pytest

import fastmine as fm
from fastmine._text import figure, percent, shortened, width
from fastmine.cli import main, progress
from fastmine.cli.messages import as_flags
from fastmine.cli.search import MAX_RESULTS
from fastmine.cli.table import print_table


def command(name):
    return main.get_command(click.Context(main), name)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("itemsets", "frequent_itemsets"),
        ("rules", "association_rules"),
        ("describe", "read_transactions"),
        ("partners", "partners"),
        ("substitutes", "substitutes"),
    ],
)
def test_every_python_option_has_a_flag(name, function):
    parameters = inspect.signature(getattr(fm, function)).parameters
    flags = {flag for option in command(name).params for flag in option.opts}
    names = parameters.keys() - {"data", "source", "filesystem"}
    assert {"--" + name.replace("_", "-") for name in names} <= flags
    assert "max_results" not in parameters or parameters["max_results"].default == MAX_RESULTS


@pytest.mark.parametrize("name", main.commands)
def test_every_flag_has_help(name):
    options = [one for one in command(name).params if isinstance(one, click.Option)]
    assert [one.opts for one in options if not one.help] == []


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("Raise min_support or min_count.", "Raise --min-support or --min-count."),
        ("Name the item with item= and basket=.", "Name the item with --item and --basket."),
        ("Give layout='onehot' or header=False.", "Give --layout onehot or --no-header."),
        ("Pass merge_case=True, or sep=';'.", "Pass --merge-case, or --sep ';'."),
        ("Use by=['a', 'b'] or max_results=None.", "Use --by a --by b or --max-results none."),
        ("kind must be one of these.", "--kind must be one of these."),
        ("No column 'min_support' in by=1/top_k.csv", "No column 'min_support' in by=1/top_k.csv"),
        ("It isn't in data/by=x, nor in top_k.csv.", "It isn't in data/by=x, nor in top_k.csv."),
    ],
)
def test_option_names_become_flags(python, shell):
    assert as_flags(python, command("rules")) == shell


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("itemsets baskets.csv", "--min-support"),
        ("itemsets baskets.csv --min-support 20", "use --min-count"),
        ("itemsets absent.csv --top-k 1", "absent.csv"),
        ("rules orders.csv", "--basket"),
        ("rules orders.csv --basket order_id --item skus", "'sku'"),
        ("rules baskets.csv --measures lfit", "--measures must be one of"),
        ("rules baskets.csv --sort lfit", "--sort must be one of"),
        ("rules baskets.csv --rank-by lfit", "--rank-by must be one of"),
        ("rules baskets.csv -o rules.txt", ".xlsx"),
        ("rules baskets.csv -o absent/rules.csv", "does not exist"),
        ("rules baskets.csv -o rules.csv --format jsonl", "extension"),
        ("rules baskets.csv --title Hello", ".html"),
        ("itemsets baskets.csv --top-k 1 -o sets.html", ".parquet"),
        ("recommend baskets.csv baskets.csv", ".parquet"),
    ],
)
def test_a_mistake_is_one_message(cli, line, advice):
    done = cli(line, status=2)
    (message,) = (line for line in done.stderr.splitlines() if not line.startswith("Read "))
    assert message.startswith("Error: ")
    assert advice in message
    assert done.stdout == ""


@pytest.mark.parametrize(
    "line",
    [
        "data/a.csv -o data/a.csv",
        "data -o data/a.csv",
        "data/*.csv -o ./data/../data/a.csv",
        "data/a.csv -o link.csv",
        "baskets.csv --relabel data/a.csv -o data/a.csv",
        "baskets.csv --evaluate data/a.csv -o data/a.csv",
    ],
)
def test_an_input_is_never_overwritten(cli, line):
    os.mkdir("data")
    Path("data/a.csv").write_text("a,b\n")
    os.symlink("data/a.csv", "link.csv")
    assert "is an input" in cli(f"rules {line}", status=2).stderr
    assert Path("data/a.csv").read_text() == "a,b\n"


def test_a_warning_is_a_note(cli):
    done = cli("itemsets - --min-count 1 --no-header", stdin="Tea\ntea\n")
    note, _how_it_was_read = done.stderr.splitlines()
    assert note.startswith("Note: ")
    assert "--merge-case" in note


def test_a_table_has_the_best_rows_and_the_total(cli):
    header, best, *_, total = cli(
        "itemsets baskets.csv --min-count 20 --format table"
    ).stdout.split("\n")[:-1]
    assert (header.split(), best.split()) == (
        ["items", "count", "support"],
        ["milk", "251", "0.251"],
    )
    assert total.startswith("139 itemsets from 1,000 baskets.")


@pytest.mark.parametrize("screen", [40, 80, 200])
def test_a_table_fits_the_screen_and_keeps_every_number(screen, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(screen))
    numbers = {f"measure_{n}": [1000 + n, 2000 + n] for n in range(9)}
    columns = {"items": [["全脂牛奶" * 30, "tea"], [f"item {n}" for n in range(500)]], **numbers}
    print_table(columns)
    lines = capsys.readouterr().out.splitlines()
    assert max(map(width, lines)) <= screen
    words = " ".join(lines).split()
    assert all(f"{value:,}" in words for values in numbers.values() for value in values)
    assert "more" in words


@pytest.mark.parametrize(("n_labels", "last"), [(13, "Film 12 (1994)"), (20, "+8 more")])
def test_a_long_list_breaks_between_labels_and_is_indented(n_labels, last, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "48")
    print_table({"items": [[f"Film {n} (1994)" for n in range(n_labels)]], "count": [7]})
    assert capsys.readouterr().out.splitlines() == [
        "items                             count",
        "Film 0 (1994), Film 1 (1994),         7",
        *(f" Film {n} (1994), Film {n + 1} (1994)," for n in range(2, 12, 2)),
        f" {last}",
        "",
    ]


@pytest.mark.parametrize("n_labels", [1, 4], ids=["fitting", "wrapped"])
def test_a_label_is_never_markup(n_labels, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setenv("FORCE_COLOR", "1")
    label = r"[b]:pizza:[/i]\[1]"
    print_table({label: [[label] * n_labels], "count": [7]})
    shown = capsys.readouterr().out
    assert shown.count(label) == 1 + n_labels
    assert max(map(len, shown.splitlines())) <= 50


def test_numbers_and_labels_are_shortened():
    assert list(map(figure, [1234567, 0.5, 123.4, 1234.5, 1e-9])) == [
        *("1,234,567", "0.500", "123", "1,234", "1.00e-09")
    ]
    assert list(map(percent, [0, 0.00123, 0.99999, 1])) == ["0%", "0.123%", "99.9%", "100%"]
    assert [shortened("牛奶面包", columns) for columns in (8, 7, 6)] == [
        "牛奶面包",
        "牛奶面…",
        "牛奶…",
    ]


def test_the_bar_waits_for_slow_work(capsys, monkeypatch):
    for quiet_seconds, shown, expected in [(60, True, ""), (-1, None, ""), (-1, True, "Mining")]:
        monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
        with progress.progress_bar("Mining", shown) as advance:
            advance(0.5)
        assert capsys.readouterr().err.strip() == expected
