"""Naming the options that settle a doubt, so that they can be pasted into a call."""

from typing import Any

from fastmine.errors import InputError

Hint = tuple[dict[str, Any], str]  # Options, and the case in which they are right.


def spelt(options: dict[str, Any]) -> str:
    """Such as `sep=';', header=True`."""
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def advice(*hints: Hint) -> str:
    """One sentence with each hint, the likeliest first."""
    return f"Give {'; or '.join(f'{spelt(options)} if {case}' for options, case in hints)}."


def doubt(seen: str, *hints: Hint) -> InputError:
    """The refusal of a file that has more than one plausible reading."""
    return InputError(f"{seen} {advice(*hints)}")
