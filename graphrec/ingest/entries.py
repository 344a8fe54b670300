"""Stores items or pages, with their categories, attributes and links."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphrec.data.frames import TEXT
from graphrec.data.ids import category_id
from graphrec.data.urls import url_path
from graphrec.ingest.report import LoadReport
from graphrec.ingest.stored import Difference, pairs, set_properties, stored_edges
from graphrec.readers.clean import Entries, Tally
from graphrec.store.schema import HAS_ATTRIBUTE, IN_CATEGORY, LINKS_TO, SUBCATEGORY_OF, typed_values
from graphrec.store.store import Store

type CategoryPath = tuple[str, ...]

_LONGEST_TITLE = 120
"""Characters. Product names seldom run past this, and descriptions seldom stop before it."""


def load_entries(
    store: Store, label: str, entries: Entries, dry_run: bool, origins: int | None = None
) -> LoadReport:
    """Replace the columns that were supplied, and keep the rest. `origins` is for the nodes that are new."""
    table = entries.table.assign(listed=True) if label == "Page" else entries.table
    if label == "Item" and "text" in table and "title" not in table:
        table = _titled_by_text(store, table)
    ids = table["id"].tolist()
    columns = {str(name): table[name].to_numpy(object) for name in table.columns.drop("id")}
    stored = store.nodes(label, list(columns), ids).to_pandas().set_index("id").reindex(ids)
    known = stored["handle"].notna().to_numpy()
    changed = np.zeros(len(ids), bool)
    differing: dict[str, np.ndarray] = {}
    for name, column in columns.items():
        before = stored[name].to_numpy(object)
        changed |= (differs := known & (before != column) & ~(pd.isna(before) & pd.isna(column)))
        differing |= {name: column} if differs.any() else {}

    edges = []
    categories = (
        _with_url_categories(store, ids, entries.categories) if label == "Page" else entries.categories
    )
    if categories is not None:
        wanted = pairs(categories["id"], map(category_id, categories["path"]))
        sources = ids if entries.categories is not None else wanted["source"].tolist()
        edges.append(Difference(IN_CATEGORY[label], wanted, stored_edges(store, IN_CATEGORY[label], sources)))
    if (attributes := entries.attributes) is not None:
        attributes = attributes.assign(
            target=list(map(attribute_id, attributes["kind"], attributes["value"], strict=True))
        )
        held = stored_edges(store, HAS_ATTRIBUTE, ids)
        supplied = held["target"].str.startswith(tuple(attribute_id(kind, "") for kind in entries.kinds))
        edges.append(Difference(HAS_ATTRIBUTE, pairs(attributes["id"], attributes["target"]), held[supplied]))
    if (links := entries.links) is not None:
        edges.append(
            Difference(LINKS_TO, pairs(links["id"], links["target"]), stored_edges(store, LINKS_TO, ids))
        )

    if not dry_run:
        store.add_nodes(label, ids, **columns, **({"origins": [origins] * len(ids)} if origins else {}))
        values = {name: column[changed] for name, column in differing.items()}
        set_properties(store, label, table["id"][changed].tolist(), values)
        if categories is not None:
            _add_categories(store, set(categories["path"]))
        if attributes is not None:
            distinct = attributes.drop_duplicates("target")
            typed = typed_values(distinct["value"].tolist())
            store.add_nodes(
                "Attribute",
                distinct["target"].tolist(),
                kind=distinct["kind"],
                value=distinct["value"],
                **typed,
            )
        for difference in edges:
            difference.write(store)

    for difference in edges:
        changed |= known & table["id"].isin(difference.sources).to_numpy()
    tally = entries.tally
    if set(columns) & {"price", "stock"} and "title" not in columns and known.any() and not known.all():
        new = table["id"][~known]
        note = f"{len(new):,} of these, such as {new.min()!r}, were not in the graph, and have no title"
        tally = replace(tally, notes=(*tally.notes, note))
    if "hidden" in table and (count := table["hidden"].count()):
        note = f"drafts and hidden items, which will be in no list: {count:,}"
        tally = replace(tally, notes=(*tally.notes, note))
    merged = entries.tally.read - sum(entries.tally.skipped.values()) - len(ids)
    counts = int((~known).sum()), int(changed.sum()), int((known & ~changed).sum())
    skipped = {f"merged with another row of the same {label.lower()}": merged}
    return LoadReport.of(f"{label.lower()}s", tally, counts, dry_run, skipped)


def _titled_by_text(store: Store, table: pd.DataFrame) -> pd.DataFrame:
    """Shops often call an item's name its description. A short one is the title of an item that has no other."""
    stored = store.nodes("Item", ["title", "text"], table["id"].tolist()).to_pandas()
    stored = stored.set_index("id").reindex(table["id"]).set_axis(table.index)
    own = stored["title"].notna() & (stored["title"].astype(object) != stored["text"].astype(object))
    short = table["text"].where(table["text"].str.len() <= _LONGEST_TITLE)
    return table.assign(title=short.mask(own, stored["title"].astype(TEXT)))


def add_titles(store: Store, label: str, titles: pd.DataFrame, renew: bool) -> None:
    """Give `id`s their `title` where they have none: a catalogue knows better than the lines of an order.

    With `renew`, an item that is in no catalogue also gives up the title that it has.
    """
    stored = store.nodes(label, ["title", "origins"], titles["id"].tolist()).to_pylist()
    kept = [node["id"] for node in stored if node["title"] and not (renew and node["origins"] == 0)]
    titles = titles[~titles["id"].isin(kept)]
    load_entries(store, label, Entries(titles, Tally(len(titles))), dry_run=False)


def add_pages(store: Store, ids: list[str]) -> None:
    """Make sure that pages exist, each in a category, without vouching that they are public."""
    store.add_nodes("Page", ids)
    categories = _with_url_categories(store, ids, None)
    _add_categories(store, set(categories["path"]))
    wanted = pairs(categories["id"], map(category_id, categories["path"]))
    Difference(IN_CATEGORY["Page"], wanted, wanted[:0]).write(store)


def attribute_id(kind: str, value: str) -> str:
    return kind.replace("\\", "\\\\").replace(":", "\\:") + ":" + value


def _with_url_categories(store: Store, ids: list[str], given: pd.DataFrame | None) -> pd.DataFrame:
    """A page that would be left with no category goes into that of its URL's folder."""
    nested = {id: ("", *path[:-1]) for id in ids if len(path := url_path(id)) > 1}
    placed = (
        stored_edges(store, IN_CATEGORY["Page"], list(nested))["source"] if given is None else given["id"]
    )
    rest = sorted(nested.keys() - set(placed))
    own = pd.DataFrame(
        {"id": pd.array(rest, TEXT), "path": pd.Series([nested[id] for id in rest], dtype=object)}
    )
    return pd.concat([given, own], ignore_index=True)


def _add_categories(store: Store, paths: set[CategoryPath]) -> None:
    every = sorted({path[:depth] for path in paths for depth in range(1, len(path) + 1)} - {("",)})
    store.add_nodes("Category", list(map(category_id, every)), name=[path[-1] for path in every])
    below = [path for path in every if any(path[:-1])]
    wanted = pairs(map(category_id, below), (category_id(path[:-1]) for path in below))
    Difference(SUBCATEGORY_OF, wanted, stored_edges(store, SUBCATEGORY_OF, wanted["source"].tolist())).write(
        store
    )
