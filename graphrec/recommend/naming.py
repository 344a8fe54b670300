"""How a reason speaks of the entries of one person's history, and of what the person did with them."""

from collections import Counter
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from graphrec.data.arrays import Mask
from graphrec.data.catalogue import Catalogue
from graphrec.data.events import Event, did
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query
from graphrec.data.target import Target
from graphrec.recommend.support import Unit, Way
from graphrec.routes.terms import words

_NOUNS = {"Item": "an item", "Page": "a page"}
_NOTHING = np.zeros(0, bool)
_RATE, _VIEW = int(Event.RATE), int(Event.VIEW)
_MENTIONS_KEPT = 20_000
"""Each takes about two kilobytes."""
_SLIGHT_WORDS = frozenset(
    words("the and for with from your you this that how all about der die das und les des del con")
)
_TITLES_KEPT = 50_000
_TITLES_SURVEYED, _FEW_TITLES = 500, 10
"""Enough titles to find the words that most have; and so few that sharing a word still tells something."""


class Deed(NamedTuple):
    """What someone did with an entry."""

    who: str
    event: int
    word: str
    rating: float | None

    def on(self, what: str) -> str:
        """As in "you rated this 4"."""
        return f"{self.who} {did(self.word, what)}" + ("" if self.rating is None else f" {self.rating:g}")


class Vocabulary:
    """One build's words. Many people did the same with the same entry, so its phrases are kept."""

    def __init__(self, catalogue: Catalogue, target: Target) -> None:
        self.catalogue, self.target = catalogue, target
        self.mentions: dict[tuple[object, ...], Mention] = {}

    def title(self, entry: int) -> str | None:
        """A page's path is public. Any other id is the shop's own, and is not for its customers."""
        id, entries = self.catalogue.ids[entry], self.catalogue
        return entries.titles[entry] or (id if entries.label == "Page" and id[0] == "/" else None)

    def shared(self, a: int, b: int) -> frozenset[str]:
        """The words of both titles, but for slight ones and those that most titles have."""
        titles = self.catalogue.titles
        return (_telling_words(titles[a]) & _telling_words(titles[b])) - self._commonplace

    @cached_property
    def _commonplace(self) -> frozenset[str]:
        titles = list(filter(None, self.catalogue.titles))
        some = titles[:: len(titles) // _TITLES_SURVEYED + 1]
        counts = Counter(word for title in some for word in _telling_words(title))
        return frozenset(word for word, count in counts.items() if count > max(len(some) / 2, _FEW_TITLES))

    @cached_property
    def good(self) -> str:
        """The ratings that are counted."""
        good = self.target.good_rating
        return f"{good:g}" + " or more" * (good < self.target.scale[2])

    def deed(self, rows: Interactions, row: int, who: str) -> Deed:
        event, rating = rows.events.item(row), rows.ratings.item(row)
        return Deed(
            who, event, rows.names.get(event) or self.target.name(event), rating if rating == rating else None
        )


class Mention(dict[str, list[tuple[Way, str, str]]]):
    """An entry that reasons start from. With no `deed`, it is in view, and nobody's.

    For each kind of contribution: what to count, the closest first, with the words before and after the count.
    """

    def __init__(self, words: Vocabulary, entry: int, deed: Deed | None, in_basket: bool) -> None:
        self._words, self.entry, self.id, self.deed = words, entry, words.catalogue.ids[entry], deed
        self.in_basket = in_basket
        """What is in the basket has not been bought yet, and may only be the product in view."""
        self._title, noun = words.title(entry), _NOUNS[words.catalogue.label]
        if deed is None or in_basket:
            self.yours = self._title or (
                f"{noun} in the basket" if deed else f"the {noun.split()[1]} in view"
            )
            """With what the person did."""
        else:
            clause = " ".join(deed.on("").split())
            self.yours = f"{self._title}, which {clause}" if self._title else f"{noun} that {clause}"
        self.name = self._title or self.yours

    def __missing__(self, kind: str) -> list[tuple[Way, str, str]]:
        main = self._words.target.main
        ways = _ways(kind, self.deed.event if self.deed else main, main, self._words.catalogue.label)
        return self.setdefault(kind, [(way, *self._around_count(*way)) for way in ways])

    def _around_count(self, unit: Unit, in_turn: bool, mine: int, theirs: int) -> tuple[str, str]:
        if in_turn:
            return "", f" visits saw {self.name}, and later this"
        if unit is not Unit.PEOPLE:
            return "", f" {unit} {'held' if unit is Unit.ORDERS else 'took in'} both {self.name} and this"
        if mine != _RATE:
            also = "also " * (mine == theirs)
            if self.deed and not self.in_basket and self.deed.event != mine:
                # Otherwise the person would seem to have done what those people did.
                own = self.deed.on(self._title or _NOUNS[self._words.catalogue.label])
                return f"{own}; ", f" people who {self._did(mine, 'it')} {also}{self._did(theirs, 'this')}"
            return "", f" people who {self._did(mine, self.name)} {also}{self._did(theirs, 'this')}"
        if self.deed is None or self.deed.rating is None:
            return "", f" people rated both {self.name} and this {self._words.good}"
        return (
            f"{self.deed.on(self._title or 'an item')}; ",
            f" people rated both it and this {self._words.good}",
        )

    def _did(self, event: int, what: str) -> str:
        return did(
            self.deed.word if self.deed and event == self.deed.event else self._words.target.name(event), what
        )


class Mentions(dict[int, Mention]):
    """Those of one person's entries. With no `query`, they are to nobody. `untold` entries are never named."""

    def __init__(self, words: Vocabulary, query: Query | None, untold: Mask | None, who: str) -> None:
        self._words, self._who, self._basket = words, who, set[int]()
        self._rows = rows = None if query is None else query.history
        self.own = {} if rows is None else words.target.telling(rows, _NOTHING if untold is None else untold)
        """For each item of the history that may be named, its row that says most."""
        if query is not None and rows is not None and (live := query.live.item(0)):
            self._basket.update(rows.items[-live:][rows.in_order[-live:]].tolist())

    def __missing__(self, entry: int) -> Mention:
        rows, kept, in_basket = self._rows, self._words.mentions, entry in self._basket
        if rows is None:
            key: tuple[object, ...] = (entry,)
        else:
            rating = rows.ratings.item(row := self.own[entry])
            key = entry, self._who, rows.events.item(row), rating if rating == rating else None, in_basket
        if (mention := kept.get(key)) is None:
            if len(kept) >= _MENTIONS_KEPT:
                kept.clear()
            deed = None if rows is None else self._words.deed(rows, row, self._who)
            mention = kept[key] = Mention(self._words, entry, deed, in_basket)
        self[entry] = mention
        return mention


@lru_cache(_TITLES_KEPT)
def _telling_words(title: str | None) -> frozenset[str]:
    return frozenset(word for word in words(title or "") if len(word) > 2 and word.isalpha()) - _SLIGHT_WORDS


@cache
def _ways(kind: str, own: int, main: int, label: str) -> list[Way]:
    orders = Unit.ORDERS, False, int(Event.PURCHASE), int(Event.PURCHASE)
    ways = [orders] * (kind == "basket")
    if own == _VIEW and (kind != "together" or label == "Page"):
        ways.append((Unit.VISITS, True, _VIEW, _VIEW))
    if main != _VIEW or label == "Item":
        pairs = (own, main), (own, own), (main, main)
        ways += [(Unit.PEOPLE, False, a, b) for a, b in pairs if a == b or _RATE not in (a, b)]
    return list(dict.fromkeys([*ways, orders, (Unit.VISITS, False, _VIEW, _VIEW)]))
