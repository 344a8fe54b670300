"""Counts the people, orders and visits behind a reason, from the stored rows as they now stand."""

from array import array
from enum import StrEnum
from typing import Any

import numpy as np
from pyroaring import FrozenBitMap

from graphrec.compute.kernels import bare_kernel
from graphrec.data.arrays import Ints, Mask, Places, offsets, pair_keys
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.target import Target
from graphrec.store.interactions import People

_FEW_MEMBERS = 10_000
"""Up to here, the bits of an integer hold a set in about a kilobyte, and meet another sooner than a roaring bitmap."""


class Unit(StrEnum):
    """What is counted. Only users are people: two guests may be one."""

    PEOPLE = "people"
    ORDERS = "orders"
    VISITS = "visits"


type Way = tuple[Unit, bool, int, int]
"""What to count: a unit, whether order matters, and the events on the first item and on the second."""


class _Audiences(dict[int, Any]):
    """Each item's members, as sorted arrays, and as a set once it is asked for."""

    def __init__(self, rows: Interactions, keep: Mask, members: Ints, item_count: int) -> None:
        own, self.as_bits = np.flatnonzero(keep), members.max(initial=0) < _FEW_MEMBERS
        order = np.argsort(keys := pair_keys(rows.items[own], members[own]), kind="stable")
        own, keys = own[order], keys[order]
        firsts, lasts = own[np.diff(keys, prepend=-1) != 0], own[np.diff(keys, append=-1) != 0]
        self.starts, self.members = offsets(rows.items[firsts], item_count), members[firsts].astype(np.int32)
        self.steps, self.times = np.stack((rows.steps[firsts], rows.steps[lasts])), rows.times[lasts]
        """The steps of each member's first and last row, and the time of the last."""

    def __missing__(self, item: int) -> Any:
        members = self.members[self.starts[item] : self.starts[item + 1]]
        if self.as_bits:
            _set_bits(members, bits := np.zeros(_FEW_MEMBERS // 8 + 1, np.uint8))
            return self.setdefault(item, int.from_bytes(bits.tobytes(), "little"))
        return self.setdefault(item, FrozenBitMap(array("I", members.tobytes())))


class _ByEvent(dict[tuple[int, Unit], _Audiences]):
    """Those who did each thing, once that is asked for. A rating counts only if it is good."""

    def __init__(self, people: People, good_rating: float, item_count: int) -> None:
        self._people, self._good_rating, self._item_count = people, good_rating, item_count

    def __missing__(self, key: tuple[int, Unit]) -> _Audiences:
        rows, (event, unit) = self._people.rows, key
        keep, members = rows.events == event, rows.people if unit is Unit.PEOPLE else rows.sessions
        if event == Event.RATE:
            keep &= rows.ratings >= np.float32(self._good_rating)
        if unit is Unit.PEOPLE:
            keep &= rows.people < len(self._people.users)
        else:
            keep &= (rows.sessions >= 0) & (rows.in_order == (unit is Unit.ORDERS))
        return self.setdefault(key, _Audiences(rows, keep, members, self._item_count))


class Support:
    def __init__(self, people: People, target: Target, item_count: int) -> None:
        self._audiences = _ByEvent(people, target.good_rating, item_count)

    def alone(self, item: int, event: int, unit: Unit, since: float = np.nan) -> int:
        audiences = self._audiences[event, unit]
        times = audiences.times[audiences.starts[item] : audiences.starts[item + 1]]
        return len(times) if since != since else int(np.count_nonzero(times >= since))

    def both(self, first: int, second: int, way: Way) -> int:
        """How many did the one thing with the first item and the other with the second. Only views count in turn."""
        unit, in_turn, mine, theirs = way
        these = self._audiences[mine, unit]
        if in_turn:
            return _in_turn(these.starts, these.members, these.steps, first, second)
        those = these if mine == theirs else self._audiences[theirs, unit]
        a, b = these[first], those[second]
        count: int = (a & b).bit_count() if these.as_bits else a.intersection_cardinality(b)
        return count


@bare_kernel
def _set_bits(members: Ints, bits: Places) -> None:
    for member in members:
        bits[member >> 3] |= 1 << (member & 7)


@bare_kernel
def _in_turn(starts: Ints, members: Ints, steps: Ints, first: int, second: int) -> int:
    here, there, count = starts[first], starts[second], 0
    while here < starts[first + 1] and there < starts[second + 1]:
        a, b = members[here], members[there]
        count += (a == b) & (steps[0, here] < steps[1, there])
        here, there = here + (a <= b), there + (b <= a)
    return count
