"""Edges to the items that people take soon after each item."""

import numpy as np

from graphrec.compute.blocks import map_blocks
from graphrec.compute.kernels import empty_lists, kernel, offer
from graphrec.data.arrays import Edges, Floats, Ints, offsets
from graphrec.ratings.data import Histories

_WINDOW = 30
_FORWARD = np.exp(-np.arange(_WINDOW) / 10)
_BACKWARD = 0.3
_EDGES_A_TAKER = 5


def sequence_edges(histories: Histories, item_count: int, neighbours: int) -> Edges:
    """Edges to the items taken soon after each item, and more weakly to those taken just before it."""
    starts = offsets(histories.items, item_count)
    counts = np.diff(starts)
    rows = np.argsort(histories.items, kind="stable")
    shared = (histories.users, histories.items, rows, starts, (counts + 5.0) ** -0.4, neighbours)
    blocks = list(map_blocks(_sequence_block, item_count, 512, *shared, label="Sequence edges"))
    picks, values = (np.concatenate(column) for column in zip(*blocks, strict=True))
    picks[np.arange(neighbours) >= _EDGES_A_TAKER * counts[:, None]] = -1
    sources, places = np.nonzero(picks >= 0)
    return in_units(sources, picks[sources, places], values[sources, places] / np.sqrt(counts[sources] + 5))


def in_units(sources: Ints, targets: Ints, values: Floats) -> Edges:
    """Edges in units of an item's mean strongest edge, so that one blend suits all data."""
    strongest = np.zeros(sources.max(initial=0) + 1)
    np.maximum.at(strongest, sources, values.astype(np.float64))
    unit = strongest.sum() / np.count_nonzero(strongest) if strongest.any() else 1.0
    return Edges.of(sources, targets, weight=values / unit)


def _sequence_block(
    start: int, stop: int, users: Ints, items: Ints, rows: Ints, starts: Ints, discount: Floats, kept: int
) -> tuple[Ints, Floats]:
    picks, values = empty_lists(stop - start, kept)
    sums, touched = np.zeros(len(discount)), np.empty(len(discount), np.int32)
    _count_steps(users, items, rows, starts[start : stop + 1], discount, sums, touched, picks, values)
    return picks, values


@kernel
def _count_steps(
    users: Ints,
    items: Ints,
    rows: Ints,
    starts: Ints,
    discount: Floats,
    sums: Floats,
    touched: Ints,
    picks: Ints,
    values: Floats,
) -> None:
    for source in range(len(picks)):
        count = 0
        for at in range(starts[source], starts[source + 1]):
            row = rows[at]
            for other in range(max(row - _WINDOW, 0), min(row + _WINDOW + 1, len(items))):
                if users[other] == users[row] and other != row:
                    target = items[other]
                    if not sums[target]:
                        touched[count] = target
                        count += 1
                    sums[target] += _FORWARD[abs(other - row) - 1] * (1.0 if other > row else _BACKWARD)
        for at in range(count):
            target = np.int64(touched[at])
            value = np.float32(sums[target] * discount[target])
            sums[target] = 0
            if value >= values[source, -1]:
                offer(picks[source], values[source], target, value)
