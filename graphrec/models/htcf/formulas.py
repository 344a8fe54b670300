"""The formulas of Ma et al. (2016), "A Collaborative Filtering Recommendation Algorithm Based on
Hierarchical Structure and Time Awareness", as pure functions. docs/models/htcf.md gives our readings.
"""

import numpy as np

from graphrec.data.arrays import Floats, Ints

PERIODS = 6
DAMPING = 100


def edge_weights(counts: Ints) -> Floats:
    """Eq. 7-9: the weights of direct, brother and other edges, or 0 for a kind of which there are none."""
    direct = counts[..., :1]
    return np.where(counts > 0, (direct / (direct + 1)) ** np.array([0, 0.5, 1]), 0)


def structure_similarity(counts_a: Ints, counts_b: Ints) -> Floats:
    """Eq. 6, from two items' direct, brother and other edge counts; 0 where they share no tree."""
    weights = np.concatenate((edge_weights(counts_a), edge_weights(counts_b)), axis=-1)
    counts = np.concatenate((counts_a, counts_b), axis=-1).astype(np.float64)
    lengths = np.linalg.norm(weights, axis=-1) * np.linalg.norm(counts, axis=-1)
    return np.asarray((weights * counts).sum(axis=-1) / np.where(lengths > 0, lengths, 1))


def hierarchy_similarity(jaccard: Floats, structure: Floats, alpha: float) -> Floats:
    """Eq. 10."""
    return alpha * jaccard + (1 - alpha) * structure


def comprehensive_similarity(rating: Floats, hierarchy: Floats, lambda_: float) -> Floats:
    """Eq. 11."""
    return (1 - lambda_) * rating + lambda_ * hierarchy


def confidence(raters: Floats) -> Floats:
    """How far a similarity that rests on this many co-raters is trusted. This one is not from the paper."""
    return (raters + 1) / (raters + 1 + DAMPING)


def ages(times: Floats, span: Floats) -> Floats:
    """Which of six equal periods of the span each time is in, from 0 (newest, later or unknown) to 5."""
    first, last = span
    with np.errstate(invalid="ignore", divide="ignore"):
        periods = np.floor(PERIODS * (times - first) / (last - first))
    return np.asarray(np.nan_to_num(PERIODS - 1 - periods, nan=0).clip(0, PERIODS - 1))


def time_weights(ages: Floats, omega: float) -> Floats:
    """Eq. 12."""
    return np.asarray(1 / (1 + np.exp(omega * ages)))


def shares(similarities: Floats, time_weights: Floats | float) -> Floats:
    """Eq. 13: the part of a prediction that each neighbour's rating makes up. All 0 with no neighbours."""
    weights = similarities * time_weights
    totals = weights.sum(axis=-1, keepdims=True)
    return np.asarray(weights / np.where(totals > 0, totals, 1))
