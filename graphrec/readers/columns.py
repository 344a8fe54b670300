"""Which row is the header, and which column plays which role."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from graphrec import limits
from graphrec.errors import InputError
from graphrec.readers.cells import Cells, Column, Mask, blank, is_text, matches, to_numbers
from graphrec.readers.options import TableOptions, option
from graphrec.readers.times import DATE

SAMPLE_ROWS = 100

_ITEM = "item|lineitem|movie|film|product|book|song|track|artist|game|anime|article|video|business|recipe"
_ITEM_ID = rf"({_ITEM})(id|no|number|code|key)?|iid|sku|asin|isbn|stockcode"
_SKU = rf"({_ITEM}|variant)sku"
_URL = r"(page)?(url|uri|path)|page(id)?"
_TITLE, _DESCRIPTION = rf"({_ITEM}|page)?title", rf"({_ITEM})?description"
_NAMES = {
    "user": (
        "(user|customer|customeruser|member|visitor|reviewer|client)(id|no|number|key)?|uid",
        "username|profilename",
    ),
    "item": (_ITEM_ID, _SKU, "id"),
    "rating": ("(user|book|movie|item|review|star)?(ratings?|score)|stars|overall",),
    "time": (
        "(unix|event|rating|review|unixreview|order|invoice|purchase)?(time|timestamp|date|datetime)(ms|utc)?"
        "|ts|(created|rated|viewed)(at|on)",
        "(transaction|sale|action)(time|timestamp|date|datetime)|(ordered|purchased|placed|occurred)(at|on)",
        "datecreated",
    ),
    "session": ("(ga)?(session|visit)(id|key)?|sid|usersession",),
    "order": (
        "order(id|key|ref)",
        "(order|invoice|transaction|receipt)(id|no|number)|invoice|(order)?incrementid",
        "(basket|cart)(id|no)?|order",
    ),
    "event": (
        "(event|action|behaviou?r|interaction|feedback|activity)(type|name)",
        "event|action|behaviou?r|liked",
    ),
    "quantity": (rf"({_ITEM}|order)?(quantity|qty)(ordered|sold)?|units(sold)?",),
    "status": ("(order|financial|payment|invoice)status", "status"),
    "cancelled": ("(is|order)?cancell?(ed|ation)(at|on|date)?",),
    "refunded": (rf"({_ITEM})?(quantity|qty)(refunded|returned)|(refunded|returned)(quantity|qty)",),
    "published": ("(is)?published(ononlinestore)?|productonline", "(is)?(active|enabled)"),
    "visibility": ("visibility(incatalog)?",),
    "page": (_URL,),
    "url": (_URL, f"id|{_ITEM_ID}"),
    "title": (_TITLE, rf"({_ITEM}|page)?name"),
    "categories": (
        "categories|category|genres?",
        "(product|item)?category(name|path)?|producttype",
        "googleproductcategory|class",
    ),
    "text": ("text|content|body", _DESCRIPTION),
    "links": ("(out)?links",),
    "size": ("size|bytes",),
    "category": ("(sub)?category(id)?|child|genre", "id", "name"),
    "parent": ("parent(category|genre)?(id)?",),
    "brand": ("brand(name)?", "manufacturer|vendor"),
    "price": (rf"({_ITEM}|unit|variant)?price", "(regular|list|retail)price"),
    "sale_price": ("(sale|special|discounted)price",),
    "stock": (
        "(units|quantity|qty)instock|stock(level|quantity|qty|onhand)?|(variant)?inventory(quantity|qty)?",
    ),
    "in_stock": ("(is)?instock|stockstatus", "availability"),
    "image": (rf"({_ITEM})?(image|picture|photo)(url|link|src)?", "thumbnail(url)?"),
}
"""For each role, patterns for its header in lower case without punctuation. The first that is found wins."""

EVENT_NAMES = {
    "item": (_ITEM_ID, _SKU),
    "title": (_TITLE, rf"({_ITEM}|page)name", _DESCRIPTION),
}
"""In a table of events, a bare `id` is the event's own, and a bare `name` may be a person's."""
ITEM_NAMES = {"url": (rf"({_ITEM})?(url|link)|permalink",), "status": (rf"({_ITEM}|post)?status",)}

_NOT_RATINGS = "id$|index|unnamed|^$|count|quantity|qty|price|amount|total|plays|clicks|views|^age$|duration"
_MERELY_DESCRIBE = (
    "title",
    "text",
    "url",
    "brand",
    "price",
    "sale_price",
    "stock",
    "in_stock",
    "image",
    "status",
    "published",
    "visibility",
)
"""Where two columns could play one of these as a role `by_name`, both are left out, as the load's report then says."""
_COLUMNS = option("columns", "--columns ROLE=NAME")


