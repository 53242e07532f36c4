"""What a single cell looks like. Every guess about a table's shape is made from these."""

import re
from collections import Counter
from functools import lru_cache

MISSING_WORDS = (
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "NULL",
    "null",
    "None",
    "?",
    "\\N",
    "<NA>",
)
TRUE_WORDS = ("1", "true", "t", "yes", "y", "x")
FALSE_WORDS = ("0", "false", "f", "no", "n", "?", "")

_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d+)*\.?|[.,]\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.I)
_DATE = re.compile(
    r"(\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3})\2\d{2,4}|\d\d?:\d\d)([ T:][\d:.+ APMZ-]+)?"
)
_ZERO_OR_ONE = re.compile(r"([01])([.,]0*)?([eE][+-]?0+)?")
# A hash, a UUID or an email address.
_OPAQUE_ID = re.compile(r"(?=.*\d)[\da-f]{8}[\da-f-]*|[^@\s]+@[\w-]+\.[\w.-]+", re.I)
_NUMBERED = re.compile(r"([^\d=]{0,30}?)(\d[\d-]{0,30})")

_KEY_WORDS = (
    "order|transaction|trans|txn|tx|basket|invoice|receipt|bill|ticket|cart|session|visit|customer|"
    "user|member|bon|beleg|bestellung|kunde|commande|client|pedido|factura|订单|交易|"
    "auftrag|rechnung|ordine|scontrino|facture|panier|warenkorb|заказ|чек|注文"
)
_ITEM_WORDS = (
    "item|itemset|product|goods|sku|article|stock|description|artikel|produkt|produit|producto|"
    "produto|prodotto|商品|ware|articolo|artículo|articulo|товар"
)
_ID_WORDS = "id|tid|no|nr|num|number|code|key|index|row|#|编号|号"
_KEY_NAME = re.compile(rf"({_KEY_WORDS})s?({_ID_WORDS})?|({_ID_WORDS})({_KEY_WORDS})?")
_ITEM_NAME = re.compile(rf"({_ITEM_WORDS})s?({_ID_WORDS}|name|description|list|purchased|bought)?")
_OTHER_NAME = re.compile(r"quantity|qty|count|nitems|size|length|date|time|price|name|menge|store")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def as_flag(cell: str) -> str:
    """A cell in the spelling of TRUE_WORDS and FALSE_WORDS, if it is one of them."""
    match = _ZERO_OR_ONE.fullmatch(cell)
    return match[1] if match else cell.lower()


def is_flag(cell: str) -> bool:
    return as_flag(cell) in TRUE_WORDS or as_flag(cell) in FALSE_WORDS


@lru_cache(1024)
def kind_of(cell: str) -> str:
    """One of "missing", "date", "number", "code" (such as T100) and "word"."""
    if not cell or cell in MISSING_WORDS:
        return "missing"
    if _DATE.fullmatch(cell):
        return "date"
    if is_number(cell):
        return "number"
    return "code" if _OPAQUE_ID.fullmatch(cell) or numbered(cell) else "word"


@lru_cache(1024)
def family_of(cell: str) -> str:
    """The kind of a cell, with codes told apart by their prefix."""
    kind = kind_of(cell)
    return f"code {parts[0]}" if kind == "code" and (parts := numbered(cell)) else kind


def usual_family(cells: list[str]) -> str | None:
    """What nearly all of the cells are, unless that is words."""
    if not cells or (family := family_of(cells[len(cells) // 2])) in ("word", "missing"):
        family = family_of(cells[0]) if cells else "word"
    n_alike = sum(count for cell, count in Counter(cells).items() if family_of(cell) == family)
    is_usual = n_alike >= 0.9 * len(cells)
    return family if is_usual and family not in ("word", "missing") else None


def differ_in_kind(left: list[str], right: list[str]) -> bool:
    """Whether one column holds numbers or codes, and the other nothing that looks like them."""
    families = usual_family(left), usual_family(right)
    if families == ("number", "number"):
        short, long = sorted(([len(cell) for cell in cells] for cells in (left, right)), key=min)
        return max(*short, 2) < min(long)
    sides = zip(families, (right, left), strict=True)
    return any(family and family not in map(family_of, others) for family, others in sides)


def numbered(cell: str) -> tuple[str, int] | None:
    """The prefix and the number of a cell such as `Item 3`, `T100` or `12`."""
    match = _NUMBERED.fullmatch(cell)
    return (match[1], int(match[2].replace("-", ""))) if match else None


def names_key(cell: str) -> bool:
    return bool(_KEY_NAME.fullmatch(_letters(cell)))


def names_items(cell: str) -> bool:
    return bool(_ITEM_NAME.fullmatch(_letters(cell)))


def names_column(cell: str) -> bool:
    """Whether a cell is one of the usual column names of sales data."""
    return names_key(cell) or names_items(cell) or bool(_OTHER_NAME.fullmatch(_letters(cell)))


def _letters(cell: str) -> str:
    return re.sub(r"[\s_.()-]", "", cell.casefold())
