import numpy as np
import pyarrow as pa
import pytest

import fastmine as fm
from fastmine.io.tables import read_batches, read_table

CLEAN = "x,y,kind\n1.5,2,a\n-0.25,,b\n1000.0,4,a\n8,5,NA\n"
COLUMNS = {"x": [1.5, -0.25, 1000.0, 8.0], "y": [2, None, 4, 5], "kind": ["a", "b", "a", "NA"]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

AS_SAVED = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1000,0", "1.000"),
    "thousands spaces": EUROPEAN.replace("1000", "1\u202f000"),
    "thousands commas": CLEAN.replace("1000.0", '"1,000"'),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"')
    .replace("-0.25", '"-0,25"')
    .replace(".0", ""),
    "tabs": EUROPEAN.replace(";", "\t"),
    "aligned": CLEAN.replace(",,", ",NA,").replace(",", "  \t "),
    "aligned with decimal commas": EUROPEAN.replace(";;", ";?;").replace(";", "  "),
    "exponents and signs": CLEAN.replace("1000.0", "+1E+03"),
    "minus signs": CLEAN.replace("-", "\u2212"),
    "negatives in brackets": CLEAN.replace("-0.25", "(0.25)"),
    "trailing minus": EUROPEAN.replace("-0,25", "0,25-"),
    "title": "Sales, May 2024\n\n" + CLEAN,
    "export details": "From:,2024-01-31,\nBy:,Ann,\n,,\n" + CLEAN,
    "groups of columns": "Sizes,,Other\n" + CLEAN,
    "comment header": "# " + CLEAN,
    "units": CLEAN.replace("kind\n", "kind\nkg,m,\n"),
    "totals": CLEAN + "Total,11,\n",
    "index": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.split())),
    "trailing separators": CLEAN.replace("\n", ",\r\n") + ",,,\r\n",
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
@pytest.mark.filterwarnings("ignore:.*row of units")
def test_files_as_people_save_them(save, content, any_block_size):
    table = read_table(save(content, "data.txt"))
    assert table.to_pydict() == COLUMNS
    assert table.schema.types == [pa.float64(), pa.int64(), pa.large_string()]


@pytest.mark.parametrize("sep", [",", " ", "\t", ";"])
def test_floats_come_back_exactly_and_no_row_is_taken_for_a_header(tmp_path, sep):
    numbers = np.random.default_rng(0).normal(size=(50, 3)) * [1e-200, 1, 1e200]
    np.savetxt(tmp_path / "data", numbers, delimiter=sep)
    table = read_table(tmp_path / "data")
    assert table.column_names == ["column_0", "column_1", "column_2"]
    assert np.array_equal(np.column_stack(table.columns), numbers)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("T,2\nI,5\n", {}, {"column_0": ["T", "I"], "column_1": [2, 5]}),
        ("NA,2\n1,5\n", {}, {"column_0": [None, 1], "column_1": [2, 5]}),
        ("x1,x2\n1,2\n", {}, {"x1": [1], "x2": [2]}),
        ("Title,,,\na,b,c,d\n1,2,3,4\n", {}, {"a": [1], "b": [2], "c": [3], "d": [4]}),
        ("y\n1\n2\n", {}, {"y": [1, 2]}),
        ("0,1,2\n5,6,7.5\n", {}, {"0": [5], "1": [6], "2": [7.5]}),
        (
            "0,1,2\n5,6,7\n",
            {"header": False},
            {"column_0": [0, 5], "column_1": [1, 6], "column_2": [2, 7]},
        ),
        ("2019,2020\n1,2\n", {"header": True}, {"2019": [1], "2020": [2]}),
        ("Model 2\ny 0.5\n\nData: y x\n1 2\n3 4\n", {}, {"y": [1, 3], "x": [2, 4]}),
        ("1,2\nx,y\n3,4\n", {"skip_rows": 1}, {"x": [3], "y": [4]}),
        ("sku,name\n007,Tea\n7,NA\n", {"text": True}, {"sku": ["007", "7"], "name": ["Tea", "NA"]}),
        ("a,b\n007,1\n", {"text": ["A"]}, {"a": ["007"], "b": [1]}),
        ("a,b,c\n1,2,3\n", {"columns": ["C", 0]}, {"c": [3], "a": [1]}),
        ("a;b\n1,250;2\n", {"decimal": ","}, {"a": [1.25], "b": [2]}),
        ("a;b\n1,250;2\n", {"decimal": "."}, {"a": [1250], "b": [2]}),
        ("a;b\n1,250;2,5\n", {}, {"a": [1.25], "b": [2.5]}),
        ("a,b\n31.01.2024,0x10\n", {}, {"a": ["31.01.2024"], "b": ["0x10"]}),
        ("a,b\n1.5,inf\nnan,2\n", {}, {"a": [1.5, None], "b": [float("inf"), 2.0]}),
        ("doors\n2\n4\n5more\n2\n", {}, {"doors": ["2", "4", "5more", "2"]}),
        ("a,b\n", {}, {"a": [], "b": []}),
    ],
)
def test_small_tables(save, content, options, expected):
    assert read_table(save(content, "data.txt"), **options).to_pydict() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1;2\n1,250;2\n", "line 3: column 'a' holds '1,250'.*decimal="),
        ("a;b\n1.250;2\n", "line 2: column 'a' holds '1.250'.*decimal="),
        ("a,b\n1,1\n2,1\n\n#DIV/0!,1\n3,1\n4,1\n", "line 5: column 'a' holds '#DIV/0!'"),
        ("a,b\n1,2\n3\n", "line 3: the row has 1 cells"),
        ("1 2 3\n4 5\n6 7 8\n", "line 2: the row has 2 cells"),
        ("4 5\n1 2 3\n6 7 8\n", "line 1: the row has 2 cells"),
        ("0,1,2\n3,4,5\n", "header=True.*header=False"),
        ("a,a\n1,2\n", "several columns"),
        ("", "is empty"),
    ],
)
def test_mistakes_are_named(save, content, message, any_block_size):
    with pytest.raises(fm.InputError, match=message):
        read_table(save(content, "data.txt"))