@dataclass(frozen=True)
class Layout:
    """The roles of one kind of table, in the order that they have in a file with no header."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    row_bytes: int = limits.LINE_BYTES

    named: Sequence[str] = ()
    """More columns that the caller asked for by name."""

    by_name: tuple[str, ...] = ()
    """Optional roles that only a header or the caller can place."""

    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Patterns for headers that differ in this kind of table."""

    least: int = 0
    """How many columns it has at least, where that is more than the required roles."""

    unwinds: bool = False
    """Whether a query's row may list several items, and stand for a row for each."""

    @property
    def narrowest(self) -> int:
        return max(self.least, len(self.required))

    @property
    def in_order(self) -> tuple[str, ...]:
        return self.required + self.optional

    @property
    def roles(self) -> tuple[str, ...]:
        return self.in_order + self.by_name

    def patterns(self, role: str) -> tuple[str, ...]:
        return self.names.get(role, _NAMES[role])


def names_role(name: str, role: str) -> bool:
    return bool(re.fullmatch("|".join(_NAMES[role]), header_key(name)))


def recognition(row: Sequence[str], layout: Layout, options: TableOptions) -> int:
    """How many of the columns that are looked for a row names."""
    keys = set(map(header_key, row))
    given = {
        header_key(name)
        for name in (*(options.columns or {}).values(), *layout.named)
        if isinstance(name, str)
    }
    known = sum(
        any(re.fullmatch("|".join(layout.patterns(role)), key) for key in keys - given)
        for role in layout.roles
    )
    return known + sum(not key.isdecimal() for key in keys & given - {"", "none"})


def find_header(rows: Sequence[Sequence[str]], layout: Layout, options: TableOptions) -> int | None:
    """The header's place among a table's first rows, or None if it has none."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(widths):
        raise InputError("the table is empty")
    if options.header is False:
        return None
    first = next(index for index, width in enumerate(widths) if width >= min(max(widths), 2))
    scores = [recognition(row, layout, options) if index >= first else 0 for index, row in enumerate(rows)]
    # A title such as "Page" is a likely value, so a row further down has to name more than one column.
    if max(scores) > 1:
        return scores.index(max(scores))
    if options.header or _names_columns(rows[first], rows[first + 1 :]):
        return first
    if scores[first] and not any(re.match(r"\s*[\d/]", cell) for cell in rows[first]):
        return first
    return None


def _names_columns(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row fails to look like the data below it. Taking it as a header loses nothing in silence."""
    if not any(re.search(r"[\d/]", cell) for cell in row):
        return True
    full = [other for other in below if len(other) == len(row) and any(other)]
    return (len(row) > 2 and list(row) == [str(index) for index in range(len(row))]) or any(
        cell.strip()[:1].isalpha() and full and all(other[index].strip()[:1].isdigit() for other in full)
        for index, cell in enumerate(row)
    )


def find_roles(cells: Cells, layout: Layout, options: TableOptions) -> dict[str, int]:
    """The position of each role that the table has."""
    given = options.columns or {}
    if unknown := [role for role in given if role not in layout.roles]:
        raise InputError(
            f"{_COLUMNS} has no role {unknown[0]!r} here; the roles are {', '.join(layout.roles)}"
        )
    roles = {role: find_column(cells, name) for role, name in given.items() if name not in (None, "", "none")}
    open_roles = [role for role in layout.roles if role not in given]
    if cells.header is None:
        roles |= _by_position(cells, layout, roles, open_roles)
    else:
        keys = [_key(cells, name, layout) for name in cells.header]
        for role in open_roles:
            roles |= _by_name(cells.header, keys, role, layout, roles)
    if missing := [role for role in layout.required if role not in roles]:
        raise absent(cells, missing)
    if len({roles[role] for role in layout.required}) < len(layout.required):
        raise InputError(f"{' and '.join(layout.required)} cannot be the same column")
    _refuse_overlooked(
        cells, [role for role in open_roles if role in layout.in_order and role not in roles], roles
    )
    return roles


def absent(cells: Cells, roles: Sequence[str]) -> InputError:
    if cells.queried:
        remedy = f"or with AS {roles[0]} in the query"
    elif "user" in roles and "Lineitem sku" in (cells.header or ()):
        remedy = "as in user=Email for Shopify's orders"
    elif "user" in roles:
        remedy = f"and if all rows are one person's, give their id in {option('user')}"
    else:
        remedy = f"or turn off {option('header', '--no-header')} if the first row is data"
    return InputError(
        f"no {' or '.join(roles)} column among {_listed(cells)}; name it with {_COLUMNS}, {remedy}"
    )


