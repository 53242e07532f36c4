"""Files that other programs write, each of which once gave wrong baskets without a word."""

import io
import random

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmine as fm
from fastmine.io.tables import read_table
from tests.io.hints import hints_in

pytestmark = pytest.mark.filterwarnings("error")

NAMES = {"basket": "order", "item": "item"}


def test_a_csv_file_of_names_where_most_orders_have_one_item(read):
    chance = random.Random(0)
    names = [f"{a} {b} hat" for a in ("white", "green", "red") for b in ("silk", "wool", "felt")]
    rows = [sorted(chance.sample(names, 1 if n % 10 else 3)) for n in range(1, 5001)]
    assert read("".join(",".join(row) + "\n" for row in rows)) == rows


def test_named_columns_keep_their_labels_whole(read):
    content = 'order,item\n1,whole milk\n2,milk\n3,green tea\n4,tea\n5,"Salt, sea"\n'
    assert read(content, **NAMES) == [
        ["whole milk"],
        ["milk"],
        ["green tea"],
        ["tea"],
        ["Salt, sea"],
    ]


def test_a_first_basket_that_starts_like_a_comment(read):
    assert read("# 2 pencil,eraser\nink,pad\npad\n")[0] == ["# 2 pencil", "eraser"]


def test_years_that_repeat_before_the_items(read):
    content = "".join(f"{2020 + n % 3},{'tea,jam' if n % 2 else 'rye'}\n" for n in range(30))
    with pytest.raises(fm.InputError, match="skip_columns=0 if it is data"):
        read(content)


def test_a_column_of_lists_from_r(read):
    content = '"","itemList"\n"1","tea"\n"2","jam"\n"3","rye"\n"4","tea"\n"5","tea,jam"\n'
    expected = [["tea"], ["jam"], ["rye"], ["tea"], ["jam", "tea"]]
    assert read(content, item="itemList") == read(content) == expected


def test_counts_above_zero(read, tmp_path):
    columns = {"order": [5, 8, 9], "tea": [2, 0, None], "jam": [0.5, -1, 0], "rye": [1, 3, 0]}
    content = "order,tea,jam,rye\n5,2,0.5,1\n8,0,-1,3\n9,,0,0\n"
    expected = [["jam", "rye", "tea"], ["rye"], []]
    assert read(content, layout="counts") == expected
    pq.write_table(pa.table(columns), path := tmp_path / "counts.parquet")
    assert fm.read_transactions(path, layout="counts").to_arrow().to_pylist() == expected
    with pytest.raises(fm.InputError, match="line 5: column 'jam' holds 'some'"):
        read(content + "11,1,some,0\n", layout="counts")


@pytest.mark.parametrize("sep", ["::", "||", "~|~", "¦", "<sep>"])
def test_separators_of_several_characters(read, sep, any_block_size):
    content = "1,701,2\n1,702,3\n2,701,3\n".replace(",", sep) + f'3{sep}"a{sep}b"{sep}5\n'
    assert read(content, sep=sep, basket=0, item=1) == [["701", "702"], ["701"], [f"a{sep}b"]]


def test_ratings_with_two_colons(read):
    content = "1::701::2::1700001678\n1::702::3::1700001679\n2::701::3::1700002655\n" + "".join(
        f"{3 + n // 2}::{703 - n % 2}::{n % 5 + 1}::{1700003000 + n}\n" for n in range(6)
    )
    with pytest.raises(fm.InputError, match=r"looks like a table.* Give basket=0, item=1 if"):
        read(content, "ratings.dat")
    assert read(content, "ratings.dat", basket=0, item=1)[:2] == [["701", "702"], ["701"]]


def test_a_row_with_no_tick_is_an_empty_basket(read, any_block_size):
    content = "tea,jam,rye\n,,\nYes,Yes,\n\n,,\nYes,,Yes\n"
    assert read(content) == [[], ["jam", "tea"], [], ["rye", "tea"]]
    assert read("tea,jam,rye\n1,0,0\n,,\n0,1,1\n,,\n") == [["tea"], ["jam", "rye"]]


