"""Lists of similar entries, under the contract of any other list."""

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.query import Contribution, Query, Ranking
from graphrec.models.contract import Ranker


class Alike(Ranker):
    """Each history is one entry, and its list is the model's `similar`."""

    def __init__(self, model: Ranker) -> None:
        self._model = model

    def similar(self, item: int) -> tuple[Ints, Floats]:
        return self._model.similar(item)

    def rank(self, query: Query, allowed: Mask, n: int) -> Ranking:
        ranking = Ranking.empty(len(query), n)
        for person, item in zip(query.history.people.tolist(), query.history.items.tolist(), strict=True):
            others, weights = self.similar(item)
            order = np.lexsort((others, -weights))
            top = order[(allowed[others] & (weights > 0) & (others != item))[order]][:n]
            ranking.picks[person, : len(top)], ranking.scores[person, : len(top)] = others[top], weights[top]
        return ranking

    def explain(self, query: Query, items: Ints) -> list[list[Contribution]]:
        [item] = query.history.items.tolist()
        weights = dict(zip(*(part.tolist() for part in self.similar(item)), strict=True))
        return [
            [Contribution(self._model.likeness(item, other), weights[other], item)]
            for other in items.tolist()
        ]
