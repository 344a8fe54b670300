"""The stored facts as arrays: each part is read when first needed, and again only after it has changed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from graphrec.data.arrays import Floats
from graphrec.ratings.data import Histories
from graphrec.store.catalogue import Catalogue
from graphrec.store.histories import read_histories
from graphrec.store.ids import Ids
from graphrec.store.store import Store
from graphrec.store.structure import CypherStructure

if TYPE_CHECKING:
    from graphrec.store.traffic import Traffic

CATALOGUE = ("Item", "Item.IN_CATEGORY", "Item.HAS_ATTRIBUTE")
RATINGS = (*CATALOGUE, "User.RATED")
WEB = ("Page", "Page.IN_CATEGORY", "Page.LINKS_TO", "Missing", "User.STARTED", "Session.VISITED", "exclude")
DEPENDS_ON = {"Item": RATINGS, "Page": WEB}

_USERS_PER_SINGLE_READ = 50
"""Reading one user costs about as much as reading this many in bulk."""


class Facts:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._parts: dict[str, tuple[tuple[int, ...], Any]] = {}
        self._single_reads = 0

    def _holds(self, name: str, depends_on: tuple[str, ...]) -> bool:
        return name in self._parts and self._parts[name][0] == self.store.state.stamp(*depends_on)

    def kept[T](self, name: str, depends_on: tuple[str, ...], read: Callable[[], T]) -> T:
        """What `read` answers, remembered until one of these labels or relationship types is written."""
        if not self._holds(name, depends_on):
            self._parts.pop(name, None)
            self._parts[name] = self.store.state.stamp(*depends_on), read()
        return cast(T, self._parts[name][1])

    def clear(self) -> None:
        self._parts.clear()

    @property
    def items(self) -> Catalogue:
        return self.kept("items", CATALOGUE, lambda: Catalogue(self.store, "Item"))

    @property
    def structure(self) -> CypherStructure:
        return self.kept("structure", CATALOGUE, lambda: CypherStructure(self.items))

    @property
    def ratings(self) -> tuple[Ids, Histories, Floats]:
        """The users who took something, their histories, and each row's place in the order of input."""

        def read() -> tuple[Ids, Histories, Floats]:
            users = self.store.ids("User").ids
            histories, positions = read_histories(self.store, users, self.items)
            active = (histories.starts[1:] > histories.starts[:-1]).nonzero()[0]
            if len(active) < len(users):
                users, histories = [users[user] for user in active.tolist()], histories.of(active)
            return Ids(users), histories, positions

        return self.kept("ratings", RATINGS, read)

    def histories(self, users: list[str]) -> Histories:
        """These users' histories; an unknown user's is empty.

        Users are read as they are asked about, until that has cost about as much as reading everyone.
        """
        if not self._holds("ratings", RATINGS):
            self._single_reads += _USERS_PER_SINGLE_READ + len(users)
            if self._single_reads < self.kept("user count", ("User",), lambda: self.store.count("User")):
                return read_histories(self.store, users, self.items)[0]
            self._single_reads = 0
        ids, histories, _ = self.ratings
        return histories.of(ids.of(users))

    @property
    def pages(self) -> Catalogue:
        """The public pages."""

        def read() -> Catalogue:
            from graphrec.store.privacy import public_pages

            return Catalogue(self.store, "Page", only=public_pages(self.store))

        return self.kept("pages", WEB, read)

    @property
    def traffic(self) -> "Traffic":
        from graphrec.store.traffic import read_traffic

        return self.kept("traffic", WEB, lambda: read_traffic(self.store, self.pages))
