"""Reads a history: how hard each of its items pulls under each focus, and what kind of moment this is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import kernel
from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query
from graphrec.data.target import Target
from graphrec.routes.repeats import OCCASION_SECONDS
from graphrec.routes.signals import Focus

LONGEST = 2000
"""Older rows still bar their items, but they do not pull."""
EVENT_SLOTS = 4
"""This many of the commonest events, other than the target, each have an input of their own."""

OWN = (
    *("target events on it", *(f"event {slot} on it" for slot in range(1, EVENT_SLOTS + 1)), "events on it"),
    *(
        "is in the history",
        "steps since its last",
        "hours since its last",
        "steps since its first",
        "hours since its first",
        "is due",
        "cycles since its last",
        "share of the steps since its first",
    ),
)
"""The inputs about a candidate that is itself in the history."""
_ANY, _IS_OWN, _STEPS_LAST, _HOURS_LAST, _STEPS_FIRST, _HOURS_FIRST, _DUE, _CYCLES, _REGULAR = map(
    OWN.index, OWN[EVENT_SLOTS + 1 :]
)

SITUATION = (
    *("rows", "items", "steps", "target rows", "size of the last step", "live rows", "size of the sitting"),
    *("seconds since the last step", "usual popularity", "popularity of the last", "repeats of the last"),
)
"""The inputs that are the same for all of a query's candidates, and change how the others are weighed."""

_RECENT_KEEPS, _FADING_KEEPS = 0.7, 0.93
"""What is left of a row's pull after each later step."""
_SITTING_SECONDS = 120.0
"""A row this long before the last pulls half as hard within the sitting."""
_PAUSE_UNIT = 10
"""Pauses of fewer seconds than this are all much alike."""
_ITEM_CYCLE_WEIGHT = 0.5
"""An item's usual cycle counts as this many of the person's own gaps, which soon outweigh it."""
_UNKNOWN_WORTH = 0.5
"""The strength of an event that the build never saw."""
_FOCUSES = len(Focus)
_ALL, _RARE, _LOVED, _LAST, _PREVIOUS, _RECENT, _FADING, _SITTING, _DISLIKED = map(int, Focus)


class Judged(NamedTuple):
    """What each row says."""

    strengths: Floats
    """Up to 1, and below 0 for a dislike: two stars of five, or fewer."""
    loved: Floats
    slots: Ints
    """0 for a target event, then the commonest others, then all the rest."""


@dataclass(frozen=True)
class EventWorths:
    target: Target
    events: Ints
    """The codes of the events that are not the target, commonest first."""
    worths: Floats

    @classmethod
    def learned(cls, rows: Interactions, target: Target) -> "EventWorths":
        """An event is worth the root of how often the same person's target event on that item goes with it."""
        aimed = target.hit_by(rows)
        others = ~aimed & (rows.events != Event.DISLIKE)
        events, groups, counts = np.unique(rows.events[others], return_inverse=True, return_counts=True)
        converted = np.isin(rows.pairs[others], rows.pairs[aimed]) if others.any() else np.zeros(0)
        # Twenty made-up rows keep a rare event near the worth of an unknown one.
        shares = (np.bincount(groups, converted, len(events)) + 20 * _UNKNOWN_WORTH**2) / (counts + 20)
        order = np.argsort(-counts, kind="stable")
        return cls(target, events[order], np.sqrt(shares[order]).clip(0.1, 1))

    def judge(self, rows: Interactions) -> Judged:
        likings, aimed = self.target.likings(rows), self.target.hit_by(rows)
        strengths = np.minimum(1 + 3 * likings, 1)
        strengths = np.where(strengths > 0, strengths, likings)
        loved, slots = np.maximum(likings, 0) * aimed, np.where(aimed, 0, EVENT_SLOTS + 1)
        if not aimed.all():
            worths = np.where(aimed | (strengths < 0), 1, _UNKNOWN_WORTH)
            for slot, (event, worth) in enumerate(
                zip(self.events.tolist(), self.worths.tolist(), strict=True), 1
            ):
                own = (rows.events == event) & (strengths > 0)
                worths[own], slots[own] = worth, min(slot, EVENT_SLOTS + 1)
            strengths = strengths * worths
        return Judged(strengths.astype(np.float32, copy=False), loved.astype(np.float32, copy=False), slots)


