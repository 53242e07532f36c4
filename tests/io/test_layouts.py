"""What is found without options, and what is refused until an option settles it."""

import random
import re
from itertools import combinations

import pytest

import fastmine as fm
from tests.io.hints import hints_in

FOODS = ["bread", "eggs", "jam", "oat milk", "rice", "salt", "tea", "whole milk"]


def shop(n=30, items=FOODS, size=None, seed=1):
    chance = random.Random(seed)
    return [chance.sample(items, size or chance.randint(1, 4)) for _ in range(n)]


def lines(rows, sep=",", width=0):
    return "".join(sep.join(map(str, [*row, *[""] * (width - len(row))])) + "\n" for row in rows)


def numbered(rows, spell=str):
    return [[spell(number), *row] for number, row in enumerate(rows, 1)]


def as_sets(rows):
    return [sorted(set(row)) for row in rows]


WORDS, CODES = shop(), shop(items=[str(n) for n in range(40, 52)])
SLOTS = "Item 1,Item 2,Item 3,Item 4\n"
ORDERS = [[order, item] for order, basket in enumerate(WORDS, 1) for item in basket]
CODED_ORDERS = [[order, item] for order, basket in enumerate(CODES, 101) for item in basket]

ONLY_ITEMS = {
    "one basket": [["a", "b"]],
    "one item": [["a"]],
    "tiny": [["a", "b"], ["a"], ["b", "c"]],
    "tiny and regular": [["a", "b"], ["a", "c"], ["b", "c"]],
    "tiny and apart": [["a", "b"], ["c", "d"]],
    "repeats": [["a", "b"]] * 7,
    "two kinds": [["a", "b"]] * 4 + [["c", "d"]] * 4,
    "x and y": [["x", "y"], ["x"], ["z"], ["z"]],
    "x and y twice": [["x", "y"], ["x", "y"]],
    "tiny numbers": [["1", "2", "3"], ["2", "3"], ["3", "4"]],
    "from zero": [["0", "1", "2"], ["3", "4", "5"], ["0", "4", "6"]],
    "zero and one": [["0", "1"], ["0", "1"], ["1"]],
    "number pairs": [["1", "2"], ["1", "3"], ["2", "3"], ["1", "2"]],
    "windows": [[str(i), str(i + 1)] for i in range(50)],
    "all different": [[str(5 * i + j) for j in range(1 + i % 3)] for i in range(50)],
    "007 and 7": [["007", "7"], ["007", "milk"], ["7", "milk"]],
    "007 again and again": [["007", "milk"]] * 3,
    "a lone first basket": [list(row) for row in ["abc", "def", "deg", "dfg", "def", "efg"]],
    "007 first": [["007", "a"], ["7", "a"]],
    "missing words": [["NA", "None"], ["null", "NA"], ["NaN"]],
    "one item first": [["tea"], *shop(items=["a", "b", "c", "d", "tea"])],
    "numbered labels": [["item1", "item2", "item3"], ["item4", "item5"], ["item2"]],
    "many numbered labels": shop(items=[f"sku{n}" for n in range(30)]),
    "column words as items": [["date", "stock"], ["date", "fig"], ["stock"]],
    "same length": shop(size=3),
    "same length, numbers": shop(60, [str(n) for n in range(12)], size=3),
    "pairs": shop(size=2),
    "chess": [[str(2 * at + (n >> at & 1) + 1) for at in range(9)] for n in range(80)],
    "attribute items": [[f"age={n % 3}", f"sex={'mf'[n % 2]}"] for n in range(30)],
    "codes among numbers": [["85123A", "71053"], ["71053", "22752"], ["POST"], ["22752", "21730"]],
    "hashtags": [["#a", "#b"], ["#a"], ["#b", "#c"]],
    "one basket of codes": [["I5", "I1", "I2"]],
    "sorted codes": [["I1", "I4"], ["I1", "I5"], ["I1", "I6"], ["I2", "I6"], ["I3", "I5"]],
    "sorted triples": sorted(as_sets(shop(12, size=3, seed=4))),
    "sorted pairs of numbers": [list(map(str, pair)) for pair in combinations(range(1, 7), 2)],
    "total as an item": [["a", "b"], ["Total"]],
}


