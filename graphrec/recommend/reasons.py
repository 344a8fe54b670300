"""Puts what adds most to a score into sentences that the stored rows bear out.

A sentence with a number states a count. One without says what the catalogue holds, or that it is a guess.
"""

from datetime import UTC, datetime, timedelta
from functools import cache, cached_property, lru_cache
from typing import cast

import numpy as np

from graphrec.data.arrays import Mask
from graphrec.data.catalogue import Catalogue, Features
from graphrec.data.events import Event
from graphrec.data.query import Contribution, Query
from graphrec.data.target import Target
from graphrec.recommend.naming import Naming
from graphrec.recommend.results import Reason, Reasons
from graphrec.recommend.support import Support, Unit, Way
from graphrec.routes.terms import words

SHOWN = 3
_FEWEST = 2
"""A count of one would be a coincidence, and would tell of one other person's history."""
_SLIGHT = 0.1
"""A contribution below this share of the largest is not worth a sentence."""
_UNFELT = 1e-4
"""A term below this share of the rating scale changes no digit that anyone reads."""
_SLIGHT_WORDS = frozenset(
    words("the and for with from your you this that how der die das und les des del con")
)
_TITLES_KEPT = _PHRASES_KEPT = 50_000
_RATE, _VIEW, _UNITS = int(Event.RATE), int(Event.VIEW), tuple(Unit)
_DATES = -6e10, 2.5e11
"""The seconds that `datetime` can hold."""
_BY_CONTENT = {"text", "structure", "similar", "content", "category", "link"}
_OF_RATINGS = {
    "average": "the average rating",
    "own mean": "your average rating",
    "generosity": "how you rate in general",
    "mood": "how you were rating around that time",
    "item": "how others rated it",
    "attributes": "its categories and attributes",
}


