"""The thread that replaces the server's copy when the stored graph changes."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from graphrec.server.recent import Change
from graphrec.server.replica import Replica
from graphrec.store.connect import connect
from graphrec.store.embedded import snapshot, version_of
from graphrec.store.store import Store

_POLL_SECONDS, _LONGEST_REST = 1.0, 5.0

log = logging.getLogger("graphrec")


@contextmanager
def _opened(address: str, timeout: float) -> Iterator[Store]:
    if "://" in address:
        with closing((store := connect(address, read_only=True)).connection):
            yield store
    else:
        with snapshot(Path(address).expanduser(), timeout) as copy:
            yield Store(copy, read_only=True)


class Follower:
    """Holds the current replica. The old one answers until the new one is ready, or while none can be made."""

    def __init__(self, address: str, timeout: float) -> None:
        self._address, self._timeout, self._stopped = address, timeout, threading.Event()
        self._copied = self._version()
        with _opened(address, timeout) as source:
            self.replica, self.name = Replica(source), source.connection.name
        self.reloads, self.reachable = 0, True
        self._swapping, self._journal, self._changes = threading.Lock(), "", list[Change]()

    def lay_over(self, journal: str, changes: list[Change]) -> None:
        """Make these count in this copy, and in each later one until the graph holds them."""
        with self._swapping:
            self._journal = journal
            self._changes += changes
            self.replica.lay_over(journal, changes)

    def _version(self) -> Any:
        """Something that changes with the stored graph."""
        if "://" in self._address:
            with _opened(self._address, self._timeout) as store:
                return store.state
        path = Path(self._address).expanduser()
        return version_of(path) if path.is_file() else None

    def _catch_up(self) -> None:
        with _opened(self._address, self._timeout) as source:
            replica = self.replica if self.replica.caught_up(source) else Replica(source)
        with self._swapping:
            self._changes = [each for each in self._changes if each.number > replica.held(self._journal)]
            replica.lay_over(self._journal, self._changes, afresh=True)
            self.replica = replica

    def follow(self) -> None:
        """It rests for as long as a copy took, so that steady loads leave half of its time for answers."""
        began = time.monotonic()
        while not self._stopped.wait(max(_POLL_SECONDS, min(time.monotonic() - began, _LONGEST_REST))):
            began = time.monotonic()
            try:
                if (version := self._version()) != self._copied:
                    self._catch_up()
                    self._copied, self.reloads = version, self.reloads + 1
                    log.info("Now answering from the graph's latest state.")
                self.reachable = True
            except Exception as error:  # Whatever went wrong, the last copy goes on answering.
                if self.reachable:
                    log.warning("Answering from the last copy: %s", error)
                self.reachable = False

    def stop(self) -> None:
        self._stopped.set()
