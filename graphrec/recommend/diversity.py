"""Trades score for variety, by maximal marginal relevance (Carbonell and Goldstein, 1998)."""

import numpy as np

from graphrec.data.arrays import Floats, Ints
from graphrec.data.catalogue import Catalogue
from graphrec.data.query import Ranking
from graphrec.models.contract import Ranker

_POOL, _LARGEST_POOL = 50, 500
"""The fewest candidates to choose among, and the most: all their pairs are compared."""


def diversify(scores: Floats, alike: Floats, diversity: float, n: int) -> Ints:
    """The places of n candidates, each the best once its likeness to those before it is counted against it.

    The candidates come best first, and `alike` holds their similarities, from 0 to 1.
    """
    chosen: list[int] = []
    if len(scores):
        merit = (1 - diversity) * (scores - scores[-1]) / (scores[0] - scores[-1] or 1)
        overlap = np.zeros(len(scores))
        for _ in range(min(n, len(scores))):
            chosen.append(int(np.argmax(merit - 2 * diversity * overlap)))
            merit[chosen[-1]], overlap = -np.inf, np.maximum(overlap, alike[chosen[-1]])
    return np.array(chosen, np.int64)


def pool_size(n: int, diversity: float) -> int:
    """How long a list to choose n varied results from."""
    return max(3 * n, _POOL) if diversity and n else n


def varied(
    ranking: Ranking, sources: Ints, catalogue: Catalogue, ranker: Ranker, diversity: float, n: int
) -> tuple[Ranking, Ints]:
    """Reorders the head of each list, trading score against likeness in attributes and edges, and cuts it to n."""
    orders = np.tile(np.arange(ranking.picks.shape[1]), (len(sources), 1))
    for order, picks, scores in zip(orders, ranking.picks, ranking.scores, strict=True):
        pool = picks[picks >= 0][:_LARGEST_POOL]
        alike = catalogue.jaccard(np.repeat(pool, len(pool)), np.tile(pool, len(pool))).reshape(
            2 * pool.shape
        )
        for row, item in zip(alike, pool.tolist(), strict=True):
            others, weights = ranker.similar(item)
            _, here, there = np.intersect1d(pool, others, return_indices=True)
            row[here] += weights[there] / weights.max(initial=1e-9)
        chosen = diversify(scores[: len(pool)], np.maximum(alike, alike.T) / 2, diversity, n)
        order[: len(pool)] = np.concatenate((chosen, np.setdiff1d(np.arange(len(pool)), chosen)))
    kept = np.arange(len(orders))[:, None], orders[:, :n]
    return Ranking(ranking.picks[kept], ranking.scores[kept]), sources[kept]