@pytest.mark.parametrize("rows", ONLY_ITEMS.values(), ids=ONLY_ITEMS)
@pytest.mark.parametrize("sep", [",", ";", "\t", "|", ", ", " ", "padded"])
def test_ordinary_baskets_are_read_as_they_are(read, rows, sep):
    rows = [[item.replace(" ", "_") for item in row] for row in rows] if sep == " " else rows
    content = lines(rows, ",", max(map(len, rows))) if sep == "padded" else lines(rows, sep)
    assert read(content, "data.txt") == as_sets(rows)


def test_one_long_basket_of_numbered_items_is_no_header(read):
    rows = [[f"item{n}" for n in range(40)], ["a", "b"], ["a"]]
    assert read(lines(rows)) == as_sets(rows)
    assert len(read(lines(rows + rows[1:] * 400))) == 803


SAME_BASKETS = {
    "slots": SLOTS + lines(WORDS),
    "slots, padded": SLOTS + lines(WORDS, width=4),
    "slots in German": "Artikel1;Artikel2;Artikel3;Artikel4\n" + lines(WORDS, ";", 4),
    "pandas": "0,1,2,3\n" + lines(WORDS, width=4),
    "pandas with its index": ",0,1,2,3\n" + lines(numbered(WORDS), width=5),
    "R": '"","V1","V2","V3","V4"\n' + lines(numbered(WORDS), width=5),
    "one name": "Items\n" + lines(WORDS),
    "title and slots": "Sales in May,,,\n,,,\n" + SLOTS + lines(WORDS, width=4),
    "Excel's separator line": "sep=;\n" + lines(WORDS, ";"),
    "header twice": SLOTS + lines(WORDS[:9]) + SLOTS + lines(WORDS[9:]),
    "ids": lines(numbered(WORDS)),
    "ids, padded": lines(numbered(WORDS), width=5),
    "coded ids": lines(numbered(WORDS, "T{}00".format)),
    "ids under a header": "tid,items\n" + lines(numbered(WORDS)),
    "counts": lines([len(row), *row] for row in WORDS),
    "counts and slots": "Item(s)," + SLOTS + lines(([len(row), *row] for row in WORDS), width=5),
    "ids and counts": lines(numbered([len(row), *row] for row in WORDS)),
    "quoted cell": "items\n" + lines([f'"{",".join(row)}"'] for row in WORDS),
    "quoted cell, no header": lines([f'"{",".join(row)}"'] for row in WORDS),
    "id and cell": "order_id,items\n" + lines(numbered([";".join(row)] for row in WORDS)),
    "id, tab and cell": lines(numbered([",".join(row)] for row in WORDS), "\t"),
    "Python lists": "id,basket\n" + lines(numbered([f'"{row}"'] for row in WORDS)),
    "bare Python lists": lines([row] for row in WORDS),
    "sets as R prints them": "items\n" + lines([f"{{{','.join(row)}}}"] for row in WORDS),
    "byte-order mark": "\ufeff" + lines(WORDS),
    "CR": lines(WORDS).replace("\n", "\r"),
    "CRLF and blank rows": lines(WORDS).replace("\n", "\r\n \r\n,,\r\n"),
    "no last line end": lines(WORDS).strip(),
    "spaces and quotes": lines([f' "{item}" ' for item in row] for row in WORDS),
    "no-break spaces": lines([f"{item}\u00a0" for item in row] for row in WORDS) + "\u00a0\n",
}
ONEHOT = [[int(food in row) for food in FOODS] for row in WORDS]
for words in [
    ("0", "1"),
    ("False", "True"),
    ("?", "t"),
    ("no", "yes"),
    ("", "x"),
    ("NA", "1"),
    ("", "1.0"),
    ("0E+00", "1.00e+00"),
]:
    cells = [[words[cell] for cell in row] for row in ONEHOT]
    SAME_BASKETS[f"one-hot {words}"] = lines([FOODS, *cells])
SAME_BASKETS["one-hot with ids"] = lines([["order", *FOODS], *numbered(ONEHOT)])
SAME_BASKETS["one-hot with an index"] = lines([["", *FOODS], *numbered(ONEHOT)], ";")
SAME_BASKETS["one-hot with a title"] = "Sales in May,,,,,,,\n\n" + lines([FOODS, *ONEHOT])


@pytest.mark.parametrize("content", SAME_BASKETS.values(), ids=SAME_BASKETS)
@pytest.mark.filterwarnings("error")
def test_forms_of_the_same_baskets(read, content, any_block_size):
    assert read(content) == as_sets(WORDS)


