"""What lists aim at, and what each row says about liking."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.events import Event, code, event_name
from graphrec.data.interactions import Interactions
from graphrec.errors import InputError

_OUTLIER_SHARE = 0.01
_OUTLIER_GAP = 4
"""Up to that share of ratings are mistakes if they lie this many times the size of all others beyond them."""
_LARGEST = 1e9
"""Sums of squares of larger ratings would overflow single precision."""


@dataclass(frozen=True)
class Target:
    events: tuple[int, ...]
    """The codes of the events that a list tries to bring about."""
    main: int
    """The commonest of them, which reasons speak of."""
    scale: tuple[float, float, float]
    """The lowest, the neutral and the highest rating; NaN where nothing is rated."""
    good_rating: float
    """The lowest that anyone gave above neutral."""
    names: dict[int, str]
    """The names of the events that are not an `Event`."""

    @classmethod
    def of(cls, rows: Interactions, named: Iterable[str] = ()) -> "Target":
        """The named events that occur; or else purchases and ratings, where there are purchases; or else all."""
        counts = dict(
            zip(*(each.tolist() for each in np.unique(rows.events, return_counts=True)), strict=True)
        )
        events = {code(event_name(name)) for name in named} & counts.keys()
        if not events:
            events = {Event.PURCHASE, Event.RATE} if Event.PURCHASE in counts else {*counts, *Event}
        events = {Event.CHOOSE, *events} - {Event.DISLIKE, Event.RETURN, Event.CANCEL}
        chosen, scale = tuple(sorted(map(int, events))), rating_scale(rows.ratings)
        good = float(f"{rows.ratings[rows.ratings > scale[1]].min(initial=np.inf):.6g}")
        main = max(chosen, key=lambda event: counts.get(event, 0))
        return cls(chosen, main, scale, min(scale[2], good), dict(rows.names))

    @staticmethod
    def check(named: Iterable[str], sides: Iterable[Interactions]) -> None:
        known = {rows.name(event) for rows in sides for event in np.unique(rows.events).tolist()} - {
            "dislike"
        }
        if absent := [name for name in named if event_name(str(name)) not in known]:
            raise InputError(
                f"{absent[0]!r} cannot be the target. The events are: {', '.join(sorted(known)) or 'none'}."
            )

    def name(self, event: int) -> str:
        return self.names.get(event) or (Event(event).word if event < len(Event) else "")

    @cached_property
    def _events(self) -> Ints:
        return np.array(self.events, np.int32)

    def hit_by(self, rows: Interactions) -> Mask:
        """The rows whose event is a target."""
        return self._events.take(self._events.searchsorted(rows.events), mode="clip") == rows.events  # type: ignore[no-any-return]

    def bars(self, rows: Interactions) -> Mask:
        """The rows that keep their item out of a list without repeats."""
        return np.asarray(self.hit_by(rows) | (rows.events == Event.DISLIKE))

    def likings(self, rows: Interactions) -> Floats:
        """From -1 to 1, with 0 for a neutral rating. A row with no opinion counts as 1.

        Where a person's latest opinion of an item is below neutral, it stands for all their rows on that item.
        """
        _, neutral, high = self.scale
        likings = np.ones(len(rows.items), np.float32)
        if high > neutral:
            likings = np.maximum(np.fmin((rows.ratings - neutral) / (high - neutral), 1), -1)
        if not (others := rows.events != Event.RATE).any():
            return likings
        likings[rows.events == Event.DISLIKE] = -1
        if (likings < 0).any():
            said = np.flatnonzero(~others | np.isin(rows.events, (Event.LIKE, Event.DISLIKE)))
            pairs = rows.pairs
            said = said[np.lexsort((-likings[said], rows.steps[said], pairs[said]))]
            latest = said[np.diff(pairs[said], append=-1) != 0]
            own = latest[np.searchsorted(pairs[latest], pairs).clip(max=len(latest) - 1)]
            overruled = (pairs[own] == pairs) & ((likings[own] < 0) | (likings < 0))
            likings = np.where(overruled, likings[own], likings)
        return likings

    def liked(self, rows: Interactions) -> Interactions:
        """The rows without those on items that the person thinks less of than neutral."""
        return rows.where(self.likings(rows) >= 0)

    def rated(self, rows: Interactions) -> Interactions:
        """The rows that have a rating, with any that lies outside the scale moved to its end."""
        rows = rows.where(~np.isnan(rows.ratings))
        return replace(rows, ratings=rows.ratings.clip(self.scale[0], self.scale[2]))


def rating_scale(ratings: Floats) -> tuple[float, float, float]:
    """The lowest, the neutral and the highest rating, leaving out a few that lie far beyond all others.

    Neutral is the middle of the scale, or the mean where that is lower, as it is for play counts. Ratings that
    are all 4 or 5 are taken to be on a scale that starts at a fifth of the highest.
    """
    given = np.sort(ratings[~np.isnan(ratings)]).astype(np.float64).clip(-_LARGEST, _LARGEST)
    if not len(given):
        return np.nan, np.nan, np.nan
    few = min(int(_OUTLIER_SHARE * len(given)) + 1, (len(given) - 1) // 2)
    gap = _OUTLIER_GAP * (max(abs(given[few]), abs(given[-1 - few])) or np.inf)
    breaks = np.flatnonzero(np.diff(given) > gap)
    low = given[breaks[breaks < few].max(initial=-1) + 1]
    high = given[breaks[breaks >= len(given) - 1 - few].min(initial=len(given) - 1)]
    neutral = min((min(low, abs(high) / 5) + high) / 2, given.clip(low, high).mean())
    return float(low), float(neutral), float(high)
