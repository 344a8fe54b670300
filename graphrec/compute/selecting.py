"""Picks the largest of some numbers, within a kernel."""

from typing import Any

import numpy as np

from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, above, bit_count, load, load_until
from graphrec.data.arrays import Floats, Ints, Places

_INFINITY = int(np.float32(np.inf).view(np.int32))


@bare_kernel
def offer(picks: Ints, scores: Floats, pick: Any, score: Any) -> None:
    """Put a candidate into a list kept best first, if it belongs there. Equal scores go by index.

    The list starts as `Ranking.empty` makes it. Callers save the call when `score < scores[-1]`.
    """
    at = len(picks)
    while at and (score > scores[at - 1] or (score == scores[at - 1] and pick < picks[at - 1])):
        at -= 1
        if at + 1 < len(picks):
            picks[at + 1], scores[at + 1] = picks[at], scores[at]
    if at < len(picks):
        picks[at], scores[at] = pick, score


@bare_kernel
def count_above(values: Floats, bar: Any) -> int:
    whole = len(values) - len(values) % LANES
    count: int = bit_count(above(load_until(values, whole, len(values)), bar))
    for at in range(0, whole, LANES):
        count += bit_count(above(load(values, at), bar))
    return count


@bare_kernel
def largest(values: Floats, keys: Places, k: int, places: Places) -> int:
    """Write the places of the k largest float32s, and answer with how many. Among equals, the lowest keys win.

    It bisects for the bar that k of them pass. Counting has no branch to mispredict, as a quickselect has.
    """
    if len(values) <= k:
        for place in range(len(values)):
            places[place] = place
        return len(values)

    def nth_float(n: int) -> Any:
        size = np.int32(abs(n)).view(np.float32)
        return -size if n < 0 else size

    low, high, passing = -_INFINITY - 1, _INFINITY, 0
    while passing < k and high - low > 1:
        middle = (low + high) >> 1
        count = count_above(values, nth_float(middle))
        if count > k:
            low = middle
        else:
            high, passing = middle, count
    bar, found = nth_float(high), 0
    for at in range(0, len(values), LANES):
        bits = above(load_until(values, at, len(values)), bar)
        while bits:
            places[found], found, bits = at + bit_count(~bits & (bits - 1)), found + 1, bits & (bits - 1)
    if found < k:
        least, most = 0, 1 << 31
        while most - least > 1:
            key, tied = np.uint32((least + most) >> 1), 0
            for place in range(len(values)):
                tied += (values[place] == bar) & (keys[place] < key)
            least, most = (least, int(key)) if found + tied > k else (int(key), most)
            if found + tied == k:
                break
        for place in range(len(values)):
            if values[place] == bar and keys[place] < least:
                places[found], found = place, found + 1
    return found