COULD_BE_DATA = {
    "title": "Sales report, March 2024\n" + lines(WORDS),
    "title and blank line": "Sales in May\n\n" + lines(WORDS),
    "padded titles": "Exported: today,,,\nBaskets of 2024,,,\n" + lines(WORDS, width=4),
    "comments": "# Exported: 2024-01-31\n# By: till 4, shop 2\n" + lines(WORDS),
    "unordered ids": lines(numbered(WORDS, lambda n: n * 7919 % 1000)),
    "years": lines(numbered(WORDS, lambda n: 1990 + n)),
    "ids under unknown names": "Lfd,A,B,C,D\n" + lines(numbered(WORDS), width=5),
    "dates and ids": lines(["2024-01-31", *row] for row in numbered(WORDS)),
}


@pytest.mark.parametrize("content", COULD_BE_DATA.values(), ids=COULD_BE_DATA)
def test_skipping_what_could_be_data_is_told_with_the_way_to_keep_it(read, content, any_block_size):
    with pytest.warns(fm.DataWarning) as told:
        assert read(content) == as_sets(WORDS)
    kept = read(content, **hints_in(told[0].message)[-1] | {"skip_columns": 0})
    assert content.partition("\n")[0].split(",")[0] in kept[0]


SAME_CODES = {
    "header": "tid items\n" + lines(numbered(CODES), " "),
    "title": "Baskets of May\n" + lines(CODES, " "),
    "comments": "%made by hand\n#twice\n" + lines(CODES, " "),
    "ids": lines(numbered(CODES), " "),
    "counts": lines(([len(row), *row] for row in CODES), " "),
    "IBM": lines(([n, n, len(row), *row] for n, row in enumerate(CODES, 1)), " "),
    "id, tab and spaces": lines(numbered([" ".join(row)] for row in CODES), "\t"),
    "id, comma and spaces": "id,items\n" + lines(numbered([" ".join(row)] for row in CODES)),
    "pandas": "0,1,2,3\n" + lines(CODES, width=4),
    "NumPy arrays": "items\n" + lines([f"[{' '.join(row)}]"] for row in CODES),
}


@pytest.mark.parametrize("content", SAME_CODES.values(), ids=SAME_CODES)
@pytest.mark.filterwarnings("ignore:.*as a title")
def test_forms_of_baskets_of_numbers(read, content):
    assert read(content, "data.dat") == as_sets(CODES)


