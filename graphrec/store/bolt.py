"""The connection to Neo4j, through the official driver."""

import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import neo4j
import pyarrow as pa
from neo4j.exceptions import AuthError, DriverError, Neo4jError, ServiceUnavailable, SessionExpired
from neo4j.graph import Entity, Path

from graphrec.errors import DatabaseError
from graphrec.store import sources
from graphrec.store.connection import (
    Columns,
    Parameters,
    Statement,
    creating_edges,
    creating_nodes,
    query,
)
from graphrec.store.schema import FORMAT, LABELS, Relation, marked

_ROWS_PER_RECORD = 20_000


class Bolt:
    shared, created = True, False

    def __init__(self, address: str, auth: tuple[str, str] | None, timeout: float) -> None:
        try:
            url = urlsplit(address)
            host = f"[{url.hostname}]" if ":" in (url.hostname or "") else url.hostname
            server = f"{url.scheme}://{host}:{url.port or 7687}"
            if not host or "@" in url.path + url.query + url.fragment:
                raise ValueError
        except ValueError:
            # The address is not shown: it may hold a password.
            raise DatabaseError(
                "A Neo4j address looks like neo4j://host:7687, or neo4j://host:7687/database. "
                "Give credentials in NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from None
        self._database = url.path.strip("/") or os.environ.get("NEO4J_DATABASE") or "neo4j"
        self.name = f"{server}/{self._database}"
        self._timeout, self._holder = timeout, ""
        self._columns: dict[str, list[str]] = {}
        user = unquote(url.username or "") or os.environ.get("NEO4J_USERNAME") or "neo4j"
        password = unquote(url.password or "") or os.environ.get("NEO4J_PASSWORD")
        with self._translated():
            self._driver = neo4j.GraphDatabase.driver(
                server,
                auth=auth or ((user, password) if password else None),
                connection_timeout=10,
                liveness_check_timeout=1,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except AuthError:
            raise DatabaseError(
                f"{self.name} refused the user name or password. Set NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from None
        except (ServiceUnavailable, SessionExpired, OSError):
            raise DatabaseError(
                f"Cannot reach Neo4j at {self.name}. Is it running at that address?"
            ) from None
        except Neo4jError as error:
            if error.code == "Neo.ClientError.Statement.AccessMode":
                raise DatabaseError(
                    "This query would change the graph. Ask for that with write=True (--write in the shell)."
                ) from None
            raise DatabaseError(f"{self.name}: {error.message}") from None
        except DriverError as error:
            raise DatabaseError(f"{self.name}: {error}") from None

    @contextmanager
    def _session(self, write: bool) -> Iterator[neo4j.Session]:
        """Transactions are never retried: a CREATE whose commit went unanswered is not safe to repeat."""
        with (
            self._translated(),
            self._driver.session(
                database=self._database,
                default_access_mode=neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS,
                bookmark_manager=self._driver.execute_query_bookmark_manager,
                fetch_size=-1,
            ) as session,
        ):
            yield session

    def rows(self, query: str, parameters: Parameters) -> list[dict[str, Any]]:
        with self._session(write=False) as session:
            return [dict(record) for record in session.run(query, dict(parameters))]

    def table(self, query: str, parameters: Parameters) -> pa.Table:
        """The driver spends far longer on a record than on a value, so rows travel as lists of columns."""
        if query not in self._columns:
            with self._session(write=False) as session:
                self._columns[query] = list(session.run(f"EXPLAIN\n{query}", dict(parameters)).keys())
        names = self._columns[query]
        packed = (
            f"CALL () {{\n{query}\n}} WITH collect([{', '.join(f'`{name}`' for name in names)}]) AS rows "
            f"UNWIND range(0, size(rows), {_ROWS_PER_RECORD}) AS k "
            f"WITH rows[k..k + {_ROWS_PER_RECORD}] AS rows RETURN "
            + ", ".join(f"[row IN rows | row[{k}]] AS `{name}`" for k, name in enumerate(names))
        )
        tables = [pa.table(record) for record in self.rows(packed, parameters)]
        return pa.concat_tables(tables, promote_options="permissive")

    def source(self, query: str) -> pa.Table:
        with self._session(write=False) as session:
            return session.execute_read(sources.streamed, query)

    def write(self, statements: Sequence[Statement]) -> None:
        with self._session(write=True) as session, session.begin_transaction() as transaction:
            if not transaction.run(query("lock_check"), holder=self._holder).data():
                raise DatabaseError(f"{self.name} restarted, and another writer took over. Run this again.")
            for text, parameters in statements:
                transaction.run(text, dict(parameters)).consume()

    def create_nodes(self, label: str, columns: Columns) -> None:
        self.write([creating_nodes(label, columns)])

    def create_edges(
        self, relation: Relation, sources: list[int], targets: list[int], columns: Columns
    ) -> None:
        self.write([creating_edges(relation, sources, targets, columns)])

    def ask(self, query: str, parameters: Parameters, write: bool) -> tuple[list[str], list[list[Any]]]:
        with self._session(write) as session:
            result = session.run(query, dict(parameters))
            return list(result.keys()), [[_plain(value) for value in record] for record in result]

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """The lock is an open transaction, which the server ends when this process dies."""
        self._prepare()
        taken: Future[None] = Future()
        done = threading.Event()
        # Neo4j can bound a transaction but not a wait for a lock, so a thread does the waiting.
        holder = threading.Thread(target=self._hold, args=(taken, done), daemon=True)
        holder.start()
        try:
            try:
                taken.result(self._timeout + 1)
            except TimeoutError:
                raise DatabaseError(
                    f"{self.name} is locked: another load or build was still running after "
                    f"{self._timeout:g} s. Try again later, or wait longer with timeout= (--timeout)."
                ) from None
            self._holder = secrets.token_hex(8)
            with self._session(write=True) as session:
                session.run(query("lock_claim"), holder=self._holder, format=FORMAT).consume()
            yield
        finally:
            done.set()
            if taken.done():
                holder.join()

    def _hold(self, taken: Future[None], done: threading.Event) -> None:
        try:
            with self._session(write=True) as session:
                transaction = session.begin_transaction(timeout=0)
                transaction.run(query("lock_wait")).consume()
                taken.set_result(None)
                done.wait()
                transaction.rollback()
        except DatabaseError as error:
            if not taken.done():
                taken.set_exception(error)

    def _prepare(self) -> None:
        present = {row["name"] for row in self.rows("SHOW CONSTRAINTS YIELD name", {})}
        for label in LABELS:
            if (name := f"graphrec_{label.lower()}") not in present:
                text = (
                    f"CREATE CONSTRAINT {name} IF NOT EXISTS FOR (n:{marked(label)}) REQUIRE n.id IS UNIQUE"
                )
                with self._session(write=True) as session:
                    # Two first writers may race here, and a managed transaction retries the loser.
                    session.execute_write(lambda transaction, text: transaction.run(text).consume(), text)
        if not self.rows("MATCH (n:GraphrecLock {id: 'turn'}) RETURN n.id", {}):
            with self._session(write=True) as session:
                session.run("MERGE (:GraphrecLock {id: 'turn'})").consume()

    def scrub(self) -> None:
        """Neo4j reuses the space of deleted records in its own time."""

    def discard(self) -> None:
        """Opening makes nothing on a server."""

    def close(self) -> None:
        with suppress(DriverError):
            self._driver.close()


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return {"nodes": _plain(list(value.nodes)), "edges": _plain(list(value.relationships))}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, Entity | dict):
        return {key: _plain(each) for key, each in value.items()}
    return value.to_native() if hasattr(value, "to_native") else value
