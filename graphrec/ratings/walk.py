"""The default top-N model: a walk from a history, along edges and through vectors, to every item."""

from dataclasses import dataclass

import numpy as np

from graphrec.compute.blocks import map_blocks
from graphrec.data.arrays import Contribution, Edges, Floats, Ints, Mask, Ranking, Weights, largest, offsets
from graphrec.errors import InputError
from graphrec.ratings.attribute_edges import newcomer_edges
from graphrec.ratings.data import Histories, Structure
from graphrec.ratings.walk_score import (
    CHANNELS,
    EDGE_CHANNELS,
    HISTORY_ROWS,
    Routes,
    arrivals,
    best,
    only,
    pulls,
)

KINDS = {
    "sequence": "sequence",
    "taste": "taste",
    "jaccard": "structure",
    "repeat": "taste",
    "recent": "sequence",
    "lasting": "taste",
}
"""The kind of reason that each channel gives."""

_KIND_OF = [KINDS[channel] for channel in CHANNELS]

LIKENESS = {"sequence": 0.25, "taste": 0.5, "jaccard": 0.25}
"""An edge's parts, and the share of each in its `weight`."""

_BLOCK_USERS = 512


@dataclass(frozen=True)
class WalkSettings:
    """What the build may use. Everything else is chosen on a validation slice."""

    neighbours: int = 50
    """The most sequence edges, and the most taste edges, that leave an item."""
    dimensions: int = 64
    """The length of an item's vectors: a multiple of 4, or 0 for none."""
    hierarchy: bool = True
    """Whether categories and attributes count."""
    time: bool = True
    """Whether times and the order of a history count."""

    def __post_init__(self) -> None:
        if not isinstance(self.neighbours, int) or not 1 <= self.neighbours <= 1000:
            raise InputError(f"neighbours must be a whole number from 1 to 1000, not {self.neighbours!r}")
        if not isinstance(self.dimensions, int) or self.dimensions not in range(0, 513, 4):
            raise InputError(f"dimensions must be a multiple of 4 from 0 to 512, not {self.dimensions!r}")


class Walk:
    """Ranks items for any history, from stored weights."""

    def __init__(self, weights: Weights, structure: Structure) -> None:
        self._scale = np.asarray(weights.numbers["walk_scale"], np.float64)
        self._blend = np.ascontiguousarray(weights.numbers["walk_blend"], np.float64)
        popularity = weights.nodes["walk_popularity"]
        edges, nodes, new = [weights.edges["SIMILAR_TO"]], weights.nodes, np.isnan(popularity)
        if new.any() and self._blend[..., CHANNELS.index("jaccard")].any():
            edges.append(Edges.merged(jaccard=newcomer_edges(structure, new, np.nan_to_num(popularity))))
            nodes = {name: _inherited(values, edges[-1], new) for name, values in nodes.items()}
        self._prior = np.nan_to_num(nodes["walk_popularity"]).astype(np.float32)
        # Counted from a typical choice, popularity is a reason only for an item that stands out.
        self._prior -= np.float32(np.average(self._prior, weights=np.exp(self._prior - self._prior.max())))
        self._routes = routes(edges, nodes, structure.item_count)

    def rank(self, histories: Histories, allowed: Mask, n: int, repeats: bool) -> Ranking:
        """Each user's best n allowed items. A user with no history gets none."""
        shared = (self._routes, only(self._prior, allowed), self._scale, self._blend, histories, n, repeats)
        blocks = list(map_blocks(_rank_block, len(histories), _BLOCK_USERS, *shared, label="Recommending"))
        if len(blocks) == 1:
            return blocks[0]
        return Ranking(np.concatenate([b.picks for b in blocks]), np.concatenate([b.scores for b in blocks]))

    def explain(self, history: Histories, items: Ints, most: int) -> list[list[Contribution]]:
        """Each item's popularity, and its largest terms from the history, each named for its largest route."""
        latest = history.rows(slice(-HISTORY_ROWS, None), np.minimum(history.starts, HISTORY_ROWS))
        parts = arrivals(self._routes, latest.items, pulls(latest, self._scale, self._blend), items)
        totals = parts.sum(axis=0)
        each, rows = np.arange(len(items))[:, None], largest(totals, most)
        columns = np.abs(parts[:, each, rows]).argmax(axis=0), totals[each, rows], latest.items[rows]
        return [
            [
                Contribution("popularity", prior),
                *map(Contribution, map(_KIND_OF.__getitem__, channels), amounts, vias),
            ]
            for prior, channels, amounts, vias in zip(
                *(column.tolist() for column in (self._prior[items], *columns)), strict=True
            )
        ]

    def similar(self, item: int) -> tuple[Ints, Floats]:
        """The item's neighbours whose edge has a positive `weight`, and that weight."""
        parts = [self._leaving(item, name) for name in LIKENESS]
        others, where = np.unique(np.concatenate([targets for targets, _ in parts]), return_inverse=True)
        shares = [share * values for share, (_, values) in zip(LIKENESS.values(), parts, strict=True)]
        weight = np.bincount(where, np.concatenate(shares)).astype(np.float32)
        return others[weight > 0], weight[weight > 0]

    def explain_similar(self, item: int, other: int) -> list[Contribution]:
        """The parts of the weight that `similar` gives."""
        sums: dict[str, float] = {}
        for name, share in LIKENESS.items():
            targets, values = self._leaving(item, name)
            sums[KINDS[name]] = sums.get(KINDS[name], 0.0) + share * float(values[targets == other].sum())
        return [Contribution(kind, amount, item) for kind, amount in sums.items() if amount]

    def _leaving(self, item: int, channel: str) -> tuple[Ints, Floats]:
        first, end = self._routes.starts[CHANNELS.index(channel), item : item + 2]
        return self._routes.targets[first:end], self._routes.weights[first:end]


