"""All that one thread needs to answer queries, and the kernel that answers them."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, padded
from graphrec.compute.selecting import largest, offer
from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.models.ranker.candidates import OWN_CANDIDATES, Candidates, Network, Trail, find
from graphrec.models.ranker.history import LONGEST, Asked, Reader, Sources, read, unmark
from graphrec.models.ranker.inputs import Inputs
from graphrec.models.ranker.scorer import Levels, Scorer, score
from graphrec.models.ranker.sums import Bench
from graphrec.models.ranker.table import Layout, fill


class Engine(NamedTuple):
    """The first four are shared, and never written. The rest is the thread's own."""

    reader: Reader
    network: Network
    layout: Layout
    scorer: Scorer
    marks: Ints
    """A zero for each item, between queries."""
    sources: Sources
    trail: Trail
    found: Candidates
    bench: Bench
    table: Floats
    levels: Levels
    scores: Floats

    @classmethod
    def of(cls, reader: Reader, inputs: Inputs, scorer: Scorer, leaders: int, wanted: int) -> Engine:
        """With room for `wanted` new candidates."""
        network, layout, count = inputs.network, inputs.layout, len(reader.traits)
        room = max(min(wanted + max(OWN_CANDIDATES, wanted // 2), count), 2 * LANES)
        longest = max(room, LONGEST, layout.vectors.shape[1])
        return cls(
            reader,
            network,
            layout,
            scorer,
            np.zeros(count, np.int32),
            Sources.empty(leaders),
            Trail.of(network, leaders, room),
            Candidates.empty(network, room),
            Bench.of(layout.edges, layout.terms, len(network.holders.starts), leaders, longest),
            padded(room, inputs.stride),
            Levels.of(scorer, room),
            padded(room),
        )


@bare_kernel
def rank(engine: Engine, asked: Asked, allowed: Mask, wanted: int, picks: Ints, best: Floats) -> None:
    """Fill a row of a `Ranking` for each query."""
    reader, network, layout, scorer, marks, sources, trail, found, bench, table, levels, scores = engine
    for query in range(len(picks)):
        moment = read(reader, asked, query, marks, sources)
        size = find(network, sources, moment, allowed, wanted, marks, trail, found)
        unmark(asked, query, marks)
        fill(layout, sources, moment, found, size, marks, bench, table, scores)
        score(scorer, table, size, levels, scores)
        picks[query], best[query] = -1, -np.inf
        count = largest(scores[:size], found.items, picks.shape[1], trail.places)
        for done, place in enumerate(trail.places[:count]):
            offer(
                picks[query, : done + 1], best[query, : done + 1], np.int32(found.items[place]), scores[place]
            )
