"""Which loads gave a fact, so that a query can take back its own and leave the rest.

The `origins` of a node or an edge is a set of bits: `FILES` for all files and DataFrames, and one for each
remembered query. `FILES` alone is stored as no property.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from graphrec.compute.progress import track
from graphrec.data.arrays import Ints, Mask
from graphrec.ingest.stored import as_frame, beyond, stored_edges
from graphrec.store.connection import identifier
from graphrec.store.schema import FILES, Relation
from graphrec.store.store import NODES_PER_READ, Store, batches


@dataclass
class Origin:
    """Where the rows of one load come from, and what became of them."""

    bit: int = FILES
    later: int = 0
    """The bits of the queries that are about to run after this one, whose stored rows may be out of date."""
    known: bool = False
    """Whether the graph may hold rows that this query gave before."""

    begin: Callable[[], None] = lambda: None
    """Called once the rows have passed every check, before the first is written."""

    removed: int = 0
    yielded: bool = False
    """Whether a row was left out in favour of a stored one that says something else."""

    @property
    def is_query(self) -> bool:
        return self.bit != FILES

    @property
    def stored(self) -> int | None:
        """The `origins` of a fact that this load is the first to give."""
        return self.bit if self.is_query else None

    def holders(self, store: Store, relation: Relation, given: list[str]) -> list[str]:
        """These nodes, and any others that have an edge from this query."""
        if not self.known or not store.state.changes.get(relation.key):
            return given
        others = sorted(set(store.nodes(relation.source)["id"].to_pylist()) - set(given))
        found = store.edges(relation.only(), others, "e.origins % (2 * $bit) >= $bit", bit=self.bit)
        return [*given, *(others[place] for places, _ in found for place in np.unique(places).tolist())]

    def renewed(self, origins: Ints, given: Mask) -> Ints:
        """Stored origins after this load, which gives some of their facts again. A file takes nothing back."""
        return np.where(given, origins | self.bit, origins & ~self.bit if self.is_query else origins)


def as_bits(stored: pd.Series) -> Ints:
    return stored.astype("float64").fillna(FILES).to_numpy().astype(np.int64)


def as_property(origins: Ints) -> Any:
    return np.where(origins == FILES, np.array(None), origins)


class Claims:
    """The stored edges of some nodes, less those that only this query gave, and that it gives no longer."""

    def __init__(
        self,
        store: Store,
        relation: Relation,
        holders: list[str],
        rows: pd.DataFrame,
        origin: Origin,
        compared: Callable[[pd.DataFrame], pd.DataFrame] = lambda edges: edges,
    ) -> None:
        """A row gives an edge again if the two agree in the relation's columns, once `compared` has seen them."""
        self._store, self._relation, self._bit = store, relation, origin.bit
        if origin.is_query or store.state.queries:
            stored = self._read(holders)
            # Among equal edges, all origins claim the same ones, so that none is stored once for each.
            others = np.bitwise_count(as_bits(stored["origins"]) & ~origin.bit).astype(int)
            stored = stored.iloc[np.lexsort((stored["handle"], -others))]
            self._before = as_bits(stored["origins"])
            given = ~beyond(compared(stored), compared(rows), list(relation.columns))
            self._after = origin.renewed(self._before, given)
        else:
            stored = stored_edges(store, relation, holders)
            self._before = self._after = np.full(len(stored), FILES)
        self._stored = stored.assign(origins=self._after)
        self.remaining = self._stored[self._after != 0]
        self.removed = len(stored) - len(self.remaining)
        self.held = int((self._after & origin.bit != 0).sum())

    def _read(self, holders: list[str]) -> pd.DataFrame:
        """With the database's own `handle` of each edge, since nothing else tells equal ones apart."""
        relation = self._relation.only(*self._relation.properties, "origins")
        returned = [
            "a.id AS source",
            "b.id AS target",
            *["type(e) AS type"] * relation.several,
            "id(e) AS handle",
        ]
        returned += [f"e.{name} AS {name}" for name in map(identifier, relation.properties)]
        text = f"UNWIND $ids AS id MATCH {relation.pattern(' {id: id}')} RETURN {', '.join(returned)}"
        starts = range(0, len(holders) if self._store.state.changes.get(relation.key) else 0, NODES_PER_READ)
        parts = (
            self._store.connection.table(text, {"ids": holders[start : start + NODES_PER_READ]}).to_pandas()
            for start in track(starts, f"Reading {relation.key}", len(starts))
        )
        return as_frame(parts, [*relation.columns, "handle"])

    def take_over(self, edges: pd.Index) -> None:
        """These of the `remaining` edges are about to say what this load alone says."""
        self._after = np.where(self._stored.index.isin(edges), self._bit, self._after)

    def write(self) -> None:
        changed = self._after != self._before
        for origins in np.unique(self._after[changed]).tolist():
            edges = self._stored[changed & (self._after == origins)].sort_values("source")
            text = (
                f"UNWIND range(0, size($ids) - 1) AS k MATCH {self._relation.pattern(' {id: $ids[k]}')} "
                f"WHERE id(e) IN $handles[k] {'SET e.origins = $origins' if origins else 'DELETE e'}"
            )
            for rows in batches(len(edges)):
                handles = (
                    edges["handle"].iloc[rows].astype("int64").groupby(edges["source"].iloc[rows]).agg(list)
                )
                given = {"ids": handles.index.tolist(), "handles": handles.tolist()}
                self._store.touch(self._relation.key)
                self._store.connection.write(
                    [(text, given | {"origins": None if origins == FILES else origins})]
                )