class Sources(NamedTuple):
    """The distinct items of each history, latest first."""

    starts: Ints
    items: Ints
    pulls: Floats
    """Sources by focuses. A focus's pulls add up to at most 1."""
    own: Floats
    """Sources by `OWN`."""
    barred: Mask


def read(query: Query, judged: Judged, ordered: bool, traits: Floats, marks: Ints) -> tuple[Sources, Floats]:
    """The sources, and queries by `SITUATION`.

    `traits` are each item's log popularity, log share of repeats, and usual seconds between repeats or 0.
    Unless the model is `ordered`, only live rows count as later than any other.
    """
    rows, size = query.history, len(query.history.items)
    sources = Sources(
        np.zeros(len(query) + 1, np.int64),
        np.empty(size, np.uint32),
        np.zeros((size, _FOCUSES), np.float32),
        np.zeros((size, len(OWN)), np.float32),
        np.zeros(size, bool),
    )
    situations = np.zeros((len(query), len(SITUATION)), np.float32)
    timeline = _Timeline(
        rows.starts, rows.items, rows.steps, rows.times, query.barred, query.times, query.live
    )
    _read(timeline, judged, ordered, traits, marks, sources, situations)
    return sources, situations


def pause_seconds(situations: Floats) -> Floats:
    """How long after its history's last step each list is wanted."""
    return np.asarray(_PAUSE_UNIT * np.expm1(situations[:, SITUATION.index("seconds since the last step")]))


@kernel
def _due(cycles: float) -> float:
    """0 straight after a purchase, 1 when a whole cycle has passed, and less again as the habit lapses."""
    return float(cycles**2 if cycles < 1 else cycles**-0.5)


class _Timeline(NamedTuple):
    starts: Ints
    items: Ints
    steps: Ints
    times: Floats
    barred: Mask
    now: Floats
    live: Ints


