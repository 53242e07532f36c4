"""Which columns of a table hold the items, the baskets and the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastmine.data.names import as_names, find_column
from fastmine.errors import InputError

Column = str | int


@dataclass(frozen=True)
class ColumnRoles:
    """The part that each column plays."""

    item: Any
    basket: tuple[Any, ...] = ()
    by: tuple[Any, ...] = ()
    quantity: Any = None
    weight: Any = None
    value: Any = None
    customer: Any = None

    @classmethod
    def named(
        cls,
        item: Any,
        basket: Any = None,
        by: Any = None,
        quantity: Any = None,
        weight: Any = None,
        value: Any = None,
        customer: Any = None,
    ) -> "ColumnRoles":
        """From the options of `from_table`."""
        others = {"quantity": quantity, "weight": weight, "value": value, "customer": customer}
        for option, name in ({"item": item} | others).items():
            if not isinstance(name, str | int) and (name is not None or option == "item"):
                raise InputError(f"{option}= must name one column, not {name!r}.")
        return cls(item, tuple(as_names(basket)), tuple(as_names(by)), **others)

    @property
    def names(self) -> list[Any]:
        """Every column that is needed, once."""
        named = (self.item, *self.by, *self.basket, *self.optional)
        return [name for name in dict.fromkeys(named) if name is not None]

    @property
    def optional(self) -> tuple[Any, ...]:
        return self.quantity, self.weight, self.value, self.customer

    def among(self, names: Sequence[Any], *, place: str = "The table") -> "ColumnRoles":
        """The same columns, spelt as in `names`."""

        def find(name: Any) -> Any:
            return None if name is None else names[find_column(name, names, place=place)]

        basket, by = (tuple(dict.fromkeys(map(find, key))) for key in (self.basket, self.by))
        found = ColumnRoles(find(self.item), basket, by, *map(find, self.optional))
        if found.item in basket:
            raise InputError(f"item= and basket= both name the column {found.item!r}.")
        return found
