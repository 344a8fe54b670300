"""Fills the places that a model left empty, through categories and what is trending."""

from functools import cached_property

import numpy as np

from graphrec.data.arrays import Edges, Floats, Ints, Mask, best, offsets, spans
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution, Query, Ranking
from graphrec.recommend.trending import Trend

MODEL, CATEGORY, POPULARITY = range(3)
_UNSOLD = 1e-12
"""Gives a boost something to multiply where an entry has no votes."""


class Fallback:
    """A score is two thirds the liking for an entry's categories, and one third its trend."""

    def __init__(self, data: Dataset, trend: Trend, boosts: Floats | None = None) -> None:
        self._boosts = np.float32(1) if boosts is None else boosts
        logs = np.log1p((np.nan_to_num(trend.votes) + (0 if boosts is None else _UNSOLD)) * self._boosts)
        self.popularity, self.since = (logs / logs.max(initial=1) / 3).astype(np.float32), trend.since
        self._by_popularity = np.argsort(-self.popularity, kind="stable")
        self._catalogue, self._target = data.catalogue, data.target

    @cached_property
    def _memberships(self) -> tuple[Edges, Ints]:
        edges = self._catalogue.features.memberships
        return edges, offsets(edges.sources, len(self.popularity))

    def _affinity(self, history: Interactions) -> Floats | None:
        edges, starts = self._memberships
        rows, bounds = spans(starts, history.items)
        if not len(rows) or not (likings := self._target.likings(history)).any():
            return None
        votes = np.repeat(likings / len(likings), np.diff(bounds))
        tastes = np.bincount(edges.targets[rows], votes, edges.targets.max() + 1)
        totals = np.bincount(edges.sources, tastes[edges.targets], len(self.popularity))
        return np.asarray(totals / np.diff(starts).clip(min=1) * 2 / 3 * self._boosts, np.float32)

    def fill(self, ranking: Ranking, query: Query, allowed: Mask) -> Ints:
        """Fill the ranking in place, below its last score. Answers with where each pick came from."""
        sources = np.zeros(ranking.picks.shape, np.int8)
        for short in np.flatnonzero((ranking.picks[:, -1:] < 0).any(axis=1)).tolist():
            picks, scores, own = ranking.picks[short], ranking.scores[short], query.between(short, short + 1)
            filled, free = int((picks >= 0).sum()), allowed.copy()
            free[picks[:filled]] = free[own.history.items[own.barred]] = False
            if not free.any():
                continue
            affinity, values = self._affinity(own.history), self.popularity
            if affinity is None:
                more = self._by_popularity[free[self._by_popularity]][: len(picks) - filled]
            else:
                more = best(values := values + affinity, np.flatnonzero(free), len(picks) - filled)
            places = slice(filled, filled + len(more))
            picks[places] = more
            scores[places] = values[more] + (min(scores[filled - 1] - 1.001, 0) if filled else 0)
            sources[short, places] = (
                POPULARITY if affinity is None else np.where(affinity[more] > 0, CATEGORY, POPULARITY)
            )
        return sources

    def explain(self, history: Interactions, entry: int) -> list[Contribution]:
        """The terms of one person's score for the entry, before it is moved below the model's scores."""
        edges, starts = self._memberships
        own = edges.targets[starts[entry] : starts[entry + 1]]
        rows, bounds = spans(starts, history.items)
        likings = self._target.likings(history)
        amounts = np.repeat(likings, np.diff(bounds)) * 2 / 3 / max(len(likings) * len(own), 1)
        shared = np.isin(edges.targets[rows], own)
        terms = zip(amounts[shared].tolist(), edges.sources[rows[shared]].tolist(), strict=True)
        popular = Contribution(
            "popularity" if np.isnan(self.since) else "trending", float(self.popularity[entry])
        )
        return [*(Contribution("category", amount, via) for amount, via in terms), popular]
