"""Which loads list each item or page, and what becomes of one that a query lists no longer."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from graphrec.data.arrays import Ints, Mask
from graphrec.data.frames import TEXT
from graphrec.ingest.entries import load_entries
from graphrec.ingest.origins import Origin, as_bits, as_property
from graphrec.ingest.report import LoadReport
from graphrec.ingest.stored import set_properties
from graphrec.readers.clean import Entries, Tally
from graphrec.store.schema import FILES, NODES, SITE
from graphrec.store.store import Store

_ATTRIBUTE = "attribute:"


def parts_of(entries: Entries) -> list[str]:
    """What a table says about its entries: properties, categories, links, and each kind of attribute."""
    edges = [name for name in ("categories", "links") if getattr(entries, name) is not None]
    return [*entries.table.columns.drop("id"), *edges, *(_ATTRIBUTE + kind for kind in entries.kinds)]


def load_listed(store: Store, label: str, entries: Entries, origin: Origin, dry_run: bool) -> LoadReport:
    """Load entries as this origin's. What a query said about those that it no longer returns is cleared."""
    given = entries.table["id"]
    nodes = store.nodes(label, ["origins", "listed"], None if origin.known else given.tolist()).to_pandas()
    ids, before = nodes["id"], page_origins(nodes) if label == "Page" else as_bits(nodes["origins"])
    returned = ids.isin(given).to_numpy()
    after = origin.renewed(before, returned)
    # The bit is set first and cleared last, so that an interruption leaves no value that its query would miss.
    gained, lost = after > before, after < before
    if not dry_run:
        origin.begin()
        set_origins(store, label, ids[gained], after[gained])
        _clear_parts(store, label, ids, before, returned, parts_of(entries), origin)
    report = load_entries(store, label, entries, dry_run, origin.stored)
    if not dry_run:
        set_origins(store, label, ids[lost], after[lost])
    return replace(report, removed=int(lost.sum()))


def page_origins(pages: pd.DataFrame) -> Ints:
    """0 for a page that is known from logs alone."""
    return np.where(pages["listed"].isna() & pages["origins"].isna(), 0, as_bits(pages["origins"]))


def add_listed_pages(store: Store, ids: list[str], origin: Origin) -> None:
    """A table of events vouches that its pages are public, which a raw log cannot."""
    table = pd.DataFrame({"id": pd.array(ids, TEXT)})
    load_listed(store, "Page", Entries(table, Tally(len(ids))), origin, dry_run=False)


def set_origins(store: Store, label: str, ids: pd.Series, origins: Ints) -> None:
    columns = {"origins": as_property(origins)}
    if label == "Page":
        listed = origins != 0
        columns = {"origins": np.where(listed, columns["origins"], np.array(None))}
        columns["listed"] = np.where(listed, np.array(True, object), np.array(None))
    set_properties(store, label, ids.tolist(), columns)


def _clear_parts(
    store: Store, label: str, ids: pd.Series, origins: Ints, returned: Mask, parts: list[str], origin: Origin
) -> None:
    """A value stays while another query gives that part of the entry, or a file lists it and so may have."""
    givers: dict[str, int] = defaultdict(lambda: FILES | SITE)
    for query in store.state.queries:
        for part in query["parts"]:
            givers[part] |= query["bit"]
    for part, bits in givers.items():
        stale = (origins & bits == origin.bit) & ~(returned & (part in parts))
        if origin.is_query and stale.any():
            load_entries(store, label, without(ids[stale].tolist(), part), dry_run=False)


def without(ids: list[str], *parts: str) -> Entries:
    """Entries that have no value for these parts."""

    def none(*columns: str) -> pd.DataFrame:
        return pd.DataFrame(columns=["id", *columns], dtype=TEXT)

    properties = [part for part in parts if part in (*NODES["Item"], *NODES["Page"])]
    kinds = tuple(part.removeprefix(_ATTRIBUTE) for part in parts if part.startswith(_ATTRIBUTE))
    return Entries(
        none(*properties).reindex(range(len(ids))).assign(id=pd.array(ids, TEXT)),
        Tally(len(ids)),
        categories=none("path") if "categories" in parts else None,
        attributes=none("kind", "value") if kinds else None,
        kinds=kinds,
        links=none("target") if "links" in parts else None,
    )


def mark_withdrawn(store: Store, catalogued: bool) -> int:
    """Where a query is the catalogue, items that only events mention are withdrawn. Answers with how many are."""
    items = store.nodes("Item", ["origins", "withdrawn"]).to_pandas()
    withdrawn = (as_bits(items["origins"]) == 0) & catalogued
    changed = withdrawn != items["withdrawn"].notna().to_numpy()
    values = np.where(withdrawn[changed], np.array(True, object), np.array(None))
    set_properties(store, "Item", items["id"][changed].tolist(), {"withdrawn": values})
    return int(withdrawn.sum())
