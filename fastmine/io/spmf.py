"""The dialects of SPMF's files, as plain lines of numbered items."""

import re

from fastmine.errors import InputError
from fastmine.io.account import Account

_NAMES = rb"(?m)^@(CONVERTED_FROM_|ITEM=)"
_NOTE = rb"(?m)^[@#%].*\n"
# Each dialect is known by its first line, so that no later line changes the reading.
_TERMINATED = rb"[\w<][\w <>\[\]()-]* -1( +-2.*)?"
_WITH_UTILITIES = rb"(?!\d*( \d)?\d:\d\d:\d\d$)\d+( +\d+)*:-?[\d.]+:[-\d. ]+(:\d+)?"  # Not a time.
_REFUSED = {
    "patterns that were mined already": rb".* #[A-Z-]{3,}: ?[\d\[].*",
    "items with probabilities": rb"(\d+\([\d.]+\) *)+",
    "events with their times": rb"\d+( \d+)+\|\d+",
}
# But for a sequence with no terminator, which any line may show. A table of signs is none.
_UNTERMINATED = rb"(?m)^\d[\d ]* -1 (?![01]\b)\d[\d -]*$"
_SEQUENCE = rb"-[123] +[^-\s]|[<\[]\d"


def is_spmf(head: bytes, has_dialects: bool) -> bool:
    head = _with_line_feeds(head)
    dialects = (_TERMINATED, _WITH_UTILITIES, *_REFUSED.values()) if has_dialects else ()
    line = _first_line(re.sub(_NOTE, b"", head))
    is_marked = re.search(_NAMES, head) or (
        has_dialects and b" -1 " in head and re.search(_UNTERMINATED, head)
    )
    return bool(is_marked) or any(re.fullmatch(one, line) for one in dialects)


def plain_lines(name: str, content: bytes, account: Account) -> tuple[bytes, dict[str, str]]:
    """The baskets, and the names from `@ITEM=1=apple` lines, which may stand anywhere."""
    content = _with_line_feeds(content)
    names = dict(re.findall(rb"(?m)^@ITEM=\s*(\d+)\s*=(.*)", content))
    content = re.sub(_NOTE, b"", content)
    line = _first_line(content)
    refused = [what for what, dialect in _REFUSED.items() if re.fullmatch(dialect, line)]
    if refused or re.search(_SEQUENCE, content):
        what = refused[0] if refused else "sequences, whose order a basket cannot hold"
        raise InputError(f"{name} is a file of SPMF's with {what}. It does not hold baskets.")

    account.found(name, "SPMF's baskets")
    if re.fullmatch(_WITH_UTILITIES, line):
        content, n_lines = re.subn(rb":.*", b"", content)
        warning = f"{name} has SPMF's utilities after its colons. Only the items were read."
        account.skipped("lines whose utilities were left out", n_lines, warning)
    elif re.fullmatch(_TERMINATED, line):
        content, n_lines = re.subn(rb"-1(?<!\S-1)( +-2)?[ \t]*\n", b"\n", content)
        account.skipped("terminators left out", n_lines)
        if n_lines < len(content.strip().splitlines()):
            account.warn(f"{name}: only some lines end in -1. Give item_sep=False if it is data.")
    return content, {number.decode(): label.decode() for number, label in names.items()}


def _first_line(text: bytes) -> bytes:
    return text.lstrip().partition(b"\n")[0].rstrip()


def _with_line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