class Wording(Naming):
    """Words the reasons of one person's results. With no `query`, they are about an item, and to nobody."""

    def __init__(
        self,
        catalogue: Catalogue,
        target: Target,
        query: Query | None,
        support: Support | None = None,
        untold: Mask | None = None,
        since: float = np.nan,
        who: str = "you",
    ) -> None:
        """Only a rating's reasons need no `support`. A trend counts from `since`."""
        super().__init__(catalogue, target, query, untold, who)
        self._support, self._since = cast(Support, support), since
        self._sentences: dict[tuple[int, Way], tuple[str, str]] = {}

    def _from_history(self, item: int, terms: list[Contribution]) -> list[Reason]:
        """A guess is given only where nothing can be stated."""
        stated, largest, own, basket, least = [], None, self._own, self._basket, 0.0
        for term in terms:
            kind, amount, via = term
            if via not in own:
                continue
            if via in basket:
                term = term._replace(kind=(kind := "basket"))
            if not largest:
                largest, least = term, _SLIGHT * amount
            elif amount < least:
                break
            if via == item:
                found: Reason | None = self._again(item, term._replace(kind="repeat"))
            elif kind in _BY_CONTENT:
                found = self._by_content(item, term) or self._counted(item, term)
            else:
                found = self._counted(item, term) or self._by_content(item, term)
            if found and found not in stated:
                stated.append(found)
                if len(stated) == SHOWN:
                    break
        if largest and not stated:
            whom, name = "you" if self._who == "you" else "them", self._name(largest.via, yours=True)
            return [self._reason(f"it may suit {whom}, judging by {name}", largest)]
        return stated

    def for_result(self, item: int, terms: list[Contribution]) -> Reasons:
        """The person's own items come first."""
        if len(stated := self._from_history(item, terms)) == SHOWN:
            return tuple(stated)
        # Where the catalogue was the first thing to say of an item, a count may be the second.
        uncounted = {each.via for each in stated if each.support is None}
        for term in terms:
            if (
                term.via in self._own
                and self._catalogue.ids[term.via] in uncounted
                and term.via not in self._basket
            ):
                stated += filter(None, [self._counted(item, term._replace(kind="together", amount=0))])
        for term in terms:
            if term.kind == "sessions":
                stated.append(self._reason("visits that seem like yours went there", term))
            elif term.kind in ("popularity", "trending") and (popular := self._popular(item, term)):
                stated.append(popular)
        return tuple(stated[:SHOWN]) or (self._popular(item, Contribution("popularity", 0)) or _FILLER,)

    def for_repeat(self, item: int, terms: list[Contribution]) -> Reasons:
        """How often the person took it, and when they last did."""
        if item not in self._own or (rows := self._history) is None:
            return self.for_result(item, terms)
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

    def for_audience(self, item: int, terms: list[Contribution]) -> Reasons:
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
        return *self._from_history(item, terms)[: SHOWN - 1], self._reason(text, term, count)

    def for_similar(self, item: int, terms: list[Contribution]) -> Reasons:
        if not (term := next((term for term in terms if term.via >= 0), None)):
            return self.for_result(item, terms)
        found = self._by_content(item, term), self._counted(item, term._replace(kind="together"))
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

        low, _, high = self._target.scale
        felt = (term for term in terms if abs(term.amount) >= _UNFELT * (high - low))
        fair = (term for term in felt if term.via < 0 or term.amount < 0 or term.via in self._own)
        return tuple(
            self._reason(sentence(t), t) for t in sorted(fair, key=lambda term: -abs(term.amount))[:SHOWN]
        )

    def _reason(self, text: str, term: Contribution, support: int | None = None) -> Reason:
        return Reason(
            text, term.kind, term.amount, self._catalogue.ids[term.via] if term.via >= 0 else None, support
        )

    def _again(self, item: int, term: Contribution) -> Reason:
        rows, row = self._history, self._own[item]
        assert rows is not None
        same = (rows.items == item) & (rows.events == rows.events[row])
        count = int(np.count_nonzero(same & ~rows.in_order)) + len(
            set(rows.sessions[same & rows.in_order].tolist())
        )
        return self._reason(self._you(row, "this") + f" {count} times" * (count > 1), term, count)

    def _counted(self, item: int, term: Contribution) -> Reason | None:
        kind, amount, via = term
        rows, main, entries = self._history, self._target.main, self._catalogue
        for way in _ways(
            kind, main if rows is None else rows.events.item(self._own[via]), main, entries.label
        ):
            if (count := self._support.both(via, item, way)) >= _FEWEST:
                if not (around := self._sentences.get((via, way))):
                    around = self._sentences[via, way] = self._around_count(via, *way)
                return Reason(f"{around[0]}{count:,}{around[1]}", kind, amount, entries.ids[via], count)
        return None

    def _around_count(self, via: int, unit: Unit, in_turn: bool, mine: int, theirs: int) -> tuple[str, str]:
        if in_turn:
            return "", f" visits saw {self._name(via)}, and later this"
        if unit is not Unit.PEOPLE:
            return (
                "",
                f" {unit} {'held' if unit is Unit.ORDERS else 'took in'} both {self._name(via)} and this",
            )
        if mine != _RATE:
            also = "also " * (mine == theirs)
            return "", f" people who {self._did(mine, self._name(via))} {also}{self._did(theirs, 'this')}"
        if self._history is None or (rating := self._history.ratings.item(self._own[via])) != rating:
            return "", f" people rated both {self._name(via)} and this {self._good}"
        yours = f"{self._who} rated {self._title(via) or 'an item'} {rating:g}; "
        return yours, f" people rated both it and this {self._good}"

    @cached_property
    def _good(self) -> str:
        good = self._target.good_rating
        return f"{good:g}" + " or more" * (good < self._target.scale[2])

    def _popular(self, item: int, term: Contribution) -> Reason | None:
        event, trending = self._target.main, term.kind == "trending"
        for since in (self._since, np.nan) if trending else (np.nan,):
            for unit in _UNITS[:: -1 if event == _VIEW else 1]:
                if (count := self._support.alone(item, event, unit, since)) >= _FEWEST:
                    text = f"it was in {count:,} {unit}"
                    if unit is Unit.PEOPLE:
                        text = f"{count:,} people {self._did(event, 'it')}" + f" {self._good}" * (
                            event == _RATE
                        )
                    if since == since:
                        return self._reason(f"{text} since {_date(since)}", term, count)
                    return Reason(text, "popularity", term.amount, None, count)
        return None

    def _by_content(self, item: int, term: Contribution) -> Reason | None:
        if term.kind == "link":
            links, name = self._catalogue.links, self._name(term.via)
            forward = item in links.leaving(term.via).targets
            return self._reason(f"{name} links to it" if forward else f"it links to {name}", term)
        if term.kind == "text":
            if shared := self._shared_words(item, term.via):
                return self._reason(f"its title shares {shared} with {self._name(term.via, True)}", term)
            # Products' descriptions share much boilerplate, but what a page says is its subject.
            if self._catalogue.label == "Page":
                return self._reason(f"its wording resembles that of {self._name(term.via, True)}", term)
            term = term._replace(kind="structure")
        shared = self._in_common(item, term.via)
        return self._reason(f"it is like {self._name(term.via, True)}: {shared}", term) if shared else None

    def _shared_words(self, a: int, b: int) -> str:
        """The longest words of both titles, in quotes, but for those that are too slight to mean much."""
        titles = self._catalogue.titles
        both = sorted(
            _telling_words(titles[a]) & _telling_words(titles[b]), key=lambda word: (-len(word), word)
        )
        return " and ".join(f'"{word}"' for word in both[:SHOWN])

    def _in_common(self, a: int, b: int) -> str:
        """The deepest categories that hold both entries, then the attributes of both."""
        features = self._catalogue.features
        if (phrase := features.phrases.get(both := features.held(a) & features.held(b))) is None:
            if len(features.phrases) >= _PHRASES_KEPT:
                features.phrases.clear()
            phrase = features.phrases[both] = _both_hold(features, both - features.commonplace)
        return phrase


