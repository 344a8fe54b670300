"""Sets new rows against stored ones."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphrec.data.arrays import Floats, Ints, Mask, pair_keys
from graphrec.data.frames import TEXT
from graphrec.store.connection import deleting_pairs, setting
from graphrec.store.schema import (
    EVENT_FACTS,
    EVENT_TYPES,
    OFFER_PROPERTIES,
    OFFERS,
    OTHER_EVENT,
    TYPES,
    Relation,
)
from graphrec.store.store import Store, batches, listed


def stored_edges(store: Store, relation: Relation, sources: list[str]) -> pd.DataFrame:
    """The edges that leave these nodes: `source` and `target` ids, and the properties."""
    ids = pd.array(sources, dtype=TEXT)
    parts = (table.to_pandas().assign(source=ids[places]) for places, table in store.edges(relation, sources))
    return as_frame(parts, relation.columns)


def as_frame(parts: Iterable[pd.DataFrame], columns: Iterable[str]) -> pd.DataFrame:
    """Batches of stored edges as one table of text and floats."""
    types = {name: TEXT if TYPES.get(name) == "string" else "float64" for name in columns}
    typed = [part.astype(types) for part in parts if len(part)]
    return pd.concat(typed, ignore_index=True) if typed else pd.DataFrame(columns=list(types)).astype(types)


def set_properties(store: Store, label: str, ids: list[str], columns: Mapping[str, Any]) -> None:
    for rows in batches(len(ids)):
        store.touch(OFFERS if columns.keys() <= set(OFFER_PROPERTIES) else label)
        store.connection.write([setting(label, ids[rows], listed(columns, rows))])


def add_absent(store: Store, label: str, name: str, table: pd.DataFrame) -> None:
    """Give each `id` its value of this property, if it has none."""
    stored = store.nodes(label, [name], table["id"].tolist()).to_pylist()
    table = table[table["id"].isin([node["id"] for node in stored if node[name] is None])]
    set_properties(store, label, table["id"].tolist(), {name: table[name].to_numpy(object)})


def set_later(store: Store, label: str, clock: str, table: pd.DataFrame) -> None:
    """Give each stored `id` the values of its row, unless its `clock` is already as late."""
    stored = store.nodes(label, [clock], table["id"].tolist()).to_pydict()
    before = table["id"].map(dict(zip(stored["id"], stored[clock], strict=True))).astype("float64")
    table = table[table["id"].isin(stored["id"]) & ~(before >= table[clock])]
    columns = {str(name): table[name].to_numpy(object) for name in table.columns.drop("id")}
    set_properties(store, label, table["id"].tolist(), columns)


def beyond(new: pd.DataFrame, stored: pd.DataFrame, keys: list[str]) -> Mask:
    """The new rows that are left once each stored row has cancelled one with the same keys."""
    if stored.empty or new.empty:
        return np.ones(len(new), bool)
    both = pd.concat([stored[keys], new[keys]], ignore_index=True)
    groups = both.groupby(keys, dropna=False, sort=False).ngroup().to_numpy()
    old, fresh = groups[: len(stored)], groups[len(stored) :]
    earlier = pd.Series(fresh).groupby(fresh).cumcount().to_numpy()
    return np.asarray(earlier >= np.bincount(old, minlength=len(both))[fresh])


def handles_of(store: Store, label: str, ids: pd.Series) -> Ints:
    """The handle of each row's node, which is created if absent."""
    codes, distinct = pd.factorize(ids)
    # An item that is first met here is in no catalogue.
    columns = {"origins": [0] * len(distinct)} if label == "Item" else {}
    return store.add_nodes(label, distinct.tolist(), **columns)[0][codes]


def pairs(sources: Iterable[str], targets: Iterable[str]) -> pd.DataFrame:
    return pd.DataFrame({"source": list(sources), "target": list(targets)}, dtype=TEXT).drop_duplicates()


def as_edges(events: pd.DataFrame) -> pd.DataFrame:
    """The events with the `type` of their edges. `event` stays only where the type does not say it."""
    types = events["event"].map(EVENT_TYPES)
    return events.assign(
        type=types.fillna(OTHER_EVENT).astype(TEXT), event=events["event"].where(types.isna())
    )


def add_events(store: Store, relation: Relation, events: pd.DataFrame, **more: Any) -> None:
    """Create the edges of rows from `source` to `target`, and any node that is absent."""
    order = np.argsort(pd.factorize(events["source"])[0], kind="stable")
    sources = handles_of(store, relation.source, events["source"])[order]
    targets = handles_of(store, relation.target, events["target"])[order]
    given = [name for name in ("type", *EVENT_FACTS) if events[name].notna().any()]
    columns = {name: events[name].to_numpy(object if name in TYPES else float) for name in given}
    columns |= {name: column for name, column in more.items() if pd.notna(column).any()}
    if len(events):
        store.add_edges(relation, sources, targets, {name: column[order] for name, column in columns.items()})


def carried_forward(times: Floats, groups: Ints) -> Floats:
    """Times to sort by: a row with none comes after the earlier rows of its group. The groups are sorted."""
    unknown = np.isnan(times)
    if not unknown.any():
        return times
    distinct, ranks = np.unique(np.where(unknown, -np.inf, times), return_inverse=True)
    latest = np.maximum.accumulate(pair_keys(groups, ranks)) & 0xFFFFFFFF
    return np.where(unknown, distinct[latest], times)


def note_latest(store: Store, side: str, times: pd.Series) -> None:
    if (latest := times.max()) > store.state.latest.get(side, -np.inf):
        store.update(latest=store.state.latest | {side: float(latest)})


class Difference:
    """The edges to add and to delete so that the stored ones become the wanted ones."""

    def __init__(self, relation: Relation, wanted: pd.DataFrame, stored: pd.DataFrame) -> None:
        self.relation = relation
        self.missing = wanted[beyond(wanted, stored, ["source", "target"])]
        self.extra = stored[beyond(stored, wanted, ["source", "target"])]
        self.sources = {*self.missing["source"], *self.extra["source"]}

    def write(self, store: Store, **properties: Any) -> None:
        """Adds before it deletes, so that an interruption loses nothing."""
        store.add_edges(
            self.relation,
            handles_of(store, self.relation.source, self.missing["source"]),
            handles_of(store, self.relation.target, self.missing["target"]),
            {name: np.full(len(self.missing), value) for name, value in properties.items() if value},
        )
        for rows in batches(len(self.extra)):
            store.touch(self.relation.key)
            ends = (self.extra[end][rows].tolist() for end in ("source", "target"))
            store.connection.write([deleting_pairs(self.relation, *ends)])
