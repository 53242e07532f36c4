"""Checks that the searches and `association_rules` share."""

from typing import Any

from fastmine._extras import import_extra
from fastmine.errors import InputError

pd = import_extra("pandas", extra="pandas")


def check_frame(df: Any, null_values: bool) -> None:
    if null_values:
        raise InputError(
            "null_values=True is not supported. Decide what a missing cell means first: "
            "df.fillna(False) counts it as absent, and df.dropna() leaves its basket out."
        )
    if not isinstance(df, pd.DataFrame):
        raise InputError(f"df must be a pandas DataFrame, not a {type(df).__name__}.")