def test_bare_rows_below_a_table_of_ticks_are_refused(read, any_block_size):
    content = "tea,jam,rye\nYes,Yes,\n,,\nYes,,Yes\n" + ",,\n" * 9
    with pytest.raises(fm.InputError, match="ends in bare separators") as refusal:
        read(content)
    kept, skipped = (read(content, **hint) for hint in hints_in(refusal.value))
    assert kept == [["jam", "tea"], [], ["rye", "tea"]] + [[]] * 9
    assert skipped == [["jam", "tea"], ["rye", "tea"]]
    assert read(content + ",Yes,\n") == [*kept, ["jam"]]


def test_bare_rows_are_refused_until_a_false_cell_shows_what_they_are(read, any_block_size):
    content = "tea,jam\nYes,Yes\n,\nYes,Yes\n"
    with pytest.raises(fm.InputError, match="has rows of bare separators") as refusal:
        read(content)
    both = ["jam", "tea"]
    kept, skipped = (read(content, **hint) for hint in hints_in(refusal.value))
    assert (kept, skipped) == ([both, [], both], [both, both])
    assert read(content + ",Yes\n") == [*kept, ["jam"]]
    assert read(content + "No,Yes\n") == [*skipped, ["jam"]]


@pytest.mark.parametrize(
    "content",
    ["id,tea,jam\n1,1,0\n2,0,1\n", "id,tea,jam\n0,1,0\n1,0,1\n", "tea,jam\nYes,No\nNo,Yes\n"],
)
def test_a_onehot_table_of_two_rows(read, content):
    assert read(content) == [["tea"], ["jam"]]


@pytest.mark.parametrize(
    "cells",
    [
        ['"c(""oat milk"", ""tea"")"', "jam", "character(0)"],
        ["\"{'oat milk', 'tea'}\"", "{'jam'}", "set()"],
    ],
    ids=["R", "Python"],
)
def test_lists_that_are_short_are_spelt_otherwise(read, cells):
    content = "id,items\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells, 1))
    assert read(content) == [["oat milk", "tea"], ["jam"], []]


def test_bare_rows_are_kept_on_request_in_any_onehot_table(read):
    content = "id,tea,jam\n5,1,0\n,,\n6,0,1\n"
    assert read(content, bare_rows="keep") == [["tea"], [], ["jam"]]
    with pytest.raises(fm.InputError, match="bare_rows must be"):
        read(content, bare_rows=True)


def first_hint(read, content, name="data.csv"):
    with pytest.raises(fm.InputError) as refusal:
        read(content, name)
    return read(content, name, **hints_in(refusal.value)[0])


@pytest.mark.parametrize("sep", ["::", ",", " "])
def test_a_few_ratings_are_no_baskets(read, sep):
    content = "1,701,2\n1,702,3\n2,701,5\n".replace(",", sep)
    assert first_hint(read, content, "ratings.dat") == [["701", "702"], ["701"]]
    assert read(content, "ratings.dat", skip_columns=0)[0] == ["1", "2", "701"]


@pytest.mark.parametrize("n_rows", range(1, 10))
def test_a_few_lines_from_ibms_generator(read, n_rows):
    baskets = [[str(40 + n + step) for step in range(1 + (n + 1) % 3)] for n in range(n_rows)]
    lines = (f"{n} {n} {len(items)} {' '.join(items)}\n" for n, items in enumerate(baskets, 1))
    assert read("".join(lines), "T10.data") == baskets


@pytest.mark.parametrize("n_rows", range(1, 8))
def test_ibms_lines_with_two_ids_are_never_silently_baskets(read, n_rows):
    baskets = [[str(40 + n + step) for step in range(1 + (n + 1) % 3)] for n in range(n_rows)]
    lines = (f"{1 + n // 2} {7 + n} {len(b)} {' '.join(b)}\n" for n, b in enumerate(baskets))
    content = "".join(lines)
    if n_rows < 5:
        with pytest.raises(fm.InputError if n_rows > 1 else fm.DataWarning) as doubt:
            read(content, "T10.data")
        assert read(content, "T10.data", **hints_in(doubt.value)[0]) == baskets
    else:
        assert read(content, "T10.data") == baskets


