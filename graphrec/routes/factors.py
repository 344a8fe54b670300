"""Singular vectors of who took what, as in PureSVD (Cremonesi et al., 2010). They reach pairs that have no edge."""

from itertools import pairwise

import numpy as np

from graphrec.compute.products import singular_vectors
from graphrec.compute.sparse import scaled
from graphrec.data.weights import Few, Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Past
from graphrec.routes.signals import Focus, Signal, Vectors

NAME = "ranker_factors"
_BY_PERSON, _BY_ITEM = 0.4, 0.3
"""The powers of the two degrees that each pair is divided by, so that the busiest do not fill the first vectors."""
_LONGER_WITHOUT_ORDER = 4
"""With no sequences there are no embeddings, and these vectors take their room."""
_PAIRS_PER_VECTOR = 300
"""With fewer, a vector would only repeat the rows that it was found from."""
_ROUNDS = 3


def learn(past: Past) -> Weights:
    groups, width = past.audiences[:, past.best_known], past.content.dimensions
    groups = groups[np.diff(groups.indptr) > 1]
    count = min(
        width * (1 if past.ordered else _LONGER_WITHOUT_ORDER),
        groups.nnz // _PAIRS_PER_VECTOR,
        min(groups.shape) // 4,
    )
    if count < 2:
        return Weights()
    degrees = groups.sum(axis=0)
    normal = scaled(groups, (groups.sum(axis=1) + 1) ** -_BY_PERSON, (degrees + 1) ** -_BY_ITEM)
    vectors = singular_vectors(normal, count, _ROUNDS)[0]
    # Nearly unit length: a product is then about a cosine, a little stronger for items that are well known.
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    vectors *= (lengths / lengths[degrees > 0].mean()) ** 0.25 / lengths
    return Weights(vectors={NAME: Few(past.best_known[degrees > 0], vectors[degrees > 0])})


def signals(weights: Weights, content: Content) -> list[Signal]:
    if (found := weights.vectors.get(NAME)) is None:
        return []
    usual = {
        Focus.ALL: 2,
        Focus.RARE: 0,
        Focus.LOVED: 0.5,
        Focus.LAST: 0.3,
        Focus.RECENT: 0.5,
        Focus.SITTING: 0,
    }
    # Each band is weighed by itself, so the scorer learns how far down the singular values to trust.
    bounds = [0, *(content.dimensions * quarters // 4 for quarters in (1, 4, 8, 16))]
    bands = [
        Few(found.places, found.values[:, a:b])
        for a, b in pairwise(bounds)
        if a < min(b, found.values.shape[1])
    ]
    return [Vectors(f"factors {k}", "together", band, band, usual) for k, band in enumerate(bands, 1)]
