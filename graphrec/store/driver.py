"""A Neo4j server behind the official driver: its address, its transactions, and its errors in plain words."""

import os
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import neo4j
from neo4j.exceptions import (
    AuthError,
    DriverError,
    IncompleteCommit,
    Neo4jError,
    ServiceUnavailable,
    SessionExpired,
)

from graphrec.errors import DatabaseError
from graphrec.store.batching import TooLarge
from graphrec.store.connection import SCHEMES, Unwritable
from graphrec.store.forks import abandon

RETRY_SECONDS = 30.0
"""The driver's own default, which outlasts a cluster's choice of a new leader."""
_PAUSE_SECONDS = 0.5
_ALL = -1

_OUT_OF_MEMORY = ("MemoryPoolOutOfMemoryError", "TransactionMemoryLimit", "TransactionOutOfMemoryError")
_UNWRITABLE = ("Forbidden", "WriteOnReadOnlyAccessDatabase")
_ENDED = ("Terminated", "LockClientStopped")


class Ended(DatabaseError):
    """The server ended the transaction on someone's request."""


class Driver:
    def __init__(self, address: str, auth: tuple[str, str] | None) -> None:
        if address == "neo4j://" and not (address := os.environ.get("NEO4J_URI", "")):
            raise DatabaseError("neo4j:// alone means the address in NEO4J_URI, which is not set.")
        try:
            url = urlsplit(address)
            host = f"[{url.hostname}]" if ":" in (url.hostname or "") else url.hostname
            self.name = server = f"{url.scheme}://{host}:{url.port or 7687}"
            if not host or url.scheme not in SCHEMES or "@" in url.path + url.query + url.fragment:
                raise ValueError
        except ValueError:
            # The address is not shown: it may hold a password.
            raise DatabaseError(
                "A Neo4j address looks like neo4j://host:7687, or neo4j://host:7687/database. "
                "Give credentials in NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from None
        self._scheme = url.scheme
        self.database = url.path.strip("/") or os.environ.get("NEO4J_DATABASE") or None
        user = unquote(url.username or "") or os.environ.get("NEO4J_USERNAME") or "neo4j"
        password = unquote(url.password or "") or os.environ.get("NEO4J_PASSWORD")
        with self._explained():
            self._connect = partial(
                neo4j.GraphDatabase.driver,
                server,
                auth=auth or ((user, password) if password else None),
                connection_timeout=10,
                liveness_check_timeout=1,
                max_transaction_retry_time=RETRY_SECONDS,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
            self._driver = self._connect()
        try:
            # This one query is not retried, so a wrong address fails at once. It also finds the home database.
            with self.session(write=False) as session:
                found = session.run("RETURN 1").consume().database
        except BaseException:
            self.close()
            raise
        self.database = self.database or found
        self.name = f"{server}/{self.database}"

    def forked(self) -> None:
        """A new driver opens no socket until it is used."""
        abandon(self._driver)
        self._driver = self._connect()

    @contextmanager
    def session(self, write: bool, at_once: int = _ALL) -> Iterator[neo4j.Session]:
        with self._explained(), self._session(write, at_once) as session:
            yield session

    @contextmanager
    def left_open(self, metadata: dict[str, Any]) -> Iterator[None]:
        """A transaction on the leader that does nothing. If it fails or is ended, that is no error."""
        with suppress(DatabaseError), self.session(write=True) as session:
            with suppress(DriverError, Neo4jError):
                session.begin_transaction(metadata, timeout=0).run("RETURN 1").consume()
            yield

    def _session(self, write: bool, at_once: int = _ALL) -> neo4j.Session:
        return self._driver.session(
            database=self.database,
            default_access_mode=neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS,
            bookmark_manager=self._driver.execute_query_bookmark_manager,
            fetch_size=at_once,
        )

    def read[T](self, work: Callable[[neo4j.ManagedTransaction], T], at_once: int = _ALL) -> T:
        """A managed transaction, which the driver runs again after a passing failure. It fetches `at_once` records."""

        answers: list[T] = []

        def attempt(transaction: neo4j.ManagedTransaction) -> None:
            with self._too_large():
                answers[:] = [work(transaction)]

        # The driver does not retry a commit that went unanswered, but a read has its answer by then.
        with self.session(write=False, at_once=at_once) as session, suppress(IncompleteCommit):
            session.execute_read(attempt)
        return answers[0]

    def repeated[T](self, work: Callable[[neo4j.Session], T]) -> T:
        """Run work that is safe to repeat on the leader, again after a passing failure.

        A managed transaction would give up on a commit that went unanswered, and retry one that ran out of memory.
        """
        deadline = None
        with self._explained():
            while True:
                try:
                    with self._too_large(), self._session(write=True) as session:
                        return work(session)
                except (DriverError, Neo4jError) as error:
                    deadline = deadline or time.monotonic() + RETRY_SECONDS
                    passing = error.is_retryable() or isinstance(error, IncompleteCommit)
                    if not passing or time.monotonic() > deadline:
                        raise
                time.sleep(_PAUSE_SECONDS)

    @contextmanager
    def _too_large(self) -> Iterator[None]:
        """Neo4j calls this a passing failure, but the same transaction would fail again."""
        try:
            yield
        except Neo4jError as error:
            if _title(error) in _OUT_OF_MEMORY:
                raise TooLarge(
                    f"{self.name} allows a transaction too little memory for this. Raise that limit: {error.message}"
                ) from None
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AuthError:
            raise DatabaseError(
                f"{self.name} refused the user name or password. Set NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from None
        except (ServiceUnavailable, SessionExpired, OSError) as error:
            raise DatabaseError(self._unreachable(list(_causes(error)))) from None
        except Neo4jError as error:
            if _title(error) == "AccessMode":
                raise DatabaseError(
                    "This query would change the graph. Ask for that with write=True (--write in the shell)."
                ) from None
            if _title(error) in _ENDED:
                raise Ended(
                    f"{self.name} ended this transaction, for an administrator or because this program stood "
                    "still and another writer took over. Run this again."
                ) from None
            kind = Unwritable if _title(error) in _UNWRITABLE else DatabaseError
            raise kind(f"{self.name}: {error.message}") from None
        except DriverError as error:
            raise DatabaseError(f"{self.name}: {error}") from None

    def _unreachable(self, causes: list[BaseException]) -> str:
        plain, _, secure = self._scheme.partition("+")
        for cause in causes:
            if isinstance(cause, ssl.SSLCertVerificationError):
                return (
                    f"The TLS certificate of {self.name} is not trusted: {cause.verify_message.rstrip('.')}. Name its "
                    f"authority's certificate in SSL_CERT_FILE, or use {plain}+ssc:// to encrypt without checking it."
                )
        if any(type(cause).__name__ == "BoltSecurityError" for cause in causes):
            return f"{self.name} did not answer in TLS. If that server is not encrypted, use {plain}://."
        if not secure and any("handshake response" in str(cause) for cause in causes):
            return (
                f"Cannot reach Neo4j at {self.name}: it hung up, as a server does that requires TLS or is still "
                f"starting. For TLS, use {plain}+s://, or {plain}+ssc:// with a self-signed certificate."
            )
        return f"Cannot reach Neo4j at {self.name}. Is it running at that address?"

    def close(self) -> None:
        with suppress(DriverError):
            self._driver.close()


def _title(error: Neo4jError) -> str:
    return (error.code or "").rpartition(".")[2]


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    for cause in filter(None, (error.__cause__, *getattr(error, "exceptions", ()))):
        yield from _causes(cause)
