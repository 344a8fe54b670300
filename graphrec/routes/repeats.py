"""How often an item is taken again by the same person, and after how long."""

import numpy as np

from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Amounts, Past, Stretch
from graphrec.routes.signals import Prior, Signal

OCCASION_SECONDS = 6 * 3600
"""Taking an item again sooner than this is part of the same occasion, and says nothing of how long it lasts."""
CYCLE = "days between repeats"


def _amounts(stretch: Stretch) -> Amounts:
    """Each target event is a person's first on its item, or a repeat, which may begin another occasion."""
    rows, aimed = stretch.rows, np.flatnonzero(stretch.aimed)
    order = aimed[np.argsort(rows.pairs[aimed], kind="stable")]
    repeats, gaps = np.zeros(len(rows.items), bool), np.zeros(len(rows.items))
    repeats[order[1:]], gaps[order[1:]] = np.diff(rows.pairs[order]) == 0, np.diff(rows.times[order])
    again = repeats & (gaps > OCCASION_SECONDS)
    logs = np.log(np.where(again, gaps / 86_400, 1))
    return {"takers": stretch.aimed & ~repeats, "repeats": repeats, "occasions": again, "log days": logs}


def learn(past: Past) -> Weights:
    totals = past.totals(_amounts)
    nodes, logs = {name: totals[name] for name in ("takers", "repeats")}, totals["log days"]
    if (occasions := totals["occasions"]).any():
        # A geometric mean, in which the mean of all items counts as one more.
        nodes["cycle"] = np.exp((logs + logs.sum() / occasions.sum()) / (occasions + 1))
    return Weights(nodes={f"ranker_{name}": values for name, values in nodes.items()})


def signals(weights: Weights, content: Content) -> list[Signal]:
    takers, repeats = weights.nodes["ranker_takers"], weights.nodes["ranker_repeats"]
    found: list[Signal] = [
        Prior("people who took it", "popularity", np.log1p(takers)),
        Prior("share of repeats", "popularity", np.log((repeats + 0.3) / (takers + repeats + 3))),
    ]
    if "ranker_cycle" in weights.nodes:
        found.append(Prior(CYCLE, "popularity", np.log1p(weights.nodes["ranker_cycle"])))
    return found
