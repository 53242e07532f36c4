import csv
import io
import random
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from fastmine import InputError
from fastmine._threads import Pool
from fastmine.io import text as text_module
from fastmine.io.sources import Stream, open_files
from fastmine.io.text import EVERY_CELL, Text, TextBlock

BLANKS = " \t\n\v\f\r\x1a"


def tokenized(content, block_bytes, sep=",", n_fixed=EVERY_CELL, encoding="utf-8"):
    """Each row with the number of its first line."""
    with patch.object(text_module, "BLOCK_BYTES", block_bytes), Pool(1 + len(content) % 3) as pool:
        text = Text(Stream("f", io.BytesIO(content.encode(encoding))), encoding)
        text.pool = pool
        return [
            (int(line), row)
            for block in text.blocks(sep, n_fixed)
            for line, row in zip(
                block.lines_of(block.rows), block.to_lists(0, len(block)), strict=True
            )
        ]


def by_csv_module(content, sep=","):
    reader = csv.reader(io.StringIO(content, newline=""), delimiter=sep, skipinitialspace=True)
    rows, line = [], 1
    for row in reader:
        if any(cells := [cell.strip(BLANKS) for cell in row]):
            rows.append((line, cells))
        line = reader.line_num + 1
    return rows


@settings(max_examples=300)
@given(
    rows=st.lists(st.lists(st.text('ab ,;"\t\r\né漢', max_size=40), max_size=5), max_size=8),
    sep=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block_bytes=st.sampled_from([1, 2, 3, 7, 64, 65, 1 << 12]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gbk"]),
)
def test_what_the_csv_module_writes(rows, sep, line_end, quoting, block_bytes, encoding):
    content = ""
    for row in rows:
        csv.writer(line := io.StringIO(), delimiter=sep, quoting=quoting).writerow(row)
        content += line.getvalue().removesuffix("\r\n") + line_end
    assert tokenized(content, block_bytes, sep, encoding=encoding) == by_csv_module(content, sep)


def test_any_text_is_read_as_the_csv_module_does_or_has_a_bad_quote():
    chance, n_agreed = random.Random(0), 0
    for _ in range(1500):
        length = chance.choice([5, 20, 70, 200])
        content = "".join(chance.choices('ab ,"\r\né', [6, 6, 2, 4, 1, 1, 2, 1], k=length))
        block_bytes = chance.choice([3, 5, 63, 64, 1000])
        try:
            rows = tokenized(content, block_bytes)
        except InputError:
            strict = csv.reader(
                io.StringIO(content, newline=""), skipinitialspace=True, strict=True
            )
            with pytest.raises(csv.Error):
                list(strict)
        else:
            assert rows == by_csv_module(content), content
            n_agreed += 1
    assert n_agreed > 700


@pytest.mark.parametrize("sep", ",\t")
def test_long_runs_of_regular_rows_with_an_odd_cell_here_and_there(sep):
    regular = ["", "a", "12345", "é b é", '""', f'"a{sep} b"', f'"{"long " * 30}one"']
    odd = [
        " a",
        "a ",
        '" a"',
        '"a "',
        '"a""b"',
        'a"b',
        '"a"b',
        '"a" ',
        '"a\nb"',
        '"a\r\nb"',
        "a\rb",
    ]
    odd += ["\x1a", "\x01", "\n", f'"{sep}"', '"a\rb"', ' "a"']
    chance = random.Random(0)
    for cell in odd * 6:
        cells = [*chance.sample(regular, chance.choice([2, 7])) * 40, cell]
        rows = (sep.join(chance.choices(cells, k=chance.choice([2, 5, 30]))) for _ in range(25))
        content = chance.choice(["\n", "\r\n"]).join(rows)
        assert tokenized(content, chance.choice([700, 1 << 16]), sep) == by_csv_module(content, sep)


@given(st.text("ab1 \t\r\n", max_size=200), st.sampled_from([2, 7, 64, 1000]))
def test_a_space_splits_as_str_split_does(content, block_bytes):
    lines = enumerate(content.splitlines(), 1)
    expected = [(number, line.split()) for number, line in lines if line.split()]
    assert tokenized(content, block_bytes, " ", 0) == expected


def test_empty_cells_are_kept_only_in_the_fixed_columns():
    assert tokenized(",,a,,b,\n,,,\n", 100, n_fixed=1) == [(1, ["", "a", "b"])]


@given(st.lists(st.one_of(st.integers(0, 10**20).map(str), st.text("0189-./:a", max_size=10))))
def test_integers_are_those_that_print_the_same(cells):
    block = TextBlock.split([b"", *(f"x,{cell}\n".encode() for cell in cells)], ",", EVERY_CELL, 1)
    for row, cell in enumerate(cells):
        found = block.integers(block.rows[row : row + 1], 1)
        if not cell or (cell.isdecimal() and str(int(cell)) == cell and len(cell) <= 18):
            assert found.to_pylist() == [int(cell) if cell else None]
        else:
            assert found is None


@pytest.mark.parametrize("content", ['a\nb,"c\nd\n', 'a\nb,"7 inch\nc,"d"\n'])
def test_a_quote_never_swallows_lines(content):
    with pytest.raises(InputError, match="line 2: a cell opens a quote"):
        tokenized(content, 4)


def test_a_row_past_the_limit_is_refused_before_it_is_read_whole():
    class Endless(io.RawIOBase):
        def read(self, size):
            return np.full(size, ord("a"), np.uint8).tobytes()

    with pytest.raises(InputError, match=r"line 1: .* limit of 16 MiB"):
        list(Text(Stream("f", Endless()), "utf-8").blocks(","))


@pytest.mark.parametrize("block_bytes", [1, 5, 16])
@pytest.mark.parametrize("flaw", [b"", b"\xff", b"\xe6\xbc", b"\xed\xa0\x80", b"\xc0\xaf"])
def test_threads_check_a_file_as_python_does(tmp_path, monkeypatch, block_bytes, flaw):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr("fastmine.io.sources._HEAD_BYTES", 3)
    sound = ("é漢,a\n😀\nplain,text,only\nmore\n" * 4).encode()
    for at in range(0, len(sound) + 1, 4):
        (path := tmp_path / "x.csv").write_bytes(content := sound[:at] + flaw + sound[at:])
        for file in open_files(path):
            with Pool(3) as pool:
                text = Text(file.stream, "utf-8")
                text.pool = pool
                try:
                    expected = content.decode()
                except UnicodeDecodeError as error:
                    line = 1 + content.count(b"\n", 0, error.start)
                    with pytest.raises(InputError, match=f"line {line}: the text is not"):
                        list(text.blocks(","))
                else:
                    assert text.read().decode() == expected
