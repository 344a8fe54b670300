"""Edges between the items that the same people take: a damped RP3beta (Paudel et al., 2016)."""

import numpy as np

from graphrec.compute.products import strongest_products
from graphrec.compute.sparse import (
    Matrix,
    along,
    holding,
    scaled,
    strongest,
)
from graphrec.data.arrays import Edges
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Past
from graphrec.routes.signals import Focus, Signal, Walk, in_units

_TYPES = {"Item": "CHOSEN_WITH", "Page": "VISITED_WITH"}

_BY_GROUP, _BY_SOURCE, _BY_TARGET = 0.35, 0.6, 0.25
"""The powers of the group's size and of the two items' counts that a pair is divided by."""
SMOOTHING = 3
"""Added to an item's count, so that one coincidence among rare items is not a strong edge."""


def together(past: Past, groups: Matrix, label: str, niche: bool = False) -> Edges:
    """Each item's strongest companions, from a matrix of groups by items.

    `niche` is the same sum with each person's vote shared over all their items, which suits long histories.
    """
    counts, sizes = groups.sum(axis=0) + SMOOTHING, np.maximum(groups.sum(axis=1), 1)
    edges = strongest_products(
        scaled(groups, sizes**-_BY_GROUP, counts**-_BY_SOURCE).T.tocsr(),
        scaled(groups, columns=counts**-_BY_TARGET),
        past.quotas(np.bincount(groups.indices, minlength=past.count)),
        np.arange(past.count),
        label,
        sizes ** (_BY_GROUP - 1) if niche else None,
    )
    if niche:
        edges.properties["niche"] = edges.properties.pop("reweighed") * counts[edges.targets] ** (
            _BY_TARGET - 0.5
        )
    return edges


def learn(past: Past) -> Weights:
    edges = together(past, past.audiences, "Co-occurrence", niche=True)
    return Weights(edges={_TYPES[past.content.catalogue.label]: edges})


def companions(weights: Weights, content: Content, part: str = "weight") -> Matrix:
    edges = weights.edges[_TYPES[content.catalogue.label]]
    return in_units(along(edges, edges.properties[part], len(content)))


def signals(weights: Weights, content: Content) -> list[Signal]:
    forward = companions(weights, content)
    # A popular item's strongest edges lead to other popular items. Reversed edges lead it to rare ones as well.
    back = scaled(forward, np.sqrt(weights.nodes["ranker_popularity"] + SMOOTHING)).T.tocsr()
    usual = {
        **{Focus.ALL: 1, Focus.RARE: 0.3, Focus.LOVED: 0.3, Focus.LAST: 0.3, Focus.PREVIOUS: 0},
        **{Focus.RECENT: 0.5, Focus.FADING: 0.5, Focus.SITTING: 0, Focus.DISLIKED: -6},
    }
    return [
        Walk("co-occurrence", "together", forward, usual, onward=1.5),
        Walk("niche", "together", companions(weights, content, "niche"), {Focus.ALL: 0, Focus.RECENT: 0}),
        Walk("co-occurrence squared", "together", holding(forward, forward.data**2), {Focus.ALL: 0}),
        Walk(
            "co-occurrence reversed",
            "together",
            in_units(strongest(back, 2 * content.neighbours)),
            {Focus.ALL: 0.3, Focus.RARE: 0, Focus.LAST: 0, Focus.RECENT: 0},
        ),
    ]
