"""Counts the people, orders and visits behind a reason, from the stored rows as they now stand."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import kernel
from graphrec.data.arrays import Floats, Ints, offsets
from graphrec.data.events import Event
from graphrec.data.target import Target
from graphrec.store.interactions import People

_COUNTS_KEPT = 200_000


class Unit(StrEnum):
    """What is counted. Only users are people: two guests may be one."""

    PEOPLE = "people"
    ORDERS = "orders"
    VISITS = "visits"


class _Audience(NamedTuple):
    members: Ints
    """In order."""
    firsts: Ints
    lasts: Ints
    """The steps of each member's first and last row."""
    times: Floats
    """The time of that last row."""


class Support:
    def __init__(self, people: People, target: Target, item_count: int) -> None:
        self._rows, self._users = people.rows, len(people.users)
        self._by_item, self._starts = (
            np.argsort(self._rows.items, kind="stable"),
            offsets(self._rows.items, item_count),
        )
        self.good_rating = target.good_rating
        self._audiences: dict[tuple[int, int, Unit], _Audience] = {}
        self._counts: dict[tuple[int, int, int, int, Unit, bool], int] = {}

    def _audience(self, item: int, event: int, unit: Unit) -> _Audience:
        """Those who did this with the item. A rating counts only if it is good."""
        if (key := (item, event, unit)) not in self._audiences:
            rows, own = self._rows, self._by_item[self._starts[item] : self._starts[item + 1]]
            own = own[rows.events[own] == event]
            if event == Event.RATE:
                own = own[rows.ratings[own] >= np.float32(self.good_rating)]
            if unit is Unit.PEOPLE:
                own = own[rows.people[own] < self._users]
            else:
                own = own[(rows.sessions[own] >= 0) & (rows.in_order[own] == (unit is Unit.ORDERS))]
                own = own[np.argsort(rows.sessions[own], kind="stable")]
            members, steps = (rows.people if unit is Unit.PEOPLE else rows.sessions)[own], rows.steps[own]
            changes = members[1:] != members[:-1]
            firsts, lasts = np.append(True, changes)[: len(own)], np.append(changes, True)[: len(own)]
            self._audiences[key] = _Audience(
                members[firsts], steps[firsts], steps[lasts], rows.times[own[lasts]]
            )
        return self._audiences[key]

    def alone(self, item: int, event: int, unit: Unit, since: float = np.nan) -> int:
        audience = self._audience(item, event, unit)
        return len(audience.members) if np.isnan(since) else int(np.count_nonzero(audience.times >= since))

    def both(
        self, first: int, first_event: int, second: int, second_event: int, unit: Unit, in_turn: bool = False
    ) -> int:
        """How many did the one with the first item and the other with the second; with `in_turn`, in that order."""
        if (
            count := self._counts.get(key := (first, first_event, second, second_event, unit, in_turn))
        ) is None:
            if len(self._counts) >= _COUNTS_KEPT:
                self._counts.clear()
            a, b = self._audience(first, first_event, unit), self._audience(second, second_event, unit)
            count = (
                len(a.members)
                and len(b.members)
                and _shared(a.members, a.firsts, b.members, b.lasts, in_turn)
            )
            self._counts[key] = count
        return count


@kernel
def _shared(mine: Ints, firsts: Ints, theirs: Ints, lasts: Ints, in_turn: bool) -> int:
    count = here = there = 0
    while here < len(mine) and there < len(theirs):
        a, b = mine[here], theirs[there]
        count += (a == b) & ((not in_turn) | (firsts[here] < lasts[there]))
        here, there = here + (a <= b), there + (b <= a)
    return count
