"""Edges to the items that people take straight after each item, and soon after it."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.blocks import map_blocks
from graphrec.compute.kernels import kernel
from graphrec.compute.selecting import largest
from graphrec.compute.sparse import along, scaled, strongest
from graphrec.data.arrays import Edges, Floats, Ints, offsets
from graphrec.data.interactions import Interactions
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.cooccurrence import SMOOTHING
from graphrec.routes.past import Past
from graphrec.routes.signals import Focus, Signal, Walk, in_units

_WINDOW = 20
"""Rows after a step that count as soon after it."""
_FADE = np.exp(-np.arange(_WINDOW) / 5)
"""The weight of a row one step later, two steps later, and so on."""
_BY_SOURCE, _BY_TARGET = 0.6, 0.3
"""The powers of the two items' counts that a pair is divided by."""
_ITEMS_PER_BLOCK = 1024


class _Trail(NamedTuple):
    items: Ints
    steps: Ints
    """Numbered without gaps."""
    strengths: Floats
    shares: Floats
    """One over the root of the size of the row's step, so that a large order does not outweigh all others."""
    nexts: Ints
    """The first row of the step after."""
    ends: Ints
    """The end of the person's rows."""


def following(rows: Interactions, strengths: Floats, count: int, neighbours: int) -> Edges:
    """`weight` counts how often the target came straight after the source; `soon`, faded, within 20 rows."""
    opens = rows.opens_step()
    steps, bounds = np.cumsum(opens) - 1, np.append(np.flatnonzero(opens), len(opens))
    shares = (np.diff(bounds) ** -0.5).astype(np.float32)[steps]
    trail = _Trail(rows.items, steps, strengths, shares, bounds[steps + 1], rows.starts[1:][rows.people])
    rarity = ((np.bincount(rows.items, strengths, count) + SMOOTHING) ** -_BY_TARGET).astype(np.float32)
    shared = trail, np.argsort(rows.items, kind="stable"), offsets(rows.items, count), rarity, neighbours
    return Edges.joined(list(map_blocks(_block, count, _ITEMS_PER_BLOCK, *shared, label="Sequences")))


def _block(
    start: int, stop: int, trail: _Trail, by_item: Ints, starts: Ints, rarity: Floats, kept: int
) -> Edges:
    targets, sums = np.full((stop - start, kept), -1, np.int32), np.zeros((stop - start, kept, 2), np.float32)
    _count(trail, by_item, starts[start : stop + 1], rarity, targets, sums)
    sources, places = np.nonzero(targets >= 0)
    weight, soon = sums[sources, places].T
    return Edges.of(sources + start, targets[sources, places], weight=weight, soon=soon)


@kernel
def _count(trail: _Trail, by_item: Ints, starts: Ints, rarity: Floats, targets: Ints, kept: Floats) -> None:
    sums, touched = np.zeros((len(rarity), 2), np.float32), np.empty(len(rarity), np.uint32)
    merits, places = np.empty(len(rarity), np.float32), np.empty(targets.shape[1], np.uint32)
    for source in range(len(targets)):
        count = 0
        for row in by_item[starts[source] : starts[source + 1]]:
            for later in range(trail.nexts[row], min(trail.nexts[row] + _WINDOW, trail.ends[row])):
                target, gap = trail.items[later], trail.steps[later] - trail.steps[row]
                if target != trail.items[row]:
                    if sums[target, 1] == 0:
                        touched[count] = target
                        count += 1
                    amount = trail.strengths[row] * trail.strengths[later] * trail.shares[row]
                    sums[target, 0] += amount * trail.shares[later] * (gap == 1)
                    sums[target, 1] += amount * _FADE[gap - 1]
        for place in range(count):
            merits[place] = (sums[touched[place], 0] + sums[touched[place], 1]) * rarity[touched[place]]
        for rank, place in enumerate(places[: largest(merits[:count], touched, len(places), places)]):
            targets[source, rank] = touched[place]
            for part in range(2):
                kept[source, rank, part] = sums[touched[place], part]
        for place in range(count):
            for part in range(2):
                sums[touched[place], part] = 0


def learn(past: Past) -> Weights:
    if not past.ordered:
        return Weights()
    return Weights(
        edges={"LEADS_TO": following(past.rows, past.strengths, past.count, past.content.neighbours)}
    )


def signals(weights: Weights, content: Content) -> list[Signal]:
    if not (edges := weights.edges.get("LEADS_TO")):
        return []
    counts = weights.nodes["ranker_popularity"] + SMOOTHING
    straight, soon = (along(edges, edges.properties[part], len(content)) for part in ("weight", "soon"))
    straight, soon, before = (
        scaled(each, counts**-_BY_SOURCE, counts**-_BY_TARGET) for each in (straight, soon, soon.T.tocsr())
    )
    return [
        Walk(
            "next",
            "sequence",
            in_units(straight),
            {Focus.LAST: 1, Focus.PREVIOUS: 0, Focus.RECENT: 0.3, Focus.FADING: 0},
        ),
        Walk(
            "soon after",
            "sequence",
            in_units(soon),
            {Focus.ALL: 0.2, Focus.LOVED: 0, Focus.LAST: 0.5, Focus.PREVIOUS: 0}
            | {Focus.RECENT: 0.7, Focus.FADING: 0.5, Focus.SITTING: 0.3},
            onward=1.5,
        ),
        Walk(
            "soon before",
            "together",
            in_units(strongest(before, content.neighbours)),
            {Focus.ALL: 0.1, Focus.LAST: 0.2, Focus.PREVIOUS: 0, Focus.RECENT: 0.3, Focus.FADING: 0.2},
        ),
    ]
