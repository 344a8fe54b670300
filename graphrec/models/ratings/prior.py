"""What is believed about each item before its rating values are learned from."""

import numpy as np
from scipy import sparse

from graphrec.compute.products import singular_vectors
from graphrec.data.arrays import Floats, Ints
from graphrec.data.catalogue import Catalogue
from graphrec.data.interactions import Interactions

_AUDIENCE_DIMENSIONS, _RATINGS_PER_DIMENSION = 48, 300
"""With fewer ratings for each, the dimensions would only repeat who rated what."""
_LANDMARKS = 48
_STRUCTURE_DIMENSIONS = 16
_WAVES = np.arange(1, 7)
_FEWEST_NUMBERS = 8
"""A kind of attribute with this many values, all of them numbers, is also treated as a scale."""


def audiences(rated: Interactions, counts: Ints) -> Floats:
    """Vectors of about unit length that are alike for items which the same people chose to rate."""
    lengths = np.diff(rated.starts)
    values = ((lengths[rated.people] + 1.0) * (counts[rated.items] + 1.0)) ** -0.25
    taken = sparse.csr_array(
        (values.astype(np.float32), rated.items, rated.starts), (len(rated), len(counts))
    )
    dimensions = min(_AUDIENCE_DIMENSIONS, 2 + len(rated.items) // _RATINGS_PER_DIMENSION)
    vectors, singular = singular_vectors(taken, dimensions, rounds=4)
    vectors = vectors * singular.astype(np.float32) ** 0.4
    lengths = np.linalg.norm(vectors, axis=1) + 1e-6
    return np.asarray(vectors * (np.sqrt(counts / (counts + 8)) / lengths)[:, None])


def structure_vectors(catalogue: Catalogue, counts: Ints) -> Floats:
    """Vectors whose products are close to Jaccard, from Cypher's answers about a few landmarks (Nystrom)."""
    items = np.arange(len(catalogue))
    chosen = np.random.default_rng(0).choice(items, _LANDMARKS, p=counts / counts.sum())
    jaccard = catalogue.jaccard(items.repeat(_LANDMARKS), np.tile(chosen, len(items))).reshape(len(items), -1)
    values, axes = np.linalg.eigh(jaccard[chosen].astype(np.float64))
    vectors = jaccard @ (axes[:, values > 1e-3] / np.sqrt(values[values > 1e-3]))
    return principal(
        vectors - np.average(vectors, 0, counts) if vectors.size else vectors, counts, _STRUCTURE_DIMENSIONS
    )


def scale_vectors(catalogue: Catalogue, counts: Ints) -> Floats:
    """For numeric attributes such as a year: waves over its rank, so that near values are alike."""
    kinds, values = np.array(catalogue.features.kinds), np.array(catalogue.features.values, object)
    items, features = catalogue.features.edges.sources, catalogue.features.edges.targets
    columns = [np.zeros((len(counts), 0))]
    for kind in sorted(set(catalogue.features.kinds) - {"category"}):
        numbers = np.zeros(len(kinds))
        try:
            numbers[kinds == kind] = values[kinds == kind].astype(float)
        except ValueError:
            continue
        own = (kinds == kind)[features]
        distinct, places = np.unique(numbers[features[own]], return_inverse=True)
        if len(distinct) >= _FEWEST_NUMBERS:
            mass = np.bincount(places, counts[items[own]] + 1)
            ranks = (mass.cumsum() - mass / 2) / mass.sum()
            columns.append(np.zeros((len(counts), len(_WAVES))))
            columns[-1][items[own]] = np.cos(np.pi * ranks[places, None] * _WAVES) / _WAVES
    return principal(np.hstack(columns), counts, 2 * len(_WAVES))


def principal(vectors: Floats, counts: Ints, most: int) -> Floats:
    """The vectors along their strongest axes, with each item counted once for each of its ratings."""
    return np.asarray(vectors @ np.linalg.eigh((vectors.T * counts) @ vectors)[1][:, : -most - 1 : -1])


def prior(rated: Interactions, catalogue: Catalogue, hierarchy: bool, rank: int) -> tuple[Floats, Floats]:
    """Each item's description, on which its row is regressed; and its row to start from."""
    counts = np.bincount(rated.items, minlength=len(catalogue))

    def centred(values: Floats) -> Floats:
        return np.asarray(values - counts @ values / counts.sum())

    generosity = np.bincount(rated.people, rated.ratings, len(rated)) / (np.diff(rated.starts) + 5)
    quality = centred(
        np.bincount(rated.items, rated.ratings - generosity[rated.people], len(counts)) / (counts + 8)
    )
    described = [
        (0.12, np.ones(len(counts))),
        (0.04, centred(audiences(rated, counts))),
        (0.05, centred(np.log1p(counts)) * 0.3),
    ]
    if hierarchy and len(catalogue.features.edges.sources):
        described += [(0.03, structure_vectors(catalogue, counts)), (0.015, scale_vectors(catalogue, counts))]
    scaled = [variance**0.5 * each for variance, each in [*described, (0.03, quality)]]
    # A direction that starts at exactly zero would never move.
    spare = np.random.default_rng(0).normal(0, 0.002, (len(counts), rank))
    vectors = principal(np.column_stack([*scaled, spare]), counts, rank)
    return np.column_stack([each for _, each in described]), np.column_stack((vectors, quality))
