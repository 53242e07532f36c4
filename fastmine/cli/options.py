"""Options that several commands share."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from fastmine.data.transactions import Transactions

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def bundle(name: str, *options: Decorator) -> Decorator:
    """Add `options` to a command, which gets those that were given as one dict called `name`.

    An option that was not given is left out, so that the library's defaults are the only ones.
    """

    def add(command: Command) -> Command:
        @wraps(command)
        def gather(**values: Any) -> Any:
            taken = {key: values.pop(key) for key in keys}
            given = {key: value for key, value in taken.items() if value not in (None, ())}
            return command(**values, **{name: given})

        decorated: Any = gather
        for option in reversed(options):
            decorated = option(decorated)
        keys = [parameter.name for parameter in decorated.__click_params__[-len(options) :]]
        return decorated

    return add


def _separator(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)


def _columns(_context: click.Context, _option: click.Parameter, names: tuple[str, ...]) -> Any:
    return names[0] if len(names) == 1 else list(names) or None


files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True)

threads_option = click.option(
    "--n-threads", type=int, metavar="N", help="Threads to use. Default: all CPUs."
)

TEXT_OPTIONS = (
    click.option(
        "--sep",
        metavar="CHAR",
        callback=_separator,
        help="The separator; also 'tab' or 'space'. Default: detected.",
    ),
    click.option("--encoding", metavar="NAME", help="The text encoding. Default: utf-8."),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns. Default: detected.",
    ),
)

# For any table. The command gets `reading`.
text_options = bundle("reading", *TEXT_OPTIONS)

# For baskets. The command gets `reading`, to pass to `read_baskets`.
reading_options = bundle(
    "reading",
    click.option(
        "--basket",
        metavar="COLUMN",
        multiple=True,
        callback=_columns,
        help="The column that identifies a basket. Repeat it for a compound key.",
    ),
    click.option("--item", metavar="COLUMN", help="The column of items."),
    click.option(
        "--by",
        metavar="COLUMN",
        multiple=True,
        callback=_columns,
        help="Treat each group, such as a store, on its own. May be repeated.",
    ),
    click.option("--quantity", metavar="COLUMN", help="Keep only rows where this is above zero."),
    click.option("--weight", metavar="COLUMN", help="How many times each basket counts."),
    click.option(
        "--layout",
        type=click.Choice(["auto", "baskets", "long", "onehot", "attributes"]),
        metavar="NAME",
        help="baskets, long, onehot or attributes. Default: detected.",
    ),
    *TEXT_OPTIONS,
)


def source_of(files: Sequence[str]) -> Any:
    """What a reader takes for `files`, where `-` is standard input."""
    if "-" not in files:
        return files[0] if len(files) == 1 else list(files)
    if len(files) > 1:
        raise click.UsageError("Standard input (-) cannot be read together with other files.")
    return sys.stdin.buffer


def read_baskets(files: Sequence[str], reading: dict[str, Any]) -> "Transactions":
    """The baskets in `files`, given the `reading_options`."""
    import fastmine

    return fastmine.read_transactions(source_of(files), **reading)
