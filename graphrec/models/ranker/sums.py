"""What edges, sparse terms and dense vectors bring from some items to others, sixteen sums at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphrec.compute.dense import add_product
from graphrec.compute.instructions import prefetch, prefetch_run
from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, add, bit_count, filled, halved, load, padded, store
from graphrec.compute.sparse import Matrix, Rows, row_of_each
from graphrec.data.arrays import Floats, Ints, Places, pair_keys

_BITS = 64


class Bundles(NamedTuple):
    """The edges of all walks, with each pair of items once."""

    starts: Ints
    targets: Places
    weights: Places
    """Each edge's weight in each walk, one edge after another. Reading them is much of a query, so they are halved."""
    walks: int

    @classmethod
    def of(cls, walks: Sequence[Matrix], count: int) -> Bundles:
        pairs = csr_array((count, count), dtype=bool)
        for each in walks:
            pairs = pairs + csr_array((np.ones(each.nnz, bool), each.indices, each.indptr), each.shape)
        pairs.sort_indices()
        keys = pair_keys(row_of_each(pairs), pairs.indices)
        weights = np.zeros(pairs.nnz * len(walks) + LANES, np.uint16)
        for walk, each in enumerate(walks):
            weights[keys.searchsorted(pair_keys(row_of_each(each), each.indices)) * len(walks) + walk] = (
                halved(each.data)
            )
        return cls(pairs.indptr.astype(np.int64), pairs.indices.astype(np.uint32), weights, len(walks))


class Bench(NamedTuple):
    """Working arrays. `slots`, and the first row of `profile`, are zeros between calls."""

    hits: Ints
    """The edges from the leaders to marked items."""
    hit_starts: Ints
    slots: Places
    """For each term, its row of the profile."""
    profile: Floats
    state: Floats
    targets: Places
    items: Places
    weights: Floats
    """Lanes for each of those items."""
    counting: Places
    """0, 1, 2 and so on."""

    @classmethod
    def of(cls, edges: Bundles, terms: Rows, width: int, leaders: int, room: int) -> Bench:
        """`room` is at least the number of sources, of candidates, and of a vector's axes."""
        longest = int(np.diff(terms.starts).max(initial=0))
        return cls(
            hits=np.empty(leaders * min(room, np.diff(edges.starts).max(initial=0)), np.int64),
            hit_starts=np.zeros(leaders + 1, np.int64),
            slots=np.zeros(width, np.uint32),
            profile=padded(max(leaders, LANES) * longest + 1, LANES),
            state=padded(room, LANES),
            targets=np.empty(room, np.uint32),
            items=np.empty(room, np.uint32),
            weights=padded(room, LANES),
            counting=np.arange(room, dtype=np.uint32),
        )


@bare_kernel
def find_hits(edges: Bundles, leaders: Places, marks: Ints, bench: Bench) -> None:
    """Marks are gathered as bits, since a branch on each would often be mispredicted."""
    count = 0
    for item in leaders:
        prefetch_run(edges.targets, edges.starts[item], edges.starts[item + 1])
    for leader, item in enumerate(leaders):
        for first in range(edges.starts[item], edges.starts[item + 1], _BITS):
            targets, bits = edges.targets[first : min(first + _BITS, edges.starts[item + 1])], np.int64(0)
            for place in range(len(targets)):
                bits |= np.int64(marks[targets[place]] != 0) << place
            while bits:
                bench.hits[count] = edge = first + bit_count(~bits & (bits - 1))
                prefetch(edges.weights, edge * edges.walks)
                count, bits = count + 1, bits & (bits - 1)
        bench.hit_starts[leader + 1] = count


@bare_kernel
def through_terms(
    terms: Rows,
    signal: int,
    signals: int,
    sources: Places,
    targets: Places,
    bench: Bench,
    out: Floats,
    at: int,
) -> None:
    """Add to each target's row the sum, over the sources, of their cosine times the source's `bench.weights`."""
    slots, profile, used = bench.slots, bench.profile, 0
    for source in range(len(sources)):
        row, weights = sources[source] * signals + signal, load(bench.weights, source * LANES)
        for entry in range(terms.starts[row], terms.starts[row + 1]):
            slot = slots[terms.columns[entry]]
            used += slot == 0
            slots[terms.columns[entry]] = own = slot if slot else used
            store(profile, own * LANES, load(profile, slot * LANES) + weights * terms.values[entry])
    for target in range(len(targets)):
        row, sums = targets[target] * signals + signal, filled(0)
        for entry in range(terms.starts[row], terms.starts[row + 1]):
            sums += load(profile, slots[terms.columns[entry]] * LANES) * terms.values[entry]
        add(out, target * out.shape[1] + at, sums)
    for item in sources:
        for entry in range(terms.starts[item * signals + signal], terms.starts[item * signals + signal + 1]):
            slots[terms.columns[entry]] = 0


@bare_kernel
def into_state(vectors: Floats, sources: Places, start: int, length: int, bench: Bench) -> None:
    """Add each source's vector times its `bench.weights`."""
    add_product(vectors.T, bench.counting[start : start + length], sources, bench.weights, bench.state, 0)


@bare_kernel
def from_state(
    vectors: Floats, targets: Places, start: int, length: int, bench: Bench, out: Floats, at: int
) -> None:
    """Add each target's vector times the state to its row, and clear the state."""
    add_product(vectors, targets, bench.counting[start : start + length], bench.state, out, at)
    for axis in range(length):
        store(bench.state, axis * LANES, 0)