def _inherited(values: Floats, edges: Edges, new: Mask) -> Floats:
    """A new item takes the mean of the known items most like it, scaled by how like it they are."""
    from scipy import sparse

    jaccard = edges.properties["jaccard"] * (new[edges.sources] & ~new[edges.targets])
    totals = np.bincount(edges.sources, jaccard**4, len(new)) + 1e-12
    shares = sparse.csr_array(
        (jaccard**5 / totals[edges.sources], (edges.sources, edges.targets)), 2 * new.shape
    )
    return np.asarray(np.nan_to_num(values) + shares @ np.nan_to_num(values), np.float32)


def routes(edges: list[Edges], nodes: dict[str, Floats], item_count: int) -> Routes:
    """Lay out stored edges and node properties, with a list of nonzero edges for each channel."""
    everyone = np.arange(item_count, dtype=np.int32)
    loops = Edges(everyone, everyone, {"repeat": np.nan_to_num(nodes["walk_repeat"])})
    slots, targets, values = [], [], []
    for part in (*edges, loops):
        for channel, name in enumerate(EDGE_CHANNELS):
            if name in part.properties:
                kept = np.flatnonzero(part.properties[name])
                slots.append(channel * (item_count + 1) + part.sources[kept])
                targets.append(part.targets[kept])
                values.append(part.properties[name][kept])
    slot = np.concatenate(slots)
    order = np.argsort(slot, kind="stable")
    starts = offsets(slot, len(EDGE_CHANNELS) * (item_count + 1))[:-1].reshape(len(EDGE_CHANNELS), -1)

    vectors = np.nan_to_num(nodes.get("walk_arrival", np.zeros((item_count, 0), np.float32)))
    departures = [nodes.get(name, np.zeros_like(vectors)) for name in ("walk_recent", "walk_lasting")]
    reached = everyone[vectors.any(axis=1)]
    return Routes(
        starts,
        np.concatenate(targets)[order],
        np.concatenate(values)[order],
        np.nan_to_num(np.stack(departures), copy=False),
        np.ascontiguousarray(vectors[reached].T),
        reached,
        vectors,
    )


def _rank_block(
    start: int,
    stop: int,
    routes: Routes,
    prior: Floats,
    scale: Floats,
    blend: Floats,
    histories: Histories,
    n: int,
    repeats: bool,
) -> Ranking:
    block = histories.between(start, stop)
    return best(routes, prior, block, pulls(block, scale, blend), n, repeats)
