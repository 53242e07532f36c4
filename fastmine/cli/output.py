"""Where a command's rows go: to files, down a pipe, or into a table on the terminal."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fastmine.cli.destinations import check_destination
from fastmine.cli.messages import counted, note
from fastmine.cli.options import Decorator, bundle, read_mapping
from fastmine.cli.table import print_table
from fastmine.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from fastmine.api.result import Result

AnyResult = TypeVar("AnyResult", bound="Result")

SCREEN_ROWS = 20
_LEAST_FOR_A_GROUP = 3
_UNSHOWN = ("antecedent_count", "consequent_count")
_BINARY_FORMATS = ("parquet", "arrow", "xlsx")

format_option = click.option(
    "--format",
    type=click.Choice(["table", "csv", "jsonl", "dat", *_BINARY_FORMATS, "html"]),
    metavar="NAME",
    help="table, or an extension such as jsonl. "
    "Default: that of -o, else a table on a terminal, else csv.",
)


def output_options(extensions: str, *more: Decorator) -> Decorator:
    """The command gets `output`, the fields of an `Output`."""
    return bundle(
        "output",
        click.option(
            "-o",
            "--output",
            "paths",
            metavar="FILE",
            multiple=True,
            help=f"Write {extensions}, to a path or a URI. May be repeated.",
        ),
        format_option,
        *more,
        click.option(
            "--relabel",
            metavar="FILE",
            help="Name the items from a table of ids and names. Other flags still take the ids.",
        ),
        click.option(
            "--relabel-columns",
            nargs=2,
            metavar="OLD NEW",
            help="Its columns of ids and of names, if it has more than two.",
        ),
        section="Output",
    )


def order_options(default: str) -> tuple[Decorator, ...]:
    return (
        click.option(
            "--sort",
            metavar="COLUMN",
            multiple=True,
            help="Put the best rows first. Repeat it to break ties.",
        ),
        click.option(
            "--head",
            type=click.IntRange(0),
            metavar="N",
            help=f"Keep the best N rows of each group, by --sort or else by {default}.",
        ),
    )


@dataclass(frozen=True)
class Output:
    paths: Sequence[str] = ()
    format: str | None = None
    sort: Sequence[str] = ()
    head: int | None = None
    per: Any = None
    relabel: str | None = None
    relabel_columns: Sequence[str] | None = None
    title: str | None = None
    shows_all: bool = False  # The rows were asked for by number, so a terminal gets every one.

    @property
    def is_table(self) -> bool:
        return self.format == "table" or (
            not self.format and not self.paths and sys.stdout.isatty()
        )

    @property
    def keeps_rows_as_found(self) -> bool:
        """Whether each row can be written and forgotten."""
        changes_rows = self.sort or self.head is not None or self.relabel
        return not (changes_rows or self.is_table or len(self.paths) > 1)

    def ranking(self, default: str) -> str:
        """The column that "best" goes by."""
        return self.sort[0] if self.sort else default

    def check(self, inputs: Iterable[str], *, reports: bool = False) -> None:
        """Refuse now what would fail, or do harm, once the work is done."""
        from fastmine.io.targets import extension_of, format_of
        from fastmine.io.writers import FORMATS

        formats = (*FORMATS, "html") if reports else FORMATS
        if self.per and self.head is None:
            raise InputError("--per needs --head, the number of rules to keep for each.")
        if self.relabel_columns and not self.relabel:
            raise InputError("--relabel-columns needs the file that has them, as --relabel FILE.")
        if not self.paths and self.format in _BINARY_FORMATS and sys.stdout.isatty():
            raise InputError(f"A terminal cannot show {self.format}. Write it with -o FILE.")
        for path in self.paths:
            if path == "-":
                raise InputError("To write to standard output, leave out -o. See also --format.")
            if self.format and extension_of(path) in set(formats) - {self.format}:
                raise InputError(f"--format {self.format} contradicts the extension of -o.")
            check_destination(path, [*inputs, *filter(None, [self.relabel])])
        written = [format_of(target, formats, format) for target, format in self._targets()]
        if self.title and "html" not in written:
            raise InputError("--title is the heading of a report. Write one with -o report.html.")

    def product_names(self, reading: dict[str, Any]) -> "pa.Table | None":
        if not self.relabel:
            return None
        return read_mapping(
            self.relabel, self.relabel_columns, reading, "--relabel-columns OLD NEW"
        )

    def arranged(self, result: AnyResult, best_by: str) -> AnyResult:
        """`result` after `--sort` and `--head`."""
        if self.sort or self.head is not None:
            result = result.sort(self.sort or best_by)
        return result if self.head is None else result.head(self.head, per_group=True, per=self.per)

    def send(self, result: Any, noun: str, best_by: str, *, total: int) -> None:
        """Write or show `result`, which is what `arranged` left of `total` rows."""
        from fastmine.io.targets import all_or_none, extension_of

        if self.is_table:
            self._show(result, noun, best_by, total=total)
        with all_or_none():
            for target, format in self._targets():
                if (format or extension_of(target)) == "html":
                    title = {"title": self.title} if self.title else {}
                    result.report(target, rank_by=self.ranking(best_by), **title)
                else:
                    result.write(target, format=format)
        for path in self.paths:
            note_written(counted(len(result), noun), path)

    def stream(
        self, schema: "pa.Schema", batches: Iterable[Any], noun: str, n_threads: int | None
    ) -> int:
        """Write `batches`, which several files go through again, and give the number of rows."""
        from fastmine.io.targets import all_or_none
        from fastmine.io.writers import write_batches

        with all_or_none():
            for target, format in self._targets():
                n_rows = write_batches(schema, batches, target, format=format, n_threads=n_threads)
        for path in self.paths:
            note_written(counted(n_rows, noun), path)
        return n_rows

    def _targets(self) -> list[tuple[Any, str | None]]:
        """Each place to write, with its format unless its extension says."""
        if self.paths:
            return [(path, self.format) for path in self.paths]
        return [] if self.is_table else [(sys.stdout.buffer, self.format or "csv")]

    def _show(self, result: "Result", noun: str, best_by: str, *, total: int) -> None:
        from fastmine.data.spelling import columns_of

        best_by = self.ranking(best_by)
        shown = result.sort(self.sort or best_by)
        n_groups = len(result.origin.groups or [0])
        if self.head is None and not self.shows_all:
            share = max(SCREEN_ROWS // n_groups, _LEAST_FOR_A_GROUP)
            shown = shown.head(share, per_group=True).head(_LEAST_FOR_A_GROUP * SCREEN_ROWS)
        else:
            shown = shown.head(len(shown), per_group=True)
        columns = columns_of(shown.to_arrow())
        columns = {name: columns[name] for name in columns if name not in _UNSHOWN}
        if "p_adjusted" in columns:
            del columns["p_value"]
        columns.setdefault(best_by, shown.column(best_by).tolist())
        print_table(columns, labels=result.by)

        summary = f"{counted(total, noun)} from {counted(result.n_transactions, 'basket')}"
        summary += f" in {counted(n_groups, 'group')}." if result.by else "."
        if len(shown) < total:
            summary += f" These are the best by {best_by}"
            summary += "; -o FILE saves all." if self.head is None else "."
        click.echo(summary)


def note_written(what: str, path: str) -> None:
    from fastmine.io.targets import name_of

    note(f"Wrote {what} to {name_of(path)}")
