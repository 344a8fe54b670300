"""Edges to the items that people take straight after each item, and soon after it."""

from typing import Any, NamedTuple

import numpy as np

from graphrec.compute.blocks import map_parts
from graphrec.compute.kernels import kernel
from graphrec.compute.selecting import largest
from graphrec.compute.sparse import along, scaled, strongest
from graphrec.data.arrays import Edges, Floats, Ints, distinct, offsets, spans, taken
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
    """The end of the row's window, within the person's rows."""


def following(rows: Interactions, strengths: Floats, count: int, neighbours: Ints | int) -> Edges:
    """`weight` counts how often the target came straight after the source; `soon`, faded, within 20 rows."""
    opens = rows.opens_step()
    steps, bounds = np.cumsum(opens, dtype=np.int32) - 1, np.append(np.flatnonzero(opens), len(opens))
    shares, nexts = (np.diff(bounds) ** -0.5).astype(np.float32)[steps], bounds[steps + 1]
    trail = _Trail(
        rows.items, steps, strengths, shares, nexts, np.minimum(nexts + _WINDOW, rows.starts[1:][rows.people])
    )
    rarity = ((np.bincount(rows.items, strengths, count) + SMOOTHING) ** -_BY_TARGET).astype(np.float32)
    by_item, starts, kept = (
        np.argsort(rows.items, kind="stable"),
        offsets(rows.items, count),
        np.full(count, neighbours),
    )

    def part(items: slice) -> tuple[_Trail, Ints, Ints, Floats, Ints]:
        own = starts[items.start : items.stop + 1]
        return trail, by_item[own[0] : own[-1]], own - own[0], rarity, kept[items]

    parts = map_parts(_part, np.diff(starts) * _WINDOW, part, _narrowed, "Sequences")
    lengths, targets, sums = map(np.concatenate, zip(*parts, strict=True))
    return Edges.of(np.arange(count).repeat(lengths), targets, weight=sums[:, 0], soon=sums[:, 1])


def _narrowed(trail: _Trail, by_item: Ints, *rest: Any) -> tuple[Any, ...]:
    """Only these rows, and those in their windows."""
    windows = np.stack((trail.nexts[by_item], trail.ends[by_item]), axis=1).ravel()
    rows = distinct(np.concatenate((by_item, spans(windows, 2 * np.arange(len(by_item)))[0])))
    nexts, ends = rows.searchsorted(trail.nexts[rows]), rows.searchsorted(trail.ends[rows])
    return taken(trail, rows, nexts=nexts, ends=ends), rows.searchsorted(by_item), *rest


def _part(
    trail: _Trail, by_item: Ints, starts: Ints, rarity: Floats, kept: Ints
) -> tuple[Ints, Ints, Floats]:
    shape = len(kept), kept.max(initial=0)
    targets, sums = np.full(shape, -1, np.int32), np.zeros((*shape, 2), np.float32)
    _count(trail, by_item, starts, rarity, kept, targets, sums)
    return (targets >= 0).sum(axis=1), targets[targets >= 0], sums[targets >= 0]


@kernel
def _count(
    trail: _Trail, by_item: Ints, starts: Ints, rarity: Floats, wanted: Ints, targets: Ints, kept: Floats
) -> None:
    sums, touched = np.zeros((len(rarity), 2), np.float32), np.empty(len(rarity), np.uint32)
    merits, places = np.empty(len(rarity), np.float32), np.empty(targets.shape[1], np.uint32)
    for source in range(len(targets)):
        count = 0
        for row in by_item[starts[source] : starts[source + 1]]:
            for later in range(trail.nexts[row], trail.ends[row]):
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
        for rank, place in enumerate(places[: largest(merits[:count], touched, wanted[source], places)]):
            targets[source, rank] = touched[place]
            for part in range(2):
                kept[source, rank, part] = sums[touched[place], part]
        for place in range(count):
            for part in range(2):
                sums[touched[place], part] = 0


def learn(past: Past) -> Weights:
    if not past.ordered:
        return Weights()
    quotas = past.quotas(np.bincount(past.rows.items, minlength=past.count))
    return Weights(edges={"LEADS_TO": following(past.rows, past.strengths, past.count, quotas)})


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
