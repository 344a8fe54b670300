"""How a reason names the entries of one person's history, and what the person did with them."""

import numpy as np

from graphrec.data.arrays import Mask
from graphrec.data.catalogue import Catalogue
from graphrec.data.events import did
from graphrec.data.query import Query
from graphrec.data.target import Target

_NOUNS = {"Item": "an item", "Page": "a page"}
_NOTHING = np.zeros(0, bool)


class Naming:
    """With no `query`, the names are to nobody. `untold` entries are never named."""

    def __init__(
        self, catalogue: Catalogue, target: Target, query: Query | None, untold: Mask | None, who: str
    ) -> None:
        self._catalogue, self._target, self._who = catalogue, target, who
        self._history = rows = None if query is None else query.history
        self._own = {} if rows is None else target.telling(rows, _NOTHING if untold is None else untold)
        """For each item of the history that may be named, its row that says most."""
        self._basket: set[int] = set()
        """What is in the basket has not been bought yet, and may only be the product in view."""
        if query is not None and rows is not None and (live := query.live.item(0)):
            self._basket.update(rows.items[-live:][rows.in_order[-live:]].tolist())
        self._names: dict[tuple[int, bool], str] = {}
        self._clauses: dict[tuple[int, float | None], str] = {}

    def _title(self, entry: int) -> str | None:
        """A page's path is public. Any other id is the shop's own, and is not for its customers."""
        id, entries = self._catalogue.ids[entry], self._catalogue
        return entries.titles[entry] or (id if entries.label == "Page" and id[0] == "/" else None)

    def _did(self, event: int, what: str) -> str:
        own = None if self._history is None else self._history.names.get(event)
        return did(own or self._target.name(event), what)

    def _you(self, row: int, what: str) -> str:
        assert self._history is not None
        rating, done = self._history.ratings.item(row), self._did(self._history.events.item(row), what)
        return f"{self._who} {done} {rating:g}" if rating == rating else f"{self._who} {done}"

    def _name(self, entry: int, yours: bool = False) -> str:
        """The entry by its title, and with `yours` or with no title, by what the person did with it."""
        if name := self._names.get((entry, yours)):
            return name
        title, noun, rows = self._title(entry), _NOUNS[self._catalogue.label], self._history
        if rows is None:
            return title or f"the {noun.split()[1]} in view"
        if entry in self._basket:
            return title or f"{noun} in the basket"
        if title and not yours:
            return title
        rating = rows.ratings.item(row := self._own[entry])
        if not (
            clause := self._clauses.get(key := (rows.events.item(row), rating if rating == rating else None))
        ):
            clause = self._clauses[key] = " ".join(self._you(row, "").split())
        name = self._names[entry, yours] = f"{title}, which {clause}" if title else f"{noun} that {clause}"
        return name