def find_column(cells: Cells, name: str | int) -> int:
    """The position of a column that the caller named."""
    header = cells.header or ()
    spellings: list[Callable[[str], str]] = [str, header_key, *[_property_key] * cells.queried]
    for spelling in spellings if isinstance(name, str) else ():
        found = [index for index, other in enumerate(header) if spelling(other) == spelling(str(name))]
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are called {name!r}; give a position instead")
        if found:
            return found[0]
    if str(name).isdecimal() and 1 <= int(name) <= cells.width:
        return int(name) - 1
    raise InputError(f"no column {name!r} among {_listed(cells)}")


def _key(cells: Cells, name: str, layout: Layout) -> str:
    """A query's `user.id` says what it is in full, and its `c.customerID` once the variable is left out."""
    key = header_key(name)
    known = any(re.fullmatch("|".join(layout.patterns(role)), key) for role in layout.roles)
    return key if known or not cells.queried else _property_key(name)


def _property_key(name: str) -> str:
    return header_key(re.sub(r"^\w+\.", "", name))


def _by_name(
    header: Sequence[str], keys: list[str], role: str, layout: Layout, taken: Mapping[str, int]
) -> dict[str, int]:
    free = {index: key for index, key in enumerate(keys) if index not in taken.values()}
    for pattern in layout.patterns(role):
        found = [index for index, key in free.items() if re.fullmatch(pattern, key)]
        if len(found) > 1 and role in _MERELY_DESCRIBE and role in layout.by_name:
            return {}
        if len(found) > 1:
            names = " and ".join(repr(header[index]) for index in found[:5])
            raise InputError(f"the columns {names} could each be the {role}; choose one with {_COLUMNS}")
        if found:
            return {role: found[0]}
    return {}


def _by_position(cells: Cells, layout: Layout, given: Mapping[str, int], roles: list[str]) -> dict[str, int]:
    """The usual order, or only the required roles once the caller has placed a column."""
    usual = dict(zip(layout.in_order, range(cells.width), strict=False))
    found = {role: usual[role] for role in roles if role in usual and (role in layout.required or not given)}
    if "rating" in found and cells.width == 3 and "time" in roles and _holds_times(cells.column(2), 1e7):
        found["time"] = found.pop("rating")
    surplus = range(len(layout.in_order), 0 if given else cells.width)
    if any(not blank(cells.column(index)).all() for index in surplus) or not all(
        _may_play(cells, role, index) for role, index in found.items()
    ):
        raise InputError(
            f"there is no header, and the columns do not look like {', '.join(layout.in_order)}; "
            f"give their positions with {option('columns', '--columns ROLE=NUMBER')}"
        )
    return found


def _may_play(cells: Cells, role: str, index: int) -> bool:
    column = cells.column(index)
    if role == "time":
        return _holds_times(column, 1e7) or bool(blank(column).all())
    if role in ("title", "text"):
        return cells.width < 3 or not _holds_numbers(column, np.inf)
    return not _holds_times(column, 1e7 if role == "rating" else np.inf)


def _refuse_overlooked(cells: Cells, unplaced: Sequence[str], roles: Mapping[str, int]) -> None:
    """Ratings or times under an unknown name, or none, would otherwise be dropped without a word."""
    for role in (role for role in unplaced if role in ("rating", "time")):
        for index, name in enumerate((cells.header or [""] * cells.width)[:SAMPLE_ROWS]):
            if index in roles.values() or (cells.header and re.search(_NOT_RATINGS, header_key(name))):
                continue
            column, largest = cells.column(index), 1e7 if cells.width == 3 else 100
            if _holds_numbers(column, largest) if role == "rating" else _holds_times(column, 5e8):
                raise InputError(
                    f"there is no {role} column, but {repr(name) if name else f'column {index + 1}'} may be one; in "
                    f"{option('columns')}, set {role}={name or index + 1} to use it or {role}=none to go without"
                )


def _holds_numbers(column: Column, largest: float) -> bool:
    sample = column[:SAMPLE_ROWS]
    return not pa.types.is_boolean(column.type) and _mostly(np.abs(to_numbers(sample)) <= largest, sample)


def _holds_times(column: Column, least: float) -> bool:
    sample = column[:SAMPLE_ROWS]
    dates = matches(sample, DATE) if is_text(sample) else pa.types.is_temporal(sample.type)
    return _mostly(dates | (to_numbers(sample) >= least), sample)


def _mostly(found: Mask, sample: Column) -> bool:
    return bool(found.sum() > (~blank(sample)).sum() / 2)


def header_key(name: str) -> str:
    """A header in lower case, without punctuation, or a unit or type such as "(1-5)" or ":token"."""
    return re.sub(
        r"\([^()]*\)\s*$|:(token|float)(_seq)?$|[\W_]", "", normalize("NFKC", name[:200]).casefold()
    )


def _listed(cells: Cells) -> str:
    if cells.header is None:
        return f"the {cells.width} of a table with no header"
    return ", ".join(repr(name[:60]) for name in cells.header[:30])
