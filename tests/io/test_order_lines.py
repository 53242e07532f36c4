import csv
import io
import random
from collections import defaultdict

import pytest

import fastmine as fm

CLEAN = "order,item,quantity\n1,a,1\n1,b,2\n2,a,1\n3,c,1\n3,a,4\n"
BASKETS = [["a", "b"], ["a"], ["a", "c"]]
NAMES = {"basket": "order", "item": "item"}

AS_SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(";4", ";0,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "aligned": CLEAN.replace(",", "   "),
    "capitals": CLEAN.replace("order,item", "\ufeffORDER , Item"),
    "title": "Sales, May\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\nFrom:,2024-01-31,\n" + CLEAN,
    "units": CLEAN.replace("quantity\n", "quantity\n,,pcs\n"),
    "totals": CLEAN + "Total,,9\n,,\n",
    "joined files": CLEAN.replace("3,c", "order,item,quantity\n3,c"),
    "bare separators": CLEAN.replace("\n", "\r\n,,\r\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "some trailing separators": CLEAN.replace("2\n", "2,,\n"),
    "returns": CLEAN + "3,z,-1\n4,z,0\n5,z,\n6,z,n/a\n",
    "thousands": CLEAN.replace(",4", ',"1,250"'),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
@pytest.mark.filterwarnings("ignore:.*(row of units|no number in)")
def test_files_as_people_save_them(read, content, any_block_size):
    assert read(content, **NAMES, quantity="quantity") == BASKETS


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("text_from", [0, 150, 999])
def test_scattered_lines_against_a_dictionary(save, monkeypatch, n_threads, text_from):
    """Ids are integers until a late one is not, and then all are text."""
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 97)
    chance = random.Random(text_from)
    labels = ["007", "7", "a,b", 'say "x"', "two\nlines", "NA", "a label of more than 16 bytes"]
    rows = [
        [
            chance.choice(["", "", "C", "0"] if at >= text_from else [""])
            + str(chance.randrange(40)),
            chance.choice(labels),
        ]
        for at in range(300)
    ]
    csv.writer(content := io.StringIO()).writerows([["order", "item"], *rows])
    expected = defaultdict(set)
    for order, item in rows:
        expected[order if text_from < 300 else int(order)].add(item)
    baskets = fm.read_transactions(save(content.getvalue()), **NAMES, n_threads=n_threads)
    assert baskets.ids.to_pylist() == list(expected)
    assert baskets.to_arrow().to_pylist() == [sorted(items) for items in expected.values()]


def test_what_is_dropped_or_merged_is_counted(save):
    path = save("Title\norder,item,quantity\n1,a,1\n1,a,1\n\n,b,1\n2,,1\n2,c,-1\nTotal,,3\n")
    with pytest.warns(fm.DataWarning, match="empty cell in 'order'"):
        baskets = fm.read_transactions(path, **NAMES, quantity="quantity")
    assert baskets.cleaned == {
        "title rows skipped": 1,
        "blank rows skipped": 1,
        "rows of totals skipped": 1,
        "lines dropped for their quantity": 1,
        "lines dropped for an empty key": 1,
        "empty cells dropped": 1,
        "repeated items merged": 1,
    }


def test_labels_and_keys_are_normalised(read):
    assert read("order,item\né,cafe\u0301\ne\u0301, café\u00a0\n", **NAMES) == [["café"]]


def test_case_is_merged_only_on_request(read):
    content = "order,item\n1,Tea\n2,tea\n3,tea\n"
    with pytest.warns(fm.DataWarning, match="'Tea' and 'tea'.*merge_case"):
        assert read(content, **NAMES)[0] == ["Tea"]
    assert read(content, **NAMES, merge_case=True)[0] == ["tea"]


def test_labels_that_look_alike_are_named(read):
    with pytest.warns(fm.DataWarning, match="form of a character"):
        assert len(read("order,item\n1,oat milk\n1,oat\u00a0milk\n", **NAMES)[0]) == 2


def test_mixed_date_spellings_are_named(read):
    with pytest.warns(fm.DataWarning, match="2024-01-31"):
        assert len(read("day,item\n2024-01-31,a\n31/01/2024,b\n", basket="day", item="item")) == 2


def test_columns_by_position(read):
    assert read(CLEAN, basket=0, item=1) == BASKETS
    assert read(CLEAN.partition("\n")[2], basket="0", item="column_1") == BASKETS
    with pytest.raises(fm.InputError, match=r"header=True.*header=False"):
        read("ann,tea\nbo,jam\nbo,rice\n", basket=0, item=1)
    assert len(read("ann,tea\nbo,jam\nbo,rice\n", basket=0, item=1, header=False)) == 2


def test_a_basket_in_one_named_cell(read):
    content = 'order,day,item\n1,Mon,"a, b"\n2,Mon,a\n3,Tue,"c,a"\n'
    assert read(content, item="item") == read(content, **NAMES, item_sep=",") == BASKETS
    with pytest.warns(fm.DataWarning, match="Every basket has one item.*item_sep=','"):
        assert read(content, **NAMES) == [["a, b"], ["a"], ["c,a"]]
    assert read(content + "3,Tue,a\n", **NAMES)[0] == ["a, b"]
    scattered = "order,item\n" + "".join(f'{n % 400},"Doe, J{n % 7}"\n' for n in range(800))
    assert read(scattered, **NAMES)[0] == ["Doe, J0", "Doe, J1"]
    assert read(content, **NAMES, item_sep=False)[0] == ["a, b"]
    assert read(content + "3,Tue,d\n", **NAMES, item_sep=",")[2] == ["a", "c", "d"]


def test_names_that_share_words_are_not_split(read):
    names = [
        f"{colour} {thing}" for colour in ("red", "blue", "tan") for thing in ("cap", "tie", "bag")
    ]
    content = "order,item\n" + "".join(f"{n},{name}\n" for n, name in enumerate(names))
    assert read(content, **NAMES) == [[name] for name in names]


def test_too_many_labels_are_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr("fastmine.data.labels.MAX_ITEMS", 1000)
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 1 << 12)
    source = io.BytesIO(b"order,item\n" + b"".join(b"1,%d\n" % n for n in range(100_000)))
    with pytest.raises(fm.InputError, match="more than 1,000 distinct items"):
        fm.read_transactions(source, **NAMES)
    assert source.tell() < 100_000


