"""What the command line says on standard error."""

import ast
import logging
import re
import shutil
import sys
from contextlib import suppress
from textwrap import TextWrapper

import click

from fastmine._text import inert

LOG = logging.getLogger("fastmine")  # Its level is that of --verbose and --quiet.

_COLOURS = {"Error": "red", "Note": "yellow"}
_CLEAR_LINE = "\r\x1b[K"

_COMMAND_FOR = {
    "read_itemsets": "fastmine.read_itemsets in Python",
    "read_rules": "`fastmine recommend`, or fastmine.read_rules in Python",
    "count_itemsets": "`fastmine itemsets --count`",
    "stream_itemsets": "`fastmine itemsets --max-results none -o FILE`",
}

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_MENTION = re.compile(
    rf"""
    (?<!\w){_QUOTED}                       # The user's own text, which is left alone.
    | (?<![\w/\\.-]) `? (?P<name>[a-z][a-z0-9_]*|C)
      (?: (?P<equals>=) (?P<value>{_QUOTED}|\[(?:{_QUOTED}|[^]])*+\]|\.\.\.|-?\w+(?:[.-]\w+)*)? )?
      `? (?![\w/\\=]|\.\w)
      (?(value) (?:,(?=\ [a-z_]+=\S))? )   # A comma stands between arguments, but not flags.
    """,
    re.VERBOSE,
)


def is_quiet() -> bool:
    return LOG.level > logging.WARNING


def note(text: str, *, kind: str | None = None) -> None:
    """Print `text` on standard error, over any progress bar."""
    if is_quiet() and kind != "Error":
        return
    lead = click.style(f"{kind}: ", fg=_COLOURS[kind], bold=True) if kind else ""
    lines = [inert(line) for line in text.split("\n")]
    if sys.stderr.isatty():
        lead, width = _CLEAR_LINE + lead, shutil.get_terminal_size().columns - len("Error: ")
        whole_words = TextWrapper(max(width, 20), break_long_words=False, break_on_hyphens=False)
        lines = list(map(whole_words.fill, lines))
    click.echo(lead + "\n".join(lines), err=True)


def counted(number: int, noun: str) -> str:
    """Such as "1 rule" and "5,668 rules"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_flags(message: str, command: click.Command | None) -> str:
    """`message` with the Python names of `command`'s options spelled as its flags."""
    parameters = command.params if command else []
    options = {option.name: option for option in parameters if isinstance(option, click.Option)}

    def respell(mention: re.Match[str]) -> str:
        name = mention["name"]
        if name not in options:
            return _COMMAND_FOR.get(name, mention[0])
        is_subject = mention.start() == 0 and message.startswith(" must ", mention.end())
        if not (mention["equals"] or "_" in name or is_subject):
            return mention[0]  # An ordinary word, such as "item".
        return _spelled(options[name], mention["value"])

    return _MENTION.sub(respell, message)


def _spelled(option: click.Option, value: str | None) -> str:
    flag = max(option.opts, key=len)
    if option.is_flag and value == "False":
        return option.secondary_opts[0] if option.secondary_opts else f"no {flag}"
    if value is None or option.is_flag:
        return flag
    if value.startswith("["):
        parts = re.findall(rf"{_QUOTED}|\d+", value)
        return " ".join(_spelled(option, part) for part in parts) or flag
    if value[0] not in "'\"":
        return f"{flag} {'none' if value in ('None', 'False') else value}"
    with suppress(SyntaxError):
        value = ast.literal_eval(value)
    word = "tab" if value == "\t" else value
    is_plain = re.fullmatch(r"[\w.-]+", word)
    return f"{flag} {word}" if is_plain else "{} '{}'".format(flag, word.replace("'", r"'\''"))
