"""A text file or a workbook, at the line where its rows start."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastmine.errors import InputError
from fastmine.io.account import Account
from fastmine.io.read_options import TextOptions, names_among
from fastmine.io.sample import SAMPLE_BYTES
from fastmine.io.sources import File
from fastmine.io.text import Text
from fastmine.io.workbooks import sheet_as_csv

_NOT_DELIMITED = {
    rb"```": "starts with a Markdown code fence (```). Remove the fences.",
    rb"(?i)\s*<(!doctype|\?xml|html|head|meta|style|table)[\s>]": (
        "is HTML or XML. Download the data itself, or save the table as CSV or .xlsx."
    ),
    rb"version https://git-lfs\.": "is a Git LFS pointer. Fetch the file with `git lfs pull`.",
}


def open_text(
    file: File, options: TextOptions, wanted: Sequence[Any], account: Account
) -> tuple[Text, TextOptions]:
    """The text, and `options` with the separator that it declares. `wanted` are its columns."""
    if file.format == "workbook":
        text = Text(sheet_as_csv(file, options, names_among(wanted), account), "utf-8", '"')
        options = replace(options, sep=",")
    else:
        text = Text(file.stream, options.encoding, options.escape)
    text.skip_to(1 + int(options.skip_rows or 0))
    head = text.peek(SAMPLE_BYTES)
    if re.match(rb"(?s)\0?([^\0]\0){4}", head):
        raise InputError(
            f"{text.name} is not {options.encoding} text: every other byte is zero. Name its "
            "encoding with encoding=, such as utf-16-le."
        )
    for start, fault in _NOT_DELIMITED.items():
        if re.match(start, head):
            raise InputError(f"{text.name} {fault}")
    if declared := re.match(rb'"?sep=([\t -!#-~])"?\r?[\r\n]', head):  # Written for Excel.
        text.skip_to(text.line + 1)
        options = replace(options, sep=options.sep or declared[1].decode())
    return text, options