TABLES = {
    "tiny": "order_id,item\n1,a\n1,b\n2,a\n",
    "one line": "order_id,item\n1,a\n",
    "one line each": "order_id,sku\n1,a\n2,b\n3,a\n",
    "flags by chance": "order,item\n1,0\n1,1\n2,1\n",
    "numbers": "order_id,sku\n" + lines(CODED_ORDERS),
    "unknown names": "Nummer;Ware\n" + lines(ORDERS, ";"),
    "one-letter names": "a,b\n" + lines(CODED_ORDERS),
    "item first": "sku,order\n" + lines(row[::-1] for row in ORDERS),
    "title": "Sales in May\n\norder,item\n" + lines(ORDERS),
    "spaces": "order item\n" + lines(CODED_ORDERS, " "),
    "stray comma": "order,item\n1,milk, whole\n" + lines(ORDERS),
    "words for ids": "customer,product\nann,tea\nann,jam\nbo,tea\n",
    "no header": lines(ORDERS),
    "no header, tiny": "1,a\n1,b\n2,a\n",
    "no header, item first": lines(row[::-1] for row in ORDERS),
    "no header, coded ids": lines([f"T{order}", item] for order, item in ORDERS),
    "no header, scattered": lines([n * 7919, FOODS[n % 8]] for n in range(40, 0, -1)),
    "no header, hashes": "d82c07cd,tea\n2265b1f5,jam\nd82c07cd,jam\n",
    "no header, addresses": "ann@example.org,tea\nbo@example.org,jam\nann@example.org,jam\n",
    "no header, prices": "1,7,2.50\n2,1,0.99\n1,2,1.25\n",
    "no header, more columns": lines(["2024-01-31", *row, 1, 2.5] for row in ORDERS),
}
WEAK_TABLES = {
    "numbers": lines(CODED_ORDERS),
    "numbers with spaces": lines(CODED_ORDERS, " "),
    "shuffled numbers": lines(random.Random(0).sample(CODED_ORDERS, len(CODED_ORDERS))),
    "a large shuffled table": lines([n * 7919 % 10007, n * 104729 % 60013] for n in range(999)),
    "ids and items alike": lines([n * 7 % 40, n * 11 % 17] for n in range(99)),
    "a few shuffled numbers": "1002,11\n1001,10\n1004,4\n1001,1\n1002,12\n",
    "shuffled names": lines([["ann", "bo", "cy"][n % 3], FOODS[n * 5 % 8]] for n in range(12)),
    "numbers and quantities": lines([*row, 1] for row in CODED_ORDERS),
    "words": lines([chr(96 + order % 26) * (2 + order // 26), item] for order, item in ORDERS),
    "attributes": "colour,shape\nred,box\nblue,box\nred,ball\nblue,ball\nred,box\n",
    "named counts": lines([FOODS, *([2 * cell for cell in row] for row in ONEHOT)]),
    "ratings": "a,b,c\n1,2,3\n2,3,1\n3,1,2\n",
    "counts": lines([[2 * cell for cell in row] for row in ONEHOT]),
}


@pytest.mark.parametrize("content", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("layout", ["auto", "baskets"])
def test_an_order_table_is_never_read_as_baskets(read, content, layout):
    with pytest.raises(fm.InputError, match="basket= and item="):
        read(content, "data.txt", layout=layout)


@pytest.mark.parametrize("content", WEAK_TABLES.values(), ids=WEAK_TABLES)
def test_a_likely_table_is_refused_until_it_is_called_baskets(read, content):
    with pytest.raises(fm.InputError, match="basket= and item="):
        read(content, "data.txt")
    assert len(read(content, "data.txt", header=False, skip_columns=0)) == content.count("\n")


@pytest.mark.parametrize("name", ["tiny", "numbers", "unknown names", "flags by chance"])
def test_an_order_table_is_never_read_as_onehot(read, name):
    with pytest.raises(fm.InputError, match="basket= and item="):
        read(TABLES[name], layout="onehot")


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        ("Umsatz im Mai\n\n" + lines(WORDS), "skip_rows", 2),
        ("Einkäufe 2024\n" + lines(WORDS), "skip_rows", 1),
        ("Weekly sales\n" + lines(WORDS), "skip_rows", 1),
        ("First,Second,Third,Fourth\n" + lines(WORDS, width=4), "header", True),
        (lines(numbered(WORDS, lambda n: n % 7)), "skip_columns", 1),
        (lines(numbered(WORDS, lambda n: "z" * n)), "skip_columns", 1),
    ],
)
def test_doubt_names_the_option_that_settles_it(read, content, option, value):
    with pytest.raises(fm.InputError, match=re.escape(f"{option}={value}")):
        read(content)
    assert read(content, **{option: value}) == as_sets(WORDS)


def test_a_first_row_like_no_other_is_kept_with_a_warning(read):
    with pytest.warns(fm.DataWarning, match="'Warenkorb'.*header=True"):
        assert read("Warenkorb\n" + lines(WORDS))[0] == ["Warenkorb"]
    assert read("Warenkorb\n" + lines(WORDS), header=True) == as_sets(WORDS)


def test_a_csv_file_without_commas(read):
    assert read("whole milk\ncitrus fruit\n") == [["whole milk"], ["citrus fruit"]]
    with pytest.raises(fm.InputError, match="sep=' '"):
        read("1 2\n2 3\n")
    with pytest.warns(fm.DataWarning, match="one item, such as 'a b c'. Give sep=' '"):
        assert read("a b c\nc a\nb\n") == [["a b c"], ["c a"], ["b"]]


def test_other_punctuation_inside_labels(read):
    rows = shop(items=["milk, whole", "a|b", "tea", "jam", "rice, long"])
    assert read(lines(rows, ";")) == as_sets(rows)
    assert read('"a,b",c\n"a,b"\n') == [["a,b", "c"], ["a,b"]]
    assert read('"a,b"\n"a,b"\n', item_sep=False) == [["a,b"], ["a,b"]]
    assert read("a/b\nb\n", item_sep="/") == [["a", "b"], ["b"]]


def test_leading_ids_are_kept_and_never_merge_lines(save):
    files = [save(lines(numbered(WORDS)), name) for name in ("a.csv", "b.csv")]
    baskets = fm.read_transactions([*files, save("7,tea\n", "c.csv")])
    assert baskets.ids.to_pylist() == [*range(1, 31), *range(1, 31), 7]
    assert baskets.to_arrow().to_pylist() == as_sets([*WORDS, *WORDS, ["tea"]])


def test_named_columns_before_the_items(save):
    path = save("store,times,Item1,Item2\nb,2,x,y\na,3,y,\nb,1,z,x\n")
    baskets = fm.read_transactions(path, by="Store", weight="times")
    assert baskets.to_arrow().to_pylist() == [["y"], ["x", "y"], ["x", "z"]]
    assert baskets.groups.keys.to_pydict() == {"store": ["a", "b"]}
    assert baskets.weights.tolist() == [3, 2, 1]


def test_onehot_keeps_empty_rows_and_unused_items(save):
    baskets = fm.read_transactions(save("b,a,c\n1,0,0\n0,0,0\n1,1,0\n"))
    assert baskets.to_arrow().to_pylist() == [["b"], [], ["a", "b"]]
    assert baskets.labels.to_pylist() == ["a", "b", "c"]


def test_onehot_with_numbers_for_labels_or_none(read):
    assert read("101,102,103\n1,0,0\n0,1,1\n") == [["101"], ["102", "103"]]
    assert read("1 0 0\n0 1 1\n", "data.txt") == [["0"], ["1", "2"]]


def test_onehot_refuses_other_values(read):
    with pytest.raises(fm.InputError, match="line 3: column 'b' holds '2'"):
        read("a,b\n1,0\n1,2\n0,-1\n", layout="onehot")
    with pytest.raises(fm.InputError, match="line 402: column 'b' holds '-1'"):
        read("a,b\n" + "1,0\n" * 400 + "0,-1\n")


def test_attributes(read):
    content = "zip;size;colour\n007;1,5;red\n7;9,5;NA\n007;;red\n"
    assert read(content, layout="attributes", bins=False) == [
        ["colour=red", "size=1.5", "zip=007"],
        ["colour=NA", "size=9.5", "zip=7"],
        ["colour=red", "zip=007"],
    ]
    assert read("e,x\np,x\ne,y\n", layout="attributes")[0] == ["column_0=e", "column_1=x"]


def test_the_cell_that_spoils_a_onehot_table_is_named(read):
    with pytest.raises(fm.InputError, match="line 7: column 'eggs' holds '#REF!'"):
        read(lines([FOODS, *ONEHOT[:5], [0, "#REF!", *[0] * 6], *ONEHOT[5:]]))


def test_only_white_space_is_trimmed_from_a_label(read):
    content = "\x1bred, red\t,tea\nred\x01,tea\ntea\n\x1a"
    assert read(content) == [["\x1bred", "red", "tea"], ["red\x01", "tea"], ["tea"]]


@pytest.mark.parametrize(("sep", "label"), [(",", "a;b"), (",", "a|b"), (";", "a,b")])
def test_punctuation_in_a_label_that_every_basket_has(read, sep, label):
    rows = [[*row, label] for row in WORDS]
    assert read(lines(rows, sep)) == as_sets(rows)


def test_items_that_no_one_hot_header_names_are_kept(save):
    paths = [save("a,b,c,d,e\n1,0,1,0,0\n1,1,0,0,0\n", "1.csv"), save("a,z\nz\nb,z,a\n", "2.csv")]
    with pytest.warns(fm.DataWarning, match="as basket lines"):
        baskets = fm.read_transactions(paths)
    assert baskets.to_arrow().to_pylist() == [[*row] for row in ("ac", "ab", "az", "z", "abz")]
    assert baskets.n_items == 6


@pytest.mark.parametrize("options", [{}, {"basket": "id"}])
def test_a_later_file_of_lines_with_ids_may_have_only_its_header(save, options):
    header = "id,item1,item2,item3,item4\n"
    paths = [save(header + lines(numbered(shop()), width=5), "1.csv"), save(header, "2.csv")]
    assert fm.read_transactions(paths, **options).to_arrow().to_pylist() == as_sets(shop())


def test_a_later_comment_may_be_shorter_than_the_leading_columns(read):
    content = "# May\nT1,x,y,tea,jam\nT2,x,y,tea\n# June\nT3,x,y,rye,jam\n# The end\n"
    with pytest.warns(fm.DataWarning, match="may be a title"):
        assert read(content, skip_columns=3) == [["jam", "tea"], ["tea"], ["jam", "rye"]]
