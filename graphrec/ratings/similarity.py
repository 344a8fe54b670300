"""Adjusted cosine between items (HTCF, Eq. 3) and, with the roles swapped, Pearson between users (Eq. 1)."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from graphrec.arrays import Floats, Ints, Ranking, offsets
from graphrec.blocks import map_blocks, workers
from graphrec.kernels import kernel
from graphrec.ratings.data import Histories

_STEPS = 1e6
"""Similarities are rounded to millionths, so that those which are equal on paper tie here too."""
_LAST = 0xFFFFFFFF


class Centred(NamedTuple):
    """Ratings less their user's mean, by user in order of item; and for each item, where its ratings are."""

    items: Any
    values: Floats
    user_starts: Ints
    item_starts: Ints
    raters: Any
    places: Any


def user_means(histories: Histories) -> Floats:
    """NaN for a user with no ratings."""
    totals = np.concatenate(([0], np.cumsum(histories.ratings, dtype=np.float64)))
    with np.errstate(invalid="ignore"):
        return np.diff(totals[histories.starts]) / np.diff(histories.starts)


def deviations(histories: Histories) -> Floats:
    """Each rating less its user's mean."""
    return histories.ratings - np.repeat(user_means(histories).astype(np.float32), np.diff(histories.starts))


def centre(histories: Histories, values: Floats, item_count: int) -> Centred:
    """Arrange the `deviations` for the kernels. Indexes are unsigned, which spares a test on each use."""
    items, raters, places = (np.empty(len(values), np.uint32) for _ in range(3))
    item_starts = offsets(histories.items, item_count)
    centred = Centred(items, np.empty_like(values), histories.starts, item_starts, raters, places)
    by_item = np.empty_like(values)
    _arrange(centred, histories.items, values, by_item, item_starts.copy(), histories.starts.copy())
    return centred


@kernel
def _arrange(
    out: Centred, items: Ints, values: Floats, by_item: Floats, item_at: Ints, user_at: Ints
) -> None:
    for user in range(len(out.user_starts) - 1):
        for row in range(out.user_starts[user], out.user_starts[user + 1]):
            at = item_at[items[row]]
            out.raters[at], by_item[at] = user, values[row]
            item_at[items[row]] = at + 1
    for item in range(len(out.item_starts) - 1):
        for row in range(out.item_starts[item], out.item_starts[item + 1]):
            at = user_at[out.raters[row]]
            out.items[at], out.values[at], out.places[row] = item, by_item[row], at
            user_at[out.raters[row]] = at + 1


@intrinsic  # type: ignore[untyped-decorator]
def _add_products(typing: Any, sums: Any, row: Any, x: Any, y: Any) -> Any:
    """`sums[row] += (x * y, x * x, y * y, 1)` as one vector operation, which numba does not find by itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, row, x, y = arguments
        quad = ir.VectorType(ir.FloatType(), 4)
        left = right = ir.Constant(quad, [1.0] * 4)
        for lane, (a, b) in enumerate([(x, y), (x, x), (y, y)]):
            left = builder.insert_element(left, a, ir.IntType(32)(lane))
            right = builder.insert_element(right, b, ir.IntType(32)(lane))
        data = context.make_array(signature.args[0])(context, builder, array).data
        at = builder.gep(builder.bitcast(data, quad.as_pointer()), [row])
        builder.store(builder.fadd(builder.load(at, align=4), builder.fmul(left, right)), at, align=4)

    return types.void(sums, types.uint64, types.float32, types.float32), generate


@kernel
def _accumulate(centred: Centred, item: Any, later_only: np.bool_, sums: Floats) -> int:
    """Add Eq. 3's three sums and the co-raters, for the item with each other one. Answers with the work done."""
    items, values, work = centred.items, centred.values, 0
    for row in range(centred.item_starts[item], centred.item_starts[item + 1]):
        user, place = centred.raters[row], centred.places[row]
        first, stop = place + 1 if later_only else centred.user_starts[user], centred.user_starts[user + 1]
        mine = values[place]
        for other in range(np.uint64(first), np.uint64(stop)):
            _add_products(sums, items[other], mine, values[other])
        work += stop - first
    return work


