"""Traces a score back to the items of the history that brought it about, for sixteen results at a time."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, add, either, filled, load, load_halved, padded, store
from graphrec.compute.selecting import offer
from graphrec.data.arrays import Floats, Ints, Places
from graphrec.data.query import LEADING
from graphrec.models.ranker.engine import Engine
from graphrec.models.ranker.history import Sources
from graphrec.models.ranker.inputs import Inputs
from graphrec.models.ranker.scorer import Backwards, Scorer, share
from graphrec.models.ranker.sums import from_state, into_state, through_terms
from graphrec.routes.signals import Focus

_REPEAT, _POPULARITY = range(2)
_ALL, _DISLIKED = int(Focus.ALL), int(Focus.DISLIKED)


def kinds_of(inputs: Inputs) -> list[str]:
    """What the codes that `trace` gives stand for."""
    return ["repeat", "popularity", *sorted({kind for kind, _, _ in inputs.summed})]


class Tracer(NamedTuple):
    """What explaining needs besides an `Engine`, with one thread's working arrays. Their lanes are the results."""

    backwards: Backwards
    kept: Floats
    rest: Floats
    """A candidate of typical popularity that nothing leads to is any row times `kept`, plus this."""
    credited: Ints
    """For each input, the row of `by_input` that gets its share."""
    signals: Ints
    """For each signal: its kind, its first column, and the column after its last."""
    focuses: Ints
    items: Places
    rows: Ints
    """Where each result is in the engine's table."""
    table: Floats
    """The results' inputs, and then those of what they are compared with."""
    shares: Floats
    by_input: Floats
    """Its last three rows are for the candidate's own past, its popularity, and what is nobody's."""
    pairs: Floats
    """What one unit of each leader's pull brings along each walk, or by another signal."""
    by_kind: Floats
    kinds: Ints
    amounts: Floats
    vias: Ints
    """These three are the answer: results by `LEADING`. A row that is not full ends in amounts of 0."""

    @classmethod
    def of(cls, inputs: Inputs, scorer: Scorer, leaders: int) -> Tracer:
        width, kinds = inputs.stride, kinds_of(inputs)
        of_input, layout = np.array([each.kind for each in inputs.columns]), inputs.layout
        credited, focuses = np.full(width, width + 2), np.zeros(width, np.int64)
        for _, own, columns in inputs.summed:
            credited[columns], focuses[columns] = columns, own
        credited[inputs.untaken], credited[inputs.priors] = np.tile(layout.content, 2), width + _POPULARITY
        credited[np.flatnonzero(of_input == "repeat")] = width + _REPEAT
        signals = [(kinds.index(kind), columns.start, columns.stop) for kind, _, columns in inputs.summed]
        return cls(
            Backwards.of(scorer),
            padded(width, holding=of_input == "situation"),
            padded(width, holding=scorer.typical * (credited == width + _POPULARITY)),
            *(credited, np.array(signals, np.int64).reshape(-1, 3), focuses),
            *(np.zeros(LANES, np.uint32), np.zeros(LANES, np.int64), padded(2 * LANES, width)),
            *(padded(LANES, width), padded(width + 3, LANES)),
            *(padded(max(layout.edges.walks, 1), leaders, LANES), padded(len(kinds), leaders, LANES)),
            kinds=np.zeros((LANES, LEADING), np.int32),
            amounts=np.zeros((LANES, LEADING), np.float32),
            vias=np.zeros((LANES, LEADING), np.int32),
        )


@bare_kernel
def _clear(array: Floats) -> None:
    for at in range(0, array.size, LANES):
        store(array, at, 0)


