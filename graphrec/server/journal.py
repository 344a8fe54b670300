"""The server's own SQLite file: the changes that it has acknowledged and not yet stored, and its counts of clicks."""

import hashlib
import json
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from graphrec.errors import DatabaseError
from graphrec.server.recent import Change, Row

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS own (id TEXT, secret TEXT);
CREATE TABLE IF NOT EXISTS changes (number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, rows TEXT, refusal TEXT);
CREATE TABLE IF NOT EXISTS batches (key BLOB PRIMARY KEY, until REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS counts (
    day TEXT, placement TEXT, share REAL, is_control INTEGER, shown INTEGER, clicked INTEGER, clicks INTEGER,
    PRIMARY KEY (day, placement, share, is_control)
);
COMMIT;
"""


class Entry(NamedTuple):
    kind: str
    rows: list[Row]
    key: bytes | None = None
    seconds: float = 0
    """For how long the key is remembered."""


def usual_path(address: str, name: str) -> Path:
    """Beside a graph's file or, for the Neo4j database with this name, in the user's folder."""
    if "://" not in address:
        return Path(f"{Path(address).expanduser()}.journal")
    return user_state_path("graphrec") / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.journal"


class Journal:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(0o600)
        self._db = sqlite3.connect(path, timeout=1, check_same_thread=False)
        with self.transaction() as db:
            db.executescript(_SCHEMA)
            db.execute(
                "INSERT INTO own SELECT ?, ? WHERE NOT EXISTS (SELECT * FROM own)",
                (secrets.token_hex(8), secrets.token_hex(32)),
            )
            self.id, self.secret = db.execute("SELECT * FROM own").fetchone()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """It is on disk when the context ends."""
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            hint = ". Another server is using it: give this one its own with --journal" * (
                "locked" in str(error)
            )
            raise DatabaseError(f"Cannot use the journal {self._path}: {error}{hint}.") from None

    def append(self, entries: list[Entry]) -> list[Change | None]:
        """None for an entry whose key is still known."""

        def added(kind: str, rows: list[Row], key: bytes | None, seconds: float) -> Change | None:
            if (
                key
                and db.execute(
                    "SELECT 1 FROM batches WHERE key = ? AND until > ?", (key, time.time())
                ).fetchone()
            ):
                return None
            if key:
                db.execute("REPLACE INTO batches VALUES (?, ?)", (key, time.time() + seconds))
            number = db.execute(
                "INSERT INTO changes (kind, rows) VALUES (?, ?)", (kind, json.dumps(rows))
            ).lastrowid
            return Change(number or 0, kind, rows)

        with self.transaction() as db:
            return [added(*entry) for entry in entries]

    def waiting(self) -> list[Change]:
        with self.transaction() as db:
            found = db.execute(
                "SELECT number, kind, rows FROM changes WHERE refusal IS NULL ORDER BY number"
            ).fetchall()
        return [Change(number, kind, json.loads(rows)) for number, kind, rows in found]

    def stored(self, number: int) -> None:
        with self.transaction() as db:
            db.execute("DELETE FROM changes WHERE number <= ? AND refusal IS NULL", (number,))
            db.execute("DELETE FROM batches WHERE until < ?", (time.time(),))

    def refused(self, number: int, cause: str) -> None:
        """Set a change aside. It stays here, and is tried again at the server's next start."""
        with self.transaction() as db:
            db.execute("UPDATE changes SET refusal = ? WHERE number = ?", (cause, number))

    def refusals(self) -> int:
        with self.transaction() as db:
            return int(db.execute("SELECT count(*) FROM changes WHERE refusal IS NOT NULL").fetchone()[0])

    def retry(self) -> None:
        with self.transaction() as db:
            db.execute("UPDATE changes SET refusal = NULL")

    def forget(self, user: str) -> None:
        """Take a user's rows out of the changes that were set aside, which would otherwise bring them back."""
        with self.transaction() as db:
            for number, rows in db.execute(
                "SELECT number, rows FROM changes WHERE refusal IS NOT NULL"
            ).fetchall():
                kept = [row for row in json.loads(rows) if row.get("user") != user]
                db.execute("UPDATE changes SET rows = ? WHERE number = ?", (json.dumps(kept), number))
