"""Finds each item's nearest neighbours under HTCF's similarity, to store as edges."""

import numpy as np

from graphrec.compute.adjusted_cosine import Centred, centre, deviations, most_similar, similarity_rows
from graphrec.data.arrays import Edges, Floats, Ints, Weights, offsets, owners, spans
from graphrec.models.htcf.formulas import (
    DAMPING,
    comprehensive_similarity,
    confidence,
    hierarchy_similarity,
    structure_similarity,
)
from graphrec.models.htcf.predictor import HtcfSettings
from graphrec.ratings.data import Histories, Structure
from graphrec.ratings.scale import rating_scale

_ALL_PAIRS_UP_TO = 2000
_CELLS = 1 << 21


def time_span(histories: Histories) -> Floats:
    times = histories.times
    return np.array([np.fmin.reduce(times, initial=np.nan), np.fmax.reduce(times, initial=np.nan)])


def fit(histories: Histories, structure: Structure, settings: HtcfSettings) -> Weights:
    rated, count = histories.rated(), structure.item_count
    centred = centre(rated, deviations(rated), count)
    pairs = _candidates(centred, structure, settings)
    starts, size = offsets(pairs.sources, count), max(1, _CELLS // count)
    parts = []
    for first in range(0, count, size):
        last = min(first + size, count)
        a, b = pairs.sources[starts[first] : starts[last]], pairs.targets[starts[first] : starts[last]]
        rating, raters = similarity_rows(centred, np.arange(first, last))[:, a - first, b]
        parts.append(_strongest(a, b, rating, raters, structure, settings))
    a, b, *columns = map(np.concatenate, zip(*parts, strict=True))
    properties = dict(zip(("weight", "rating", "raters", "jaccard", "structure"), columns, strict=True))
    return Weights(
        numbers={"htcf_span": time_span(histories), "htcf_scale": rating_scale(rated.ratings)},
        edges={"SIMILAR_TO": Edges.of(a, b, **properties)},
    )


def _strongest(
    a: Ints, b: Ints, rating: Floats, raters: Floats, structure: Structure, settings: HtcfSettings
) -> tuple[np.ndarray, ...]:
    """The pairs that each source keeps, with their weight and its parts.

    Eq. 3 is 1 for any two items that one person alone rated alike, so the most similar neighbours are mostly
    obscure. Recommending needs the most trusted ones as well.
    """
    jaccard, trees = np.zeros((2, len(a)), np.float32)
    if settings.lambda_:
        # The hierarchy adds at most lambda, so Cypher is asked only about pairs that could still be kept.
        least, hopeful = (1 - settings.lambda_) * rating, np.zeros(len(a), bool)
        for trust in (1, confidence(raters)):
            floors = np.zeros(structure.item_count, np.float32)
            last = _places(a, least * trust) == settings.neighbours - 1
            floors[a[last]] = (least * trust)[last]
            hopeful |= (least + settings.lambda_) * trust >= floors[a]
        a, b, rating, raters = a[hopeful], b[hopeful], rating[hopeful], raters[hopeful]
        jaccard = structure.jaccard(a, b)
        trees = structure_similarity(*structure.edge_counts(a, b)).astype(np.float32)
    hierarchy = hierarchy_similarity(jaccard, trees, settings.alpha)
    weight = comprehensive_similarity(rating, hierarchy, settings.lambda_)
    places = np.minimum(_places(a, weight), _places(a, weight * confidence(raters)))
    kept = (weight > 0) & (places < settings.neighbours)
    return tuple(column[kept] for column in (a, b, weight, rating, raters, jaccard, trees))


def _places(sources: Ints, scores: Floats) -> Ints:
    """Each row's place among those of its source, highest score first. The sources are sorted."""
    places = np.empty(len(sources), np.int64)
    places[np.lexsort((-scores, sources))] = np.arange(len(sources)) - np.searchsorted(sources, sources)
    return places


def _candidates(centred: Centred, structure: Structure, settings: HtcfSettings) -> Edges:
    """All pairs of a small catalogue; otherwise each item's best by ratings, and some that share a feature."""
    count = structure.item_count
    if count <= _ALL_PAIRS_UP_TO:
        keys = np.add.outer(np.arange(count) << 32, np.arange(count)).ravel()
    else:
        picks = np.hstack(
            [most_similar(centred, 2 * settings.neighbours, each).picks for each in (0, DAMPING)]
        )
        keys = np.unique((np.arange(count)[:, None] << 32 | picks)[picks >= 0])
        if settings.lambda_:
            popularity = np.diff(centred.item_starts)
            keys = np.union1d(keys, _sharing_a_feature(structure, popularity, settings.neighbours))
    keys = keys[keys >> 32 != keys & 0xFFFFFFFF]
    return Edges.of(keys >> 32, keys & 0xFFFFFFFF)


def _sharing_a_feature(structure: Structure, popularity: Ints, budget: int) -> Ints:
    """Pairs each item with the most popular holders of its features, sharing the budget among those."""
    items, features = structure.features.sources, structure.features.targets
    holders = items[np.lexsort((-popularity[items], features))]
    starts = offsets(features, len(structure.feature_kinds))
    taken = np.minimum(np.diff(starts)[features], budget // np.bincount(items)[items] + 2)
    rows, bounds = spans(
        np.stack((starts[features], starts[features] + taken), 1).ravel(), np.arange(len(items)) * 2
    )
    return items[owners(bounds)].astype(np.int64) << 32 | holders[rows]
