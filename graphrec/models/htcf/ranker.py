"""Recommends along HTCF's stored edges. The paper stops at predicting ratings, so this step is ours."""

from functools import partial

import numpy as np

from graphrec.compute.kernels import empty_lists
from graphrec.data.arrays import Contribution, Floats, Ints, Mask, Ranking, Weights, best, offsets, spans
from graphrec.models.htcf.formulas import ages, confidence, time_weights
from graphrec.models.htcf.predictor import HtcfSettings
from graphrec.ratings.data import Histories
from graphrec.ratings.scale import likings


class HtcfRanker:
    """Each item of a history passes on its similarity, times the confidence in it, its time weight and liking."""

    def __init__(self, weights: Weights, item_count: int, settings: HtcfSettings) -> None:
        self._edges = weights.edges["SIMILAR_TO"]
        self._starts = offsets(self._edges.sources, item_count)
        self._span, self._scale = weights.numbers["htcf_span"], weights.numbers["htcf_scale"]
        self._trusted = self._edges.properties["weight"] * confidence(self._edges.properties["raters"])
        self._omega = settings.omega

    def _walk(self, history: Histories) -> tuple[Ints, Floats]:
        """The edges that leave one user's items, and what each passes on."""
        rows, bounds = spans(self._starts, history.items)
        votes = likings(history.ratings, self._scale) * time_weights(
            ages(history.times, self._span), self._omega
        )
        return rows, self._trusted[rows] * np.repeat(votes, np.diff(bounds))

    def rank(self, histories: Histories, allowed: Mask, n: int, repeats: bool) -> Ranking:
        picks, scores = empty_lists(len(histories), n)
        for user in range(len(histories)):
            history = histories.of(np.array([user]))
            rows, amounts = self._walk(history)
            totals = np.bincount(self._edges.targets[rows], amounts, len(allowed)).astype(np.float32)
            if not repeats:
                totals[history.items] = 0
            top = best(totals, np.flatnonzero(allowed & (totals > 0)), n)
            picks[user, : len(top)], scores[user, : len(top)] = top, totals[top]
        return Ranking(picks, scores)

    def explain(self, history: Histories, items: Ints, most: int) -> list[list[Contribution]]:
        rows, amounts = self._walk(history)
        sources, targets = self._edges.sources[rows], self._edges.targets[rows]
        return [
            list(map(partial(Contribution, "similar"), amounts[into].tolist(), sources[into].tolist()))
            for into in items[:, None] == targets
        ]

    def similar(self, item: int) -> tuple[Ints, Floats]:
        rows = slice(self._starts[item], self._starts[item + 1])
        return self._edges.targets[rows], self._edges.properties["weight"][rows]

    def explain_similar(self, item: int, other: int) -> list[Contribution]:
        targets, weights = self.similar(item)
        return [Contribution("similar", weight, item) for weight in weights[targets == other].tolist()]
