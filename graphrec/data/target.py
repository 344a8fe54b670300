"""What lists aim at, and what each row says about liking."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import bare_kernel, kernel
from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.events import Event, code, event_name
from graphrec.data.interactions import Columns, Interactions
from graphrec.errors import InputError

_OUTLIER_SHARE = 0.01
_OUTLIER_GAP = 4
"""Up to that share of ratings are mistakes if they lie this many times the size of all others beyond them."""
_LARGEST = 1e9
"""Sums of squares of larger ratings would overflow single precision."""
_WORDS = {int(event): event.word for event in Event}
_RATE, _LIKE, _DISLIKE = map(int, (Event.RATE, Event.LIKE, Event.DISLIKE))


class Aims(NamedTuple):
    """A `Target` as kernels take it."""

    events: Ints
    neutral: np.float32
    span: np.float32
    """From neutral to the highest rating."""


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
    def of(cls, rows: Interactions, named: Iterable[str] = ()) -> Target:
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
        return self.names.get(event) or _WORDS.get(event, "")

    @property
    def is_buying(self) -> bool:
        """Whether this is a shop, where people take one of two rivals and not both."""
        return self.main == Event.PURCHASE

    @cached_property
    def aims(self) -> Aims:
        _, neutral, high = self.scale
        return Aims(np.array(self.events, np.int32), np.float32(neutral), np.float32(high - neutral))

    @cached_property
    def _barring(self) -> Ints:
        return np.array([*self.events, Event.DISLIKE], np.int32)

    def hit_by(self, rows: Interactions) -> Mask:
        """The rows whose event is a target."""
        _among(self.aims.events, rows.events, found := np.empty(len(rows.events), bool))
        return found

    def bars(self, rows: Interactions) -> Mask:
        """The rows that keep their item out of a list without repeats."""
        _among(self._barring, rows.events, found := np.empty(len(rows.events), bool))
        return found

    def likings(self, rows: Interactions) -> Floats:
        """From -1 to 1, with 0 for a neutral rating. A row with no opinion counts as 1.

        Where a person's latest opinion of an item is below neutral, it stands for all their rows on that item.
        """
        _weigh_all(self.aims, rows.columns, rows.marks(), likings := np.empty(len(rows.items), np.float32))
        return likings

    def telling(self, rows: Interactions, untold: Mask) -> dict[int, int]:
        """For each item that one person likes, its row that says most: a rating, or else the latest target."""
        count = _telling(*self.aims, rows.columns, untold, found := np.empty((2, len(rows.items)), np.int32))
        items, own = found[:, :count].tolist()
        return dict(zip(items, own, strict=True))

    def liked(self, rows: Interactions) -> Interactions:
        """The rows without those on items that the person thinks less of than neutral."""
        return rows.where(self.likings(rows) >= 0)

    def rated(self, rows: Interactions) -> Interactions:
        """The rows that have a rating, with any that lies outside the scale moved to its end."""
        rows = rows.where(~np.isnan(rows.ratings))
        return replace(rows, ratings=rows.ratings.clip(self.scale[0], self.scale[2]))


@bare_kernel
def holds(members: Ints, event: int) -> bool:
    for member in members:  # noqa: SIM110
        if member == event:
            return True
    return False


@bare_kernel
def _among(members: Ints, events: Ints, found: Mask) -> None:
    for row in range(len(events)):
        found[row] = holds(members, events[row])


@kernel
def _telling(
    aimed: Ints, neutral: np.float32, span: np.float32, rows: Columns, untold: Mask, found: Ints
) -> int:
    """Items and their rows, with those that say most last. `untold` may be empty."""
    items, events, count = rows[1], rows[4], 0
    likings = np.empty(len(items), np.float32)
    is_mixed = len(items) > 0 and events.min() < events.max()
    marks = np.zeros(items.max() + 1 if is_mixed or (events == _DISLIKE).any() else 0, np.int32)
    weigh_likings(Aims(aimed, neutral, span), rows, 0, len(items), marks, likings)
    for rank in range(4):
        for row, item in enumerate(items):
            if holds(aimed, events[row]) + 2 * (events[row] == _RATE) == rank:
                found[0, count], found[1, count] = item, row
                count += (likings[row] > 0) & (len(untold) == 0 or not untold[item])
    return count


@bare_kernel
def _weigh_all(aims: Aims, rows: Columns, marks: Ints, out: Floats) -> None:
    starts = rows[0]
    for person in range(len(starts) - 1):
        weigh_likings(aims, rows, starts[person], starts[person + 1], marks, out[starts[person] :])


@bare_kernel
def weigh_likings(aims: Aims, rows: Columns, first: int, end: int, marks: Ints, out: Floats) -> None:
    """`Target.likings` for some rows of one person, into the first places of `out`. `marks` are left all zeros."""
    items, ratings, events, steps = (
        rows[1][first:end],
        rows[2][first:end],
        rows[4][first:end],
        rows[5][first:end],
    )
    one, against, not_rated = np.float32(1), 0, 0
    for row in range(len(items)):
        liking = (ratings[row] - aims.neutral) / aims.span if aims.span > 0 else one
        out[row] = liking = (
            -one if events[row] == _DISLIKE or liking < -one else liking if liking < one else one
        )
        against, not_rated = against + int(liking < 0), not_rated + int(events[row] != _RATE)
    if against and not_rated:
        for row in range(len(items)):
            latest, is_opinion = (
                marks[items[row]] - 1,
                (events[row] == _RATE) | (_LIKE <= events[row] <= _DISLIKE),
            )
            if is_opinion and (latest < 0 or steps[row] > steps[latest] or out[row] <= out[latest]):
                marks[items[row]] = row + 1
        for row in range(len(items)):
            said = marks[items[row]] - 1
            if said >= 0 and min(out[said], out[row]) < 0:
                out[row] = out[said]
        for item in items:
            marks[item] = 0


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