@bare_kernel
def trace(engine: Engine, tracer: Tracer, items: Ints) -> bool:
    """Find up to sixteen items' largest contributions above 0, unless the engine's table lacks one of the items."""
    layout, sources, found, table, rows = (
        engine.layout,
        engine.sources,
        engine.found,
        tracer.table,
        tracer.rows,
    )
    leaders, size, stride = engine.in_hand[1], len(items), table.shape[1]
    for row, item in enumerate(items):
        tracer.items[row], at = item, 0
        while at < engine.in_hand[0] and found.items[at] != item:
            at += 1
        if at == engine.in_hand[0]:
            return False
        rows[row] = at
        for column in range(0, stride, LANES):
            inputs = load(engine.table, at * stride + column)
            store(table, row * stride + column, inputs)
            rest = inputs * load(tracer.kept, column) + load(tracer.rest, column)
            store(table, (size + row) * stride + column, rest)
    share(engine.scorer, tracer.backwards, table, size, engine.levels, tracer.shares)
    by_input, by_kind = tracer.by_input, tracer.by_kind
    _clear(by_input)
    for column in range(stride):
        credited = by_input[tracer.credited[column]]
        for row in range(size):
            credited[row] += tracer.shares[row, column]
    for row in range(size):
        by_input[layout.starts.with_last, row] += engine.for_basket[rows[row]]
    _to_leaders(engine, tracer, sources.leaders[:leaders], tracer.items[:size])

    totals, kinds, amounts, vias = tracer.pairs[0], tracer.kinds, tracer.amounts, tracer.vias
    for at in range(0, leaders * LANES, LANES):
        store(totals, at, 0)
        for kind in range(len(by_kind)):
            add(totals, at, load(by_kind[kind], at))
    for row in range(size):
        # Places from 0 are leaders, and the two below are the candidate's own past and its popularity.
        places, own, source = vias[row], amounts[row], found.sources[rows[row]]
        places[:], own[:] = -3, 0
        for place in range(-2, leaders):
            amount = totals[place, row] if place >= 0 else by_input[stride + place + 2, row]
            if amount > own[-1] and (
                place != _REPEAT - 2 or (source >= 0 and sources.pulls[source, _ALL] > 0)
            ):
                offer(places, own, np.int32(place), amount)
        for rank, place in enumerate(places):
            kinds[row, rank] = kind = max(place + 2, 0) if place < 0 else 2
            for other in range(kind + 1, len(by_kind) * (place >= 0)):
                if by_kind[other, place, row] > by_kind[kinds[row, rank], place, row]:
                    kinds[row, rank] = other
            places[rank] = sources.leaders[place] if place >= 0 else items[row] if kind == _REPEAT else -1
    return True


@bare_kernel
def _to_leaders(engine: Engine, tracer: Tracer, leaders: Places, items: Places) -> None:
    """Sums are linear in the history, so each input's share goes to the leaders in proportion to what they bring."""
    layout, marks, sources, bench = engine.layout, engine.marks, engine.sources, engine.bench
    edges, signals, pairs = layout.edges, len(layout.term_columns), tracer.pairs
    _clear(tracer.by_kind)
    _clear(pairs)
    for row, item in enumerate(items):
        store(bench.weights, row * LANES, 0)
        marks[item], bench.weights[row, row], bench.targets[row] = row + 1, 1, layout.vector_rows[item]
    # The hits are still those that reached any candidate.
    for leader in range(len(leaders)):
        bench.items[leader] = layout.vector_rows[leaders[leader]]
        for edge in bench.hits[bench.hit_starts[leader] : bench.hit_starts[leader + 1]]:
            for way in range(edges.walks * (marks[edges.targets[np.uint64(edge)]] > 0)):
                pairs[way, leader, marks[edges.targets[edge]] - 1] = load_halved(
                    edges.weights, edge * edges.walks + way
                )[0]
    for signal in range(len(tracer.signals)):
        own, after = pairs[signal if signal < edges.walks else 0], signal - edges.walks
        if after >= signals:
            use = layout.uses[after - signals]
            into_state(layout.vectors, bench.targets[: len(items)], use[2], use[3], bench)
            from_state(layout.vectors, bench.items[: len(leaders)], use[1], use[3], bench, own, 0)
        elif after >= 0:
            through_terms(layout.terms, after, signals, items, leaders, bench, own, 0)
        for leader, item in enumerate(leaders):
            if marks[item]:
                own[leader, marks[item] - 1] = 0
        _share_out(tracer, signal, sources, len(leaders), own)
    for item in items:
        marks[item] = 0


@bare_kernel
def _share_out(tracer: Tracer, signal: int, sources: Sources, leaders: int, pairs: Floats) -> None:
    amounts, pulls = tracer.by_kind[tracer.signals[signal, 0]], sources.leading_pulls
    for column in range(tracer.signals[signal, 1], tracer.signals[signal, 2]):
        focus = np.uint32(tracer.focuses[column])
        if focus != _DISLIKED:
            whole = filled(0)
            for leader in range(leaders):
                whole += load(pairs, leader * LANES) * pulls[leader, focus]
            slopes = either(whole * whole - 1e-18, load(tracer.by_input, column * LANES) / whole, 0)
            for leader in range(leaders):
                add(amounts, leader * LANES, load(pairs, leader * LANES) * (slopes * pulls[leader, focus]))
    _clear(pairs)