@kernel
def _take_cosine(sums: Floats, other: Any, damping: Any) -> Any:
    """In millionths, or NaN where the denominator is zero. Clears the sums for the next item."""
    raters = sums[other, 3]
    cosine = sums[other, 0] * raters / (np.sqrt(sums[other, 1] * sums[other, 2]) * (raters + damping))
    sums[other, 0] = sums[other, 1] = sums[other, 2] = sums[other, 3] = 0
    return np.rint(cosine * np.float32(_STEPS))


@kernel
def _fill_rows(centred: Centred, items: Ints, sums: Floats, rows: Floats) -> None:
    for k in range(len(items)):
        if _accumulate(centred, np.int64(items[k]), np.bool_(False), sums):
            for other in range(np.uint64(len(sums))):
                rows[1, k, other] = sums[other, 3]
                steps = _take_cosine(sums, other, np.float32(0))
                rows[0, k, other] = steps / _STEPS if np.isfinite(steps) else 0


def _rows(start: int, stop: int, centred: Centred, items: Ints) -> Floats:
    count = len(centred.item_starts) - 1
    rows = np.zeros((2, stop - start, count), np.float32)
    _fill_rows(centred, items[start:stop], np.zeros((count, 4), np.float32), rows)
    return rows


def similarity_rows(centred: Centred, items: Ints) -> Floats:
    """Eq. 3 between each of a few items and every item; and, in a second plane, how many rated both."""
    return np.concatenate(list(map_blocks(_rows, len(items), 128, centred, items.astype(np.int32))), axis=1)


@kernel
def _push(heaps: Ints, floors: Floats, item: Any, other: Any, steps: float) -> None:
    """Replace the worst neighbour in the item's heap. A key orders by similarity, then by lower index."""
    key, size, at = np.int64(steps) << 32 | _LAST - other, heaps.shape[1] - 1, 0
    if key > heaps[item, 0]:
        while 2 * at + 1 < size:
            child = 2 * at + 1 + (heaps[item, 2 * at + 2] < heaps[item, 2 * at + 1])
            if heaps[item, child] >= key:
                break
            heaps[item, at], at = heaps[item, child], child
        heaps[item, at] = key
        floors[item] = max(heaps[item, 0] >> 32, 1)


@kernel
def _fill_heaps(
    centred: Centred, items: Ints, sums: Floats, met: Any, heaps: Ints, floors: Floats, damping: Any
) -> None:
    count = len(sums)
    for item in items:
        # Each pair is summed once, from its lower index, and offered to both ends.
        sparse = _accumulate(centred, item, np.bool_(True), sums) * 4 < count - item
        found = 0 if sparse else count - item - 1
        if sparse:
            for row in range(centred.item_starts[item], centred.item_starts[item + 1]):
                for place in range(centred.places[row] + 1, centred.user_starts[centred.raters[row] + 1]):
                    met[found] = centred.items[place]
                    found += 1
        for k in range(found):
            other = np.uint64(met[k] if sparse else item + 1 + k)
            steps = _take_cosine(sums, other, damping)
            if steps >= floors[item]:
                _push(heaps, floors, item, np.int64(other), steps)
            if steps >= floors[other]:
                _push(heaps, floors, np.int64(other), item, steps)


def _best_of_share(share: int, _: int, centred: Centred, shares: int, n: int, damping: float) -> Ints:
    count = len(centred.item_starts) - 1
    heaps = np.zeros((count, n + 1), np.int64)
    heaps[:, n] = np.iinfo(np.int64).max
    scratch = np.zeros((count, 4), np.float32), np.empty(count, np.int64)
    _fill_heaps(
        centred,
        np.arange(share, count, shares),
        *scratch,
        heaps,
        np.ones(count, np.float32),
        np.float32(damping),
    )
    return heaps[:, :n]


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
