"""Reads and writes of nodes and edges in bulk, the same over either connection."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from graphrec.compute.progress import track
from graphrec.data.arrays import Ints
from graphrec.data.ids import Ids
from graphrec.errors import DatabaseError
from graphrec.store.connection import Connection, Statement, deleting_edges, identifier, query, setting
from graphrec.store.schema import FORMAT, Relation, marked, typed_values
from graphrec.store.state import State

if TYPE_CHECKING:
    import pyarrow as pa

ROWS_PER_WRITE = 50_000
NODES_PER_READ = 2_000


class Store:
    def __init__(self, connection: Connection, read_only: bool) -> None:
        self.connection, self.read_only = connection, read_only
        self.guard = threading.RLock()
        """Held around every use of the store, so that threads can share it."""
        self.task = ""
        self.resuming = False
        """Whether an earlier run of the task was interrupted."""
        self.touched: set[str] = set()
        self.state = self.refresh()

    def refresh(self) -> State:
        found = self.rows("state")
        self.state = State.parse(found[0]["state"], self.connection.name) if found else State()
        return self.state

    def rows(self, name: str, /, **parameters: Any) -> list[dict[str, Any]]:
        """The short answer of a query in `cypher/`."""
        return self.connection.rows(query(name), parameters)

    def table(self, name: str, /, **parameters: Any) -> "pa.Table":
        """The long answer of a query in `cypher/`."""
        return self.connection.table(query(name), parameters)

    def nodes(self, label: str, properties: Sequence[str] = (), ids: list[str] | None = None) -> "pa.Table":
        """`id`, the database's own `handle` and the properties of every node, or of those among `ids`."""
        match = "MATCH (n:{})" if ids is None else "UNWIND $ids AS wanted MATCH (n:{} {{id: wanted}})"
        answer = ", ".join(["n.id AS id", "id(n) AS handle", *_returned("n", properties)])
        return self.connection.table(f"{match.format(marked(label))} RETURN {answer}", {"ids": ids})

    def ids(self, label: str) -> Ids:
        return Ids(sorted(self.nodes(label)["id"].to_pylist()))

    def edges(
        self, relation: Relation, sources: list[str], where: str = "true", **parameters: Any
    ) -> Iterator[tuple[Ints, "pa.Table"]]:
        """Batches of the edges that leave these nodes: each one's place in `sources`; `target` and properties."""
        ends = ["k AS source", "b.id AS target", *["type(e) AS type"] * relation.several]
        answer = ", ".join([*ends, *_returned("e", relation.properties)])
        text = (
            f"UNWIND range(0, size($ids) - 1) AS k MATCH {relation.pattern(' {id: $ids[k]}')} "
            f"WHERE {where} RETURN {answer}"
        )
        starts = range(0, len(sources), NODES_PER_READ)
        for start in track(starts, f"Reading {relation.key}", len(starts)):
            table = self.connection.table(text, parameters | {"ids": sources[start : start + NODES_PER_READ]})
            if len(table):
                yield (np.from_dlpack(table["source"].combine_chunks()) + start).astype(np.int32), table

    def count(self, what: str | Relation) -> int:
        pattern, counted = (f"(n:{marked(what)})", "n") if isinstance(what, str) else (what.pattern(), "e")
        return int(self.connection.rows(f"MATCH {pattern} RETURN count({counted}) AS n", {})[0]["n"])

    @contextmanager
    def writing(self, task: str) -> Iterator[None]:
        """Take the writers' turn. From its first write to its end, the task is on record as unfinished."""
        if self.read_only:
            raise DatabaseError(f"{self.connection.name} was opened with read_only=True.")
        with self.guard, self.connection.exclusively():
            if self.refresh().format < FORMAT:
                self.upgrade()
            self.task, self.touched, self.resuming = task, set(), task in self.state.unfinished
            yield
            if self.touched or task in self.state.unfinished:
                others = [other for other in self.state.unfinished if other != task]
                self.update(unfinished=others, changes=self.advanced(self.touched))

    def upgrade(self) -> None:
        """Store an older format as the present one. Until its last transaction, the graph is still the older."""
        attributes = self.nodes("Attribute", ["value"])
        ids, values = attributes["id"].to_pylist(), attributes["value"].to_pylist()
        for rows in batches(len(ids)):
            self.connection.write([setting("Attribute", ids[rows], typed_values(values[rows]))])
        self.update(format=FORMAT)

    def advanced(self, names: set[str]) -> dict[str, int]:
        return self.state.changes | {name: self.state.changes.get(name, 0) + 1 for name in names}

    def touch(self, *names: str) -> None:
        """Record, before it happens, that the task writes these labels or relationship types."""
        if fresh := set(names) - self.touched:
            unfinished = list(dict.fromkeys([*self.state.unfinished, self.task]))
            self.update(unfinished=unfinished, changes=self.advanced(fresh))
            self.touched |= fresh

    def update(self, *along_with: Statement, **fields: Any) -> None:
        """Change fields of the state, in one transaction with any other statements."""
        state = replace(self.state, **fields)
        if along_with or state != self.state:
            columns = {name: [value] for name, value in state.properties().items()}
            self.connection.write([*along_with, setting("Graph", ["graphrec"], columns)])
            self.state = state

    def reserve(self, count: int) -> int:
        """The first of `count` new places in the order of input."""
        self.update(position=self.state.position + count)
        return self.state.position - count

    def handles(self, label: str, ids: list[str]) -> Ints:
        """The database's own id of each node, or -1."""
        handles = np.full(len(ids), -1, np.int64)
        for rows in batches(len(ids)):
            found = self.nodes(label, ids=ids[rows])
            handles[rows][Ids(ids[rows]).of_column(found["id"])] = found["handle"].to_pylist()
        return handles

    def add_nodes(self, label: str, ids: list[str], **columns: Any) -> tuple[Ints, Ints]:
        """Create those of these distinct nodes that are absent. Answers with all handles, and which are new."""
        handles = self.handles(label, ids)
        new = np.flatnonzero(handles < 0)
        arrays = {name: np.asarray(column, object) for name, column in ({"id": ids} | columns).items()}
        for rows in batches(len(new)):
            self.touch(label)
            values = listed(arrays, new[rows])
            self.connection.create_nodes(label, values)
            handles[new[rows]] = self.handles(label, values["id"])
        return handles, new

    def add_edges(
        self, relation: Relation, sources: Ints, targets: Ints, columns: Mapping[str, Any] | None = None
    ) -> None:
        """Create edges between handles. A run of edges of one source and type is written whole or not at all."""
        if relation.several:
            columns = dict(columns or {})
            types = columns.pop("type")
            for type in sorted(set(types.tolist())):
                own = types == type
                given = {name: column[own] for name, column in columns.items() if _holds_any(column[own])}
                self.add_edges(relation.typed(type), sources[own], targets[own], given)
            return
        parts = batches(len(sources), sources)
        for rows in track(parts, f"Writing {relation.type}", len(parts)):
            self.touch(relation.key)
            values = listed(columns or {}, rows)
            self.connection.create_edges(relation, sources[rows].tolist(), targets[rows].tolist(), values)

    def delete_edges(
        self, relation: Relation, sources: list[str], where: str = "true", **parameters: Any
    ) -> None:
        starts = range(0, len(sources), NODES_PER_READ)
        for start in track(starts, f"Deleting {relation.key}", len(starts)):
            some = sources[start : start + NODES_PER_READ]
            self.connection.write([deleting_edges(relation, some, where, **parameters)])


