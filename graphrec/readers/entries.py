"""Tables of items and of pages."""

import re
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from graphrec import limits
from graphrec.data.frames import TEXT
from graphrec.data.ids import as_id
from graphrec.errors import InputError
from graphrec.readers.cells import NO, YES, Floats, Mask, blank, is_text, matches, to_counts, to_numbers
from graphrec.readers.clean import Entries
from graphrec.readers.columns import ITEM_NAMES, Layout, find_column, header_key
from graphrec.readers.labels import category_paths, cell_text, each_cell, labels, several
from graphrec.readers.options import TableOptions, option
from graphrec.readers.products import SHOWING, Export
from graphrec.readers.tables import Source, Table

_PAGES = Layout(("url",), ("title", "text", "links", "categories", "size"), limits.DOCUMENT_BYTES)
_DESCRIBE_ITEMS = ("text", "brand", "price", "sale_price", "stock", "in_stock", "url", "image", *SHOWING)
_AMOUNTS = {"price": ("sale_price", "price"), "stock": ("stock", "in_stock")}
"""The roles that may give each. In a row, the first that is filled holds."""
_IN_STOCK = dict.fromkeys((*YES, "instock"), 1) | dict.fromkeys((*NO, "outofstock", "soldout"), 0)
_CURRENCY = r"^\s*(\p{Sc}|[A-Z]{3}|[A-Z]{1,2}\$)\s*|\s*(\p{Sc}|[A-Z]{3})\s*$"
_HIERARCHY = Layout(("category", "parent"))


def read_items(
    source: Source,
    options: TableOptions,
    *,
    categories: str | Sequence[str] | None = None,
    attributes: Sequence[str] = (),
    separator: str | None = "|",
    path_separator: str | None = "/",
    hierarchy: Source | Mapping[str, str] | None = None,
) -> Entries:
    """Read an item's id, title, text, categories, brand, price, stock, url and image, and the named attributes.

    Rows with the same id are merged: all their categories and attributes, and their commonest other values.
    """
    named = [categories] if isinstance(categories, str) else list(categories or ())
    kinds = tuple(dict.fromkeys([attributes] if isinstance(attributes, str) else map(str, attributes)))
    optional = ("title", "categories") if categories is None else ("title",)
    layout = Layout(("item",), optional, limits.DOCUMENT_BYTES, (*named, *kinds), _DESCRIBE_ITEMS, ITEM_NAMES)
    table = Table(source, layout, options)
    with table.naming_errors():
        category_columns = [find_column(table.cells, name) for name in named]
        attribute_columns = [find_column(table.cells, kind) for kind in kinds]
    if table.roles.get("brand") not in (None, *attribute_columns, *category_columns) and "brand" not in kinds:
        kinds, attribute_columns = (*kinds, "brand"), [*attribute_columns, table.roles["brand"]]
    table.named |= dict(zip(kinds, attribute_columns, strict=True))
    table.named |= {f"categories {k + 1}".removesuffix(" 1"): at for k, at in enumerate(category_columns)}
    if categories is None and table.roles.get("categories") not in (None, *attribute_columns):
        category_columns = [table.roles["categories"]]
    parents = {} if hierarchy is None else read_parents(hierarchy, options)
    if hierarchy is not None and not category_columns:
        raise InputError(f"{table.name}: a hierarchy needs a column of categories")

    shared = [table.roles.get(role) for role in ("title", "text", "brand", "image")]
    export = Export(table)
    for index in category_columns if separator == "|" else ():
        export.part_categories(index)
    products = export.products({*shared, *category_columns, *attribute_columns})
    told = {"variant_of": products, "hidden": export.hidden(products)}
    frame = _described(table, "item").assign(
        **{name: each for name, each in told.items() if each is not None}
    )
    paths = [category_paths(table, index, separator, path_separator, parents) for index in category_columns]
    values = [
        labels(table, index, kind, separator) for kind, index in zip(kinds, attribute_columns, strict=True)
    ]
    good, tally = table.finish()
    pairs = [
        _pairs(frame, good, "value", lists).assign(kind=kind)
        for kind, lists in zip(kinds, values, strict=True)
    ]
    return Entries(
        merged(frame[good]),
        tally,
        categories=_pairs(frame, good, "path", *paths) if paths else None,
        attributes=pd.concat(pairs, ignore_index=True)[["id", "kind", "value"]] if kinds else None,
        kinds=kinds,
    )


def read_pages(
    source: Source, options: TableOptions, *, separator: str | None = "|", path_separator: str | None = "/"
) -> Entries:
    """Read url[, title][, text][, links][, categories][, size]. URLs are left as they were typed."""
    table = Table(source, _PAGES, options)
    frame, paths, links = _described(table, "url"), None, None
    if "categories" in table.roles:
        paths = category_paths(table, table.roles["categories"], separator, path_separator, {})
    if "links" in table.roles:
        links = each_cell(
            table, table.roles["links"], "links", lambda c: list(map(as_id, several(c, separator)))
        )
    good, tally = table.finish()
    return Entries(
        merged(frame[good]),
        tally,
        categories=None if paths is None else _pairs(frame, good, "path", paths),
        links=None if links is None else _pairs(frame, good, "target", links),
    )