def _both_hold(features: Features, both: frozenset[int]) -> str:
    count, parts = len(features.categories.ids), []
    shared = sorted(both.difference(map(features.parents.item, both)))
    if categories := [features.values[f] for f in shared if f < count]:
        parts.append(f"are in {', '.join(categories[:SHOWN])}")
    if attributes := [f"{features.kinds[f]} {features.values[f]}" for f in shared[len(categories) :]]:
        parts.append(f"have {', '.join(attributes[:SHOWN])}")
    return f"both {' and '.join(parts)}" if parts else ""


@cache
def _ways(kind: str, own: int, main: int, label: str) -> list[Way]:
    """What to count, the closest to a contribution first."""
    orders = Unit.ORDERS, False, int(Event.PURCHASE), int(Event.PURCHASE)
    ways = [orders] * (kind == "basket")
    if own == _VIEW and (kind != "together" or label == "Page"):
        ways.append((Unit.VISITS, True, _VIEW, _VIEW))
    if main != _VIEW or label == "Item":
        pairs = (own, main), (own, own), (main, main)
        ways += [(Unit.PEOPLE, False, a, b) for a, b in pairs if a == b or _RATE not in (a, b)]
    return list(dict.fromkeys([*ways, orders, (Unit.VISITS, False, _VIEW, _VIEW)]))


@lru_cache(_TITLES_KEPT)
def _telling_words(title: str | None) -> frozenset[str]:
    return frozenset(word for word in words(title or "") if len(word) > 2 and word.isalpha()) - _SLIGHT_WORDS


def _date(seconds: float) -> str:
    day = datetime.fromtimestamp(0, UTC) + timedelta(seconds=np.clip(seconds, *_DATES).item())
    return f"{day.day} {day:%b %Y}"


_FILLER = Reason("it is also in the catalogue", "filler")
