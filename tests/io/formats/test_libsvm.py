import io

import pytest

import fastmine as fm
from fastmine.io.tables import read_table

TEXT = "# a note\n+1 qid:7 1:0.5 3:1 # another: here\n-1\n\n-1 0:2e3\t4:-.25"


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("name", ["a9a", "data.txt", "data.libsvm"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_row_has_its_label_and_its_indices_as_written(save, name, ending):
    rows = read_table(save(TEXT.replace("\n", ending), name)).to_pylist()
    assert [row["label"] for row in rows] == [1, -1, -1]
    pairs = [[tuple(entry.values()) for entry in row["features"]] for row in rows]
    assert pairs == [[(1, 0.5), (3, 1)], [], [(0, 2000), (4, -0.25)]]


def test_a_line_longer_than_what_is_looked_at_first():
    line = "2.5 " + " ".join(f"{index}:1e-3" for index in range(1, 5000))
    (row,) = read_table(io.StringIO(line)).to_pylist()
    assert (row["label"], len(row["features"])) == (2.5, 4999)


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("line", ["1 2:1 1:1", "1 2:", "1,2 1:1", "yes 1:1", f"1 {2**70}:1", "1 3"])
def test_a_fault_names_its_line(save, line):
    with pytest.raises(fm.InputError, match="line 21: a LIBSVM row"):
        read_table(save("1 1:1\n" * 20 + f"{line}\n1 1:1\n", "data.svm"))


def test_it_is_not_taken_for_baskets_nor_are_tables_taken_for_it(read, save):
    with pytest.raises(fm.InputError, match=r"LIBSVM.*sep=' '"):
        read("1 2:30 3:45\n2 2:30\n", "data.txt")
    assert read("1 2:30 3:45\n2 2:30\n", "data.txt", sep=" ", skip_columns=0)[1] == ["2", "2:30"]
    for text, name in [("1\t10:30\n2\t11:45\n", "a.tsv"), ("2024-01-05\t10:30\n" * 2, "a.txt")]:
        assert read_table(save(text, name), header=False)["column_1"][0].as_py() == "10:30"
