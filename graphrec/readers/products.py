"""Which rows of a shop's export are variants of one product, and which are drafts."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec.data.frames import TEXT
from graphrec.readers.cells import NO, YES, Column, blank, is_text, to_ids
from graphrec.readers.columns import header_key
from graphrec.readers.tables import Table

_SHOPIFY_OPTIONS = {"option1value": " - ", "option2value": " / ", "option3value": " / "}
"""With what comes before each in the name of an order's line, as in "Leather Collar - S / Brown"."""
SHOWING = {
    "status": (
        "active|enabled|publish(ed)?",
        "draft|archived|unlisted|disabled|inactive|discontinued|private|pending",
    ),
    "published": ("|".join(YES), "|".join((*NO, "-1", "2"))),
    "visibility": ("visible|catalog|search", "hidden"),
}
"""For each role, the values that show an item and those that hide it."""


class Export:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._places = {header_key(name): k for k, name in enumerate(table.cells.header or ())}
        self._group = self._places.get("itemgroupid", self._places.get("variantof"))
        """The column that names each row's product outright, as a feed's does."""

    def _texts(self, index: int) -> pd.Series:
        column = self._table.cells.column(index)
        column = column.cast(pa.string()) if pa.types.is_boolean(column.type) else to_ids(column)
        texts: pd.Series = column.to_pandas().astype(TEXT)
        return texts

    def _called(self, key: str) -> pd.Series:
        if key in self._places:
            return self._texts(self._places[key])
        return pd.Series(index=range(len(self._table.cells.lines)), dtype=TEXT)

    def _put(self, columns: dict[int, Column]) -> None:
        read = self._table.cells.column
        self._table.cells = replace(
            self._table.cells, column=cache(lambda k: columns[k] if k in columns else read(k))
        )

    def part_categories(self, index: int) -> None:
        r"""WooCommerce and Magento put commas between categories. The first writes one within a name as `\,`."""
        if self._places.keys() & {"visibilityincatalog", "productonline"} and is_text(
            column := self._table.cells.column(index)
        ):
            parted = pc.replace_substring_regex(column, r"([^\\]),", r"\1|")
            self._put({index: pc.replace_substring(parted, r"\,", ",")})

    def products(self, shared: set[int | None]) -> pd.Series | None:
        """Each row's product, if the table has variants. Their blank cells among `shared` become the product's."""
        places, table = self._places, self._table
        follows = np.zeros(len(table.cells.lines), bool)
        if (at := places.get("handle", places.get("urlhandle"))) is not None and places.keys() & {
            "option1value",
            "variantsku",
        }:
            products = self._texts(at)
        elif "parent" in places and self._called("type").str.contains("variation|variable").any():
            # WooCommerce names a parent by its SKU or, where it has none, by its id.
            at, parents = places["parent"], self._called("parent")
            follows = parents.notna().to_numpy()
            products = parents.fillna(self._called("sku")).fillna("id:" + self._called("id"))
        elif (at := self._group) is not None:
            products, shared = self._texts(at), set()
        else:
            return None
        table.named["variant of"] = at
        rows = pd.DataFrame({"product": products, "follows": follows}).sort_values("follows", kind="stable")
        heads = rows.index.to_series().groupby(rows["product"]).transform("first")
        firsts = heads.fillna(rows.index.to_series()).sort_index().to_numpy(np.int64)
        later = firsts != np.arange(len(firsts))
        bare = blank(table.cells.column(table.roles["item"]))
        has_variants = np.isin(np.arange(len(firsts)), firsts[later & ~bare & follows])
        table.leave_out(bare & (later | has_variants), "a further row of a product, with no SKU")
        own = {k: table.cells.column(k) for k in shared if k is not None}
        self._put({k: pc.if_else(blank(each) & later, each.take(firsts), each) for k, each in own.items()})
        self._name_variants()
        return products

    def _name_variants(self) -> None:
        if (at := self._table.roles.get("title")) is not None and self._places.keys() & _SHOPIFY_OPTIONS:
            titles = self._table.cells.column(at).to_pandas().astype(TEXT).str.strip().replace("", np.nan)
            for key, mark in _SHOPIFY_OPTIONS.items():
                titles += (mark + self._called(key).replace("Default Title", np.nan)).fillna("")
            self._table.named |= {
                key.removesuffix("value"): k for key, k in self._places.items() if key in _SHOPIFY_OPTIONS
            }
            self._put({at: pa.chunked_array(pa.array(titles))})

    def hidden(self, products: pd.Series | None) -> pd.Series | None:
        """True for each row that is kept from customers, and None for the others, if the table tells."""
        roles, marks = self._table.roles, []
        for role in SHOWING.keys() & roles:
            shows, hides = (
                self._texts(roles[role]).str.fullmatch(each, case=False) for each in SHOWING[role]
            )
            # A film's status, or the year in which a book was published, is about something else.
            if (shows | hides).sum() > self._texts(roles[role]).count() / 2:
                marks.append(hides)
            else:
                del roles[role]
        if not marks:
            return None
        hidden = pd.concat(marks, axis=1).any(axis=1)
        if products is not None and self._group is None:
            # A product's own row speaks for its variants.
            hidden |= products.isin(products[hidden & self._called("parent").isna()].dropna())
        return pd.Series(np.where(hidden, np.array(True, object), np.array(None)))
