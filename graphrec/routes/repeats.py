"""How often an item is taken again by the same person, and after how long."""

import numpy as np

from graphrec.data.arrays import Floats, distinct, pairs_of
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Past
from graphrec.routes.signals import Prior, Signal

OCCASION_SECONDS = 6 * 3600
"""Taking an item again sooner than this is part of the same occasion, and says nothing of how long it lasts."""
CYCLE = "days between repeats"


def learn(past: Past) -> Weights:
    takers = np.bincount(pairs_of(distinct(past.rows.pairs[past.aimed]))[1], minlength=past.count).astype(
        np.float32
    )
    nodes = {"takers": takers, "repeats": past.total(past.aimed) - takers} | _cycles(past)
    return Weights(nodes={f"ranker_{name}": values for name, values in nodes.items()})


def _cycles(past: Past) -> dict[str, Floats]:
    """Each item's geometric mean of the days between occasions, counting the mean of all items as one more."""
    rows = past.rows.where(past.aimed)
    order = np.argsort(rows.pairs, kind="stable")
    gaps = np.diff(rows.times[order])
    if not (again := (np.diff(rows.pairs[order]) == 0) & (gaps > OCCASION_SECONDS)).any():
        return {}
    items, logs = rows.items[order[1:]][again], np.log(gaps[again] / 86_400)
    means = (np.bincount(items, logs, past.count) + logs.mean()) / (np.bincount(items, None, past.count) + 1)
    return {"cycle": np.exp(means).astype(np.float32)}


def signals(weights: Weights, content: Content) -> list[Signal]:
    takers, repeats = weights.nodes["ranker_takers"], weights.nodes["ranker_repeats"]
    found: list[Signal] = [
        Prior("people who took it", "popularity", np.log1p(takers)),
        Prior("share of repeats", "popularity", np.log((repeats + 0.3) / (takers + repeats + 3))),
    ]
    if "ranker_cycle" in weights.nodes:
        found.append(Prior(CYCLE, "popularity", np.log1p(weights.nodes["ranker_cycle"])))
    return found
