"""Recommends along HTCF's stored edges. The paper stops at predicting ratings, so this step is ours."""

import numpy as np

from graphrec.compute.sparse import Matrix, along, at
from graphrec.data.arrays import Floats, Ints
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution, Query, leading
from graphrec.data.weights import Weights
from graphrec.models.htcf.edges import Htcf, HtcfSettings
from graphrec.models.htcf.formulas import ages, confidence, time_weights
from graphrec.models.scoring import SparseRanker, counts


class HtcfRanker(Htcf, SparseRanker):
    """Each item of a history passes on its similarity, times the confidence in it, its time weight and liking."""

    edge_types = ("SIMILAR_TO",)

    def __init__(self, weights: Weights, data: Dataset, settings: HtcfSettings) -> None:
        self._edges = edges = weights.edges["SIMILAR_TO"]
        trusted = edges.properties["weight"] * confidence(edges.properties["raters"])
        self._trusted = along(edges, trusted, len(data.catalogue))
        self._span, self._target, self._omega = weights.numbers["htcf_span"], data.target, settings.omega

    def _votes(self, history: Interactions) -> Matrix:
        votes = self._target.likings(history) * time_weights(ages(history.times, self._span), self._omega)
        return counts(history, self._trusted.shape[0], votes)

    def scores(self, history: Interactions) -> Matrix:
        return self._votes(history) @ self._trusted

    def explain(self, query: Query, items: Ints) -> list[list[Contribution]]:
        votes = self._votes(query.history)
        amounts = at(self._trusted, np.tile(votes.indices, len(items)), items.repeat(votes.nnz))
        amounts = amounts.reshape(len(items), votes.nnz) * votes.data
        return [
            leading(
                Contribution("together", float(own[via]), int(votes.indices[via]))
                for via in np.flatnonzero(own)
            )
            for own in amounts
        ]

    def similar(self, item: int) -> tuple[Ints, Floats]:
        edges = self._edges.leaving(item)
        return edges.targets, edges.properties["weight"]
