"""The connection to Grafeo, in a file or in memory."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from itertools import repeat
from pathlib import Path
from typing import Any

import grafeo
lazy import pyarrow as pa
lazy from filelock import FileLock, Timeout

from graphrec.errors import DatabaseError
from graphrec.store.connection import Columns, Parameters, Statement, query
from graphrec.store.files import sync_folder
from graphrec.store.forks import abandon, let_go
from graphrec.store.schema import FORMAT, Relation, marked
from graphrec.store.state import State
lazy from graphrec.store.sources import as_table

_HEADER_BYTES = 3 * 4096
_READ_ONLY = "This query would change the graph. Ask for that with write=True (--write in the shell)."


class Embedded:
    shared = False

    def __init__(self, path: Path | None, *, read_only: bool, create: bool, timeout: float) -> None:
        self._read_only, self._inherited = read_only, False
        self.name = str(path or "memory")
        self.created = False
        self.names: Mapping[str, str] = {}
        # Scrubbing replaces the file, which must not turn a symbolic link into a second copy.
        self._path, self._timeout = path and path.resolve(), timeout
        self._held = ExitStack()
        self._db: Any = None
        try:
            with self._translated():
                self._db = self._open(self._path, read_only, create) if self._path else _empty()
        except BaseException:
            self.close()
            raise

    def _open(self, path: Path, read_only: bool, create: bool) -> Any:
        if path.is_dir():
            raise DatabaseError(f"{self.name} is a folder. A graph is one file, such as films.graph.")
        if not path.exists() and (read_only or not create):
            raise DatabaseError(
                f"There is no graph at {self.name}. Check the path, or load data to make one."
            )
        if not path.parent.is_dir():
            raise DatabaseError(f"Cannot make {self.name}: its folder does not exist.")
        if not read_only:
            self._take_turn(path)
            if not path.exists():
                # A log without its file may be all that is left of a graph that was moved, so it is kept.
                if (log := Path(f"{path}.wal")).exists():
                    log.rename(f"{log}.{time.time_ns()}.old")
                self._save(_empty(), path)
                self.created = True
        # Opening for writing rewrites the file, so it is checked through a reader first.
        reader = self._when_free(grafeo.GrafeoDB.open_read_only)
        with ExitStack() as unless_kept:
            unless_kept.callback(reader.close)
            if not (found := reader.execute_cypher(query("state")).to_list()):
                raise DatabaseError(f"{self.name} is a Grafeo database, but graphrec did not write it.")
            State.parse(found[0]["state"], self.name)
            if read_only:
                unless_kept.pop_all()
                return reader
        del reader
        return self._writer(path)

    def _writer(self, path: Path) -> Any:
        db = self._when_free(grafeo.GrafeoDB)
        self._opened = path.stat()
        return db

    def _take_turn(self, path: Path) -> None:
        """Grafeo's own lock lapses while the file is made or replaced, so writers also hold one beside it."""
        try:
            lock = FileLock(f"{path}.lock", timeout=self._timeout, thread_local=False)
            self._held.enter_context(lock)
        except Timeout:
            raise self._locked() from None

    def _when_free(self, opener: Any) -> Any:
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                return opener(str(self._path))
            except grafeo.GrafeoError as error:
                if "locked" not in str(error).replace(str(self._path), ""):
                    hint = f" If it has replaced another file, delete that one's {self.name}.wal."
                    raise DatabaseError(
                        f"{self.name} is damaged or is not a graphrec file, and was left untouched ({error})."
                        + hint * Path(f"{self._path}.wal").exists()
                    ) from None
                if time.monotonic() >= deadline:
                    raise self._locked() from None
                time.sleep(0.05)

    def _locked(self) -> DatabaseError:
        return DatabaseError(
            f"{self.name} is locked: another program or handle still had it open after {self._timeout:g} s. "
            "Close that one, or wait longer with timeout= (--timeout). Handles opened with read_only=True "
            "can share a file; writers that work side by side need Neo4j."
        )

    @staticmethod
    def _save(db: Any, path: Path) -> None:
        draft = path.with_name(f"{path.name}.draft")
        draft.unlink(missing_ok=True)
        shutil.rmtree(f"{draft}.wal", ignore_errors=True)
        db.save(str(draft))
        db.close()
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
        sync_folder(path.parent)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (grafeo.GrafeoError, OSError) as error:
            raise DatabaseError(f"{self.name}: {error}") from None
        except BaseException as error:
            # A Rust panic is no Exception, and its class cannot be imported.
            if type(error).__name__ == "PanicException":
                raise DatabaseError(f"The embedded engine failed on this query: {error}") from None
            raise

    def rows(self, query: str, parameters: Parameters) -> list[dict[str, Any]]:
        with self._translated():
            return list(self._db.execute_cypher(query, dict(parameters)).to_list())

    def table(self, query: str, parameters: Parameters) -> pa.Table:
        with self._translated():
            return self._db.execute_cypher(query, dict(parameters)).to_arrow()

    def source(self, query: str) -> pa.Table:
        return as_table(*self.ask(query, {}, write=False))

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        with self._translated():
            transaction = self._db.begin_transaction()
            try:
                yield transaction
            finally:
                # After a failed commit this fails too, and would hide the cause.
                with suppress(grafeo.GrafeoError, RuntimeError):
                    if transaction.is_active:
                        transaction.rollback()

    def _check_owned(self) -> None:
        if self._inherited:
            raise DatabaseError(
                f"{self.name} was opened before this process was forked, so it can only be read here. To write, open "
                "it in this process once the parent has closed it, or use Neo4j."
            )

    def write(self, statements: Sequence[Statement]) -> None:
        self._check_owned()
        with self._transaction() as transaction:
            for text, parameters in statements:
                transaction.execute_cypher(text, {name: _exact(value) for name, value in parameters.items()})
            transaction.commit()

    def create_nodes(self, label: str, columns: Columns) -> None:
        with self._translated():
            self._db.batch_create_nodes_with_props([label, marked(label)], list(_maps(columns)))

    def create_edges(
        self, relation: Relation, sources: list[int], targets: list[int], columns: Columns
    ) -> None:
        with self._translated():
            self._db.batch_create_edges(list(zip(sources, targets, repeat(relation.type), _maps(columns))))

    def ask(self, query: str, parameters: Parameters, write: bool) -> tuple[list[str], list[list[Any]]]:
        with self._transaction() as transaction:
            if not write:
                self._refuse_schema_change(query, parameters)
            try:
                result = transaction.execute_cypher(query, dict(parameters))
            except grafeo.GrafeoError as error:
                if "read-only" in str(error).lower():
                    raise DatabaseError(_READ_ONLY) from None
                raise
            if write:
                transaction.commit()
            elif any(result.counters.values()):
                raise DatabaseError(_READ_ONLY)
            names = list(result.columns)
            return names, [[_plain(row[name]) for name in names] for row in result.to_list()]

    def _refuse_schema_change(self, query: str, parameters: Parameters) -> None:
        """A rollback does not undo one, and it is the one kind of valid query that has no plan."""
        if not query.lstrip().upper().startswith("SHOW"):
            try:
                self._db.explain_cypher(query, dict(parameters))
            except grafeo.GrafeoError as error:
                if "Schema commands" in str(error):
                    raise DatabaseError(_READ_ONLY) from None

    def exclusively(self, task: str) -> AbstractContextManager[None]:
        self._check_owned()
        self._check_in_place()
        return nullcontext()

    def _check_in_place(self) -> None:
        if self._path and not (self._path.exists() and os.path.samestat(self._path.stat(), self._opened)):
            raise DatabaseError(
                f"{self.name} was moved, deleted or replaced while it was open. Open it again."
            )

    def own(self, query: str) -> str:
        return query

    def drop_constraints(self, labels: Sequence[str]) -> None:
        """A file has none."""

    def sync(self) -> None:
        """Grafeo syncs its log only now and then, and a file that is moved may leave that log behind."""
        if self._path and not self._read_only and not self._inherited:
            with self._translated():
                self._db.wal_checkpoint()
            self._check_in_place()

    def forked(self) -> None:
        """The child goes on reading the graph as it was, from memory."""
        if self._path and self._db is not None and not self._inherited:
            abandon((self._db, self._held))
            let_go([self._path, Path(f"{self._path}.lock"), *Path(f"{self._path}.wal").glob("*")])
            self._inherited, self.created = True, False

    def scrub(self) -> None:
        if self._path:
            with self._translated():
                self._save(self._db, self._path)
                self._db = self._writer(self._path)

    def discard(self) -> None:
        if self._path:
            self._db.close()
            self._path.unlink()

    def close(self) -> None:
        if not self._inherited:
            with self._held, self._translated():
                db, self._db = self._db, None
                try:
                    if db is not None:
                        db.close()
                except BaseException:
                    # The engine would keep its lock, and try again whenever it is finalised. Its log has all the rest.
                    abandon(db)
                    let_go([self._path] if self._path else [])
                    raise


