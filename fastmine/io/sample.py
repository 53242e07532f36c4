"""The first rows of a file, from which its reading is decided."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fastmine.io.text import EVERY_CELL, MAX_LINE_BYTES, Text, TextBlock, cleaned

Row = list[str]

SAMPLE_BYTES = 1 << 15
SAMPLE_ROWS = 300
MAX_TITLE_ROWS = 100
COLUMNS_JUDGED = 50

_ENOUGH_ROWS = 12


@dataclass(frozen=True)
class Sample:
    """Rows that are not blank, split at `sep`."""

    name: str
    rows: list[Row]
    sep: str = ""
    lines: list[int] = field(default_factory=list)  # Where each row starts, and then the next.
    is_whole: bool = False
    header: Row = field(default_factory=list)  # If the rows are those below it.

    @cached_property
    def names(self) -> list[str]:
        """A name for each column, from the header or else from its position."""
        blanks = [""] * (max(map(len, self.rows), default=0) - len(self.header))
        return [name or f"column_{at}" for at, name in enumerate(self.header + blanks)]

    @cached_property
    def width(self) -> int:
        """The number of columns, or 0 if the rows are ragged."""
        length, count = Counter(map(len, self.rows)).most_common(1)[0]
        extents = (extent(row) for row in self.rows if len(row) == length)
        return max(extents) if count >= 0.9 * len(self.rows) else 0

    @property
    def is_empty(self) -> bool:
        return self.is_whole and not self.rows

    @property
    def but_last(self) -> "Sample":
        return replace(self, rows=self.rows[:-1])

    def line(self, at: int) -> str:
        """A row as a message quotes it."""
        return repr(self.sep.join(filter(None, self.rows[at]))[:60])

    def gap_below(self, at: int) -> bool:
        return at + 1 < len(self.rows) and self.lines[at + 1] > self.lines[at] + 1

    def column(self, at: int) -> list[str]:
        return [row[at] if at < len(row) else "" for row in self.rows]

    def items(self, n_leading: int = 0) -> list[Row]:
        """Each row's cells after the leading ones, without those that are empty."""
        return [list(filter(None, row[n_leading:])) for row in self.rows]

    @cached_property
    def cells(self) -> Counter[str]:
        return Counter(cell for row in self.rows for cell in row if cell)

    @cached_property
    def share_split(self) -> float:
        """The share of rows with several cells. A tab at the end of a line splits nothing."""
        rows = self.items() if self.sep == "\t" else self.rows
        return sum(len(row) > 1 for row in rows) / max(len(rows), 1)

    @cached_property
    def regularity(self) -> float:
        """The share of rows that have the commonest number of cells above one."""
        widths = Counter(len(row) for row in self.rows if len(row) > 1)
        return max(widths.values(), default=0) / max(len(self.rows), 1)


def take_sample(
    text: Text, sep: str, keeps_bare_rows: bool = False, most_rows: int = SAMPLE_ROWS
) -> Sample:
    size = SAMPLE_BYTES
    while True:
        head = text.peek(size)
        has_escapes = text.quoting.has_escapes(head, sep)
        block = TextBlock.split(
            [head], sep, n_fixed_in_table(sep), text.line, keeps_bare_rows, has_escapes
        )
        is_last = len(head) < size
        if is_last or len(block) >= _ENOUGH_ROWS or size > (1 << 20 if block else MAX_LINE_BYTES):
            break
        size *= 4
    n_rows = min(len(block), most_rows)
    starts = [*block.cells.lines[: min(len(block), n_rows + 1)].tolist(), block.n_lines]
    lines = [text.line + start for start in starts[: n_rows + 1]]
    is_whole = is_last and block.n_bytes == len(head) and n_rows == len(block)
    return Sample(text.name, block.to_lists(0, n_rows), sep, lines, is_whole)


def n_fixed_in_table(sep: str) -> int:
    """Spaces align a table, so between two of them there is no cell."""
    return 0 if sep == " " else EVERY_CELL


def extent(row: Row) -> int:
    """The number of cells up to the last one that is not empty."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def are_distinct(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)


def row_naming(names: Sequence[str], rows: list[Row]) -> int | None:
    """The first row that holds all of `names`, in any letter case."""
    wanted = {cleaned(name).strip().casefold() for name in names}
    top = enumerate(rows[:MAX_TITLE_ROWS] if wanted else ())
    return next((at for at, row in top if wanted <= set(map(str.casefold, row))), None)
