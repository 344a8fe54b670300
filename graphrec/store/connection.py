"""What the store needs from a database, and the statements that both databases share."""

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from importlib.resources import files
from typing import Any, Protocol

import numpy as np
lazy import pyarrow as pa

from graphrec.errors import DatabaseError
from graphrec.store.batching import Rows
from graphrec.store.schema import Relation, marked

type Parameters = Mapping[str, Any]
type Columns = Mapping[str, list[Any]]
type Statement = tuple[str, Parameters]

SCHEMES = [base + secure for base in ("neo4j", "bolt") for secure in ("", "+s", "+ssc")]
_SHARED = ("build", "origins")


class Unwritable(DatabaseError):
    """The account may not do this, or the database is read-only."""


class Connection(Protocol):
    name: str
    """Where the graph is, fit to print."""

    shared: bool
    """Whether another process can write while this connection is open."""

    created: bool
    """Whether opening made a new file."""

    names: Mapping[str, str]
    """`State.names`. All methods but `source` and `ask` put them into the text that they are given."""

    def own(self, query: str) -> str:
        """One of our queries with the labels and edge types that are in use, to show or to `ask`."""

    def rows(self, query: str, parameters: Parameters) -> list[dict[str, Any]]:
        """A short answer."""

    def table(self, query: str, parameters: Parameters) -> pa.Table:
        """A long answer. Given `Rows`, it may be read in parts."""

    def source(self, query: str) -> pa.Table:
        """The rows of a user's own query, to load. It may not change the graph."""

    def write(self, statements: Sequence[Statement]) -> None:
        """Run the statements in one transaction. A lone statement with `Rows` takes as many as it needs."""

    def create_nodes(self, label: str, columns: Columns) -> None: ...

    def create_edges(
        self, relation: Relation, sources: list[int], targets: list[int], columns: Columns
    ) -> None:
        """Create edges between nodes given by their internal ids, in one transaction."""

    def ask(self, query: str, parameters: Parameters, write: bool) -> tuple[list[str], list[list[Any]]]:
        """The columns and rows of a user's own query, as plain values."""

    def exclusively(self, task: str) -> AbstractContextManager[None]:
        """Wait for other writers, and keep them out until the context ends or this process does."""

    def drop_constraints(self, labels: Sequence[str]) -> None:
        """Drop ours on these labels. The next turn makes them again."""

    def sync(self) -> None:
        """Put all that has been written on disk, and in the graph's own file if it has one."""

    def forked(self) -> None:
        """Called in a new child process, before anything else."""

    def scrub(self) -> None:
        """Remove deleted values from the stored bytes, where the database allows it."""

    def discard(self) -> None:
        """Delete the file that opening made."""

    def close(self) -> None: ...


def query_names() -> list[str]:
    """The ready queries, which are meant for people."""
    names = (file.name for file in files("graphrec.cypher").iterdir())
    return sorted(name.removesuffix(".cypher") for name in names if name.endswith(".cypher"))


@cache
def query(name: str) -> str:
    """The text of `<name>.cypher`, in `cypher/` or `cypher/internal/`."""
    package = "graphrec.cypher" if name in query_names() else "graphrec.cypher.internal"
    return (files(package) / f"{name}.cypher").read_text(encoding="utf-8")


def side_query(name: str, side: str) -> str:
    """A query that is written for items, as it is asked of items or of pages."""
    return query(name).replace(marked("Item"), marked(side))


def identifier(name: str) -> str:
    """Property names come from models and backups, and go into the text of a query."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f"{name!r} cannot be the name of a property")
    return f"`{name}`"


def _per_row(columns: Columns, form: str) -> tuple[str, dict[str, Any]]:
    text = ", ".join(form.format(identifier(name), f"$c{k}[k]") for k, name in enumerate(columns))
    return text, {f"c{k}": column for k, column in enumerate(columns.values())}


def creating_nodes(label: str, columns: Columns) -> Statement:
    properties, parameters = _per_row(columns, "{}: {}")
    text = f"UNWIND range(0, size($c0) - 1) AS k CREATE (:{label}:{marked(label)} {{{properties}}})"
    return text, Rows(parameters)


def setting(label: str, ids: list[str], columns: Columns) -> Statement:
    assignments, parameters = _per_row(columns, "n.{} = {}")
    text = f"UNWIND range(0, size($ids) - 1) AS k MATCH (n:{marked(label)} {{id: $ids[k]}}) SET {assignments}"
    return text, Rows(parameters | {"ids": ids})


def creating_edges(relation: Relation, sources: list[int], targets: list[int], columns: Columns) -> Statement:
    """A value that all the edges share, such as their `build` or their `origins`, is sent once."""
    same = {name: columns[name][0] for name in _SHARED if len(set(columns.get(name, ()))) == 1}
    varying, parameters = _per_row({name: columns[name] for name in columns if name not in same}, "{}: {}")
    properties = ", ".join(filter(None, [varying, *(f"{name}: ${name}" for name in same)]))
    text = (
        "UNWIND range(0, size($sources) - 1) AS k "
        "MATCH (a) WHERE id(a) = $sources[k] MATCH (b) WHERE id(b) = $targets[k] "
        f"CREATE (a)-[:{relation.type} {{{properties}}}]->(b)"
    )
    return text, Rows(parameters | {"sources": sources, "targets": targets}, np.array(sources), **same)


def deleting_edges(
    relation: Relation, sources: list[str], where: str = "true", **parameters: Any
) -> Statement:
    text = f"UNWIND $ids AS id MATCH {relation.pattern(' {id: id}')} WHERE {where} DELETE e"
    return text, Rows({"ids": sources}, **parameters)


def deleting_pairs(relation: Relation, sources: list[str], targets: list[str]) -> Statement:
    text = (
        f"UNWIND range(0, size($sources) - 1) AS k MATCH {relation.pattern(' {id: $sources[k]}')} "
        "WHERE b.id = $targets[k] DELETE e"
    )
    return text, Rows({"sources": sources, "targets": targets})
