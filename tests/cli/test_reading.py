"""What a command says about its input."""

import re
import shlex

import pytest

ORDERS = "1,tea\n1,jam\n2,tea\n2,jam\n3,tea\n"
REFUSED = {
    "no header": "".join(f"{line[0]},2021-03-04,{line[2:]}\n" for line in ORDERS.split()),
    "names to quote": "Order No.,Item (name)\n" + ORDERS,
    "a name with quotes": 'order,"it\'s ""$x"""\n' + ORDERS,
    "counts": "order,tea,jam\n7,2,1\n8,1,3\n9,4,0\n",
    "an index": ",order,item\n" + "".join(f"{n},{line}\n" for n, line in enumerate(ORDERS.split())),
}


@pytest.mark.parametrize("content", REFUSED.values(), ids=REFUSED)
def test_a_hint_can_be_pasted_into_a_shell(cli, piped_rows, folder, content):
    (folder / "data.csv").write_text(content)
    line = "itemsets data.csv --min-count 1"
    hint = re.search("Give (.*?) if ", cli(line, status=2).stderr)[1]
    found = {tuple(row["items"]): row["count"] for row in piped_rows(line, *shlex.split(hint))}
    assert found == {("tea",): 3, ("jam",): 2, ("jam", "tea"): 2}


def test_one_line_says_how_the_input_was_read(cli, folder):
    (folder / "data.csv").write_text("Sales\ntid;items\n1;tea;tea\n\n2;jam\n")
    assert cli("itemsets data.csv --min-count 1").stderr.splitlines()[0] == (
        "Read 2 baskets from data.csv as basket lines with --sep ';' --skip-rows 1 --header "
        "--skip-columns 1; title rows skipped: 1; leading columns skipped: 1; blank rows skipped: "
        "1; repeated items merged: 1."
    )
    assert cli("itemsets data.csv --min-count 1 --quiet").stderr == ""
    assert cli("itemsets data.csv --min-count 1 --verbose").stderr.count("Read 2 baskets") == 1


@pytest.mark.parametrize(
    ("content", "flags", "status"),
    [
        ("order,item,n\n1,tea,1\n\n1,jam,0\n", "--quantity n", 0),
        ("order,item,n\n1,tea,1\n1,jam,n/a\n", "--quantity n", 2),
        ("Sales\norder,item\n1,tea\n", "", 2),
        ("Sales\norder,item\n1,tea\n", "--skip-rows 1", 0),
        ("order,item,n\n1,tea,1\nTotal,,1\n", "", 2),
        ("order,item\n1,tea\norder,item\n2,tea\n", "", 2),
        ("order,item\n1,tea\n,jam\n", "", 2),
    ],
)
def test_strict_fails_on_any_line_dropped_unasked(cli, folder, content, flags, status):
    (folder / "data.csv").write_text(content)
    line = f"itemsets data.csv --basket order --item item --min-count 1 -o out.csv {flags}"
    cli(f"{line} --strict", status=status)
    assert (folder / "out.csv").exists() == (status == 0)
    cli(line)


def test_the_rules_tell_what_an_item_is(cli, piped_rows, folder):
    (folder / "data.csv").write_text("red wine,brie\n" * 3)
    cli("rules data.csv --min-count 1 -o rules.parquet")
    offers = piped_rows("recommend rules.parquet -", stdin="red wine\n")
    assert [row["item"] for row in offers] == ["brie"]
