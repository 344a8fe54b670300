"""All that one thread needs to answer queries, and the kernel that answers them."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, padded
from graphrec.compute.selecting import largest, offer
from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.models.ranker.candidates import (
    OWN_CANDIDATES,
    Candidates,
    Network,
    Trail,
    find,
    first_step,
    note_seconds,
)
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
    for_basket: Floats
    levels: Levels
    scores: Floats
    in_hand: Ints
    """The numbers of rows in the table and of leaders, as the last query left them."""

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
            Bench.of(layout.edges, layout.terms, network.term_count + 1, leaders, longest),
            padded(room, inputs.stride),
            padded(room),
            Levels.of(scorer, room),
            padded(room),
            np.zeros(2, np.int64),
        )


@bare_kernel
def rank(engine: Engine, asked: Asked, allowed: Mask, wanted: int, picks: Ints, best: Floats) -> None:
    """Fill a row of a `Ranking` for each query."""
    reader, network, layout, scorer, marks, sources, trail, found, bench, table = engine[:10]
    for_basket, levels, scores, in_hand = engine[10:]
    for query in range(len(picks)):
        moment = read(reader, asked, query, marks, sources)
        size = find(network, sources, moment, allowed, wanted, marks, trail, found)
        unmark(asked, query, marks)
        fill(layout, sources, moment, found, size, marks, bench, table, for_basket)
        for row in range(size):
            scores[row] = for_basket[row]
        in_hand[0], in_hand[1] = size, moment.leaders
        score(scorer, table, size, levels, scores)
        picks[query], best[query] = -1, -np.inf
        count = largest(scores[:size], found.items, picks.shape[1], trail.places)
        for done, place in enumerate(trail.places[:count]):
            offer(
                picks[query, : done + 1], best[query, : done + 1], np.int32(found.items[place]), scores[place]
            )


@bare_kernel
def describe(engine: Engine, asked: Asked, items: Ints) -> None:
    """Fill the table for one query, as if these items were its candidates."""
    reader, network, layout, _, marks, sources, trail, found, bench, table, for_basket = engine[:11]
    moment, size = read(reader, asked, 0, marks, sources), len(items)
    for row, item in enumerate(items):
        found.items[row], found.sources[row] = item, max(marks[item], 0) - 1
    note_seconds(network, trail, first_step(network, sources, moment, trail)[1], found, size)
    unmark(asked, 0, marks)
    fill(layout, sources, moment, found, size, marks, bench, table, for_basket)
    engine.in_hand[0], engine.in_hand[1] = size, moment.leaders
