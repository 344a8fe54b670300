"""Takes events, items and erasures over HTTP.

A change is acknowledged once it is in the journal, and is laid over the server's copy at once. It reaches the graph
when the writers' turn is free, so a long build or load holds nothing up.
"""

import hashlib
import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from itertools import groupby
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Body, Header
from starlette.exceptions import HTTPException

import graphrec
from graphrec.data.ids import as_id
from graphrec.errors import InputError
from graphrec.server.checking import checked_events, checked_items
from graphrec.server.follower import Follower
from graphrec.server.journal import Entry, Journal
from graphrec.server.recent import Change, Row
from graphrec.server.storing import store_changes
from graphrec.store.connect import connect

MOST_ROWS, MOST_WAITING = 10_000, 1_000_000
"""In a batch, and in memory while the graph cannot be written."""
_KEY_SECONDS, _RETRY_SECONDS = 86_400, 60
"""For how long a batch is known again: by its key or, with none, by its content."""
_STORE_SECONDS = 5
"""The graph is written this often, but rests at least as long as a write took, so that others get their turn."""

log = logging.getLogger("graphrec")

type Rows = Annotated[
    list[dict[str, Any]],
    Body(max_length=MOST_ROWS, examples=[[{"user": "c1", "item": "MEA-01", "event": "view"}]]),
]


class _Batch(NamedTuple):
    rows: list[Row]
    key: bytes
    seconds: float
    answer: Future[dict[str, Any]]


class Live:
    def __init__(self, address: str, follower: Follower, journal: Journal) -> None:
        self._address, self._follower, self._journal = address, follower, journal
        self._adding, self._wanted = threading.Lock(), threading.Event()
        self._taking, self._arrived = threading.Lock(), deque[_Batch]()
        journal.retry()
        changes = journal.waiting()
        follower.lay_over(journal.id, changes)
        self.waiting, self.problem = sum(len(change.rows) for change in changes), ""

    def routes(self) -> APIRouter:
        router = APIRouter()

        @router.post("/events")
        def events(rows: Rows, idempotency_key: Annotated[str | None, Header()] = None) -> dict[str, Any]:
            """Rows as `load_events` takes them. One with no time happened now."""
            key = self._known_by(idempotency_key, rows)
            self._arrived.append(
                batch := _Batch(rows, key, _KEY_SECONDS if idempotency_key else _RETRY_SECONDS, Future())
            )
            with self._taking:
                if not batch.answer.done():
                    self._take([self._arrived.popleft() for _ in range(len(self._arrived))])
            return batch.answer.result()

        @router.post("/items")
        def items(rows: Rows, idempotency_key: Annotated[str | None, Header()] = None) -> dict[str, Any]:
            """Rows as `load_items` takes them. Each changes only the fields that it has."""
            clean, left_out = checked_items(rows, self._follower.replica.attribute_kinds)
            # Stock may well return to what it was, so equal content alone is no sign of a retry.
            key = self._known_by(idempotency_key, rows) if idempotency_key else None
            [change] = self._add([Entry("items", clean, key, _KEY_SECONDS)])
            return {"accepted": len(rows), "repeated": not change, "left_out": left_out}

        @router.post("/forget")
        def forget(user: Annotated[str | int, Body(embed=True)]) -> dict[str, Any]:
            """Erase a user, with all that they did. `found` says whether this server knew of them."""
            found = self._follower.replica.knows(as_id(user))
            self._add([Entry("forget", [{"user": as_id(user)}])])
            self._journal.forget(as_id(user))
            self._wanted.set()
            return {"accepted": 1, "found": found}

        return router

    def _known_by(self, key: str | None, rows: list[Row]) -> bytes:
        return hashlib.sha256(
            (json.dumps([key, rows], sort_keys=True) + self._journal.secret).encode()
        ).digest()

    def _take(self, batches: list[_Batch]) -> None:
        """All the batches that arrived during the last turn share one reading and one write to the disk."""
        try:
            good = []
            for batch, found in zip(batches, checked_events([each.rows for each in batches]), strict=True):
                if isinstance(found, InputError):
                    batch.answer.set_exception(found)
                else:
                    good.append((batch, found))
            added = self._add(
                [Entry(found.side, found.rows, batch.key, batch.seconds) for batch, found in good]
            )
            for (batch, found), change in zip(good, added, strict=True):
                batch.answer.set_result(
                    {"accepted": len(found.rows), "repeated": not change, "left_out": found.left_out}
                )
        except Exception as error:
            for batch in (each for each in batches if not each.answer.done()):
                batch.answer.set_exception(error)

    def _add(self, entries: list[Entry]) -> list[Change | None]:
        if self.waiting > MOST_WAITING and any(entry.kind != "forget" for entry in entries):
            raise HTTPException(
                503,
                f"Over {MOST_WAITING:,} rows are waiting for the graph. {self.problem}",
                {"Retry-After": "60"},
            )
        with self._adding:
            changes = list(filter(None, added := self._journal.append(entries)))
            self.waiting += sum(len(change.rows) for change in changes)
            self._follower.lay_over(self._journal.id, changes)
        return added

    def keep_storing(self) -> None:
        pause = 0.0
        while True:
            self._wanted.wait(pause)
            self._wanted.clear()
            began = time.monotonic()
            try:
                self.store()
                self.problem = ""
            except Exception as error:  # Whatever went wrong, the journal still has the changes.
                if not self.problem:
                    log.warning("Live changes are waiting in the journal: %s", error)
                self.problem, began = str(error), time.monotonic()
            pause = max(_STORE_SECONDS, time.monotonic() - began)

    def store(self) -> None:
        if not self.waiting:
            return
        with graphrec.Graph(connect(self._address, create=False, timeout=1)) as graph:
            for _, run in groupby(changes := self._journal.waiting(), lambda change: change.kind):
                self._store_run(lambda some: store_changes(graph, self._journal.id, some), list(run))
        with self._adding:
            self.waiting -= sum(len(change.rows) for change in changes)

    def _store_run(self, store: Callable[[list[Change]], None], changes: list[Change]) -> None:
        """Changes of one kind go in together, unless one of them conflicts with what is stored."""
        try:
            store(changes)
            self._journal.stored(changes[-1].number)
        except InputError as error:
            if len(changes) > 1:
                for half in (changes[: len(changes) // 2], changes[len(changes) // 2 :]):
                    self._store_run(store, half)
            else:
                log.warning("A batch does not fit the graph, and stays in the journal: %s", error)
                self._journal.refused(changes[0].number, str(error))

    def status(self) -> dict[str, Any]:
        return {"waiting": self.waiting, "set_aside": self._journal.refusals(), "problem": self.problem}
