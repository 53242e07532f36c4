"""The `fastmine` command.

Every command's module is imported here, so those import NumPy, Arrow and the library inside their
functions. A command raises the library's errors and warnings as they are: they are worded here.
"""

import errno
import gc
import io
import os
import sys
import warnings
from contextlib import suppress
from typing import Any, NoReturn

import click

from fastmine import __version__
from fastmine._signals import unwinding_on_termination
from fastmine.cli import bench, compare, describe, itemsets, models, pairs, recommend, rules, warmup
from fastmine.cli.messages import as_flags, note
from fastmine.cli.progress import announcing_compiles
from fastmine.cli.unattended import with_flags
from fastmine.errors import DataWarning, FastmineError, TooManyResults

_MISTAKE = 2
_TOO_MANY_RESULTS = 3
# As a shell reports death by a signal: 128 and the signal's number.
_INTERRUPTED = 130
_PIPE_CLOSED = 141

_COMMANDS = (
    *(itemsets.itemsets, rules.rules, pairs.partners, pairs.substitutes),
    *(describe.describe, recommend.recommend, compare.compare),
    *(models.fit, models.predict, bench.bench, warmup.warmup),
)


class _Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Run as the whole process.

        Imports make many objects and little garbage, so Python's collector is held back while
        they run and as the process ends.
        """
        gc.set_threshold(200_000)
        sys.set_int_max_str_digits(0)  # A count of itemsets can have thousands.
        for name in ("stdin", "stdout", "stderr"):
            if getattr(sys, name) is None:  # A scheduler may have closed it.
                setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a label's letters.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().__call__(*arguments, **options)
        finally:
            gc.freeze()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> None:
        def worded(message: object) -> str:
            return as_flags(str(message), self.get_command(ctx, ctx.invoked_subcommand or ""))

        def fail(message: object, status: int) -> NoReturn:
            note(worded(message), kind="Error")
            ctx.exit(status)

        def show_warning(message: object, *_: Any, **__: Any) -> None:
            note(" ".join(worded(message).splitlines()), kind="Note")

        try:
            with warnings.catch_warnings(), announcing_compiles(), unwinding_on_termination(_exit):
                warnings.showwarning = show_warning
                super().invoke(ctx)
                sys.stdout.flush()
        except TooManyResults as error:
            fail(error, _TOO_MANY_RESULTS)
        except FastmineError as error:
            fail(error, _MISTAKE)
        except DataWarning as warning:
            fail(f"{warning} With --strict, this is an error.", _MISTAKE)
        except KeyboardInterrupt:
            note("Interrupted.")
            ctx.exit(_INTERRUPTED)
        except OSError as error:
            _discard_output()
            # Windows reports a closed pipe as an invalid argument.
            is_pipe = os.name == "nt" and error.errno == errno.EINVAL and not error.filename
            if is_pipe or isinstance(error, BrokenPipeError):
                ctx.exit(_PIPE_CLOSED)
            place = f"{error.filename}: " if error.filename else ""
            fail(f"{place}{error.strerror or error}.", _MISTAKE)
        except MemoryError:
            fail("There is not enough memory for this job.", 1)


def _exit(signal_number: int) -> NoReturn:
    sys.exit(128 + signal_number)


def _discard_output() -> None:
    """Keep Python from failing a second time when it flushes standard output at exit."""
    with suppress(OSError):
        descriptor = sys.stdout.fileno()
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


@click.group(
    "fastmine",
    cls=_Commands,
    commands=[with_flags(command) for command in _COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="fastmine")
def main() -> None:
    """Frequent itemsets, association rules and linear models.

    A flag means what its Python option does: --min-support is min_support=. A SHARE is a fraction
    (0.01) or a percentage (1%). FILE is a file, a folder, a quoted pattern or -, and several are
    read as one.

    A terminal gets a table of the best rows: 20, or 3 for each group up to 60, or what --head or
    --top-k asks for. A pipe gets all rows as CSV. Notes and progress go to standard error.

    \b
    Start with:
      fastmine rules baskets.csv
      fastmine rules orders.csv --basket order_id --item sku -o rules.xlsx
    """
