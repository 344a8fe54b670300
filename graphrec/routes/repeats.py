"""How often an item is taken again by the same person."""

import numpy as np

from graphrec.data.arrays import distinct, pairs_of
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Past
from graphrec.routes.signals import Prior, Signal


def learn(past: Past) -> Weights:
    takers = np.bincount(pairs_of(distinct(past.rows.pairs[past.aimed]))[1], minlength=past.count).astype(
        np.float32
    )
    nodes = {"takers": takers, "repeats": past.total(past.aimed) - takers}
    return Weights(nodes={f"ranker_{name}": values for name, values in nodes.items()})


def signals(weights: Weights, content: Content) -> list[Signal]:
    takers, repeats = weights.nodes["ranker_takers"], weights.nodes["ranker_repeats"]
    return [
        Prior("people who took it", "popularity", np.log1p(takers)),
        Prior("share of repeats", "popularity", np.log((repeats + 0.3) / (takers + repeats + 3))),
    ]
