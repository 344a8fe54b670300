"""The connection to Neo4j, through the official driver."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import neo4j
import pyarrow as pa
from neo4j.graph import Entity, Path

from graphrec.store.batching import Fitter, Rows, TooLarge
from graphrec.store.connection import Columns, Parameters, Statement, creating_edges, creating_nodes
from graphrec.store.driver import Driver
from graphrec.store.names import translated
from graphrec.store.packing import answer, packed
from graphrec.store.schema import LABELS, Relation, marked
from graphrec.store.turn import Turn


class Bolt:
    shared, created = True, False

    def __init__(self, address: str, auth: tuple[str, str] | None, timeout: float) -> None:
        self._driver = Driver(address, auth)
        self.name = self._driver.name
        self.names: Mapping[str, str] = {}
        self._timeout, self._turn, self._fitter = timeout, Turn(self._driver, ""), Fitter()
        self._columns: dict[str, list[str]] = {}

    def own(self, query: str) -> str:
        return translated(query, self.names)

    def _read(self, query: str, parameters: Parameters) -> tuple[list[str], list[neo4j.Record]]:
        text = translated(query, self.names, wary=True)
        return self._driver.read(lambda transaction: _answer(transaction.run(text, dict(parameters))))

    def rows(self, query: str, parameters: Parameters) -> list[dict[str, Any]]:
        return [dict(record) for record in self._read(query, parameters)[1]]

    def table(self, query: str, parameters: Parameters) -> pa.Table:
        with suppress(TooLarge):
            if not isinstance(parameters, Rows):
                return self._packed(query, parameters)
            parts = self._fitter.parts(
                query, parameters.count, lambda rows: self._packed(query, parameters.part(rows))
            )
            return pa.concat_tables(parts, promote_options="permissive")
        # A record for each row is slower, but the server need not hold them all.
        names, records = self._read(query, parameters)
        return pa.table({name: [record[k] for record in records] for k, name in enumerate(names)})

    def _packed(self, query: str, parameters: Parameters) -> pa.Table:
        if query not in self._columns:
            self._columns[query] = self._read(f"EXPLAIN\n{query}", parameters)[0]
        tables = [pa.table(record) for record in self.rows(packed(query, self._columns[query]), parameters)]
        return pa.concat_tables(tables, promote_options="permissive")

    def source(self, query: str) -> pa.Table:
        return answer(self._driver, query)

    def write(self, statements: Sequence[Statement]) -> None:
        statements = [(self.own(text), parameters) for text, parameters in statements]
        match statements:
            case [(text, Rows() as given)]:
                self._fitter.parts(
                    text, given.count, lambda rows: self._turn.write([(text, given.part(rows))]), given.groups
                )
            case _:
                self._turn.write(statements)

    def create_nodes(self, label: str, columns: Columns) -> None:
        self.write([creating_nodes(label, columns)])

    def create_edges(
        self, relation: Relation, sources: list[int], targets: list[int], columns: Columns
    ) -> None:
        self.write([creating_edges(relation, sources, targets, columns)])

    def ask(self, query: str, parameters: Parameters, write: bool) -> tuple[list[str], list[list[Any]]]:
        if write:
            # A user's write may commit in parts or change the schema, so it can be neither wrapped nor retried.
            self._turn.write([])
            with self._driver.session(write=True) as session:
                found = _in_plain(session.run(neo4j.Query(query, self._turn.metadata), dict(parameters)))
            self._turn.claim(afresh=False)
            return found
        return self._driver.read(lambda transaction: _in_plain(transaction.run(query, dict(parameters))))

    @contextmanager
    def exclusively(self, task: str) -> Iterator[None]:
        self._create_constraints()
        self._turn = Turn(self._driver, task)
        with self._turn.held(self._timeout):
            yield

    def _constraints(self) -> dict[str, str]:
        """The name of the constraint that makes ids unique, for each label that has one."""
        found = self.rows("SHOW CONSTRAINTS YIELD name, type, labelsOrTypes, properties", {})
        return {
            label: row["name"]
            for label in LABELS
            for row in found
            if (row["labelsOrTypes"], row["properties"]) == ([marked(label)], ["id"])
            and row["type"].endswith(("UNIQUENESS", "KEY"))
        }

    def _create_constraints(self) -> None:
        present = self._constraints()
        if missing := [label for label in LABELS if label not in present]:
            # IF NOT EXISTS does nothing, in silence, where the host has given the name to something else.
            kinds = "CONSTRAINTS", "INDEXES"
            taken = {row["name"] for kind in kinds for row in self.rows(f"SHOW {kind} YIELD name", {})}
            for label in missing:
                names = (f"{_constraint(label)}_{k}".removesuffix("_1") for k in count(1))
                name = next(name for name in names if name not in taken)
                self._change_schema(
                    f"CREATE CONSTRAINT {name} IF NOT EXISTS FOR (n:{marked(label)}) REQUIRE n.id IS UNIQUE"
                )

    def drop_constraints(self, labels: Sequence[str]) -> None:
        for label, name in self._constraints().items():
            if label in labels and name.rstrip("_0123456789") == _constraint(label):
                self._change_schema(f"DROP CONSTRAINT {name} IF EXISTS")

    def _change_schema(self, text: str) -> None:
        self._driver.repeated(lambda session: session.run(text).consume())

    def sync(self) -> None:
        """Neo4j syncs its log before it acknowledges a commit."""

    def forked(self) -> None:
        self._driver.forked()

    def scrub(self) -> None:
        """Neo4j reuses the space of deleted records in its own time."""

    def discard(self) -> None:
        """Opening makes nothing on a server."""

    def close(self) -> None:
        self._driver.close()


def _constraint(label: str) -> str:
    return f"graphrec_{label.lower()}"


def _answer(result: neo4j.Result) -> tuple[list[str], list[neo4j.Record]]:
    return list(result.keys()), list(result)


def _in_plain(result: neo4j.Result) -> tuple[list[str], list[list[Any]]]:
    return list(result.keys()), [[_plain(value) for value in record] for record in result]


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return {"nodes": _plain(list(value.nodes)), "edges": _plain(list(value.relationships))}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, Entity | dict):
        return {key: _plain(each) for key, each in value.items()}
    return value.to_native() if hasattr(value, "to_native") else value
