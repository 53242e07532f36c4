"""The result of a search for itemsets."""

from fastmine.mining.rows import ItemsetRows, Origin


class Itemsets:
    """`downward_closed` promises that every non-empty subset of a row is a row too."""

    def __init__(self, rows: ItemsetRows, origin: Origin, *, downward_closed: bool = False) -> None:
        self._rows = rows
        self._origin = origin
        self._downward_closed = downward_closed

    def __len__(self) -> int:
        return len(self._rows)
