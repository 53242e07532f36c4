"""Checks that the searches and `association_rules` share."""

from typing import TYPE_CHECKING, Any, TypeAlias

from fastmine._extras import import_extra
from fastmine.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
else:
    pd = import_extra("pandas", extra="pandas")

Frame: TypeAlias = pd.DataFrame


def check_frame(df: Any, null_values: bool) -> None:
    if null_values:
        raise InputError(
            "null_values=True is not supported. Decide what a missing cell means first: "
            "df.fillna(False) counts it as absent, and df.dropna() leaves its basket out."
        )
    if not isinstance(df, pd.DataFrame):
        raise InputError(f"df must be a pandas DataFrame, not a {type(df).__name__}.")