@pytest.mark.parametrize("ids", [[""] * 4, ["id,", "1,", "2,", "3,"]])
def test_a_row_of_all_items_above_items_in_their_own_columns(read, ids):
    rows = ["tea,jam,rye\n", "tea,,rye\n", ",jam,\n", "tea,jam,rye\n"]
    found = first_hint(read, "".join(map(str.__add__, ids, rows)))
    assert found == [["rye", "tea"], ["jam"], ["jam", "rye", "tea"]]


@pytest.mark.parametrize("tick", ["Yes", "oui"])
def test_a_few_ticks_beside_a_column_of_text_are_no_items(read, tick):
    content = f"tea,jam,note\n{tick},,late\n,{tick},\n{tick},{tick},\n"
    tea, jam = f"tea={tick}", f"jam={tick}"
    assert first_hint(read, content) == [["note=late", tea], [jam], [jam, tea]]


def test_a_gap_below_a_new_first_row_is_refused_with_the_way_to_read_baskets(read):
    content = "oat,tea\n,fig\n"
    with pytest.raises(fm.InputError) as refusal:
        read(content)
    assert read(content, **hints_in(refusal.value)[-1]) == [["oat", "tea"], ["fig"]]


def test_items_that_keep_to_their_own_columns_are_baskets(read):
    assert read("tea,,rye\n,jam,\ntea,jam,\n") == [["rye", "tea"], ["jam"], ["jam", "tea"]]


def test_a_named_column_before_flags_is_not_also_taken_for_ids(read):
    content = "who,tea,jam\nann,1,0\nbo,1,1\nann,0,1\n"
    assert read(content, customer="who") == [["tea"], ["jam", "tea"], ["jam"]]


@pytest.mark.parametrize("start", ["T{}: ", "{}:", "T{}00 ", "{} "])
def test_an_id_that_is_joined_to_the_first_item(read, start):
    lines = [start.format(n) + line for n, line in enumerate(["tea,jam", "tea", "rye,jam"], 1)]
    found = first_hint(read, "\n".join(lines), "data.txt")
    assert found == [["jam", "tea"], ["tea"], ["jam", "rye"]]


@pytest.mark.parametrize("comma", "\uff0c\u3001")
def test_the_commas_of_chinese_and_japanese(read, comma):
    assert read(f"米{comma}茶\n米\n茶{comma}酒{comma}米\n") == [
        ["米", "茶"],
        ["米"],
        ["米", "茶", "酒"],
    ]


def test_padding_with_a_word_is_told(read):
    with pytest.warns(fm.DataWarning, match="'NA' as an item"):
        assert read("V1,V2,V3\ntea,jam,rye\ntea,NA,NA\n")[1] == ["NA", "tea"]


@pytest.mark.parametrize("at", range(4))
@pytest.mark.parametrize("total", ["Total,,9", "1 Total,,3.5E+1", "SUBTOTAL:,2,3", "合计,9"])
def test_totals_are_skipped_wherever_they_stand(save, total, at, any_block_size):
    lines = ["1,tea,1", "1,jam,2", "2,tea,6"]
    path = save("\n".join(["order,item,quantity", *lines[:at], total, *lines[at:]]))
    baskets = fm.read_transactions(path, **NAMES)
    assert baskets.to_arrow().to_pylist() == [["jam", "tea"], ["tea"]]
    assert baskets.cleaned == {"rows of totals skipped": 1}


def test_totals_below_named_rows_of_counts(read):
    content = "customer,tea,jam\nann,2,0\nbo,0,1\nTotal,2,1\ncy,1,1\n"
    assert read(content, layout="counts") == [["tea"], ["jam"], ["jam", "tea"]]


@pytest.mark.parametrize("other", ["tea", "A1"])
def test_an_item_called_total_stays(read, other):
    content = f"item,order,note\n{other},1,gift\nTotal,1,\nSum,2,\n"
    assert read(content, **NAMES) == [sorted([other, "Total"]), ["Sum"]]


def test_a_total_before_words_is_an_order(read):
    assert read("order,item\n1,tea\nTotal,jam\nTotal,\n", **NAMES) == [["tea"], ["jam"]]


