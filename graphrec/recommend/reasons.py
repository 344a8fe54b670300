"""Puts what adds most to a score into sentences that the stored rows bear out.

A sentence with a number states a count. One without says what the catalogue holds, or that it is a guess.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice, product

import numpy as np

from graphrec.data.catalogue import Catalogue
from graphrec.data.events import Event, did
from graphrec.data.query import Contribution, Query
from graphrec.data.target import Target
from graphrec.recommend.results import Reason, Reasons
from graphrec.recommend.support import Support, Unit
from graphrec.routes.content import words

SHOWN = 3
_TRIED = 6
"""This many of the largest contributions are looked at for the reasons that are shown."""
_FEWEST = 2
"""A count of one would be a coincidence, and would tell of one other person's history."""
_SLIGHT = 0.1
"""A contribution below this share of the largest is not worth a sentence."""
_SLIGHT_WORDS = frozenset(
    words("the and for with from your you this that how der die das und les des del con")
)
_DATES = -6e10, 2.5e11
"""The seconds that `datetime` can hold."""
_BY_CONTENT = ("text", "structure", "similar", "content", "category", "link")
_OF_RATINGS = {
    "average": "the average rating",
    "own mean": "your average rating",
    "generosity": "how you rate in general",
    "mood": "how you were rating around that time",
    "item": "how others rated it",
    "attributes": "its categories and attributes",
}


def leading(terms: Iterable[Contribution]) -> list[Contribution]:
    """The largest contributions above 0, with one for each item of the history."""
    merged: dict[int | str, Contribution] = {}
    for term in sorted(terms, key=lambda term: -term.amount):
        other = merged.get(key := term.via if term.via >= 0 else term.kind)
        merged[key] = other._replace(amount=other.amount + term.amount) if other else term
    return sorted((term for term in merged.values() if term.amount > 0), key=lambda term: -term.amount)[
        :_TRIED
    ]