def _described(table: Table, id_role: str) -> pd.DataFrame:
    """Each row's id, with the properties of its node that the table has."""
    frame = pd.DataFrame({"id": pd.Series(table.ids(id_role), dtype=TEXT)})
    for role in ("title", "text", "url", "image"):
        if role in table.roles and role != id_role:
            convert = {"title": cell_text, "text": _paragraphs}.get(role, _first)
            frame[role] = pd.Series(each_cell(table, table.roles[role], role, convert), dtype=TEXT)
    for name, roles in _AMOUNTS.items():
        if given := {role: _amounts(table, role) for role in roles if role in table.roles}:
            if "sale_price" in given:  # Some shops write 0 for "not on sale".
                given["sale_price"][given["sale_price"] == 0] = np.nan
            frame[name] = pd.DataFrame(given).bfill(axis=1).iloc[:, 0]
    if "size" in table.roles:
        frame["size"] = table.numbers("size", required=False)
        table.reject(np.asarray(frame["size"] < 0), "bad size", lambda _: "bad size: it is negative")
    return frame


def _amounts(table: Table, role: str) -> Floats:
    """Prices without their currency, or stock as a count, with 1 for "in stock". What is neither is unknown."""
    column, counted = table.cells.column(table.roles[role]), role in _AMOUNTS["stock"]
    if is_text(column) and not counted:
        column = pc.replace_substring_regex(column, _CURRENCY, "")
    decimal = table.options.decimal
    if is_text(column) and matches(column, r",\d\d?$").any() and not matches(column, r"\.\d\d?$").any():
        decimal = decimal or ","
    amounts = (to_counts if counted else to_numbers)(column, decimal)
    for row in np.flatnonzero(np.isnan(amounts) & ~blank(column)).tolist():
        text = str(column[row].as_py())
        amounts[row] = _IN_STOCK.get(header_key(text), np.nan) if counted else np.nan
        if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\.\d{3})+,\d+", text):
            amounts[row] = float(re.sub(r"[.,](?=.*[.,])", "", text).replace(",", "."))
    if len(unread := np.flatnonzero(np.isnan(amounts) & ~blank(column))):
        example = str(column[int(unread[0])].as_py())[:40]
        hint = f"; {option('decimal')} may settle it" if re.search(r"\d[.,]\d", example) else ""
        table.notes.append(
            f"{role} is unknown in {len(unread):,} rows, where it is no number, such as {example!r}{hint}"
        )
    return amounts


def merged(frame: pd.DataFrame) -> pd.DataFrame:
    """One row for each id. Where its rows differ, the commonest value wins and then the greatest, in any row order."""
    if frame["id"].is_unique:
        return frame.reset_index(drop=True)
    rows = pd.DataFrame({"id": frame["id"].unique()})
    for name in frame.columns.drop("id"):
        votes = frame[["id", name]].value_counts().rename("votes").reset_index().sort_values(["votes", name])
        rows = rows.merge(votes.drop_duplicates("id", keep="last")[["id", name]], how="left", on="id")
    return rows


def _pairs(
    frame: pd.DataFrame, good: Mask, name: str, *columns: Sequence[Sequence[object] | None]
) -> pd.DataFrame:
    """One row for each distinct id and value."""
    rows = zip(frame["id"].tolist(), good, *columns, strict=True)
    pairs = dict.fromkeys(
        (id_, v) for id_, keep, *cells in rows if keep for cell in cells for v in cell or ()
    )
    return pd.DataFrame(list(pairs), columns=["id", name]).astype(
        {"id": TEXT, name: object if name == "path" else TEXT}
    )


def _paragraphs(cell: object) -> str | None:
    return cell_text(
        " ".join(map(str, cell)) if isinstance(cell, list) else None if isinstance(cell, dict) else cell
    )


def _first(cell: object) -> str | None:
    """Feeds list several images for an item, and the first is its own."""
    cell = cell[0] if isinstance(cell, list) and cell else cell
    return cell_text(cell) if isinstance(cell, str) else None


def read_parents(source: Source | Mapping[str, str], options: TableOptions) -> dict[str, str]:
    """Each category's parent, from a table of category, parent."""
    if isinstance(source, Mapping):
        source = pd.DataFrame(list(source.items()), columns=["category", "parent"])
    table = Table(source, _HIERARCHY, TableOptions(encoding=options.encoding))
    children, above = table.ids("category"), table.ids("parent", required=False)
    good, _ = table.finish()
    parents: dict[str, str] = {}
    for child, parent in zip(children.filter(good).to_pylist(), above.filter(good).to_pylist(), strict=True):
        if parent is not None and parents.setdefault(child, parent) != parent:
            raise InputError(f"{table.name}: {child!r} has two parents, {parents[child]!r} and {parent!r}")
    try:
        TopologicalSorter({child: [parent] for child, parent in parents.items()}).prepare()
    except CycleError as error:
        raise InputError(f"{table.name}: the categories form a cycle: {' > '.join(error.args[1])}") from None
    return parents
