"""The simple models that a sceptic would try, to measure the others against."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array
lazy from scipy.linalg import inv

from graphrec.compute import sparse
from graphrec.compute.products import strongest_products
from graphrec.compute.sparse import Matrix
from graphrec.data.arrays import Floats, Mask, distinct, owners, pair_keys, pairs_of, spans
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query, Ranking
from graphrec.data.weights import Weights
from graphrec.errors import InputError
from graphrec.models.contract import Ranker
from graphrec.models.scoring import SparseRanker, best_of, counts

_DAY = 86_400
_EASE_ITEMS = 8000
"""EASE inverts a dense matrix, so it is given only this many of the most popular items."""
_PATH_STEPS, _PATH_BEAM = 5, 50
"""The navigation graph's longest path, and the pages that go on at each step of it."""


@dataclass(frozen=True)
class _PositiveSettings:
    def __post_init__(self) -> None:
        if wrong := [name for name, value in vars(self).items() if not 0 < value <= 1e6]:
            raise InputError(f"{wrong[0]} must be above 0, and at most a million.")


class Popularity(Ranker):
    """The items with the most target events."""

    def __init__(self, weights: Weights, data: Dataset, settings: Any) -> None:
        rows = data.interactions
        self._scores = np.bincount(
            rows.items, self._weights(rows, settings) * data.target.hit_by(rows), len(data.catalogue)
        )

    def _weights(self, rows: Interactions, settings: Any) -> Floats:
        return np.ones(len(rows.items))

    def rank(self, query: Query, allowed: Mask, n: int) -> Ranking:
        order, parts = np.argsort(-self._scores, kind="stable"), []
        for start in range(0, max(len(query), 1), 256):
            some = query.between(start, min(start + 256, len(query)))
            items = order[allowed[order]][: n + np.diff(some.history.starts).max(initial=0)]
            row = sparse.matrix(0 * items, items, self._scores[items], (1, len(allowed)))
            parts.append(best_of(row[np.zeros(len(some), np.int32)], some, allowed, n))
        return Ranking.stacked(parts)


@dataclass(frozen=True)
class TrendingSettings(_PositiveSettings):
    days: float = 14.0


class Trending(Popularity):
    """The items with the most target events in the last days or, with no times, in the last tenth of the sessions."""

    Settings = TrendingSettings

    def _weights(self, rows: Interactions, settings: TrendingSettings) -> Floats:
        if np.isnan(rows.times).all():
            recent = rows.sessions >= 0.9 * rows.sessions.max(initial=0)
        else:
            recent = rows.times >= np.nanmax(rows.times) - settings.days * _DAY
        # Older events only settle ties.
        return np.asarray(recent + 1 / (len(recent) + 1))


class BuyAgain(SparseRanker):
    """The person's own items, by how often they took each, and then by popularity."""

    def __init__(self, weights: Weights, data: Dataset, settings: Any) -> None:
        self._target, taken = data.target, np.bincount(data.interactions.items, minlength=len(data.catalogue))
        self._ties = taken / (taken.max(initial=0) + 1)

    def scores(self, history: Interactions) -> Matrix:
        own = counts(self._target.liked(history.where(self._target.hit_by(history))), len(self._ties))
        return sparse.holding(own, own.data + self._ties[own.indices])


@dataclass(frozen=True)
class ItemKnnSettings(_PositiveSettings):
    neighbours: int = 100


class ItemKnn(SparseRanker):
    """The sum of the cosines of each item's audience with those of the history (Deshpande and Karypis, 2004)."""

    Settings = ItemKnnSettings

    def __init__(self, weights: Weights, data: Dataset, settings: ItemKnnSettings) -> None:
        self._target, count = data.target, len(data.catalogue)
        audiences = sparse.unit(counts(data.target.liked(data.interactions), count).sign().T.tocsr())
        edges = strongest_products(audiences, audiences.T.tocsr(), settings.neighbours, np.arange(count))
        self._cosines = sparse.along(edges, edges.properties["weight"], count)

    def scores(self, history: Interactions) -> Matrix:
        return counts(self._target.liked(history), self._cosines.shape[0]).sign() @ self._cosines


class OrderCounts(SparseRanker):
    """The sum, over the history's items, of the orders that held both."""

    def __init__(self, weights: Weights, data: Dataset, settings: Any) -> None:
        orders = data.interactions.where(data.interactions.in_order).by_session()
        self._target, self._orders = (
            data.target,
            self._weighed(counts(orders, len(data.catalogue)).sign().T.tocsr()),
        )

    def _weighed(self, orders: Matrix) -> Matrix:
        return orders

    def scores(self, history: Interactions) -> Matrix:
        return (
            counts(self._target.liked(history), self._orders.shape[0]).sign() @ self._orders @ self._orders.T
        )