class Wording:
    """Words the reasons of one person's results. With no `query`, they are about an item, and to nobody."""

    def __init__(
        self,
        catalogue: Catalogue,
        target: Target,
        query: Query | None,
        since: float = np.nan,
        who: str = "you",
    ) -> None:
        """A trend is counted from `since`."""
        self._catalogue, self._target, self._query, self._since, self._who = (
            catalogue,
            target,
            query,
            since,
            who,
        )
        self._history = query.history if query else None

    @cached_property
    def _basket(self) -> set[int]:
        """What is in the basket has not been bought yet, and may only be the product in view."""
        return (
            set(self._query.history.items[::-1][: self._query.baskets[0]].tolist()) if self._query else set()
        )

    @cached_property
    def _own(self) -> dict[int, int]:
        """For each item of the history that is liked, its row that says most: a rating, or else the latest target."""
        if (rows := self._history) is None:
            return {}
        telling = self._target.hit_by(rows) + 2 * (rows.events == Event.RATE)
        order = np.argsort(telling, kind="stable")
        order = order[self._target.likings(rows)[order] > 0]
        return dict(zip(rows.items[order].tolist(), order.tolist(), strict=True))

    def _title(self, entry: int) -> str | None:
        """A page's path is public. Any other id is the shop's own, and is not for its customers."""
        id = self._catalogue.ids[entry]
        return self._catalogue.titles[entry] or (
            id if id[0] == "/" and self._catalogue.label == "Page" else None
        )

    def _event(self, entry: int) -> int:
        return int(self._history.events[self._own[entry]]) if self._history else self._target.main

    def _you(self, row: int, what: str) -> str:
        assert self._history is not None
        rating = self._history.ratings[row]
        return (
            f"{self._who} {did(self._history.name(int(self._history.events[row])), what)}"
            + f" {rating:g}" * bool(rating == rating)
        )

    def _name(self, entry: int, yours: bool = False) -> str:
        """The entry by its title, and with `yours` or with no title, by what the person did with it."""
        title, noun = self._title(entry), {"Item": "an item", "Page": "a page"}[self._catalogue.label]
        if self._history is None:
            return title or f"the {noun.split()[1]} in view"
        if entry in self._basket:
            return title or f"{noun} in the basket"
        clause = " ".join(self._you(self._own[entry], "").split())
        return f"{noun} that {clause}" if not title else f"{title}, which {clause}" if yours else title

    def _did(self, event: int, what: str) -> str:
        own = self._history.names.get(event) if self._history else None
        return did(own or self._target.name(event), what)

    def _from_history(self, item: int, terms: list[Contribution], support: Support) -> list[Reason]:
        """A guess is given only where nothing can be stated."""
        own = [term for term in terms if term.via in self._own]
        if self._basket:
            own = [term._replace(kind="basket") if term.via in self._basket else term for term in own]
        worded = (
            self._from_own(item, term, support) for term in own if term.amount >= _SLIGHT * own[0].amount
        )
        stated = list(islice(filter(None, worded), SHOWN))
        if own and not stated:
            whom, name = "you" if self._who == "you" else "them", self._name(own[0].via, yours=True)
            return [self._reason(f"it may suit {whom}, judging by {name}", own[0])]
        return stated

    def for_result(self, item: int, terms: list[Contribution], support: Support) -> Reasons:
        """The person's own items come first."""
        stated = self._from_history(item, terms, support)
        for term in terms if len(stated) < SHOWN else ():
            if term.kind == "sessions":
                stated.append(self._reason("visits that seem like yours went there", term))
            elif term.kind in ("popularity", "trending") and (popular := self._popular(item, term, support)):
                stated.append(popular)
        nothing = Contribution("popularity", 0)
        return tuple(dict.fromkeys(stated))[:SHOWN] or (self._popular(item, nothing, support) or _FILLER,)

    def for_repeat(self, item: int, terms: list[Contribution], support: Support) -> Reasons:
        """How often the person took it, and when they last did."""
        if item not in self._own or (rows := self._history) is None:
            return self.for_result(item, terms, support)
        term = next((term for term in terms if term.via == item), Contribution("", 0, item))._replace(
            kind="repeat"
        )
        row, stated = self._own[item], [self._again(item, term)]
        days = np.unique(rows.times[(rows.items == item) & (rows.events == rows.events[row])] // 86_400)
        if len(days := days[~np.isnan(days)]):
            text = f"{self._who} last {self._did(int(rows.events[row]), 'it')} on {_date(days[-1] * 86_400)}"
            if len(days) > 2 and (gap := round(np.ptp(days) / (len(days) - 1))) > 1:
                text += f", with {gap} days between on average"
            stated.append(self._reason(text, term._replace(amount=0)))
        return tuple(stated)

    def for_audience(self, item: int, terms: list[Contribution], support: Support) -> Reasons:
        """What ties the person to the item, and then how active they are."""
        rows = self._history
        assert rows is not None
        term = next((term for term in terms if term.kind == "activity"), Contribution("activity", 0))
        if count := len(set(rows.sessions[rows.in_order & (rows.events == Event.PURCHASE)].tolist())):
            text = f"they placed {count:,} order{'s' * (count > 1)}"
        else:
            event = int(rows.events[0]) if len(set(rows.events.tolist())) == 1 else self._target.main
            count = len(set(rows.items[rows.events == event].tolist()))
            text = f"they {self._did(event, f'{count:,} item' + 's' * (count != 1))}"
        if not np.isnan(latest := np.fmax.reduce(rows.times, initial=np.nan)):
            text += f", and were last seen on {_date(latest)}"
        return *self._from_history(item, terms, support)[: SHOWN - 1], self._reason(text, term, count)

    def for_similar(self, item: int, terms: list[Contribution], support: Support) -> Reasons:
        if not (term := next((term for term in terms if term.via >= 0), None)):
            return self.for_result(item, terms, support)
        found = self._by_content(item, term), self._counted(item, term._replace(kind="together"), support)
        return tuple(filter(None, found)) or (self._reason(f"it seems like {self._name(term.via)}", term),)

    def for_rating(self, item: int, terms: list[Contribution]) -> Reasons:
        """The largest terms for or against. A low rating is not offered as a reason for a high one."""
        assert self._history is not None
        rated = np.flatnonzero(self._history.events == Event.RATE)
        rows = dict(zip(self._history.items[rated].tolist(), rated.tolist(), strict=True))

        def sentence(term: Contribution) -> str:
            if term.via < 0:
                return _OF_RATINGS[term.kind]
            name = "it" if term.via == item else self._title(term.via) or "another item"
            shared = self._in_common(item, term.via) if term.via != item and item >= 0 else ""
            return "; ".join(filter(None, (self._you(rows[term.via], name), shared)))

        fair = (term for term in terms if term.via < 0 or term.amount < 0 or term.via in self._own)
        return tuple(
            self._reason(sentence(t), t) for t in sorted(fair, key=lambda term: -abs(term.amount))[:SHOWN]
        )

    def _reason(self, text: str, term: Contribution, support: int | None = None) -> Reason:
        return Reason(
            text, term.kind, term.amount, self._catalogue.ids[term.via] if term.via >= 0 else None, support
        )

    def _from_own(self, item: int, term: Contribution, support: Support) -> Reason | None:
        if term.via == item:
            return self._again(item, term._replace(kind="repeat"))
        if term.kind in _BY_CONTENT:
            return self._by_content(item, term) or self._counted(item, term, support)
        return self._counted(item, term, support) or self._by_content(item, term)

    def _again(self, item: int, term: Contribution) -> Reason:
        rows, row = self._history, self._own[item]
        assert rows is not None
        same = (rows.items == item) & (rows.events == rows.events[row])
        count = int(np.count_nonzero(same & ~rows.in_order)) + len(
            set(rows.sessions[same & rows.in_order].tolist())
        )
        return self._reason(self._you(row, "this") + f" {count} times" * (count > 1), term, count)

    def _counted(self, item: int, term: Contribution, support: Support) -> Reason | None:
        for unit, in_turn, mine, theirs in self._ways(term):
            if (count := support.both(term.via, mine, item, theirs, unit, in_turn)) < _FEWEST:
                continue
            name = self._name(term.via)
            if unit is Unit.ORDERS:
                text = f"{count:,} orders held both {name} and this"
            elif unit is Unit.VISITS:
                text = (
                    f"{count:,} visits went on from {name} to this"
                    if in_turn
                    else f"{count:,} visits took in both {name} and this"
                )
            elif Event.RATE in (mine, theirs):
                yours = self._history is not None and self._event(term.via) == Event.RATE
                lead = (
                    f"{self._you(self._own[term.via], self._title(term.via) or 'an item')}; " if yours else ""
                )
                text = f"{lead}{count:,} people rated both {'it' if yours else name} and this {self._good()}"
            else:
                also = "also " * (mine == theirs)
                text = f"{count:,} people who {self._did(mine, name)} {also}{self._did(theirs, 'this')}"
            return self._reason(text, term, count)
        return None

    def _ways(self, term: Contribution) -> Iterator[tuple[Unit, bool, int, int]]:
        """What to count, the closest to the contribution first: a unit, whether order matters, and the two events."""
        own, main = self._event(term.via), self._target.main
        orders, visits = (Unit.ORDERS, False, Event.PURCHASE, Event.PURCHASE), (Event.VIEW, Event.VIEW)
        if term.kind == "basket":
            yield orders
        if own == Event.VIEW and (term.kind != "together" or self._catalogue.label == "Page"):
            yield Unit.VISITS, True, *visits
        if main != Event.VIEW or self._catalogue.label == "Item":
            for mine, theirs in dict.fromkeys(((own, main), (own, own), (main, main))):
                if mine == theirs or Event.RATE not in (mine, theirs):
                    yield Unit.PEOPLE, False, mine, theirs
        yield orders
        yield Unit.VISITS, False, *visits

    def _good(self) -> str:
        good = self._target.good_rating
        return f"{good:g}" + " or more" * (good < self._target.scale[2])

    def _popular(self, item: int, term: Contribution, support: Support) -> Reason | None:
        event, spans = self._target.main, {np.nan: ""}
        if term.kind == "trending":
            spans = {self._since: f" since {_date(self._since)}"} | spans
        for (since, lately), unit in product(spans.items(), reversed(Unit) if event == Event.VIEW else Unit):
            if (count := support.alone(item, event, unit, since)) >= _FEWEST:
                how = f" {self._good()}" * (event == Event.RATE)
                text = (
                    f"{count:,} people {self._did(event, 'it')}{how}"
                    if unit is Unit.PEOPLE
                    else f"it was in {count:,} {unit}"
                )
                return self._reason(
                    text + lately, term if lately else term._replace(kind="popularity"), count
                )
        return None

    def _by_content(self, item: int, term: Contribution) -> Reason | None:
        if term.kind == "link":
            links, name = self._catalogue.links, self._name(term.via)
            forward = item in links.leaving(term.via).targets
            return self._reason(f"{name} links to it" if forward else f"it links to {name}", term)
        name = self._name(term.via, yours=True)
        if term.kind == "text":
            if word := self._shared_word(item, term.via):
                return self._reason(f'its title shares "{word}" with {name}', term)
            # Products' descriptions share much boilerplate, but what a page says is its subject.
            if self._catalogue.label == "Page":
                return self._reason(f"its wording resembles that of {name}", term)
            term = term._replace(kind="structure")
        shared = self._in_common(item, term.via)
        return self._reason(f"it is like {name}: {shared}", term) if shared else None

    def _shared_word(self, a: int, b: int) -> str:
        """The longest word of both titles, unless it is too slight to mean much."""
        first, second = ({*words(self._catalogue.titles[entry] or "")} for entry in (a, b))
        shared = (word for word in first & second - _SLIGHT_WORDS if len(word) > 2 and word.isalpha())
        return max(sorted(shared), key=len, default="")

    def _in_common(self, a: int, b: int) -> str:
        """The deepest categories that hold both entries, then the attributes of both."""
        features = self._catalogue.features
        both = (features.held(a) & features.held(b)) - features.commonplace
        shared = sorted(both - {int(features.parents[feature]) for feature in both})
        categories = [features.values[f] for f in shared if f < len(features.categories)]
        attributes = [f"{features.kinds[f]} {features.values[f]}" for f in shared[len(categories) :]]
        parts = [
            f"{verb} {', '.join(names[:SHOWN])}"
            for verb, names in (("are in", categories), ("have", attributes))
            if names
        ]
        return f"both {' and '.join(parts)}" if parts else ""


def _date(seconds: float) -> str:
    day = datetime.fromtimestamp(0, UTC) + timedelta(seconds=np.clip(seconds, *_DATES).item())
    return f"{day.day} {day:%b %Y}"


_FILLER = Reason("it is also in the catalogue", "filler")