def batches(count: int, groups: Ints | None = None) -> list[slice]:
    """Slices of about `ROWS_PER_WRITE` rows that never cut a run of equal `groups`."""
    cuts = np.arange(0, count, ROWS_PER_WRITE)
    if groups is not None and count:
        runs = np.concatenate(([0], np.flatnonzero(groups[1:] != groups[:-1]) + 1))
        cuts = np.unique(runs[np.searchsorted(runs, cuts, side="right") - 1])
    return [slice(start, stop) for start, stop in pairwise([*cuts.tolist(), count])]


def listed(columns: Mapping[str, Any], rows: slice | Ints = slice(None)) -> dict[str, list[Any]]:
    """Some rows of arrays as lists, with None for NaN, which both databases would store as a number."""
    lists = {}
    for name, column in columns.items():
        values = np.asarray(column)[rows]
        absent = values != values
        lists[name] = values.tolist()
        for row in np.flatnonzero(absent if absent.ndim == 1 else absent.all(axis=1)).tolist():
            lists[name][row] = None
    return lists


def _holds_any(column: Any) -> bool:
    return bool(((column == column) & (column != None)).any())  # noqa: E711


def _returned(variable: str, properties: Sequence[str]) -> list[str]:
    return [f"{variable}.{identifier(name)} AS {identifier(name)}" for name in properties]