def test_the_log_says_what_was_found(read, caplog):
    with caplog.at_level("INFO", "fastmine.read"):
        read("tid;items\n1;a;b\n2;a\n")
    assert "basket lines with sep=';', header=True, skip_columns=1" in caplog.text


def test_json_arrays_in_a_cell(read):
    cell = '"[""a,b"", ""it\'s"", ""\\u00e9\\ud83d\\ude00"", ""\\""q\\"""", null, 7]"'
    assert read(f"item\n{cell}\n[]\n", item="item") == [['"q"', "7", "a,b", "it's", "é😀"], []]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"basket": "ordr"}, "data.csv has no column 'ordr'. Did you mean 'order'"),
        (CLEAN, {"basket": None}, "basket="),
        (CLEAN, {"item": None}, "item="),
        (CLEAN, {"basket": "Item"}, "both name"),
        (CLEAN[:-4], {}, "line 6: the row has 2 cells where the table has 3"),
        (CLEAN + "4,milk, whole,1\n", {}, "line 7: the row has 4 cells"),
        (CLEAN + "4,a,some\n", {"quantity": "quantity"}, "line 7: column 'quantity' holds 'some'"),
        (CLEAN, {"weight": "quantity"}, "basket 1 differ"),
        ("order;item;n\n1;a;1.000\n", {"weight": "n"}, "decimal="),
        ("order,item,item\n1,a,b\n", {}, "several columns"),
        ("```csv\n" + CLEAN + "```\n", {}, "code fence"),
        ("", {}, "is empty"),
        (" \n\n", {}, "is empty"),
        ("order,item\n", {}, "is empty"),
        ("order,item,store,n\n", {"by": "store", "weight": "n"}, "is empty"),
        (CLEAN, {"escape": "/"}, "escape must be"),
        (CLEAN, {"layout": "wide"}, "layout must be"),
        (CLEAN, {"layout": "long", "basket": None}, "basket= and item="),
        (CLEAN, {"sep": '"'}, "no quote or line break"),
        (CLEAN, {"encoding": "base64"}, "not a known text encoding"),
        (CLEAN, {"header": 0}, "header must be"),
        (CLEAN, {"bins": 3}, "attributes"),
    ],
)
def test_mistakes_are_named(read, content, options, message, any_block_size):
    with pytest.raises(fm.InputError, match=message):
        read(content, **NAMES | options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "gbk"])
def test_another_encoding_must_be_named(read, encoding, any_block_size):
    content = "order,item\n1,a\n1,thé\n".encode(encoding)
    with pytest.raises(fm.InputError, match="encoding="):
        read(content, **NAMES)
    assert read(content, **NAMES, encoding=encoding) == [["a", "thé"]]
