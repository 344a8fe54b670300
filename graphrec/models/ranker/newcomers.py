"""Lets items that were loaded after a build borrow the edges, vectors and popularity of the items most like them."""

from dataclasses import replace

import numpy as np
from scipy.sparse import eye_array

from graphrec.compute.sparse import Matrix, along, at, over, row_of_each, scaled, strongest, where
from graphrec.data.arrays import Edges, Floats, Mask
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.similarity import by_content

_LENDERS = 3
_MOST_LENT = 0.6
"""A newcomer gets at most this share of its lenders' standing, and an item lends at most this much in all.

So a newcomer ranks below the items that it resembles, and a thousand of them do not flood the lists.
"""


def welcomed(weights: Weights, content: Content, new: Mask) -> Weights:
    """The weights with no NaN."""
    nodes = {name: np.nan_to_num(values) for name, values in weights.nodes.items()}
    if not new.any():
        return replace(weights, nodes=nodes)
    count, stored = len(content), weights.edges["SIMILAR_TO"]
    alike = by_content(content, np.flatnonzero(new), nodes["ranker_popularity"])
    loans = _loans(alike, nodes["ranker_popularity"] > 0, count)
    edges = {type: _shared(each, loans) for type, each in weights.edges.items() if type != "SIMILAR_TO"}
    back = Edges.of(alike.targets, alike.sources, **alike.properties)
    fresh = [alike, back.where(~new[back.sources])]
    parts = [_with_parts(each, [*stored.properties, *alike.properties]) for each in (stored, *fresh)]
    return replace(
        weights,
        nodes={name: values + loans @ values for name, values in nodes.items()},
        edges=edges | {"SIMILAR_TO": Edges.joined(parts)},
    )


def _with_parts(edges: Edges, names: list[str]) -> Edges:
    zeros = np.zeros(len(edges.sources), np.float32)
    return replace(edges, properties={name: edges.properties.get(name, zeros) for name in names})


def _loans(alike: Edges, taken: Mask, count: int) -> Matrix:
    """Newcomers by lenders."""
    zeros = np.zeros(len(alike.sources), np.float32)
    likeness: Floats = 1 - (1 - alike.properties.get("text", zeros)) * (
        1 - alike.properties.get("jaccard", zeros)
    )
    best = strongest(along(alike, likeness * taken[alike.targets], count), _LENDERS)
    best = where(best, best.data > 0)
    loans = over(best.multiply(best).tocsr(), best.sum(axis=1))
    return scaled(loans, columns=_MOST_LENT / np.maximum(loans.sum(axis=0), 1))


def _shared(edges: Edges, loans: Matrix) -> Edges:
    spread = eye_array(loans.shape[0], dtype=np.float32, format="csr") + loans
    parts = {
        name: spread @ along(edges, values, loans.shape[0]) @ spread.T
        for name, values in edges.properties.items()
    }
    every = sum(parts.values(), 0 * spread)
    every = where(every, row_of_each(every) != every.indices)
    sources, targets = row_of_each(every), every.indices
    return Edges.of(sources, targets, **{name: at(part, sources, targets) for name, part in parts.items()})