class OrderCosine(OrderCounts):
    """The same with the cosine of the two items' orders."""

    def _weighed(self, orders: Matrix) -> Matrix:
        return sparse.unit(orders)


@dataclass(frozen=True)
class EaseSettings(_PositiveSettings):
    penalty: float = 300.0


class Ease(SparseRanker):
    """A ridge regression of each item on all the others (Steck, 2019)."""

    Settings = EaseSettings

    def __init__(self, weights: Weights, data: Dataset, settings: EaseSettings) -> None:
        self._target, taken = (
            data.target,
            counts(data.target.liked(data.interactions), len(data.catalogue)).sign(),
        )
        self._count, self._head = (
            taken.shape[1],
            np.sort(np.argsort(-taken.sum(axis=0), kind="stable")[:_EASE_ITEMS]),
        )
        gram = (taken[:, self._head].T @ taken[:, self._head]).toarray()
        gram[np.diag_indices_from(gram)] += settings.penalty
        self._weights = np.ascontiguousarray(inv(gram, overwrite_a=True, assume_a="pos"))
        self._weights /= -self._weights.diagonal().copy()
        np.fill_diagonal(self._weights, 0)

    def scores(self, history: Interactions) -> Matrix:
        taken = counts(self._target.liked(history), self._count).sign()
        found = csr_array((taken[:, self._head] @ self._weights).clip(min=0))
        return csr_array((found.data, self._head[found.indices], found.indptr), taken.shape)


def _moves(data: Dataset) -> Matrix:
    """How often each page came straight after each other."""
    sessions, count = data.interactions.by_session(), len(data.catalogue)
    rows = np.flatnonzero((np.diff(sessions.people) == 0) & (np.diff(sessions.steps) != 0))
    return sparse.matrix(sessions.items[rows], sessions.items[rows + 1], 1, (count, count))


class Markov(SparseRanker):
    """The pages that most often followed the last one, and then its other links, most viewed first."""

    def __init__(self, weights: Weights, data: Dataset, settings: Any) -> None:
        steps = _moves(data) + sparse.along(data.links(), 0.5, len(data.catalogue))
        views = np.bincount(data.interactions.items, minlength=len(data.catalogue))
        self._steps = sparse.holding(steps, steps.data + 0.4 * views[steps.indices] / views.max(initial=1))
        self._target = data.target

    def scores(self, history: Interactions) -> Matrix:
        return counts(self._target.liked(history).latest(1), self._steps.shape[0]) @ self._steps


@dataclass(frozen=True)
class NavigationSettings(_PositiveSettings):
    window: int = 3


class NavigationGraph(SparseRanker):
    """The chance of the likeliest path of moves to a page, from any of the last `window` pages."""

    Settings = NavigationSettings

    def __init__(self, weights: Weights, data: Dataset, settings: NavigationSettings) -> None:
        moves = _moves(data)
        self._chances = chances = sparse.over(moves, moves.sum(axis=1))
        onward = sparse.strongest(
            sparse.where(chances, sparse.row_of_each(chances) != chances.indices), _PATH_BEAM
        )
        self._onward_or_stay = onward + eye_array(moves.shape[0], dtype=np.float32, format="csr")
        self._window, self._target = settings.window, data.target

    def scores(self, history: Interactions) -> Matrix:
        reached = counts(self._target.liked(history).latest(self._window), self._chances.shape[0]).sign()
        for _ in range(_PATH_STEPS - 1):
            reached = sparse.strongest(_best_paths(reached, self._onward_or_stay), _PATH_BEAM)
        return _best_paths(reached, self._chances)


def _best_paths(left: Matrix, right: Matrix) -> Matrix:
    """The matrix product, with the largest term in place of the sum."""
    steps, bounds = spans(right.indptr, left.indices)
    entries = owners(bounds)
    keys = pair_keys(sparse.row_of_each(left)[entries], right.indices[steps])
    cells = distinct(keys)
    best = np.zeros(len(cells), np.float32)
    np.maximum.at(best, np.searchsorted(cells, keys), left.data[entries] * right.data[steps])
    return sparse.matrix(*pairs_of(cells), best, (left.shape[0], right.shape[1]))
