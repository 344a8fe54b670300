"""How much an item is taken by anyone: over all time, lately, and by whom."""

import numpy as np

from graphrec.data.arrays import places
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Amounts, Past, Stretch
from graphrec.routes.signals import Prior, Signal

FADES = (0.005, 0.02, 0.08, 0.3)
"""Shares of all rows over which a row's weight falls to 1/e: for a year's data, two days to four months.

Measuring age in rows suits a day of logs and a decade of ratings alike, and needs no times where sessions are numbered.
"""
UNTAKEN, NEW = "untaken", "new since the build"
HEAD_START = "ranker_head_start"
"""The number that brings a newcomer, to which no edge leads, level with an average item."""
_SMALL_CATALOGUE = 100
"""Up to this size, an average item reaches many lists."""
_NEW_SHARE, _NEW_ITEMS = 0.02, 10
"""This share of the catalogue, and this many items more, may be new without being a crowd."""
_DAY = 86_400
"""What people take after their first day differs from what brought them in."""


def _amounts(stretch: Stretch) -> Amounts:
    rows, strengths, loved, _, ages = stretch
    depths, returning = places(rows.people), rows.times > rows.times[rows.starts[rows.people]] + _DAY
    fading = [strengths * np.exp(-ages / fade) for fade in FADES]
    return {
        "rows": strengths > 0,
        "popularity": strengths,
        "loved": loved,
        "casual": strengths / np.sqrt(np.diff(rows.starts)[rows.people]),
        "entries": depths == 0,
        "depth": np.log1p(depths),
        "returning": strengths * returning,
        "returning_lately": fading[2] * returning,
        "oldest": ages,
        "age": ages,
    } | {str(fade): own for fade, own in zip(FADES, fading, strict=True)}


def learn(past: Past) -> Weights:
    totals = past.totals(_amounts, largest=("oldest",))
    rows, nodes = totals["rows"], {name: totals[name] for name in ("popularity", "loved", "casual")}
    nodes["seen"] = past.seen.astype(np.float32)
    if past.ordered:
        usual = totals["depth"].sum() / max(len(past.strengths), 1)
        nodes |= {"entries": totals["entries"], "depth": (totals["depth"] - usual * rows) / (rows + 3)}
    if totals["returning"].any():
        nodes |= {name: totals[name] for name in ("returning", "returning_lately")}
    if totals["oldest"].any():
        nodes["lately"] = np.column_stack([totals[str(fade)] for fade in FADES])
        nodes["oldest"], nodes["age"] = totals["oldest"], totals["age"] / (rows + 1)
    return Weights(nodes={f"ranker_{name}": values for name, values in nodes.items()})


def signals(weights: Weights, content: Content) -> list[Signal]:
    nodes = {name.removeprefix("ranker_"): values for name, values in weights.nodes.items()}
    found: list[Signal] = [
        Prior("popularity", "popularity", np.log1p(nodes["popularity"]), 0.3),
        Prior("popularity with dislikes", "popularity", np.log1p(nodes["seen"])),
        Prior("popularity in short histories", "popularity", np.log1p(3 * nodes["casual"])),
        Prior("share loved", "popularity", np.log((nodes["loved"] + 2) / (nodes["seen"] + 4)), 0.3),
    ]
    if content.described:
        found.append(Prior(UNTAKEN, "popularity", 1.0 * (nodes["seen"] == 0)))
    if (new := nodes["new"]).any():
        # The top of a list stands further above an item with no behaviour, the larger the catalogue is.
        head_start = max(float(weights.numbers.get(HEAD_START, 0)), np.log(len(new) / _SMALL_CATALOGUE) / 2)
        # Many newcomers share the chance of a few, so that a bulk load does not flood the lists.
        crowd = np.log(max(1.0, float(new.sum()) / (_NEW_SHARE * len(new) + _NEW_ITEMS)))
        found.append(Prior(NEW, "popularity", (head_start - crowd) * new, 1))
    if "entries" in nodes:
        share = np.log((nodes["entries"] + 0.5) / (nodes["popularity"] + 3))
        found.append(Prior("share of first steps", "popularity", share))
        found.append(Prior("depth in histories", "popularity", nodes["depth"]))
    if "returning" in nodes:
        found += [
            Prior(f"popularity on {name.replace('_', ' ')}", "popularity", np.log1p(nodes[name]))
            for name in ("returning", "returning_lately")
        ]
    if "lately" in nodes:
        found += [
            Prior(f"popularity fading over {fade}", "popularity", np.log1p(counts), 0.05)
            for fade, counts in zip(FADES, nodes["lately"].T, strict=True)
        ]
        found += [Prior(name, "popularity", nodes[name], is_age=True) for name in ("oldest", "age")]
    return found


def trend(weights: Weights) -> np.ndarray:
    """What orders the popular items that are candidates for everyone."""
    always = weights.nodes["ranker_popularity"]
    return np.asarray(
        weights.nodes["ranker_lately"][:, 2] + 0.02 * always if "ranker_lately" in weights.nodes else always
    )
