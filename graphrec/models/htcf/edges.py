"""HTCF's settings, and each item's nearest neighbours under its similarity, to store as edges."""

from dataclasses import dataclass

import numpy as np

from graphrec.compute.adjusted_cosine import Centred, centre, deviations, most_similar, similarity_rows
from graphrec.data.arrays import (
    Edges,
    Floats,
    Ints,
    distinct,
    offsets,
    owners,
    pair_keys,
    pairs_of,
    ranks_within,
    spans,
)
from graphrec.data.catalogue import Catalogue
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.weights import Weights
from graphrec.errors import InputError
from graphrec.models.contract import Model
from graphrec.models.htcf.formulas import (
    DAMPING,
    comprehensive_similarity,
    confidence,
    hierarchy_similarity,
    structure_similarity,
)

_ALL_PAIRS_UP_TO = 2000
"""Items. Past this, Cypher would be asked about too many pairs, and candidates are chosen first."""
_CELLS = 1 << 21
"""Similarities held at once."""


@dataclass(frozen=True)
class HtcfSettings:
    k: int = 15
    """Neighbours in a prediction."""
    alpha: float = 0.3
    """Jaccard's share of the hierarchy's similarity (Eq. 10)."""
    lambda_: float = 0.2
    """The hierarchy's share of the whole similarity (Eq. 11)."""
    omega: float = 0.4
    """How fast old ratings fade (Eq. 12)."""
    neighbours: int = 30
    """Each item keeps `SIMILAR_TO` edges to this many of its most similar, and of its most trusted, neighbours."""

    def __post_init__(self) -> None:
        if not (0 <= self.alpha <= 1 and 0 <= self.lambda_ <= 1 and 0 <= self.omega <= 100):
            raise InputError("alpha and lambda lie between 0 and 1, and omega between 0 and 100.")
        if not (1 <= self.k <= 10_000 and 1 <= self.neighbours <= 10_000):
            raise InputError("k and neighbours lie between 1 and 10,000.")


class Htcf(Model):
    """What HTCF's ranker and its predictor share."""

    Settings, prefix = HtcfSettings, "htcf_"

    @classmethod
    def fit(cls, data: Dataset, settings: HtcfSettings) -> Weights:
        edges = nearest_edges(data.target.rated(data.interactions), data.catalogue, settings)
        return Weights(numbers={"htcf_span": time_span(data.interactions)}, edges={"SIMILAR_TO": edges})


def time_span(histories: Interactions) -> Floats:
    times = histories.times
    return np.array([np.fmin.reduce(times, initial=np.nan), np.fmax.reduce(times, initial=np.nan)])


def nearest_edges(rated: Interactions, catalogue: Catalogue, settings: HtcfSettings) -> Edges:
    count = len(catalogue)
    centred = centre(rated, deviations(rated), count)
    pairs = _candidates(centred, catalogue, settings)
    starts, size = offsets(pairs.sources, count), max(1, _CELLS // count)
    parts = []
    for first in range(0, count, size):
        last = min(first + size, count)
        a, b = pairs.sources[starts[first] : starts[last]], pairs.targets[starts[first] : starts[last]]
        rating, raters = similarity_rows(centred, np.arange(first, last))[:, a - first, b]
        parts.append(_strongest(a, b, rating, raters, catalogue, settings))
    a, b, *columns = map(np.concatenate, zip(*parts, strict=True))
    properties = dict(zip(("weight", "rating", "raters", "jaccard", "structure"), columns, strict=True))
    return Edges.of(a, b, **properties)


def _strongest(
    a: Ints, b: Ints, rating: Floats, raters: Floats, catalogue: Catalogue, settings: HtcfSettings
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
            floors = np.zeros(len(catalogue), np.float32)
            last = ranks_within(a, least * trust) == settings.neighbours - 1
            floors[a[last]] = (least * trust)[last]
            hopeful |= (least + settings.lambda_) * trust >= floors[a]
        a, b, rating, raters = a[hopeful], b[hopeful], rating[hopeful], raters[hopeful]
        jaccard = catalogue.jaccard(a, b)
        trees = structure_similarity(*catalogue.edge_counts(a, b)).astype(np.float32)
    hierarchy = hierarchy_similarity(jaccard, trees, settings.alpha)
    weight = comprehensive_similarity(rating, hierarchy, settings.lambda_)
    places = np.minimum(ranks_within(a, weight), ranks_within(a, weight * confidence(raters)))
    kept = (weight > 0) & (places < settings.neighbours)
    return tuple(column[kept] for column in (a, b, weight, rating, raters, jaccard, trees))


def _candidates(centred: Centred, catalogue: Catalogue, settings: HtcfSettings) -> Edges:
    """All pairs of a small catalogue; otherwise each item's best by ratings, and some that share a feature."""
    count = len(catalogue)
    if count <= _ALL_PAIRS_UP_TO:
        keys = pair_keys(np.arange(count)[:, None], np.arange(count)).ravel()
    else:
        picks = np.hstack(
            [most_similar(centred, 2 * settings.neighbours, each).picks for each in (0, DAMPING)]
        )
        keys = pair_keys(np.arange(count)[:, None], picks)[picks >= 0]
        if settings.lambda_:
            popularity = np.diff(centred.item_starts)
            keys = np.append(keys, _sharing_a_feature(catalogue, popularity, settings.neighbours))
    pairs = Edges(*pairs_of(distinct(keys)))
    return pairs.where(pairs.sources != pairs.targets)


def _sharing_a_feature(catalogue: Catalogue, popularity: Ints, budget: int) -> Ints:
    """Pairs each item with the most popular holders of its features, sharing the budget among those."""
    items, features = catalogue.features.edges.sources, catalogue.features.edges.targets
    holders = items[np.lexsort((-popularity[items], features))]
    starts = offsets(features, len(catalogue.features.kinds))
    taken = np.minimum(np.diff(starts)[features], budget // np.bincount(items)[items] + 2)
    rows, bounds = spans(
        np.stack((starts[features], starts[features] + taken), 1).ravel(), np.arange(len(items)) * 2
    )
    return pair_keys(items[owners(bounds)], holders[rows])
