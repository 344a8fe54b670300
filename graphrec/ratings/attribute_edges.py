"""Which pairs of items to ask Cypher about, and which of its answers become edges."""

import numpy as np

from graphrec.data.arrays import Edges, Floats, Ints, Mask, distinct, offsets
from graphrec.ratings.data import Structure

_CANDIDATES = 16
"""Pairs asked about for each item in a build."""

_KEPT = 5
_NEW_PAIRS = 40_000
"""Pairs asked about for all the items loaded since the build."""

_NEW_KEPT = 200


def pair_keys(sources: Ints, targets: Ints) -> Ints:
    """One number for each pair, in the order of `Edges`."""
    return sources.astype(np.int64) << 32 | targets


def pairs_of(keys: Ints) -> tuple[Ints, Ints]:
    """The inverse of `pair_keys`."""
    return (keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32)


def places(groups: Ints) -> Ints:
    """The place of each row within its group, for rows sorted by group."""
    return np.arange(len(groups)) - offsets(groups, 0)[groups]


def candidate_pairs(
    structure: Structure, wanted: Mask, popularity: Floats | Ints, each: int
) -> tuple[Ints, Ints]:
    """About `each` partners for every wanted item, among the items that share a feature with it.

    A feature offers its most popular members, and those beside the item when members are sorted by their
    rarest feature and signature. So the work does not grow with the number of members.
    """
    items, features = structure.features.sources, structure.features.targets
    sizes = np.bincount(features)
    shared = np.flatnonzero(sizes[features] > 1)
    shared = shared[np.lexsort((sizes[features[shared]], items[shared]))]
    shared = shared[places(items[shared]) < each // 2]
    rarest = np.zeros(structure.item_count, np.int64)
    firsts = shared[places(items[shared]) == 0]
    rarest[items[firsts]] = features[firsts]

    popular = np.lexsort((-popularity[items], features))
    alike = np.lexsort((-popularity[items], structure.signatures[items], rarest[items], features))
    rows = shared[wanted[items[shared]]]
    quotas = np.minimum(each // 2 // np.bincount(items[rows])[items[rows]] + 1, sizes[features[rows]])
    steps = places(np.repeat(np.arange(len(rows)), quotas))
    rows, quotas = np.repeat(rows, quotas), np.repeat(quotas, quotas)
    starts = offsets(features, 0)
    first, end = starts[features[rows]], starts[features[rows] + 1]
    beside = np.clip(np.argsort(alike)[rows] - quotas // 2, first, end - quotas)
    partners = items[np.concatenate((popular[first + steps], alike[beside + steps]))]
    own = np.tile(items[rows], 2)
    return pairs_of(distinct(pair_keys(own, partners)[own != partners]))


def closest(
    items: Ints, partners: Ints, jaccard: Floats, popularity: Floats | Ints, kept: int = _KEPT
) -> Edges:
    """Edges both ways between each item and its best partners. Popularity settles ties."""
    order = np.lexsort((-popularity[partners], -jaccard, items))
    order = order[(places(items[order]) < kept) & (jaccard[order] > 0)]
    a, b = items[order], partners[order]
    keys, rows = np.unique(np.concatenate((pair_keys(a, b), pair_keys(b, a))), return_index=True)
    return Edges(*pairs_of(keys), {"weight": np.tile(jaccard[order], 2)[rows].astype(np.float32)})


def attribute_edges(structure: Structure, popularity: Floats | Ints) -> Edges:
    """Edges between each item and the few that share the most with it."""
    items, partners = candidate_pairs(structure, np.ones(len(popularity), bool), popularity, _CANDIDATES)
    return closest(items, partners, structure.jaccard(items, partners), popularity)


def newcomer_edges(structure: Structure, new: Mask, popularity: Floats) -> Edges:
    """Edges for the items that the build did not know. The fewer they are, the more each gets."""
    each = max(_NEW_PAIRS // int(new.sum()), 4)
    items, partners = candidate_pairs(structure, new, popularity, each)
    return closest(items, partners, structure.jaccard(items, partners), popularity, _NEW_KEPT)
