"""The writers' turn on Neo4j.

The turn is a lock in an open transaction, so the server frees it as soon as its process dies. It is also a lease: a
writer keeps opening new transactions as a pulse, and a waiting writer ends those of one that has no young one. Each
write first checks a token on the `writer` node, so a holder that has lost its turn can change nothing.

`tx.setMetaData` cannot renew the lease: it fails at random while any terminated transaction is still open.
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from itertools import cycle
from typing import Any

import neo4j

from graphrec.errors import DatabaseError
from graphrec.store.connection import Statement, query
from graphrec.store.driver import Driver, Ended

LEASE_SECONDS = 30.0
"""Far longer than a busy process keeps a thread waiting, and half of the default wait for the turn."""
_RENEWALS_PER_LEASE = 10
_POLL_SECONDS = 0.5
_GRACE_SECONDS = 2.0
"""A turn that is free still takes a few round trips, which a timeout of 0 must allow."""


class Turn:
    def __init__(self, driver: Driver, task: str) -> None:
        self._driver, self._token, self._serial = driver, secrets.token_hex(8), 0
        self._who = {"host": socket.gethostname(), "pid": os.getpid(), "task": task}
        self.metadata = {"graphrec": self._token}
        """Marks the holder's transactions in SHOW TRANSACTIONS."""
        self._leased = self.metadata | {"lease": round(LEASE_SECONDS * 1000)}
        self._taken: Future[None] = Future()
        self._done = threading.Event()

    @contextmanager
    def held(self, timeout: float) -> Iterator[None]:
        # Neo4j can bound a transaction but not a wait for a lock, so a thread does the waiting.
        holder, pulse = (threading.Thread(target=work, daemon=True) for work in (self._hold, self._pulse))
        holder.start()
        pulse.start()
        deadline = time.monotonic() + timeout + _GRACE_SECONDS
        try:
            while not wait([self._taken], _POLL_SECONDS).done:
                self._driver.repeated(self._end_lapsed)
                if time.monotonic() > deadline and not self._taken.done():
                    raise self._locked(timeout)
            self._taken.result()
            yield
        finally:
            self._done.set()
            pulse.join(_GRACE_SECONDS)
            if self._taken.done():
                holder.join(_GRACE_SECONDS)

    def _hold(self) -> None:
        try:
            # A writer that stood still while it waited has only lost its place in the queue.
            while not self._taken.done() and not self._done.is_set():
                with suppress(Ended):
                    self._driver.repeated(self._lock)
        except DatabaseError as error:
            if not self._taken.done():
                self._taken.set_exception(error)

    def _lock(self, session: neo4j.Session) -> None:
        """After a change of leader this runs again, and locks without claiming: another may have had a turn."""
        if self._done.is_set():
            return
        transaction = session.begin_transaction(self._leased, timeout=0)
        transaction.run(query("lock_wait")).consume()
        if not self._taken.done() and not self._done.is_set():
            self.claim(afresh=True)
            self._taken.set_result(None)
        while not self._done.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            transaction.run("RETURN 1").consume()
        transaction.rollback()

    def _pulse(self) -> None:
        """Two take turns, so that one is open at every moment."""
        with ExitStack() as first, ExitStack() as second:
            for beat in cycle((first, second)):
                if self._done.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
                    return
                beat.close()
                beat.enter_context(self._driver.left_open(self._leased))

    def claim(self, afresh: bool) -> None:
        """Put our token on the `writer` node. Unless `afresh`, only if a query has deleted that node."""
        given = {"holder": self._token, "who": self._who, "afresh": afresh}
        self._driver.repeated(lambda session: session.run(query("lock_claim"), given).consume())

    def _end_lapsed(self, session: neo4j.Session) -> None:
        found = session.run(query("lock_transactions"), database=self._driver.database).data()
        live = {row["holder"] for row in found if row["live"]} | {self._token}
        if lapsed := [row["id"] for row in found if row["holder"] not in live]:
            session.run("TERMINATE TRANSACTIONS $ids", ids=lapsed).consume()

    def _locked(self, timeout: float) -> DatabaseError:
        found = self._driver.read(lambda transaction: transaction.run(query("lock_holder")).data())
        holder = _described(found[0]["writer"]) if found and "pid" in found[0]["writer"] else "another writer"
        return DatabaseError(
            f"{self._driver.name} is locked by {holder}, and still was after {timeout:g} s. "
            "Try again later, or wait longer with timeout= (--timeout)."
        )

    def write(self, statements: Sequence[Statement]) -> None:
        """Run the statements in one transaction, exactly once: its serial number shows if a retry has been done."""
        self._serial += 1

        def attempt(session: neo4j.Session) -> None:
            with session.begin_transaction(self.metadata) as transaction:
                found = transaction.run(query("lock_check"), holder=self._token, serial=self._serial).data()
                if not found:
                    raise DatabaseError(
                        f"This program lost its turn on {self._driver.name}: another writer took over while it "
                        "stood still or was cut off, or the graph was deleted. Run this again."
                    )
                for text, parameters in () if found[0]["done"] else statements:
                    transaction.run(text, dict(parameters)).consume()

        self._driver.repeated(attempt)


def _described(writer: dict[str, Any]) -> str:
    since = datetime.fromtimestamp(writer["since"] // 1000, UTC).isoformat()
    return f"process {writer['pid']} on {writer['host']} ({writer['task']}, since {since})"