def version_of(path: Path) -> bytes:
    """The file's headers. A checkpoint writes to unused pages, and then changes these."""
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


@contextmanager
def snapshot(path: Path, timeout: float) -> Iterator[Embedded]:
    """The graph as of its last finished write, read from a copy, so that neither this nor a writer waits."""
    deadline = time.monotonic() + timeout
    if not path.is_file():
        raise DatabaseError(f"There is no graph at {path}. Check the path, or load data to make one.")
    with tempfile.TemporaryDirectory() as folder:
        while version_of(copy := Path(shutil.copyfile(path, Path(folder, path.name)))) != version_of(path):
            if time.monotonic() > deadline:
                raise DatabaseError(f"{path} kept changing while it was copied.")
        with closing(Embedded(copy, read_only=True, create=False, timeout=timeout)) as connection:
            connection.name = str(path)
            yield connection


def _empty() -> Any:
    db = grafeo.GrafeoDB()
    db.create_property_index("id")
    db.create_node(["Graph", marked("Graph")], {"id": "graphrec", "format": FORMAT})
    return db


def _maps(columns: Columns) -> Iterator[dict[str, Any]]:
    if not columns:
        return repeat({})
    return map(dict, map(zip, repeat(tuple(columns)), zip(*columns.values(), strict=True)))


def _exact(value: Any) -> Any:
    """Grafeo takes a list of floats for a single-precision vector, unless it also holds a null."""
    return [*value, None] if isinstance(value, list) and value and isinstance(value[0], float) else value


def _plain(value: Any) -> Any:
    """Nodes and edges become maps of their properties, as they do on Neo4j."""
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        inner = ("_id", "_labels", "_type", "_source", "_target") if "_id" in value else ()
        return {key: _plain(each) for key, each in value.items() if key not in inner}
    return value