@kernel
def _read(
    rows: _Timeline,
    judged: Judged,
    ordered: bool,
    traits: Floats,
    marks: Ints,
    out: Sources,
    situations: Floats,
) -> None:
    def log_since(now: float, then: float, unit: float) -> float:
        return float(np.log1p((now - then) / unit)) if now > then else 0.0

    # For each source: how many occasions it was taken on, and the times of the first and the last.
    count, occasions = 0, np.zeros((len(rows.items), 3))
    for query in range(len(situations)):
        first, end, base = rows.starts[query], rows.starts[query + 1], count
        oldest, stop, back, last_size, aimed = max(first, end - LONGEST), end, 0, 0, 0
        while stop > oldest:
            start = stop - 1
            while start > oldest and rows.steps[start - 1] == rows.steps[start]:
                start -= 1
            share, last_size = (stop - start) ** -0.5, last_size or stop - start
            recent, fading, steps_back = _RECENT_KEEPS**back * share, _FADING_KEEPS**back, np.log1p(back)
            hours = log_since(rows.now[query], rows.times[start], 3600)
            for row in range(start, stop):
                item, strength, live = rows.items[row], judged.strengths[row], end - row <= rows.live[query]
                if not marks[item]:
                    out.items[count], count = item, count + 1
                    marks[item] = count
                pulls, own = out.pulls[marks[item] - 1], out.own[marks[item] - 1]
                out.barred[marks[item] - 1] |= rows.barred[row]
                if strength < 0:
                    pulls[_DISLIKED] -= strength
                    continue
                if not own[_IS_OWN]:
                    own[_IS_OWN], own[_STEPS_LAST], own[_HOURS_LAST] = 1, steps_back * ordered, hours
                own[_STEPS_FIRST], own[_HOURS_FIRST] = steps_back * ordered, hours
                own[_ANY] += 1
                if judged.slots[row] <= EVENT_SLOTS:
                    own[judged.slots[row]] += 1
                if judged.slots[row] == 0:
                    aimed, taken, time = aimed + 1, occasions[marks[item] - 1], rows.times[row]
                    if time == time and (not taken[0] or taken[1] - time > OCCASION_SECONDS):
                        taken[0], taken[1], taken[2] = taken[0] + 1, time, taken[2] if taken[0] else time
                pulls[_ALL] += strength
                pulls[_LOVED] += strength * judged.loved[row]
                if ordered or live:
                    pulls[_LAST] += strength * (back == 0)
                    pulls[_PREVIOUS] += strength * (back == 1)
                    pulls[_RECENT] += strength * recent
                    pulls[_FADING] += strength * fading * share
                    gap = 0.0 if live else rows.times[end - 1] - rows.times[row]
                    if gap >= 0:
                        pulls[_SITTING] += strength * fading * _SITTING_SECONDS / (_SITTING_SECONDS + gap)
            stop, back = start, back + 1
        for row in range(first, oldest):
            if rows.barred[row]:
                if not marks[rows.items[row]]:
                    out.items[count], count = rows.items[row], count + 1
                    marks[rows.items[row]] = count
                out.barred[marks[rows.items[row]] - 1] = True
        out.starts[query + 1] = count

        totals, popularity, of_last, repeats_of_last = np.zeros(_FOCUSES, np.float32), 0.0, 0.0, 0.0
        for source in range(base, count):
            pulls, own, trait = out.pulls[source], out.own[source], traits[out.items[source]]
            marks[out.items[source]] = 0
            # Taking an item again says less and less about a taste for others.
            pulls[_ALL], pulls[_LOVED] = (
                min(pulls[_ALL], np.sqrt(pulls[_ALL])),
                min(pulls[_LOVED], np.sqrt(pulls[_LOVED])),
            )
            pulls[_RARE] = pulls[_ALL] * min(1, 3 * np.exp(-0.6 * trait[0]))
            for focus in range(_FOCUSES):
                totals[focus] += pulls[focus]
            number, earliest, latest = occasions[source]
            if number and trait[2]:
                cycle = (latest - earliest + _ITEM_CYCLE_WEIGHT * trait[2]) / (
                    number - 1 + _ITEM_CYCLE_WEIGHT
                )
                own[_CYCLES] = log_since(rows.now[query], latest, cycle)
                own[_DUE] = _due(np.expm1(own[_CYCLES]))
                own[_REGULAR] = own[0] / (np.exp(own[_STEPS_FIRST]) + 1)
            for slot in range(_IS_OWN):
                own[slot] = np.log1p(own[slot]) if own[slot] else 0
            popularity += trait[0] / (count - base)
            of_last, repeats_of_last = (
                of_last + pulls[_LAST] * trait[0],
                repeats_of_last + pulls[_LAST] * trait[1],
            )
        # A dislike weighs as one row among all, however few the dislikes are.
        totals[_DISLIKED] += totals[_ALL]
        for source in range(base, count):
            for focus in range(_FOCUSES):
                out.pulls[source, focus] /= max(totals[focus], 1)
        if end > first:
            last, situation = max(totals[_LAST], 1e-9), situations[query]
            for place, size in enumerate(
                (end - oldest, count - base, back * ordered, aimed, last_size, rows.live[query])
            ):
                situation[place] = np.log1p(size)
            situation[-5], situation[-4] = (
                np.log1p(totals[_SITTING]),
                log_since(rows.now[query], rows.times[end - 1], _PAUSE_UNIT),
            )
            situation[-3], situation[-2], situation[-1] = popularity, of_last / last, repeats_of_last / last
