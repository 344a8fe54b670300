"""Sets new rows against stored ones."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from graphrec.data.arrays import Ints, Mask
from graphrec.store.connection import deleting_pairs
from graphrec.store.schema import TYPES, Relation
from graphrec.store.store import Store, batches


def stored_edges(store: Store, relation: Relation, sources: list[str]) -> pd.DataFrame:
    """The edges that leave these nodes: `source` and `target` ids, and the properties."""
    names = ("source", "target", *relation.properties)
    types = {name: "str" if TYPES.get(name) == "string" else "float64" for name in names}
    ids = pd.array(sources, dtype="str")
    parts = [
        table.to_pandas().assign(source=ids[places]).astype(types)
        for places, table in store.edges(relation, sources)
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=list(types)).astype(types)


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
    return store.add_nodes(label, distinct.tolist())[0][codes]


def pairs(sources: Iterable[str], targets: Iterable[str]) -> pd.DataFrame:
    return pd.DataFrame({"source": list(sources), "target": list(targets)}, dtype="str").drop_duplicates()


class Difference:
    """The edges to add and to delete so that the stored ones become the wanted ones."""

    def __init__(self, relation: Relation, wanted: pd.DataFrame, stored: pd.DataFrame) -> None:
        self.relation = relation
        self.missing = wanted[beyond(wanted, stored, ["source", "target"])]
        self.extra = stored[beyond(stored, wanted, ["source", "target"])]
        self.sources = {*self.missing["source"], *self.extra["source"]}

    def write(self, store: Store) -> None:
        """Adds before it deletes, so that an interruption loses nothing."""
        store.add_edges(
            self.relation,
            handles_of(store, self.relation.source, self.missing["source"]),
            handles_of(store, self.relation.target, self.missing["target"]),
        )
        for rows in batches(len(self.extra)):
            store.touch(self.relation.key)
            ends = (self.extra[end][rows].tolist() for end in ("source", "target"))
            store.connection.write([deleting_pairs(self.relation, *ends)])
