"""Takes events, items and erasures over HTTP.

A change is acknowledged once it is in the journal, and is laid over the server's copy at once. It reaches the graph
when the writers' turn is free, so a long build or load holds nothing up.
"""

import hashlib
import json
import logging
import re
import threading
import time
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Body, Header
from starlette.exceptions import HTTPException

import graphrec
from graphrec.data.ids import as_id
from graphrec.errors import InputError
from graphrec.readers.entries import read_items
from graphrec.readers.events import read_events
from graphrec.readers.options import TableOptions
from graphrec.server.follower import Follower
from graphrec.server.journal import Journal
from graphrec.server.recent import Change, Row
from graphrec.server.storing import store_changes

MOST_ROWS, MOST_WAITING = 10_000, 1_000_000
"""In a batch, and in memory while the graph cannot be written."""
_KEY_SECONDS, _RETRY_SECONDS = 86_400, 60
"""For how long a batch is known again: by its key or, with none, by its content."""
_CLOCK_SKEW = 86_400
_STORE_SECONDS, _REST = 5, 4
"""The graph is written this often, but rests this many times as long as a write took, so that others get their turn."""

log = logging.getLogger("graphrec")

type Rows = Annotated[
    list[dict[str, Any]],
    Body(max_length=MOST_ROWS, examples=[[{"user": "c1", "item": "MEA-01", "event": "view"}]]),
]


class Live:
    def __init__(self, address: str, follower: Follower, journal: Journal) -> None:
        self._address, self._follower, self._journal = address, follower, journal
        self._adding, self._wanted = threading.Lock(), threading.Event()
        journal.retry()
        changes = journal.waiting()
        follower.lay_over(journal.id, changes)
        self.waiting, self.problem = sum(len(change.rows) for change in changes), ""

    def routes(self) -> APIRouter:
        router = APIRouter()

        @router.post("/events")
        def events(rows: Rows, idempotency_key: Annotated[str | None, Header()] = None) -> dict[str, Any]:
            """Rows as `load_events` takes them. One with no time happened now."""
            side, clean, left_out = _events(rows)
            known_by = json.dumps([idempotency_key, rows], sort_keys=True) + self._journal.secret
            key, seconds = (
                hashlib.sha256(known_by.encode()).digest(),
                _KEY_SECONDS if idempotency_key else _RETRY_SECONDS,
            )
            return {
                "accepted": len(clean),
                "repeated": not self._add(side, clean, key, seconds),
                "left_out": left_out,
            }

        @router.post("/items")
        def items(rows: Rows) -> dict[str, Any]:
            """Rows as `load_items` takes them. Each changes only the fields that it has."""
            clean, left_out = _items(rows, self._follower.replica.attribute_kinds)
            self._add("items", clean)
            return {"accepted": len(rows), "left_out": left_out}

        @router.post("/forget")
        def forget(user: Annotated[str | int, Body(embed=True)]) -> dict[str, Any]:
            """Erase a user, with all that they did."""
            self._add("forget", [{"user": as_id(user)}])
            self._journal.forget(as_id(user))
            self._wanted.set()
            return {"accepted": 1}

        return router

    def _add(self, kind: str, rows: list[Row], key: bytes | None = None, seconds: float = 0) -> bool:
        if self.waiting > MOST_WAITING and kind != "forget":
            raise HTTPException(
                503,
                f"Over {MOST_WAITING:,} rows are waiting for the graph. {self.problem}",
                {"Retry-After": "60"},
            )
        with self._adding:
            if change := self._journal.append(kind, rows, key, seconds):
                self.waiting += len(rows)
                self._follower.lay_over(self._journal.id, [change])
        return bool(change)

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
            pause = max(_STORE_SECONDS, _REST * (time.monotonic() - began))

    def store(self) -> None:
        if not self.waiting:
            return
        with graphrec.open(self._address, create=False, timeout=1) as graph:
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


def _frame(rows: list[Row]) -> pd.DataFrame:
    if not any(rows):
        raise InputError("the list of rows is empty")
    return pd.DataFrame(rows, dtype=object)


def _read[T](reader: Callable[..., T], rows: list[Row], **arguments: Any) -> T:
    try:
        return reader(_frame(rows), TableOptions(), **arguments)
    except InputError as error:
        # What follows the cause is advice on options, which a request does not have.
        cause = re.split(r"\. Bad rows|\. No row|; (?:name it|choose one|in the col)", str(error))[0]
        raise InputError(
            f"{cause.removeprefix('DataFrame').lstrip(':, ')}. Nothing in this batch was taken."
        ) from None


def _records(table: pd.DataFrame) -> list[Row]:
    columns = {str(name): [None if each != each else each for each in table[name].tolist()] for name in table}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _events(rows: list[Row]) -> tuple[str, list[Row], tuple[str, ...]]:
    events, now = _read(partial(read_events, times_needed=False), rows), time.time()
    clean = _records(events.table)
    for number, row in enumerate(clean, 1):
        if (row["time"] or 0) > now + _CLOCK_SKEW:
            raise InputError(f"row {number}: its time is in the future. Nothing in this batch was taken.")
        row["time"] = now if row["time"] is None else row["time"]
    return events.side, clean, events.tally.left_out


def _items(rows: list[Row], kinds: frozenset[str]) -> tuple[list[Row], list[str]]:
    """Rows with the same fields are read together, since a field that a row lacks must stay as it is."""
    clean, left_out = list[Row](), set[str]()
    for fields, run in groupby(rows, sorted):
        attributes = sorted(kinds.intersection(fields))
        entries = _read(read_items, own := list(run), attributes=attributes)
        left_out.update(entries.tally.left_out)
        used = [field for field in fields if field not in entries.tally.left_out]
        described = {row["id"]: row for row in _records(entries.table)}
        for row in own:
            found = described[id := as_id(row[entries.tally.columns["item"]])]
            offer = {name: found[name] for name in ("price", "stock") if name in found}
            clean.append(
                {
                    "id": id,
                    "offer": offer,
                    "attributes": attributes,
                    "row": {field: row[field] for field in used},
                }
            )
    return clean, sorted(left_out)
