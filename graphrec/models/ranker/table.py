"""Fills the table that the scorer reads: a row for each candidate, and a column for each input."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.instructions import prefetch_rows, prefetch_run
from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, above, add, either, load, load_halved, log, picked, sqrt, store
from graphrec.compute.sparse import Rows
from graphrec.data.arrays import Floats, Ints, Mask, Places
from graphrec.models.ranker.candidates import Candidates
from graphrec.models.ranker.history import AGE_GAIN, Moment, Sources
from graphrec.models.ranker.sums import Bench, Bundles, find_hits, from_state, into_state, through_terms

PAUSE_SECONDS = 7 * 86_400
"""After a week, an untaken item is judged half by the weights for a short pause and half by those for a long one."""
_COMPLEMENTS, _BY_BASKET = 8, 0.8
"""What a strongest edge of orders adds for a basket of one. The other routes also lead to rivals and to staples.

A larger basket tells the scorer more, so it gets this over a power of its size.
"""
_FAINTEST = 1e-4
"""A weaker pull is not worth the reading of a vector."""


class Starts(NamedTuple):
    """The first column of each group of inputs."""

    seconds: int
    own_pulls: int
    own: int
    priors: int
    situation: int
    untaken: int
    with_last: int
    """The input for the orders that held both the candidate and the last step's items, or -1."""


class Layout(NamedTuple):
    """The signals, and where each goes. Each row of picks names the lanes that make sixteen columns."""

    edges: Bundles
    first_walks: Ints
    """For each sixteen columns of the walks, the walk that their `walk_picks` count from."""
    walk_picks: Ints
    edge_picks: Ints
    terms: Rows
    term_columns: Ints
    term_picks: Ints
    vector_rows: Places
    """Each item's row of `vectors`. Row 0 is zeros."""
    vectors: Floats
    target_axes: int
    """How many of the first axes belong to target vectors."""
    uses: Ints
    """For each dense signal: the first column, where its two vectors start, their length, and 1 if the next differs."""
    vector_picks: Ints
    own_picks: Ints
    gains: Floats
    """For the first columns, which enter as log(1 + gain * sum)."""
    priors: Floats
    ages: Floats
    """1 for the priors that are ages."""
    content: Places
    """The columns that an untaken item's twins replace."""
    is_untaken: Mask
    starts: Starts


@bare_kernel
def fill(
    layout: Layout,
    sources: Sources,
    moment: Moment,
    found: Candidates,
    size: int,
    marks: Ints,
    bench: Bench,
    table: Floats,
    for_basket: Floats,
) -> None:
    """`for_basket` gets what each score gains from the orders that held the candidate with the basket's items."""
    items, stride, starts, priors = found.items[:size], table.shape[1], layout.starts, layout.priors
    for row in range(size):
        marks[items[row]] = row + 1
        prefetch_run(priors, items[row] * priors.shape[1], (items[row] + 1) * priors.shape[1])
        for at in range(row * stride, (row + 1) * stride, LANES):
            store(table, at, 0)
    prefetch_rows(layout.terms, items, len(layout.term_columns), 0, len(layout.term_columns))
    _along_edges(layout, sources, moment, marks, bench, table)
    _by_terms(layout, sources, moment, items, marks, bench, table)
    in_basket = moment.basket > 0 and starts.with_last >= 0
    weight, age = _COMPLEMENTS / moment.basket**_BY_BASKET if in_basket else 0.0, moment.age
    vectors, width = layout.vectors, layout.vectors.shape[1]
    for row in range(size):
        first, source, marks[items[row]] = row * stride, found.sources[row], 0
        for_basket[row] = weight * table[row, starts.with_last]
        for way in range(found.seconds.shape[1]):
            table[row, starts.seconds + way] = found.seconds[row, way]
        if source >= 0:
            add(
                table,
                first + starts.own_pulls,
                picked(load(sources.pulls, source * LANES), layout.own_picks, 0),
            )
            add(table, first + starts.own, load(sources.own, source * LANES))
        for at in range(0, priors.shape[1], LANES):
            values, ages = load(priors, items[row] * priors.shape[1] + at), load(layout.ages, at)
            if above(ages, 0):
                since = (values - age) * AGE_GAIN
                asinh = log(max(since, 0 - since) + sqrt(since * since + 1))
                values = either(ages, either(since, asinh, 0 - asinh), values)
            add(table, first + starts.priors + at, values)
    for item in sources.leaders[: moment.leaders]:
        prefetch_run(vectors, layout.vector_rows[item] * width, (layout.vector_rows[item] + 1) * width)
    for row in range(size):
        bench.targets[row] = target = layout.vector_rows[items[row]]
        prefetch_run(vectors, target * width, target * width + layout.target_axes)
        add(table, row * stride + starts.situation, load(sources.situation, 0))
        for at in range(0, len(layout.gains), LANES):
            sums, gains = load(table, row * stride + at), load(layout.gains, at)
            store(table, row * stride + at, either(gains, log(1 + gains * sums), sums))
        if layout.is_untaken[items[row]]:
            soon = PAUSE_SECONDS / (PAUSE_SECONDS + moment.pause)
            for twin, column in enumerate(layout.content):
                table[row, starts.untaken + twin] = table[row, column] * soon
                table[row, starts.untaken + twin + len(layout.content)] = table[row, column] * (1 - soon)
                table[row, column] = 0
    _by_vectors(layout, sources, moment, bench.targets[:size], bench, table)


