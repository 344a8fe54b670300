"""What each row of a history says: how strongly it shows interest, and in which way."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import bare_kernel
from graphrec.data.arrays import Floats, Ints
from graphrec.data.events import Event
from graphrec.data.interactions import Columns, Interactions
from graphrec.data.target import Aims, Target, holds, weigh_likings

EVENT_SLOTS = 4
"""This many of the commonest events, other than the target, each have an input of their own."""
_UNKNOWN_WORTH = 0.5
"""The strength of an event that the build never saw."""


class Judged(NamedTuple):
    strengths: Floats
    """Up to 1, and below 0 for a dislike: two stars of five, or fewer."""
    loved: Floats
    slots: Ints
    """0 for a target event, then the commonest others, then all the rest."""

    @classmethod
    def empty(cls, count: int) -> Judged:
        return cls(np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.int8))


class EventWorths(NamedTuple):
    aims: Aims
    events: Ints
    """The codes of the events that are not the target, commonest first."""
    worths: Floats

    @classmethod
    def learned(cls, rows: Interactions, target: Target) -> EventWorths:
        """An event is worth the root of how often the same person's target event on that item goes with it."""
        aimed = target.hit_by(rows)
        others = ~aimed & (rows.events != Event.DISLIKE)
        events, groups, counts = np.unique(rows.events[others], return_inverse=True, return_counts=True)
        converted = np.isin(rows.pairs[others], rows.pairs[aimed]) if others.any() else np.zeros(0)
        # Twenty made-up rows keep a rare event near the worth of an unknown one.
        shares = (np.bincount(groups, converted, len(events)) + 20 * _UNKNOWN_WORTH**2) / (counts + 20)
        order = np.argsort(-counts, kind="stable")
        return cls(target.aims, events[order], np.sqrt(shares[order]).clip(0.1, 1))

    def of(self, rows: Interactions) -> Judged:
        _judge_all(self, rows.columns, rows.marks(), judged := Judged.empty(len(rows.items)))
        return judged


@bare_kernel
def _judge_all(worths: EventWorths, rows: Columns, marks: Ints, out: Judged) -> None:
    starts = rows[0]
    for person in range(len(starts) - 1):
        first = starts[person]
        own = Judged(out.strengths[first:], out.loved[first:], out.slots[first:])
        judge(worths, rows, first, starts[person + 1], marks, own)


@bare_kernel
def judge(worths: EventWorths, rows: Columns, first: int, end: int, marks: Ints, out: Judged) -> None:
    """Some rows of one person, into the first places of `out`."""
    weigh_likings(worths.aims, rows, first, end, marks, out.loved)
    events = rows[4][first:end]
    for row in range(len(events)):
        liking, aimed = out.loved[row], holds(worths.aims.events, events[row])
        strength = min(np.float32(1) + np.float32(3) * liking, np.float32(1))
        strength, worth, slot = strength if strength > 0 else liking, 1.0, 0 if aimed else EVENT_SLOTS + 1
        if not aimed and strength > 0:
            worth = _UNKNOWN_WORTH
            for place in range(len(worths.events)):
                if worths.events[place] == events[row]:
                    worth, slot = worths.worths[place], min(place + 1, slot)
                    break
        out.strengths[row], out.loved[row], out.slots[row] = strength * worth, max(liking, 0) * aimed, slot
