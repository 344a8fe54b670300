"""Puts what adds most to a score into sentences that the stored rows bear out.

A sentence with a number states a count. One without says what the catalogue holds, or that it is a guess.
"""

from datetime import UTC, datetime, timedelta
from typing import cast

import numpy as np

from graphrec.data.arrays import Mask
from graphrec.data.catalogue import Features
from graphrec.data.events import Event, did
from graphrec.data.query import Contribution, Query, Terms
from graphrec.recommend.naming import Mention, Mentions, Vocabulary
from graphrec.recommend.results import Reason, Reasons
from graphrec.recommend.support import Support, Unit

SHOWN = 3
_FEWEST = 2
"""A count of one would be a coincidence, and would tell of one other person's history."""
_SLIGHT = 0.1
"""A contribution below this share of the largest is not worth a sentence."""
_UNFELT = 1e-4
"""A term below this share of the rating scale changes no digit that anyone reads."""
_PHRASES_KEPT = 50_000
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


class Wording:
    """Words the reasons of one person's results. With no `query`, they are about an item, and to nobody."""

    def __init__(
        self,
        words: Vocabulary,
        query: Query | None,
        support: Support | None = None,
        untold: Mask | None = None,
        since: float = np.nan,
        who: str = "you",
    ) -> None:
        """Only a rating's reasons need no `support`. A trend counts from `since`."""
        self._words, self._catalogue, self._target = words, words.catalogue, words.target
        self._support, self._since, self._who = cast(Support, support), since, who
        self._history, self._mentions = (
            None if query is None else query.history,
            Mentions(words, query, untold, who),
        )
        self._own = self._mentions.own

    def _from_history(self, item: int, terms: Terms) -> list[Reason]:
        """A guess is given only where nothing can be stated."""
        stated, largest, own, mentions, least = [], None, self._own, self._mentions, 0.0
        for kind, amount, entry in terms:
            if entry not in own:
                continue
            if (via := mentions[entry]).in_basket:
                kind = "basket"
            if not largest:
                largest, least = (kind, amount, via), _SLIGHT * amount
            elif amount < least:
                break
            if entry == item:
                found: Reason | None = self._again(item, amount)
            elif kind in _BY_CONTENT:
                found = self._by_content(item, kind, amount, via) or self._counted(item, kind, amount, via)
            else:
                found = self._counted(item, kind, amount, via) or self._by_content(item, kind, amount, via)
            if found and found not in stated:
                stated.append(found)
                if len(stated) == SHOWN:
                    break
        if largest and not stated:
            (kind, amount, via), whom = largest, "you" if self._who == "you" else "them"
            return [Reason(f"it may suit {whom}, judging by {via.yours}", kind, amount, via.id)]
        return stated

    def for_result(self, item: int, terms: Terms) -> Reasons:
        """The person's own items come first."""
        if len(stated := self._from_history(item, terms)) == SHOWN:
            return tuple(stated)
        # Where the catalogue was the first thing to say of an item, a count may be the second.
        uncounted = {each.via for each in stated if each.support is None}
        for via in (self._mentions[entry] for _, _, entry in terms if entry in self._own):
            if via.id in uncounted and not via.in_basket:
                stated += filter(None, [self._counted(item, "together", 0, via)])
        for term in map(Contribution._make, terms):
            if term.kind == "sessions":
                stated.append(self._reason("visits that seem like yours went there", term))
            elif term.kind in ("popularity", "trending") and (popular := self._popular(item, term)):
                stated.append(popular)
        return tuple(stated[:SHOWN]) or (self._popular(item, Contribution("popularity", 0)) or _FILLER,)

    def for_repeat(self, item: int, terms: Terms) -> Reasons:
        """How often the person took it, and when they last did."""
        if item not in self._own or (rows := self._history) is None:
            return self.for_result(item, terms)
        row, stated = (
            self._own[item],
            [self._again(item, next((amount for _, amount, via in terms if via == item), 0))],
        )
        days = np.unique(rows.times[(rows.items == item) & (rows.events == rows.events[row])] // 86_400)
        if len(days := days[~np.isnan(days)]):
            word = self._words.deed(rows, row, self._who).word
            text = f"{self._who} last {did(word, 'it')} on {_date(days[-1] * 86_400)}"
            if len(days) > 2 and (gap := round(np.ptp(days) / (len(days) - 1))) > 1:
                text += f", with {gap} days between on average"
            stated.append(Reason(text, "repeat", 0, self._catalogue.ids[item]))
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
            word = rows.names.get(event) or self._target.name(event)
            text = f"they {did(word, f'{count:,} item' + 's' * (count != 1))}"
        if not np.isnan(latest := np.fmax.reduce(rows.times, initial=np.nan)):
            text += f", and were last seen on {_date(latest)}"
        return *self._from_history(item, terms)[: SHOWN - 1], self._reason(text, term, count)

    def for_similar(self, item: int, terms: Terms) -> Reasons:
        if not (term := next((term for term in map(Contribution._make, terms) if term.via >= 0), None)):
            return self.for_result(item, terms)
        (kind, amount, _), via = term, self._mentions[term.via]
        found = self._by_content(item, kind, amount, via), self._counted(item, "together", amount, via)
        return tuple(filter(None, found)) or (self._reason(f"it seems like {via.name}", term),)

    def for_rating(self, item: int, terms: list[Contribution]) -> Reasons:
        """The largest terms for or against. A low rating is not offered as a reason for a high one."""
        history = self._history
        assert history is not None
        rated = np.flatnonzero(history.events == Event.RATE)
        rows = dict(zip(history.items[rated].tolist(), rated.tolist(), strict=True))

        def sentence(term: Contribution) -> str:
            if term.via < 0:
                return _OF_RATINGS[term.kind]
            name = "it" if term.via == item else self._words.title(term.via) or "another item"
            shared = self._in_common(item, term.via) if term.via != item and item >= 0 else ""
            return "; ".join(
                filter(None, (self._words.deed(history, rows[term.via], self._who).on(name), shared))
            )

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

    def _again(self, item: int, amount: float) -> Reason:
        rows, row = self._history, self._own[item]
        assert rows is not None
        same = (rows.items == item) & (rows.events == rows.events[row])
        count = int(np.count_nonzero(same & ~rows.in_order)) + len(
            set(rows.sessions[same & rows.in_order].tolist())
        )
        text = self._words.deed(rows, row, self._who).on("this") + f" {count} times" * (count > 1)
        return Reason(text, "repeat", amount, self._catalogue.ids[item], count)

    def _counted(self, item: int, kind: str, amount: float, via: Mention) -> Reason | None:
        for way, before, after in via[kind]:
            if (count := self._support.both(via.entry, item, way)) >= _FEWEST:
                return Reason(f"{before}{count:,}{after}", kind, amount, via.id, count)
        return None

    def _popular(self, item: int, term: Contribution) -> Reason | None:
        event, trending = self._target.main, term.kind == "trending"
        for since in (self._since, np.nan) if trending else (np.nan,):
            for unit in _UNITS[:: -1 if event == _VIEW else 1]:
                if (count := self._support.alone(item, event, unit, since)) >= _FEWEST:
                    text = f"it was in {count:,} {unit}"
                    if unit is Unit.PEOPLE:
                        text = (
                            f"{count:,} people {did(self._target.name(event), 'it')}"
                            + f" {self._words.good}" * (event == _RATE)
                        )
                    if since == since:
                        return self._reason(f"{text} since {_date(since)}", term, count)
                    return Reason(text, "popularity", term.amount, None, count)
        return None

    def _by_content(self, item: int, kind: str, amount: float, via: Mention) -> Reason | None:
        if kind == "link":
            forward = item in self._catalogue.links.leaving(via.entry).targets
            return Reason(
                f"{via.name} links to it" if forward else f"it links to {via.name}", kind, amount, via.id
            )
        if kind == "text":
            if shared := self._shared_words(item, via.entry):
                return Reason(f"its title shares {shared} with {via.yours}", kind, amount, via.id)
            # Products' descriptions share much boilerplate, but what a page says is its subject.
            if self._catalogue.label == "Page":
                return Reason(f"its wording resembles that of {via.yours}", kind, amount, via.id)
            kind = "structure"
        shared = self._in_common(item, via.entry)
        return Reason(f"it is like {via.yours}: {shared}", kind, amount, via.id) if shared else None

    def _shared_words(self, a: int, b: int) -> str:
        """The longest of them, in quotes."""
        both = sorted(self._words.shared(a, b), key=lambda word: (-len(word), word))
        *first, last = [f'"{word}"' for word in both[:SHOWN]] or [""]
        return f"{', '.join(first)} and {last}" if first else last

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


def _date(seconds: float) -> str:
    day = datetime.fromtimestamp(0, UTC) + timedelta(seconds=np.clip(seconds, *_DATES).item())
    return f"{day.day} {day:%b %Y}"


_FILLER = Reason("it is also in the catalogue", "filler")
