"""Ranking for models that give each history a sparse row of scores."""

from abc import abstractmethod

from graphrec.compute import sparse
from graphrec.compute.blocks import map_blocks
from graphrec.compute.sparse import Matrix
from graphrec.data.arrays import Floats, Mask
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query, Ranking
from graphrec.models.contract import Ranker

_BLOCK = 256


class SparseRanker(Ranker):
    @abstractmethod
    def scores(self, history: Interactions) -> Matrix:
        """People by items. Only those above 0 are recommended."""

    def rank(self, query: Query, allowed: Mask, n: int) -> Ranking:
        return Ranking.stacked(list(map_blocks(_rank_block, len(query), _BLOCK, self, query, allowed, n)))


def _rank_block(start: int, stop: int, model: SparseRanker, query: Query, allowed: Mask, n: int) -> Ranking:
    query = query.between(start, stop)
    return best_of(model.scores(query.history), query, allowed, n)


def best_of(scores: Matrix, query: Query, allowed: Mask, n: int) -> Ranking:
    barred = sparse.at(
        counts(query.history, len(allowed), query.barred), sparse.row_of_each(scores), scores.indices
    )
    return sparse.ranking(
        sparse.where(scores, allowed[scores.indices] & (scores.data > 0) & (barred == 0)), n
    )


def counts(rows: Interactions, item_count: int, amounts: Floats | Mask | float = 1) -> Matrix:
    """People by items: the sum of their rows' amounts."""
    return sparse.matrix(rows.people, rows.items, amounts, (len(rows), item_count))
