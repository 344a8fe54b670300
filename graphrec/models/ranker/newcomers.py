"""Gives new items edges to and from those most like them, and lends them those items' edges."""

from dataclasses import replace

import numpy as np

from graphrec.compute.sparse import Matrix, along, at, over, row_of_each, strongest, where
from graphrec.data.arrays import Edges, Mask, pair_keys
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.similarity import by_content, turned

_LENDERS = 3
"""One lender's edges would be a gamble, and many would blur into the category's best sellers."""


def welcomed(weights: Weights, content: Content, buying: bool) -> Weights:
    """The weights with no NaN, which is what the store gives for an item that the build never saw.

    An item that it saw, but that nobody has bought, borrows only what is bought with those like it.
    """
    unseen = np.isnan(weights.nodes["ranker_popularity"])
    newness = np.maximum(unseen, np.nan_to_num(weights.nodes.get("ranker_new", np.float32(0))))
    nodes, new = {name: np.nan_to_num(values) for name, values in weights.nodes.items()}, newness > 0
    # A first sale or two would mark a new item as one that hardly sells, so it still counts as untaken.
    nodes["ranker_seen"][new] = 0
    weights = replace(weights, nodes=nodes | {"ranker_new": newness})
    stored, popularity = weights.edges["SIMILAR_TO"], nodes["ranker_popularity"]
    if "BOUGHT_WITH" in weights.edges and (unsold := (nodes["ranker_seen"] == 0) & ~new).any():
        loans = _loans(stored.where(unsold[stored.sources]), popularity > 0)
        weights |= Weights(edges={"BOUGHT_WITH": _lent(weights.edges["BOUGHT_WITH"], loans)})
    if not new.any():
        return weights
    parts = [stored.where(new[stored.sources]), stored.where(~new[stored.sources] & ~new[stored.targets])]
    if unseen.any():
        parts.append(by_content(content, np.flatnonzero(unseen), popularity, buying))
    names = [name for each in parts for name in each.properties]
    own, others, *fresh = (_with_parts(each, names) for each in parts)
    alike = Edges.joined([own, *fresh])
    back = turned(alike.where(~new[alike.targets]), others, len(new), buying)
    loans = _loans(alike, (popularity > 0) & ~new)
    lent = {type: _lent(each, loans) for type, each in weights.edges.items() if type != "SIMILAR_TO"}
    return replace(weights, edges=lent | {"SIMILAR_TO": Edges.joined([others, alike, back])})


def _with_parts(edges: Edges, names: list[str]) -> Edges:
    zeros = np.zeros(len(edges.sources), np.float32)
    return replace(edges, properties={name: edges.properties.get(name, zeros) for name in names})


def _loans(alike: Edges, taken: Mask) -> Matrix:
    """Newcomers by lenders. Each row adds up to 1."""
    best = strongest(along(alike, alike.properties["weight"] * taken[alike.targets], len(taken)), _LENDERS)
    best = where(best, best.data > 0)
    return over(best, best.sum(axis=1))


def _lent(edges: Edges, loans: Matrix) -> Edges:
    """With edges that leave the newcomers, besides their own. The scorer judges one as a candidate by its content."""
    parts = {name: loans @ along(edges, values, loans.shape[0]) for name, values in edges.properties.items()}
    every = sum(parts.values(), 0 * loans)
    sources, targets = row_of_each(every), every.indices
    lent = Edges.of(sources, targets, **{name: at(part, sources, targets) for name, part in parts.items()})
    own = edges.where(np.diff(loans.indptr)[edges.sources] > 0)
    known = np.isin(pair_keys(lent.sources, lent.targets), pair_keys(own.sources, own.targets))
    return Edges.joined([lent.where(~known & (lent.sources != lent.targets)), edges])
