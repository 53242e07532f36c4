"""Telling the caller how the input was read, and what was left out of it."""

import logging
from collections import Counter
from dataclasses import dataclass, field

from fastmine.errors import warn

read_log = logging.getLogger("fastmine.read")
summary_log = logging.getLogger("fastmine.read.summary")  # One line for each call.

_MOST_FORMS = 2


@dataclass
class Account:
    """What the readers of one call have to tell. Only the thread that is reading writes to it."""

    counts: Counter[str] = field(default_factory=Counter)  # By phrase, as in `cleaned`.
    _dropped: dict[str, None] = field(default_factory=dict)
    _files: list[str] = field(default_factory=list)
    _forms: dict[str, None] = field(default_factory=dict)
    _warnings: dict[str, str] = field(default_factory=dict)

    def found(self, name: str, form: str) -> None:
        """The file `name` is read in this form, such as "Parquet"."""
        read_log.info("%s: %s", name, form)
        self._files.append(name)
        self._forms[form] = None

    def skipped(self, phrase: str, count: int, warning: str = "") -> None:
        """Count what is left out. What could have been data comes with a `warning`."""
        if count:
            self.counts[phrase] += int(count)
        if count and warning:
            self.warn(warning, phrase)

    def dropped(self, phrase: str, count: int) -> None:
        """Count lines that are left out though they are not blank, and no option asked for it."""
        self.skipped(phrase, count)
        if count:
            self._dropped[phrase] = None

    def warn(self, message: str, kind: str = "") -> None:
        """Have a `DataWarning` given at the end. Of each `kind`, only the first is."""
        self._warnings.setdefault(kind or message, message)

    def close(self, number: int, noun: str, cleaned: dict[str, int]) -> None:
        """Give the warnings, and log the line that sums the reading up."""
        for message in self._warnings.values():
            warn(message)
        files = self._files[0] if len(self._files) == 1 else f"{len(self._files):,} files"
        forms = [*self._forms][:_MOST_FORMS] + ["and more"] * (len(self._forms) > _MOST_FORMS)
        changes = "".join(f"; {phrase}: {count:,}" for phrase, count in cleaned.items())
        result = f"{number:,} {noun}{'' if number == 1 else 's'}"
        line = f"Read {result} from {files} as {'; '.join(forms)}{changes}."
        summary_log.info("%s", line, extra={"dropped": [*self._dropped]})
