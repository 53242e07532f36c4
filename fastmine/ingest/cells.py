"""What a single cell looks like. Every guess about a table's shape is made from these."""

import re
from collections import Counter
from functools import lru_cache

_NOT_AVAILABLE = ("NA", "N/A", "n/a", "#N/A", "<NA>")
MISSING_WORDS = (*_NOT_AVAILABLE, "NaN", "nan", "NULL", "null", "None", "?", "\\N")
TRUE_WORDS = ("1", "true", "t", "yes", "y", "x", "✓", "✔")
FALSE_WORDS = ("0", "false", "f", "no", "n")

_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d+)*\.?|[.,]\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.I)
_DATE = re.compile(
    r"(\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3})\2\d{2,4}|\d\d?:\d\d)([ T:][\d:.+ APMZ-]+)?"
)
_ZERO_OR_ONE = re.compile(r"([01])([.,]0*)?([eE][+-]?0+)?")
# A hash, a UUID or an email address.
_OPAQUE_ID = re.compile(r"(?=.*\d)[\da-f]{8}[\da-f-]*|[^@\s]+@[\w-]+\.[\w.-]+", re.I)
_NUMBERED = re.compile(r"([^\d=]{0,30}?)(\d[\d-]{0,30})")

_ORDER = (
    "order|transaction|trans|txn|tx|basket|invoice|receipt|bill|ticket|cart|session|visit|bon|"
    "beleg|bestellung|auftrag|rechnung|warenkorb|commande|facture|panier|pedido|factura|ordine|"
    "scontrino|transaksi|заказ|чек|订单|交易|注文"
)
_CUSTOMER = "customer|user|member|client|kunde"
_ITEM = (
    "item|itemset|product|goods|sku|article|stock|description|artikel|produkt|ware|produit|"
    "producto|artículo|articulo|produto|prodotto|articolo|produk|товар|商品"
)
_ID = "id|tid|no|nr|num|number|code|key|index|row|#|编号|号"
_COLUMN_NAMES = {
    "order": rf"({_ORDER})s?({_ID})?|({_ID})({_ORDER})",
    "customer": rf"({_CUSTOMER})s?({_ID})?|({_ID})({_CUSTOMER})",
    "id": _ID,
    "item": rf"({_ITEM})s?({_ID}|name|description|list|purchased|bought)?",
    "other": "quantity|qty|count|nitems|size|length|date|time|price|name|menge|store",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{names})" for role, names in _COLUMN_NAMES.items()))
KEYS = ("order", "customer", "id")


def role_of(name: str) -> str | None:
    """What a column of sales data with this name holds: one of KEYS, "item" or "other"."""
    match = _ROLE.fullmatch(re.sub(r"[\s_.()-]", "", name.casefold()))
    return match and match.lastgroup


def names_baskets(name: str) -> bool:
    """Whether a column with this name has several items in each cell."""
    is_plural = role_of(name) == "item" and re.search(r"(?i)((?<!good)s|list|set)$", name)
    return bool(is_plural or re.fullmatch(r"(?i)(basket|cart|transaction)s?", name))


def as_flag(cell: str) -> str:
    """A cell in the spelling of TRUE_WORDS and FALSE_WORDS, if it is one of them, or "" if NA."""
    match = _ZERO_OR_ONE.fullmatch(cell)
    return match[1] if match else "" if cell in MISSING_WORDS else cell.lower()


def flags_in(rows: list[list[str]]) -> set[str] | None:
    """The spellings of true and false in `rows`, or None if they hold anything else."""
    flags = {as_flag(cell) for cell in {cell for row in rows for cell in row}} - {""}
    return flags if flags <= {*TRUE_WORDS, *FALSE_WORDS} else None


@lru_cache(1024)
def kind_of(cell: str) -> str:
    """One of "missing", "date", "number", "code" (such as T100) and "word"."""
    if not cell or cell in MISSING_WORDS:
        return "missing"
    if _DATE.fullmatch(cell):
        return "date"
    if _NUMBER.fullmatch(cell):
        return "number"
    return "code" if _OPAQUE_ID.fullmatch(cell) or numbered(cell) else "word"


@lru_cache(1024)
def family_of(cell: str) -> str:
    """The kind of a cell, with codes told apart by their prefix."""
    kind = kind_of(cell)
    return f"code {parts[0]}" if kind == "code" and (parts := numbered(cell)) else kind


def usual_family(cells: list[str]) -> str | None:
    """What nearly all of the cells are, unless that is words."""
    family, count = Counter(map(family_of, cells or [""])).most_common(1)[0]
    return family if count >= 0.9 * len(cells) and family not in ("word", "missing") else None


def numbered(cell: str) -> tuple[str, int] | None:
    """The prefix and the number of a cell such as `Item 3`, `T100` or `12`."""
    match = _NUMBERED.fullmatch(cell)
    return (match[1], int(match[2].replace("-", ""))) if match else None
