"""Options that several commands share."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from fastmine.cli.destinations import check_not_appended_to
from fastmine.errors import InputError

if TYPE_CHECKING:
    from fastmine.api.transactions import Transactions

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


# The value of an option that was given as "none". The library gets None.
NO_LIMIT = object()


class SectionedCommand(click.Command):
    """Lists its options under the headings of their bundles."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=26)


def bundle(name: str, *options: Decorator, section: str = "Options") -> Decorator:
    """Add `options` to a command, which gets those that were given as one dict called `name`.

    An option that was not given is left out, so that the library's defaults are the only ones.
    """

    def add(command: Command) -> Command:
        @wraps(command)
        def gather(**values: Any) -> Any:
            taken = {parameter.name: values.pop(parameter.name) for parameter in parameters}
            given = {
                key: None if value is NO_LIMIT else value
                for key, value in taken.items()
                if value not in (None, ())
            }
            return command(**values, **{name: given})

        decorated: Any = gather
        for option in reversed(options):
            decorated = option(decorated)
        parameters = decorated.__click_params__[-len(options) :]
        for parameter in parameters:
            parameter.section = section
        return decorated

    return add


def _separator(_context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if option.name == "item_sep" and (text or "").lower() == "none":
        return False
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)


def _bins(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """One choice for every column, or a dict from several `COLUMN=CHOICE`."""

    def choice(text: str) -> Any:
        if text.lower() == "none":
            return False
        try:
            return [float(edge) for edge in text.split(",") if edge] if "," in text else int(text)
        except ValueError:
            raise click.BadParameter(
                f"{text!r} is not a number, a list of edges or 'none'."
            ) from None

    pairs = [text.rpartition("=") for text in texts]
    if all(column for column, _, _ in pairs):
        return {column: choice(text) for column, _, text in pairs} or None
    if len(texts) > 1:
        raise click.BadParameter("give it once for all columns, or as COLUMN=BINS for each.")
    return choice(texts[0])


def _limit_threads(context: click.Context, _option: click.Parameter, n: int | None) -> int | None:
    """Set the default too, for the steps that have no option of their own."""
    if n is not None and n > 0:
        previous = os.environ.get("FASTMINE_NUM_THREADS", "")
        context.call_on_close(lambda: os.environ.update(FASTMINE_NUM_THREADS=previous))
        os.environ.update(FASTMINE_NUM_THREADS=str(n))
    return n


files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True)

threads_option = click.option(
    "--n-threads",
    type=int,
    metavar="N",
    callback=_limit_threads,
    help="Threads to use. Default: FASTMINE_NUM_THREADS, else all CPUs.",
)

TEXT_OPTIONS = (
    click.option(
        "--sep",
        metavar="TEXT",
        callback=_separator,
        help="The separator; also 'tab' or 'space'. Default: detected.",
    ),
    click.option(
        "--encoding", metavar="NAME", help="The encoding of every text file. Default: utf-8."
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns. Default: detected.",
    ),
    click.option(
        "--skip-rows", type=int, metavar="N", help="Title lines at the top. Default: detected."
    ),
    click.option("--decimal", metavar="CHAR", help="The decimal mark. Default: detected."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option(
        "--escape",
        metavar="CHAR",
        help='What stands before a quote inside quotes: " or \\. Default: detected.',
    ),
)

# For any table. The command gets `reading`.
text_options = bundle("reading", *TEXT_OPTIONS, section="Reading")

# For baskets. The command gets `reading`, to pass to `read_baskets`.
reading_options = bundle(
    "reading",
    click.option(
        "--basket",
        metavar="COLUMN",
        multiple=True,
        help="The column that identifies a basket. Repeat it for a compound key.",
    ),
    click.option("--item", metavar="COLUMN", help="The column of items."),
    click.option(
        "--by",
        metavar="COLUMN",
        multiple=True,
        help="Treat each group, such as a store, on its own. May be repeated.",
    ),
    click.option("--quantity", metavar="COLUMN", help="Keep only rows where this is above zero."),
    click.option("--weight", metavar="COLUMN", help="How many times each basket counts."),
    click.option("--value", metavar="COLUMN", help="What each line is worth, such as its revenue."),
    click.option("--customer", metavar="COLUMN", help="Whose each basket is."),
    click.option(
        "--layout",
        type=click.Choice(["auto", "baskets", "long", "onehot", "counts", "attributes"]),
        metavar="NAME",
        help="baskets, long, onehot, counts or attributes. Default: detected.",
    ),
    *TEXT_OPTIONS,
    click.option(
        "--skip-columns",
        type=int,
        metavar="N",
        help="Ids or counts before each line's items. Default: detected.",
    ),
    click.option(
        "--bare-rows",
        type=click.Choice(["keep", "skip"]),
        help="A one-hot table's rows of bare separators. Default: detected.",
    ),
    click.option(
        "--item-sep",
        metavar="CHAR",
        callback=_separator,
        help="The separator inside a cell that holds a whole basket, or 'none'. Default: detected.",
    ),
    click.option(
        "--known-items",
        metavar="ITEM",
        multiple=True,
        help="A label that is known to be an item, to settle a doubt. May be repeated.",
    ),
    click.option(
        "--bins",
        metavar="[COLUMN=]BINS",
        multiple=True,
        callback=_bins,
        help="For numeric attributes: how many bins, their edges (18,65 or just 18,), or 'none'.",
    ),
    click.option(
        "--merge-case", is_flag=True, default=None, help="Merge labels that differ only by case."
    ),
    section="Reading",
)


def source_of(files: Sequence[str]) -> Any:
    """What a reader takes for `files`, where `-` is standard input."""
    check_not_appended_to(files)
    if "-" not in files:
        return files[0] if len(files) == 1 else list(files)
    if len(files) > 1:
        raise click.UsageError("Standard input (-) cannot be read together with other files.")
    return sys.stdin.buffer


def read_mapping(
    path: str, columns: Sequence[str] | None, reading: dict[str, Any], flag: str
) -> Any:
    """Two columns of a product table, read in the encoding of the baskets. `flag` names them."""
    from fastmine.io.tables import read_table

    encoding = reading.get("encoding", "utf-8")
    table = read_table(source_of([path]), columns=columns, text=True, encoding=encoding)
    if table.num_columns != 2:
        raise InputError(
            f"{path} has the columns {table.column_names}. Name that of the items and then the "
            f"other with {flag}."
        )
    return table


def read_baskets(
    files: Sequence[str], reading: dict[str, Any], n_threads: int | None = None
) -> "Transactions":
    """The baskets in `files`, given the `reading_options`.

    An export that failed often leaves only a header, and that must not replace a good output.
    """
    import fastmine

    baskets = fastmine.read_transactions(source_of(files), **reading, n_threads=n_threads)
    if not baskets.n_entries:
        raise InputError("The input is empty: no basket in it has an item.")
    return baskets
