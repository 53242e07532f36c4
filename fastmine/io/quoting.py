"""How a text writes a quote inside quotes: doubled, or after a backslash as Spark does."""

import re
from dataclasses import dataclass

from fastmine.io.hints import doubt

_DOUBLED, _ESCAPED = rb'(?:[^"]|"")*+', rb'(?:[^"\\]|\\.)*+'  # The text between two quotes.
_LINE_WITH_ESCAPE = re.compile(rb'(?<![^\r\n])[^\r\n]*?\\"[^\r\n]*+(?=[\r\n])')
_QUOTED_ESCAPE = re.compile(rb'"[^"\r\n]*?\\["\\]')


@dataclass
class Quoting:
    escape: str | None  # None until the caller or the text has settled it.
    _had_backslashes: bool = False  # Which were read as text, and would have been escapes.

    def has_escapes(self, text: bytes, sep: str) -> bool:
        return self.escape == "\\" if self.escape else bool(_first_escaped_line(text, sep))

    def settle(self, text: bytes, sep: str, name: str, first_line: int) -> None:
        """Heed a line that only escapes explain, unless rows that are read already would change."""
        if self.escape or b"\\" not in text:
            return
        line = _first_escaped_line(text, sep)
        if line is None:
            whole_lines = text[: max(text.rfind(b"\n"), text.rfind(b"\r")) + 1]
            self._had_backslashes |= bool(_QUOTED_ESCAPE.search(whole_lines))
        elif _is_well_quoted(line[0], sep, _ESCAPED) and not self._had_backslashes:
            self.escape = "\\"
        else:
            number = first_line + text.count(b"\n", 0, line.start())
            raise doubt(
                f"{name}, line {number}: a backslash stands before a quote.",
                ({"escape": "\\"}, "it escapes the quote, as in Spark's files"),
                ({"escape": '"'}, "it is part of the text"),
            )


def _first_escaped_line(text: bytes, sep: str) -> re.Match[bytes] | None:
    """The first line with a backslash before a quote, that doubled quotes do not explain."""
    lines = _LINE_WITH_ESCAPE.finditer(text) if b'\\"' in text else ()
    return next((line for line in lines if not _is_well_quoted(line[0], sep, _DOUBLED)), None)


def _is_well_quoted(line: bytes, sep: str, inside: bytes) -> bool:
    mark = re.escape(sep.encode())
    cell = rb'(?: *"%s" *?|(?! *")(?:(?!%s).)*+)' % (inside, mark)
    return bool(re.fullmatch(rb"(?:%s%s)*+%s" % (cell, mark, cell), line.rstrip()))