def test_files_are_joined_by_name_and_typed_together(save):
    files = [save("a,b\n1,x\n", "1.csv"), save("B;A\ny;2.5\n", "2.csv")]
    assert read_table(files).to_pydict() == {"a": [1.0, 2.5], "b": ["x", "y"]}
    with pytest.raises(fm.InputError, match="earlier files lack: 'c'"):
        read_table([*files, save("a,b,c\n1,x,2\n", "3.csv")])


@pytest.mark.usefixtures("any_block_size")
def test_batches_make_up_the_table_and_keep_each_columns_kind(save):
    path = save("size,code,late\n" + "1.5,a,\n2,b,\n" * 100 + "3,7,tea\n" * 100)
    rows = [row for batch in read_batches(path, 1, header=True) for row in batch.to_pylist()]
    assert rows == read_table(path, header=True).to_pylist()
    assert rows[-1] == {"size": 3, "code": "7", "late": "tea"}


def test_columns_that_are_converted_together_keep_their_own_cells(save, monkeypatch):
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 1 << 9)
    rows = [[row, row / 4 + 0.125, -row, 2**60 + row, row + 0.5] for row in range(300)]
    rows[150][2], rows[200][4] = 0.5, None
    lines = [",".join("NA" if cell is None else str(cell) for cell in row) for row in rows]
    batches = read_batches(save("\n".join(["a,b,c,d,e", *lines])), 1)
    assert [list(row.values()) for batch in batches for row in batch.to_pylist()] == rows


@pytest.mark.parametrize("cell", ["tea", '"1,5"'])
def test_a_later_batch_cannot_change_what_a_column_of_numbers_means(save, monkeypatch, cell):
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 1 << 12)
    path = save("x,y\n" + "1.234,1\n" * 50_000 + f"{cell},1\n" * 50_000)
    with pytest.raises(fm.InputError, match="line 50002: column 'x'"):
        list(read_batches(path, 1 << 16))


def test_a_late_cell_in_hexadecimal_is_no_number(save):
    with pytest.raises(fm.InputError, match="'0x1F'"):
        read_table(save("x,y\n" + "1,2\n" * 500 + "0x1F,2\n"))


@pytest.mark.parametrize("n_errors", [1, 30])
def test_a_formulas_error_never_turns_numbers_into_text(save, n_errors):
    with pytest.raises(fm.InputError, match="line 4: column 'rate' holds '#DIV/0!'"):
        read_table(save("id,rate\n1,0.5\n2,0.25\n" + "3,#DIV/0!\n" * n_errors))


def test_a_column_may_be_named_for_one_of_its_values(save):
    table = read_table(save("words,links,spam\n12,3,spam\n80,0,ham\n9,5,spam\n", "mail.csv"))
    assert table.column_names == ["words", "links", "spam"]
    assert len(table) == 3


@pytest.mark.parametrize("again", ["name", "NAME", 0])
def test_a_column_may_be_asked_for_twice(save, again):
    names = ["a long name", "another long name", "a third"]
    path = save("name,n\n" + "".join(f"{name},1\n" for name in names))
    assert [one.to_pylist() for one in read_table(path, columns=["name", again])] == [names] * 2