def test_totals_among_words_get_a_warning(read, save):
    with pytest.warns(fm.DataWarning, match="line 2: skipped ',Sum,9'"):
        assert read("order,item,quantity\n,Sum,9\n1,tea,9\n", **NAMES) == [["tea"]]
    with pytest.warns(fm.DataWarning, match="line 3: skipped 'Total,,5'"):
        table = read_table(save("name,age,visits\nann,30,5\nTotal,,5\nColgate Total,,1\n"))
    assert table["name"].to_pylist() == ["ann", "Colgate Total"]


@pytest.mark.parametrize("sep", ",;\t")
def test_text_that_is_called_a_workbook(read, sep):
    assert read(f"red wine{sep}tea\nred wine\n", "export.xls") == [
        ["red wine", "tea"],
        ["red wine"],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n<!DOCTYPE html>\n<title>Sign in</title>\n", "is HTML"),
        ("<table><tr><td>tea</td></tr></table>", "is HTML"),
        ('<?xml version="1.0"?>\n<Workbook/>\n', "or XML"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n", "LFS pointer"),
    ],
)
@pytest.mark.parametrize("name", ["data.csv", "data.xls"])
def test_what_was_downloaded_in_place_of_the_data(read, content, cause, name):
    with pytest.raises(fm.InputError, match=cause):
        read(content, name)


SPARKS = 'order,item\n1,"12\\" pizza"\n1,tea\n2,"\\"a\\", \\\\b\\""\n2,c:\\d\n'


def test_sparks_backslashes(read, save):
    expected = [['12" pizza', "tea"], ['"a", \\b"', "c:\\d"]]
    assert read(SPARKS, **NAMES) == read(SPARKS, **NAMES, escape="\\") == expected
    assert read_table(save(SPARKS))["item"][0].as_py() == '12" pizza'


def test_a_backslash_at_the_end_of_a_quoted_cell_is_text(read, any_block_size):
    assert read('order,item\n1,"c:\\"\n2,"a\\"" b"\n3,d\\"e\n', **NAMES) == [
        ["c:\\"],
        ['a\\" b'],
        ['d\\"e'],
    ]


def test_a_late_escape_never_changes_the_meaning_of_earlier_rows(read, monkeypatch):
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 64)
    filler, last = "2,tea\n" * 400, '3,"12\\" pizza"\n'
    assert read(f"order,item\n{filler}{last}", **NAMES)[-1] == ['12" pizza']
    with pytest.raises(fm.InputError, match="line 403: a backslash stands before a quote"):
        read(f'order,item\n1,"a\\\\b"\n{filler}{last}', **NAMES)


def test_spmf_names_its_items(read):
    content = (
        "@CONVERTED_FROM_TEXT\n@ITEM=1=whole milk\n@ITEM=2=a=b\n1 2\n@ITEM=3=tea\n# c\n3 1 9\n"
    )
    assert read(content, "data.txt") == [["a=b", "whole milk"], ["9", "tea", "whole milk"]]


@pytest.mark.parametrize("end", [" -1\n", " -1 -2\r\n", " -1 \n"])
def test_spmfs_terminators_are_no_items(read, end):
    assert read(f"11 12{end}11{end}12 13{end}", "data.txt") == [["11", "12"], ["11"], ["12", "13"]]


def test_minus_one_can_still_be_an_item(read):
    with pytest.warns(fm.DataWarning, match="only some lines end in -1.*item_sep=False"):
        read("1 -1\n2 3\n", "data.txt")
    with pytest.warns(fm.DataWarning, match="only some lines end in -1"):
        assert read("tea -1\nomega-1\n", "data.txt") == [["tea"], ["omega-1"]]
    assert read("1 -1\n2 3\n", "data.txt", item_sep=False)[0] == ["-1", "1"]


