"""A copy of the graph in memory, from which the server answers."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from graphrec.api import Graph
from graphrec.data.cells import finite
from graphrec.data.events import did
from graphrec.data.ids import Ids
from graphrec.errors import NotBuiltError
from graphrec.recommend.question import Asker, Wanted
from graphrec.recommend.recommender import Recommender
from graphrec.recommend.results import Recommendations
from graphrec.recommend.sides import recommender, side_for
from graphrec.recommend.verbs import planned
from graphrec.server.recent import Change, LiveFacts, Recent
from graphrec.server.search import Index
from graphrec.store.builds import Build, current_builds
from graphrec.store.catalogue import read_offers
from graphrec.store.connect import connect
from graphrec.store.published import PUBLISHED
from graphrec.store.schema import HAS_ATTRIBUTE, IN_CATEGORY, OFFERS, SIDES, SUBCATEGORY_OF
from graphrec.store.store import Store
from graphrec.store.summary import is_stale
from graphrec.store.transfer import add_edge_table, add_node_table, edge_tables

_ROWS_SHOWN = 12
_ROWS_PER_TURN = 200
"""Of an export. With their reasons, these take about a twentieth of a second."""


class Replica(Graph):
    """Reads all that answers need, then lets go of the database."""

    _facts: LiveFacts

    def __init__(self, store: Store) -> None:
        super().__init__(store, LiveFacts(store))
        self.guard, self.builds = store.guard, current_builds(store)
        if not self.builds:
            raise NotBuiltError(f"{store.connection.name} has no model to serve. Load data and build first.")
        self._read(lambda _: self._read_everything())
        store.connection = _catalogue_alone(store).connection

    def _read_everything(self) -> None:
        """Asks each kind of question once, which also loads the compiled kernels before a request needs them."""
        self.sides: dict[str, Recommender] = {label: recommender(self._facts, label) for label in self.builds}
        self._people = {label: self._facts.people(label) for label in self.builds}
        users, nothing = (
            self.users_of("Item").ids if "Item" in self.sides else [],
            Index([], None, np.zeros(0)),
        )
        self.indexes = {
            "users": Index(users, None, -np.array(list(map(len, users)))),
            "items": nothing,
            "pages": nothing,
        }
        self.attribute_kinds = frozenset(self._facts.catalogue("Item").features.kinds) - {"category"}
        for side in self.sides.values():
            entries = side.catalogue
            self.indexes[f"{side.side.lower()}s"] = Index(
                entries.ids, entries.titles, side.fallback().popularity
            )
            some = side.catalogue.ids[:2]
            # Reasons that are read after another list was made have a kernel of their own.
            for each in [side.recommend(Asker.of(history=[id]), Wanted(), {}) for id in some]:
                each.rows()
            side.trending(Wanted()).rows()
            with suppress(NotBuiltError):
                side.predict(Asker.of(history=dict.fromkeys(some, 1)), "".join(some[:1]) or "none")

    @property
    def recent(self) -> Recent:
        return self._facts.recent

    def lay_over(self, journal: str, changes: Iterable[Change], afresh: bool = False) -> None:
        """Count those of the journal's changes that this copy does not hold."""
        with self._store.guard:
            if afresh:
                self._facts.recent = Recent()
            for change in (each for each in changes if each.number > self.held(journal)):
                self.recent.add(change)
                afresh |= change.kind == "items"
            if afresh:
                self._facts.clear("filters", "fallback")

    def held(self, journal: str) -> int:
        return self._store.state.journals.get(journal, 0)

    def users_of(self, label: str | None) -> Ids:
        return self._people[label or self.side_for(Asker(history=[]))].users

    def knows(self, user: str) -> bool:
        stored = user not in self.recent.forgotten and any(
            user in each.users.place for each in self._people.values()
        )
        return stored or any((label, user) in self.recent.events for label in SIDES)

    def about(self, side: Recommender, asker: Asker, wanted: Wanted) -> Recommendations:
        """Someone's list, with reasons that speak of them to another."""
        return self._read(lambda _: side.recommend(asker, wanted, {}, "they"))

    def history(self, side: Recommender, user: str) -> dict[str, Any]:
        """How many rows the user has, and the latest and the best rated of them."""
        rows, entries = self._read(lambda _: side.histories([user])), side.catalogue
        order = np.lexsort((-np.arange(len(rows.items)), -np.nan_to_num(rows.ratings, nan=np.inf)))
        shown = [
            {
                "id": entries.ids[rows.items[k]],
                "title": entries.titles[rows.items[k]],
                "did": " ".join(did(rows.name(int(rows.events[k])), "").split()),
                "rating": float(rows.ratings[k]),
                "time": float(rows.times[k]),
            }
            for k in order[:_ROWS_SHOWN]
        ]
        return {"count": len(rows.items), "rows": finite(shown)}

    def known(self, label: str, ids: list[str]) -> list[str]:
        return self._read(lambda _: [id for id in ids if len(self.sides[label].filters.places([id]))])

    def trending_beside(
        self, label: str, subjects: list[str], n: int, category: str | None
    ) -> Recommendations:
        """What is trending, without these entries, and on their host and in their language."""

        def ask(_: object) -> Recommendations:
            wanted = Wanted.of(n, category=category, deny=subjects)
            return side.trending(wanted, side.filters.places(subjects))

        side = self.sides[label]
        return self._read(ask)

    def overview(self) -> dict[str, Any]:
        def of(label: str, build: Build) -> dict[str, Any]:
            people, (entries, filters) = (
                self._people[label],
                (self.sides[label].catalogue, self.sides[label].filters),
            )
            return {
                "entries": len(entries),
                "recommendable": int(filters.ruled.allowed.sum()),
                "users": len(people.users),
                "events": len(people.rows.items),
                "latest": self._facts.latest(label),
                "model": build.name,
                "built": build.time,
                "stale": is_stale(self._store, build),
            }

        return self._read(
            lambda _: {f"{label.lower()}s": of(label, build) for label, build in self.builds.items()}
        )

    def side_for(self, asker: Asker) -> str:
        return self._read(lambda facts: side_for(facts, asker))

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
