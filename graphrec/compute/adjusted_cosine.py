"""Adjusted cosine between items (HTCF, Eq. 3) and, with the roles swapped, Pearson between users (Eq. 1)."""

from typing import Any, NamedTuple

import numpy as np

from graphrec.compute.blocks import map_blocks, workers
from graphrec.compute.instructions import add_products, prefetch
from graphrec.compute.kernels import kernel
from graphrec.data.arrays import Floats, Ints, offsets
from graphrec.data.interactions import Interactions
from graphrec.data.query import Ranking

_STEPS = 1e6
"""Similarities are rounded to millionths, so that those which are equal on paper tie here too."""
_LAST = 0xFFFFFFFF
_FITS_IN_CACHE = 2_000_000
_SUMS = np.dtype([(name, np.float32) for name in ("products", "mine", "theirs", "raters")], align=True)


class Centred(NamedTuple):
    """Ratings less their user's mean, by user in order of item; and for each item, where its ratings are."""

    items: Any
    values: Floats
    user_starts: Ints
    item_starts: Ints
    raters: Any
    places: Any


def user_means(histories: Interactions) -> Floats:
    """NaN for a user with no ratings."""
    lengths, means = np.diff(histories.starts), np.full(len(histories), np.nan)
    some = lengths > 0
    means[some] = (
        np.add.reduceat(histories.ratings, histories.starts[:-1][some], dtype=np.float64) / lengths[some]
    )
    return means


def deviations(histories: Interactions) -> Floats:
    """Each rating less its user's mean."""
    return histories.ratings - np.repeat(user_means(histories).astype(np.float32), np.diff(histories.starts))


def centre(histories: Interactions, values: Floats, item_count: int) -> Centred:
    """Arrange the `deviations` for the kernels. Indexes are unsigned, which spares a test on each use."""
    items, raters, places = (np.empty(len(values), np.uint32) for _ in range(3))
    item_starts = offsets(histories.items, item_count)
    centred = Centred(items, np.empty_like(values), histories.starts, item_starts, raters, places)
    by_item, taken = np.empty_like(values), histories.items.astype(np.int32, copy=False).view(np.uint32)
    cursors = item_starts.astype(np.uint32), histories.starts.astype(np.uint32)
    _arrange(centred, taken, values, by_item, *cursors)
    return centred


@kernel
def _arrange(out: Centred, items: Any, values: Floats, by_item: Floats, item_at: Any, user_at: Any) -> None:
    for user in range(len(out.user_starts) - 1):
        for row in range(out.user_starts[user], out.user_starts[user + 1]):
            at = item_at[items[row]]
            out.raters[at], by_item[at] = user, values[row]
            item_at[items[row]] = at + 1
    for item in range(len(out.item_starts) - 1):
        for row in range(np.uint64(out.item_starts[item]), np.uint64(out.item_starts[item + 1])):
            at = user_at[out.raters[row]]
            out.items[at], out.values[at], out.places[row] = item, by_item[row], at
            user_at[out.raters[row]] = at + 1


@kernel
def _accumulate(centred: Centred, item: Any, later_only: np.bool_, sums: Floats) -> int:
    """Add Eq. 3's three sums and the co-raters, for the item with each other one. Answers with the work done."""
    items, values, work = centred.items, centred.values, 0
    for row in range(centred.item_starts[item], centred.item_starts[item + 1]):
        user, place = centred.raters[row], centred.places[row]
        first, stop = place + 1 if later_only else centred.user_starts[user], centred.user_starts[user + 1]
        mine, soon = values[place], np.uint64(min(row + 2, len(items) - 1))
        if len(items) > _FITS_IN_CACHE:
            for ahead in range(centred.places[soon], centred.user_starts[centred.raters[soon] + 1], 16):
                prefetch(items, ahead)
                prefetch(values, ahead)
        for other in range(np.uint64(first), np.uint64(stop)):
            add_products(sums, items[other], mine, values[other])
        work += stop - first
    return work


@kernel
def _take_cosine(sums: Floats, other: Any, damping: Any) -> Any:
    """In millionths, or NaN where the denominator is zero. Clears the sums for the next item."""
    own = sums[other]
    cosine = own.products * own.raters / (np.sqrt(own.mine * own.theirs) * (own.raters + damping))
    own.products = own.mine = own.theirs = own.raters = 0
    return np.rint(cosine * np.float32(_STEPS))


@kernel
def _fill_rows(centred: Centred, items: Ints, sums: Floats, rows: Floats) -> None:
    for k in range(len(items)):
        if _accumulate(centred, np.int64(items[k]), np.bool_(False), sums):
            for other in range(np.uint64(len(sums))):
                rows[1, k, other] = sums[other].raters
                steps = _take_cosine(sums, other, np.float32(0))
                rows[0, k, other] = steps / _STEPS if np.isfinite(steps) else 0


