"""An open graph's life: sharing it among threads, noticing others' writes, and closing it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, Self

from graphrec.compute.blocks import within_threads
from graphrec.errors import DatabaseError, Superseded
from graphrec.store.facts import Facts
from graphrec.store.schema import NODES
from graphrec.store.store import Store

_FRESH_SECONDS = 1.0
"""How long a query on Neo4j may go on answering from memory before it looks for other programs' writes."""


class Handle:
    _writes = 0
    """Counts this process's writes, so that its other handles see them at once."""

    def __init__(self, store: Store, facts: Facts | None = None) -> None:
        self._store, self._facts = store, facts or Facts(store)
        store.on_replaced = self._facts.clear
        self._closed, self._looked = False, (time.monotonic(), Handle._writes)

    def __repr__(self) -> str:
        return f"<graphrec graph in {self._store.connection.name}{', closed' * self._closed}>"

    def __reduce__(self) -> NoReturn:
        raise DatabaseError(
            "An open graph cannot be pickled. Send its address, and open that in the other process."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        connection = self._store.connection
        # A load that was refused should not leave an empty graph under a name that may be mistyped.
        if failure and not self._closed and connection.created and not any(map(self._store.count, NODES)):
            connection.discard()
        self.close()

    def close(self) -> None:
        """Release the file or the connections. Results that were returned stay usable."""
        with self._store.guard:
            if not self._closed:
                self._closed = True
                self._facts.clear()
                self._store.connection.close()

    def _check_open(self) -> None:
        if self._closed:
            raise DatabaseError(f"The graph in {self._store.connection.name} has been closed.")

    def _read[T](self, question: Callable[[Facts], T]) -> T:
        with self._store.guard, within_threads():
            self._check_open()
            when, writes = self._looked
            if self._store.connection.shared and (
                writes != Handle._writes or time.monotonic() > when + _FRESH_SECONDS
            ):
                self._looked = time.monotonic(), Handle._writes
                self._store.refresh()
            for _ in range(3):
                try:
                    return question(self._facts)
                except Superseded:
                    self._store.refresh()
            return question(self._facts)

    @contextmanager
    def _write(self, task: str | None = None, dry_run: bool = False) -> Iterator[Store]:
        """With a task, this takes the writers' turn for it; without, the caller does."""
        with self._store.guard, within_threads():
            self._check_open()
            try:
                if task is None or dry_run:
                    self._store.refresh()
                    yield self._store
                else:
                    with self._store.writing(task):
                        yield self._store
                self._store.connection.sync()
            except BaseException:
                self._facts.clear()
                raise
            finally:
                Handle._writes += 1