def test_spmfs_utilities_are_left_out_with_a_warning(read):
    with pytest.warns(fm.DataWarning, match="SPMF's utilities"):
        assert read("3 5 1:9:1 3 5\n2:4:4\n", "data.txt") == [["1", "3", "5"], ["2"]]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("1 -1 2 3 -1 -2\n4 -1 -2\n", "sequences"),
        ("4 -1 -2\n1 -1 2 3 -1 -2\n", "sequences"),
        ("@ITEM=1=tea\n<0> 1 -1 <1> 2 -1 -2\n", "sequences"),
        ("5[5] -1 3[8] 6[1] -1 -2 SUtility:24\n", "sequences"),
        ("a -1 b c -1 -2\n", "sequences"),
        ("412\r\n307 -1 311 -1 487\r\n", "sequences"),
        ("1 2 #SUP: 3\n", "patterns"),
        ("1(0.5) 2(0.4)\n", "probabilities"),
        ("1 2 3|6\n", "times"),
    ],
)
def test_spmfs_other_dialects_are_refused_by_name(read, content, name):
    with pytest.raises(fm.InputError, match=f"SPMF.* {name}"):
        read(content, "data.txt")


def test_an_error_in_a_workbook_is_told(read):
    book = openpyxl.Workbook()
    for row in [["order", "item"], [1, "tea"], [1, "#N/A"], [2, "jam"]]:
        book.active.append(row)
    book.save(content := io.BytesIO())
    with pytest.warns(fm.DataWarning, match="row 3: read the error #N/A as an empty cell"):
        assert read(content.getvalue(), "data.xlsx", **NAMES) == [["tea"], ["jam"]]


def test_a_quantity_that_is_no_number_is_told(read):
    content = "order,item,n\n1,tea,1\n1,jam,n/a\n2,rye,0\n"
    with pytest.warns(fm.DataWarning, match="no number in 'n': 1 in all"):
        assert read(content, **NAMES, quantity="n") == [["tea"]]


def test_what_is_held_whole_is_checked_against_memory(read, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["T9000"] = "tea", "stray"
    book.save(content := io.BytesIO())
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "5MB")
    with pytest.raises(fm.TooManyResults, match=r"9,000 rows by 20 columns.*stray cells"):
        read(content.getvalue(), "data.xlsx")
    with pytest.raises(fm.TooManyResults, match="Split it into several files"):
        read("11 12 13 -1\n" * 300_000, "data.txt")


def test_pandas_index_does_not_hide_the_header_of_words(read):
    content = ",sky,go\n0,clear,on\n1,grey,on\n"
    assert read(content, layout="attributes") == [["go=on", "sky=clear"], ["go=on", "sky=grey"]]


def test_any_name_above_lists_is_a_header(read):
    content = "genres\n\"['war', 'epic']\"\n['noir']\n\"['noir', 'war']\"\n"
    assert read(content) == [["epic", "war"], ["noir"], ["noir", "war"]]


def test_the_row_that_names_an_unstacked_frames_index_is_no_basket(read):
    rows = "".join(f"{501 + n},{n % 2},1\n" for n in range(6))
    with pytest.warns(fm.DataWarning, match="skipped 'InvoiceNo'"):
        baskets = read(f",Quantity,Quantity\nDescription,tea,jam\nInvoiceNo,,\n{rows}")
    assert baskets == [["jam"], ["jam", "tea"]] * 3


def test_an_unknown_name_above_cells_of_items_is_told(read):
    with pytest.warns(fm.DataWarning, match="'Einkauf' may be a title or a header") as told:
        read(content := "Einkauf\n" + '"tea,jam"\njam\n"rye,tea"\n' * 9)
    assert read(content, **hints_in(told[0].message)[0])[0] == ["jam", "tea"]


def test_counts_with_a_decimal_comma_get_their_hint(read):
    content = "order;tea;jam\n5;2,0;0,0\n6;0,0;3,0\n7;1,0;0,0\n"
    assert first_hint(read, content) == [["tea"], ["jam"], ["tea"]]


def test_the_commas_of_a_comment_separate_nothing(read):
    with pytest.warns(fm.DataWarning, match="may be a title"):
        baskets = read("# One line each, with spaces\nrye jam\ntea jam\nrye tea\n", "data.txt")
    assert baskets == [["jam", "rye"], ["jam", "tea"], ["rye", "tea"]]
