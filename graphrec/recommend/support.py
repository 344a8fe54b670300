"""Counts the people, orders and visits behind a reason, from the stored rows as they now stand."""

from array import array
from collections.abc import Callable
from enum import StrEnum
from functools import partial

import numpy as np
from pyroaring import FrozenBitMap

from graphrec.compute.kernels import bare_kernel
from graphrec.data.arrays import Ints, Mask, offsets, pair_keys
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.target import Target
from graphrec.store.interactions import People


class Unit(StrEnum):
    """What is counted. Only users are people: two guests may be one."""

    PEOPLE = "people"
    ORDERS = "orders"
    VISITS = "visits"


class _Audiences(dict[int, FrozenBitMap]):
    """Each item's members, as sorted arrays, and as a set once it is asked for."""

    def __init__(self, rows: Interactions, keep: Mask, members: Ints, item_count: int) -> None:
        own = np.flatnonzero(keep)
        order = np.argsort(keys := pair_keys(rows.items[own], members[own]), kind="stable")
        own, keys = own[order], keys[order]
        firsts, lasts = own[np.diff(keys, prepend=-1) != 0], own[np.diff(keys, append=-1) != 0]
        self.starts, self.members = offsets(rows.items[firsts], item_count), members[firsts].astype(np.int32)
        self.steps, self.times = np.stack((rows.steps[firsts], rows.steps[lasts])), rows.times[lasts]
        """The steps of each member's first and last row, and the time of the last."""

    def __missing__(self, item: int) -> FrozenBitMap:
        members = array("I", self.members[self.starts[item] : self.starts[item + 1]].tobytes())
        return self.setdefault(item, FrozenBitMap(members))


class Support:
    def __init__(self, people: People, target: Target, item_count: int) -> None:
        self._people, self._good_rating, self._item_count = people, target.good_rating, item_count
        self._audiences: dict[tuple[int, Unit], _Audiences] = {}

    def _of(self, event: int, unit: Unit) -> _Audiences:
        """Those who did this. A rating counts only if it is good."""
        if (found := self._audiences.get((event, unit))) is None:
            rows = self._people.rows
            keep, members = rows.events == event, rows.people if unit is Unit.PEOPLE else rows.sessions
            if event == Event.RATE:
                keep &= rows.ratings >= np.float32(self._good_rating)
            if unit is Unit.PEOPLE:
                keep &= rows.people < len(self._people.users)
            else:
                keep &= (rows.sessions >= 0) & (rows.in_order == (unit is Unit.ORDERS))
            found = self._audiences[event, unit] = _Audiences(rows, keep, members, self._item_count)
        return found

    def alone(self, item: int, event: int, unit: Unit, since: float = np.nan) -> int:
        audiences = self._of(event, unit)
        times = audiences.times[audiences.starts[item] : audiences.starts[item + 1]]
        return len(times) if since != since else int(np.count_nonzero(times >= since))

    def with_item(self, first: int, mine: int, theirs: int, unit: Unit) -> Callable[[int], int]:
        """Counts those who did the one thing with this item, and the other with a second."""
        shared, others = self._of(mine, unit)[first].intersection_cardinality, self._of(theirs, unit)
        return lambda second: shared(others[second])

    def after(self, first: int) -> Callable[[int], int]:
        """Counts the visits that viewed this item, and later a second."""
        visits = self._of(Event.VIEW, Unit.VISITS)
        return partial(_in_turn, visits.starts, visits.members, visits.steps, first)


@bare_kernel
def _in_turn(starts: Ints, members: Ints, steps: Ints, first: int, second: int) -> int:
    here, there, count = starts[first], starts[second], 0
    while here < starts[first + 1] and there < starts[second + 1]:
        a, b = members[here], members[there]
        count += (a == b) & (steps[0, here] < steps[1, there])
        here, there = here + (a <= b), there + (b <= a)
    return count
