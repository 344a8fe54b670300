"""A copy of the graph in memory, and the thread that replaces it when the stored graph changes."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphrec.api import Graph
from graphrec.errors import NotBuiltError
from graphrec.recommend.question import Asker, Wanted
from graphrec.recommend.recommender import Recommender
from graphrec.recommend.sides import recommender, side_for
from graphrec.recommend.verbs import planned
from graphrec.store.builds import current_builds
from graphrec.store.catalogue import read_offers
from graphrec.store.connect import connect
from graphrec.store.embedded import snapshot, version_of
from graphrec.store.published import PUBLISHED
from graphrec.store.schema import HAS_ATTRIBUTE, IN_CATEGORY, OFFERS, SUBCATEGORY_OF
from graphrec.store.store import Store
from graphrec.store.transfer import add_edge_table, add_node_table, edge_tables

_POLL_SECONDS, _LONGEST_REST = 1.0, 5.0
_ROWS_PER_TURN = 200
"""Of an export. With their reasons, these take about a twentieth of a second."""

log = logging.getLogger("graphrec")


@contextmanager
def _opened(address: str, timeout: float) -> Iterator[Store]:
    if "://" in address:
        with closing((store := connect(address, read_only=True)).connection):
            yield store
    else:
        with snapshot(Path(address).expanduser(), timeout) as copy:
            yield Store(copy, read_only=True)


class Replica(Graph):
    """Reads all that answers need, then lets go of the database."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.answers: OrderedDict[Any, bytes] = OrderedDict()
        """Recent responses, which stay right for as long as this copy does."""
        self.builds = current_builds(store)
        if not self.builds:
            raise NotBuiltError(f"{store.connection.name} has no model to serve. Load data and build first.")
        self._read(lambda _: self._read_everything())
        store.connection = _catalogue_alone(store).connection

    def _read_everything(self) -> None:
        """Asks each kind of question once, which also loads the compiled kernels before a request needs them."""
        self.sides: dict[str, Recommender] = {label: recommender(self._facts, label) for label in self.builds}
        users = {label: self._facts.people(label).users.ids for label in self.builds}
        self.users = sorted(users.get("Item", ()))
        for side in self.sides.values():
            some = side.catalogue.ids[:2]
            side.recommend(Asker.of(history=some[:1]), Wanted(), {}).rows()
            side.trending(Wanted()).rows()
            with suppress(NotBuiltError):
                side.predict(Asker.of(history=dict.fromkeys(some, 1)), "".join(some[:1]) or "none")

    def side_for(self, asker: Asker) -> str:
        return side_for(self._facts, asker)

    def tables(self, of: str, described: bool, options: Mapping[str, Any]) -> Iterator[pa.Table]:
        """Many lists, in parts so small that other requests get their turn. Bad options are refused at once."""
        parts = self._read(planned(of, options)).tables(described, _ROWS_PER_TURN)
        return iter(lambda: self._read(lambda _: next(parts, None)), None)

    def caught_up(self, source: Store) -> bool:
        """Take over the source's rules, prices and stock, if nothing else has changed. That spares a new copy."""
        old, new = self._store.state.changes, source.state.changes
        moved = {name for name in (*old, *new) if old.get(name) != new.get(name)}
        same = source.stored.get("origin") == self._store.stored.get("origin")
        if not same or not moved <= {"rules", OFFERS, PUBLISHED} or current_builds(source) != self.builds:
            return False
        offers = {label: read_offers(source, side.catalogue) for label, side in self.sides.items()}
        with self._store.guard:
            self._store.state = source.state
            for label, own in offers.items():
                self._facts.offers(label, own)
            self.answers = OrderedDict()
        return True


def _catalogue_alone(store: Store) -> Store:
    """Cypher still answers for diversity and for HTCF, from the catalogue in an engine in memory."""
    copy = connect()
    with copy.writing("copy"):
        labels = ("Item", "Page", "Attribute", "Category")
        nodes = {label: add_node_table(copy, label, store.nodes(label).select(["id"])) for label in labels}
        for relation in (HAS_ATTRIBUTE, *IN_CATEGORY.values(), SUBCATEGORY_OF):
            for table in edge_tables(store, relation, nodes[relation.source][0].ids, None):
                add_edge_table(copy, relation, table, nodes)
    return copy


class Follower:
    """Holds the current replica. The old one answers until the new one is ready, or while none can be made."""

    def __init__(self, address: str, timeout: float) -> None:
        self._address, self._timeout, self._stopped = address, timeout, threading.Event()
        self._copied = self._version()
        with _opened(address, timeout) as source:
            self.replica = Replica(source)
        self.reloads, self.reachable = 0, True

    def _version(self) -> Any:
        """Something that changes with the stored graph."""
        if "://" in self._address:
            with _opened(self._address, self._timeout) as store:
                return store.state
        path = Path(self._address).expanduser()
        return version_of(path) if path.is_file() else None

    def _catch_up(self) -> None:
        with _opened(self._address, self._timeout) as source:
            if not self.replica.caught_up(source):
                self.replica = Replica(source)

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
