"""The top-N model's edges from behaviour: what is taken next, and what the same people take."""

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from graphrec.arrays import Edges, Floats, Ints, offsets
from graphrec.blocks import map_blocks
from graphrec.kernels import empty_lists, kernel, offer
from graphrec.ratings.data import Histories

HEAD = 3000
"""The most popular items, among which taste edges are solved for together."""

_WINDOW = 30
_FORWARD = np.exp(-np.arange(_WINDOW) / 10)
_BACKWARD = 0.3
_EDGES_A_TAKER = 5
_DENSE_ROWS = 128
"""From this length, a history's pairs are counted faster by BLAS than one by one."""


def most_taken(histories: Histories, count: int) -> Ints:
    """Up to `count` of the most taken items, in order of index."""
    counts = np.bincount(histories.items)
    return np.sort(np.argsort(-counts, kind="stable")[: min(count, np.count_nonzero(counts))])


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
    return _scaled(sources, picks[sources, places], values[sources, places] / np.sqrt(counts[sources] + 5))


def taste_edges(histories: Histories, neighbours: int) -> Edges:
    """The largest weights of a ridge regression of each popular item on the others.

    This is EASE (Steck, 2019), with a penalty that grows with popularity as in EDLAE (Steck, 2020).
    """
    head = most_taken(histories, HEAD)
    if len(head) < 2:
        return _scaled(head[:0], head[:0], np.zeros(0))
    lengths = np.diff(histories.starts)
    typical = lengths[lengths > 0].mean()
    # Someone who takes everything says little about any one pair.
    voice = (typical / lengths[histories.users]) ** 0.25
    taken = sparse.csr_array((voice.astype(np.float32), histories.items, histories.starts))[:, head]
    counts = np.bincount(histories.items)[head]
    gram = _upper_gram(taken)
    gram[np.diag_indices(len(head))] += 2 * typical + counts
    upper = lapack.spotri(lapack.spotrf(gram, overwrite_a=True)[0], overwrite_c=True)[0]
    weights = np.ascontiguousarray(upper + upper.T) / -upper.diagonal()
    np.fill_diagonal(weights, 0)
    kept = min(neighbours, len(head))
    picks = np.argpartition(-np.abs(weights), kept - 1, axis=1)[:, :kept]
    sources, targets = np.repeat(np.arange(len(head)), kept), picks.ravel()
    values = weights[sources, targets]
    real = np.abs(values) > 0.02 * np.abs(values).reshape(-1, kept).max(axis=1)[sources]
    return _scaled(head[sources[real]], head[targets[real]], values[real])


def _upper_gram(taken: sparse.csr_array) -> Floats:
    """`taken.T @ taken`, right on and above the diagonal."""
    long = np.diff(taken.indptr) >= _DENSE_ROWS
    short, dense = taken[~long], taken[long]
    gram: Floats = (short.T @ short).toarray(order="F")
    for at in range(0, dense.shape[0], 2048):
        gram = blas.ssyrk(1.0, dense[at : at + 2048].toarray().T, 1.0, gram, overwrite_c=True)
    return gram


def _scaled(sources: Ints, targets: Ints, values: Floats) -> Edges:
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
