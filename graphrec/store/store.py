"""Reads and writes of nodes and edges in bulk, the same over either connection."""

import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
lazy import pyarrow as pa

from graphrec.compute.progress import track
from graphrec.data.arrays import Ints
from graphrec.data.ids import Ids
from graphrec.errors import DatabaseError
from graphrec.store.batching import Fitter, Rows
from graphrec.store.connection import Connection, Statement, deleting_edges, identifier, query, setting
from graphrec.store.forks import follow
from graphrec.store.names import changing
from graphrec.store.schema import FORMAT, SITE, Relation, marked, typed_values
from graphrec.store.sharing import host_labels, keep_apart, taken_names
from graphrec.store.state import State

ROWS_PER_WRITE = 50_000
NODES_PER_READ = 2_000
_FOUND_PER_SCAN = 500_000
"""Each scan for things to change starts from the beginning, so there should be few."""


class Store:
    def __init__(self, connection: Connection, read_only: bool) -> None:
        self.connection, self.read_only = connection, read_only
        self.guard = threading.RLock()
        """Held around every use of the store, so that threads can share it."""
        self.task = ""
        self.resuming = False
        """Whether an earlier run of the task was interrupted."""
        self.touched: set[str] = set()
        self.fitter = Fitter()
        self.on_replaced: Callable[[], None] = lambda: None
        """Called when the graph has changed in a way that its counters do not show."""
        self.stored: dict[str, Any] = {}
        """The properties of the Graph node when it was last read. It is made by the first write."""
        self.state = self.refresh()
        follow(self)

    def refresh(self) -> State:
        found = self.rows("state")
        before, self.stored = self.stored, found[0]["state"] if found else {}
        self._adopt(State.parse(self.stored, self.connection.name) if found else State())
        # A graph that was deleted and made again counts from 0, and edges that change type can be read twice.
        if any(self.stored.get(name) != before.get(name) for name in ("id", "origin", "names")):
            self.on_replaced()
        return self.state

    def _adopt(self, state: State) -> None:
        self.state, self.connection.names = state, state.names

    def host_labels(self) -> list[str]:
        """The labels of the other data in this database."""
        return host_labels(self)

    def rows(self, name: str, /, **parameters: Any) -> list[dict[str, Any]]:
        """The short answer of a query in `cypher/`."""
        return self.connection.rows(query(name), parameters)

    def table(self, name: str, /, **parameters: Any) -> pa.Table:
        """The long answer of a query in `cypher/`."""
        return self.connection.table(query(name), parameters)

    def nodes(
        self, label: str, properties: Sequence[str] = (), ids: list[str] | None = None, having: str = ""
    ) -> pa.Table:
        """`id`, the database's own `handle` and the properties of all nodes, or those among `ids` or `having` one."""
        match = "MATCH (n:{})" if ids is None else "UNWIND $ids AS wanted MATCH (n:{} {{id: wanted}})"
        match += f" WHERE n.{identifier(having)} IS NOT NULL" if having else ""
        answer = ", ".join(["n.id AS id", "id(n) AS handle", *_returned("n", properties)])
        return self.connection.table(
            f"{match.format(marked(label))} RETURN {answer}", {} if ids is None else Rows({"ids": ids})
        )

    def ids(self, label: str) -> Ids:
        return Ids(sorted(self.nodes(label)["id"].to_pylist()))

    def edges(
        self, relation: Relation, sources: list[str], where: str = "true", **parameters: Any
    ) -> Iterator[tuple[Ints, pa.Table]]:
        """Batches of the edges that leave these nodes: each one's place in `sources`; `target` and properties."""
        ends = ["$places[k] AS source", "b.id AS target", *["type(e) AS type"] * relation.several]
        answer = ", ".join([*ends, *_returned("e", relation.properties)])
        text = (
            f"UNWIND range(0, size($ids) - 1) AS k MATCH {relation.pattern(' {id: $ids[k]}')} "
            f"WHERE {where} RETURN {answer}"
        )
        starts = range(0, len(sources), NODES_PER_READ)
        for start in track(starts, f"Reading {relation.key}", len(starts)):
            some = sources[start : start + NODES_PER_READ]
            table = self.connection.table(
                text, Rows({"ids": some, "places": list(range(len(some)))}, **parameters)
            )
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
        with self.guard, self.connection.exclusively(task):
            self.refresh()
            if not self.stored:
                self._begin()
            if self.connection.shared:
                keep_apart(self)
            if self.state.format < FORMAT:
                self.upgrade()
            self.task, self.touched, self.resuming = task, set(), task in self.state.unfinished
            yield
            # The task may have deleted the Graph node. A file is known for a graph by that node.
            self.refresh()
            if not self.stored and not self.connection.shared:
                self._begin()
            elif self.stored and (self.touched or task in self.state.unfinished):
                others = [other for other in self.state.unfinished if other != task]
                self.update(unfinished=others, changes=self.advanced(self.touched))

    def _begin(self) -> None:
        """The Graph node has a plain label too, so the host's names come first."""
        self._adopt(State(names=changing(taken_names(self)) if self.connection.shared else {}))
        self.connection.write([creating_state(self.state)])
        self.refresh()

    def upgrade(self) -> None:
        """Store an older format as the present one. Until its last transaction, the graph is still the older."""
        attributes = self.nodes("Attribute", ["value"])
        ids, values = attributes["id"].to_pylist(), attributes["value"].to_pylist()
        for rows in batches(len(ids)):
            self.connection.write([setting("Attribute", ids[rows], typed_values(values[rows]))])
        # Format 1 does not say which pages came from a site's files, but those all have a size.
        self.change_all(
            f"(e:{marked('Page')})",
            f"SET e.origins = {SITE}",
            "e.listed AND e.size IS NOT NULL AND e.origins IS NULL",
        )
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
            self._adopt(state)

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

    def change_all(self, pattern: str, change: str, where: str, **parameters: Any) -> int:
        """Change each node or edge `e` that matches, in batches, so that it no longer does. Answers with how many."""
        find = f"MATCH {pattern} WHERE {where} RETURN id(e) AS handle LIMIT {_FOUND_PER_SCAN}"
        text = f"UNWIND $handles AS handle MATCH {pattern} WHERE id(e) = handle AND {where} {change}"
        total = 0
        while handles := self.connection.table(find, parameters)["handle"].to_pylist():
            for rows in batches(len(handles)):
                self.connection.write([(text, Rows({"handles": handles[rows]}, **parameters))])
            total += len(handles)
        return total


def creating_state(state: State) -> Statement:
    """The Graph node, whose `origin` tells it from any that the database held before."""
    properties = state.properties() | {"id": "graphrec", "origin": secrets.token_hex(8)}
    return f"CREATE (graph:Graph:{marked('Graph')}) SET graph += $properties", {"properties": properties}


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