def _rows(start: int, stop: int, centred: Centred, items: Ints) -> Floats:
    count = len(centred.item_starts) - 1
    rows = np.zeros((2, stop - start, count), np.float32)
    _fill_rows(centred, items[start:stop], _scratch(count)[0], rows)
    return rows


def similarity_rows(centred: Centred, items: Ints) -> Floats:
    """Eq. 3 between each of a few items and every item; and, in a second plane, how many rated both."""
    return np.concatenate(list(map_blocks(_rows, len(items), 128, centred, items.astype(np.int32))), axis=1)


@kernel
def _keep_best(keys: Ints, n: int) -> None:
    """Move the n largest of distinct keys to the front, with the least of them last: a quickselect."""
    low, high = 0, len(keys) - 1
    while low < high:
        pivot, at = keys[n - 1], low
        keys[n - 1], keys[high] = keys[high], pivot
        for k in range(np.uint64(low), np.uint64(high + 1)):
            key = keys[k]
            keys[k], keys[np.uint64(at)] = keys[np.uint64(at)], key
            at += key >= pivot
        low, high = (at if at <= n else low), (at - 2 if at >= n else high)


@kernel
def _fill_lists(
    centred: Centred, items: Ints, damping: Any, keys: Ints, sizes: Ints, sums: Floats, rows: Floats, met: Any
) -> None:
    count, n, cosines, floors = len(sums), keys.shape[1] // 2, rows[0], rows[1]
    for item in items:
        # Each pair is summed once, from its lower index, and offered to both ends.
        sparse = _accumulate(centred, item, np.bool_(True), sums) * 8 < count - item
        found = 0
        if sparse:
            for row in range(centred.item_starts[item], centred.item_starts[item + 1]):
                for place in range(centred.places[row] + 1, centred.user_starts[centred.raters[row] + 1]):
                    seen = np.uint64(centred.items[place])
                    if sums[seen].raters:
                        met[found], cosines[seen] = seen, _take_cosine(sums, seen, damping)
                        found += 1
        else:
            for other in range(np.uint64(item + 1), np.uint64(count)):
                cosines[other] = _take_cosine(sums, other, damping)
            # Indexes only rise here, so a tie never wins.
            floor = floors[item]
            for other in range(np.uint64(item + 1), np.uint64(count)):
                met[np.uint64(found)] = other
                found += cosines[other] > min(floor, floors[other])
        for k in range(found):
            steps = cosines[met[k]]
            for end in range(2):
                own, far = np.uint64(met[k] if end else item), item if end else met[k]
                if steps >= floors[own] + (not sparse) and steps > 0:
                    # A key orders by similarity, then by lower index.
                    keys[own, np.uint64(sizes[own])] = np.int64(steps) << 32 | _LAST - far
                    sizes[own] += 1
                    if sizes[own] == 2 * n:
                        _keep_best(keys[own], n)
                        sizes[own], floors[own] = n, keys[own, n - 1] >> 32


def _best_of_share(share: int, _: int, centred: Centred, shares: int, n: int, damping: float) -> Ints:
    """Lists twice as long as is needed are cut when full, which is quicker than keeping heaps."""
    count = len(centred.item_starts) - 1
    keys, sizes = np.zeros((count, 2 * n), np.int64), np.zeros(count, np.int64)
    _fill_lists(centred, np.arange(share, count, shares), np.float32(damping), keys, sizes, *_scratch(count))
    keys *= np.arange(2 * n) < sizes[:, None]
    keys.sort(axis=1)
    return keys[:, n:]


def _scratch(count: int) -> tuple[Floats, Floats, Ints]:
    return np.zeros(count, _SUMS), np.zeros((2, count), np.float32), np.empty(count, np.int64)


def most_similar(centred: Centred, n: int, damping: float = 0) -> Ranking:
    """Each item's n most similar others by Eq. 3, among those above zero.

    With `damping`, each similarity is first scaled by co-raters / (co-raters + damping).
    """
    shares = workers()
    best = np.zeros((len(centred.item_starts) - 1, 0), np.int64)
    for keys in map_blocks(_best_of_share, shares, 1, centred, shares, n, damping, label="Rating similarity"):
        best = np.concatenate((best, keys), axis=1)
        if best.shape[1] > n or shares == 1:
            best.sort(axis=1)
            best = best[:, : -n - 1 : -1]
    return Ranking((~best).astype(np.int32), ((best >> 32) / _STEPS).astype(np.float32))