@bare_kernel
def _along_edges(
    layout: Layout, sources: Sources, moment: Moment, marks: Ints, bench: Bench, table: Floats
) -> None:
    edges, blocks, pulls = layout.edges, len(layout.first_walks), bench.weights
    find_hits(edges, sources.leaders[: moment.leaders], marks, bench)
    for leader in range(moment.leaders):
        hits, rows = bench.hits[bench.hit_starts[leader] : bench.hit_starts[leader + 1]], bench.items
        for hit, edge in enumerate(hits):
            rows[hit] = (marks[edges.targets[np.uint64(edge)]] - 1) * table.shape[1]
        for at in range(0, blocks * LANES, LANES):
            store(pulls, at, picked(load(sources.leading_pulls, leader * LANES), layout.edge_picks, at))
        for hit, edge in enumerate(hits):
            row = rows[hit]
            for block in range(blocks):
                at, weights = (
                    block * LANES,
                    load_halved(edges.weights, edge * edges.walks + layout.first_walks[block]),
                )
                add(table, row + at, picked(weights, layout.walk_picks, at) * load(pulls, at))


@bare_kernel
def _by_terms(
    layout: Layout, sources: Sources, moment: Moment, items: Places, marks: Ints, bench: Bench, table: Floats
) -> None:
    terms, leaders, signals = layout.terms, sources.leaders[: moment.leaders], len(layout.term_columns)
    for signal in range(signals):
        for at in range(0, len(leaders) * LANES, LANES):
            store(
                bench.weights, at, picked(load(sources.leading_pulls, at), layout.term_picks, signal * LANES)
            )
        through_terms(terms, signal, signals, leaders, items, bench, table, layout.term_columns[signal])
        # An item's likeness to itself is no evidence.
        for leader, item in enumerate(leaders):
            if marks[item]:
                at, row = (
                    (marks[item] - 1) * table.shape[1] + layout.term_columns[signal],
                    item * signals + signal,
                )
                itself = np.float32(0)
                for entry in range(terms.starts[row], terms.starts[row + 1]):
                    itself += terms.values[entry] ** 2
                store(table, at, max(load(table, at) - load(bench.weights, leader * LANES) * itself, 0))


@bare_kernel
def _by_vectors(
    layout: Layout, sources: Sources, moment: Moment, targets: Places, bench: Bench, table: Floats
) -> None:
    for signal, use in enumerate(layout.uses):
        column, leaving, target, length, closes, count = use[0], use[1], use[2], use[3], use[4], 0
        for leader in range(moment.leaders):
            pulls = picked(load(sources.leading_pulls, leader * LANES), layout.vector_picks, signal * LANES)
            store(bench.weights, count * LANES, pulls)
            bench.items[count] = layout.vector_rows[sources.leaders[leader]]
            count += above(pulls, _FAINTEST) != 0
        into_state(layout.vectors, bench.items[:count], leaving, length, bench)
        if closes:
            from_state(layout.vectors, targets, target, length, bench, table, column)
