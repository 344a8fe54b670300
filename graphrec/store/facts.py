"""The stored facts as arrays: each part is read when first needed, and again only after it has changed."""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any

from graphrec.data.arrays import Floats, Ints
from graphrec.data.catalogue import Catalogue
from graphrec.data.interactions import Interactions
from graphrec.data.weights import Weights
from graphrec.store.catalogue import StoredCatalogue, read_offers
from graphrec.store.interactions import People, read_people
from graphrec.store.schema import CATALOGUE_COUNTERS, FACT_COUNTERS, OFFERS
from graphrec.store.standing import Standing, standings
from graphrec.store.state import State
from graphrec.store.store import Store

_ROWS_PER_QUERY = 3000
"""Asking the database for a few nodes' edges costs about as much as reading this many rows in bulk."""


@dataclass
class _Part:
    value: Any
    stamp: tuple[int, ...]
    checked: State


@dataclass
class _Spent:
    rows: int = 0


class Facts:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._parts: dict[tuple[str, str], _Part] = {}

    def _current(self, name: str, side: str, counters: tuple[str, ...]) -> _Part | None:
        part, state = self._parts.get((name, side)), self.store.state
        if part and part.checked is not state:
            if part.stamp != state.stamp(*counters):
                del self._parts[name, side]
                return None
            part.checked = state
        return part

    def kept[T](self, name: str, side: str, counters: tuple[str, ...], read: Callable[[], T]) -> T:
        """What `read` answers, remembered until one of these change counters moves."""
        part, state = self._parts.get((name, side)), self.store.state
        if not (part and (part.checked is state or self._current(name, side, counters))):
            part = self._parts[name, side] = _Part(read(), state.stamp(*counters), state)
        value: T = part.value
        return value

    def clear(self, *names: str) -> None:
        """Forget these parts, or all."""
        self._parts = {key: part for key, part in self._parts.items() if names and key[0] not in names}

    def latest(self, side: str) -> float:
        """The time of the newest row, or NaN."""
        return self.store.state.latest.get(side, nan)

    def standings(self) -> dict[str, Standing]:
        return self.kept("standings", "Page", CATALOGUE_COUNTERS["Page"], lambda: standings(self.store))

    def catalogue(self, side: str) -> Catalogue:
        """The items, or the public pages."""

        def read() -> Catalogue:
            return StoredCatalogue(self.store, side, self.standings() if side == "Page" else None)

        return self.kept("catalogue", side, CATALOGUE_COUNTERS[side], read)

    def offers(self, side: str, given: dict[str, Floats] | None = None) -> dict[str, Floats]:
        """Prices and stock. A copy that has let go of the database is `given` new ones."""

        def read() -> dict[str, Floats]:
            return read_offers(self.store, self.catalogue(side)) if given is None else given

        return self.kept("offers", side, (*CATALOGUE_COUNTERS[side], OFFERS), read)

    def people(self, side: str) -> People:
        """Everyone's rows."""
        return self.kept(
            "people", side, FACT_COUNTERS[side], lambda: read_people(self.store, self.catalogue(side))
        )

    def learned(self, side: str) -> dict[str, Weights]:
        """What this handle's own build has just stored, by model, until that model is opened."""
        return self.kept("learned", side, (*CATALOGUE_COUNTERS[side], f"{side}.Model"), dict)

    def in_memory(self, side: str) -> bool:
        return self._current("people", side, FACT_COUNTERS[side]) is not None

    def histories(self, side: str, users: list[str], total: int) -> Interactions:
        """These users' rows; an unknown user has none. `total` is about how many rows there are in all."""
        return self._some(side, total, len(users) * 50, users=users).of(users)

    def touching(self, side: str, items: Ints, total: int) -> People:
        """At least all the rows on these items."""
        return self._some(side, total, 0, items=items)

    def _some(self, side: str, total: int, expected: int, **scope: Any) -> People:
        """Rows are read as they are asked for, until that has cost about as much as reading all of them."""
        if not self.in_memory(side):
            spent = self.kept("spent", side, FACT_COUNTERS[side], _Spent)
            if spent.rows + _ROWS_PER_QUERY + expected < total:
                found = read_people(self.store, self.catalogue(side), **scope)
                spent.rows += _ROWS_PER_QUERY + len(found.rows.items)
                return found
        return self.people(side)
