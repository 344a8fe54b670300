"""Fills the places that a model left empty, through categories and popularity."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphrec.data.arrays import Contribution, Edges, Floats, Ints, Mask, Ranking, best, offsets, spans

MODEL, CATEGORY, POPULARITY = range(3)


@dataclass(frozen=True)
class Evidence:
    """The items or pages in each query, and how much each was liked, from -1 to 1."""

    starts: Ints
    entries: Ints
    likings: Callable[[], Floats]


class Fallback:
    """A score is two thirds the liking for an entry's categories, and one third its popularity."""

    def __init__(self, counts: Floats, memberships: Callable[[], Edges]) -> None:
        """`memberships` lead from entries to their categories."""
        logs = np.log1p(np.nan_to_num(counts))
        self.popularity = (logs / logs.max(initial=1) / 3).astype(np.float32)
        self._by_popularity = np.argsort(-self.popularity, kind="stable")
        self._read_memberships = memberships

    @cached_property
    def _memberships(self) -> tuple[Edges, Ints]:
        edges = self._read_memberships()
        return edges, offsets(edges.sources, len(self.popularity))

    def _affinity(self, entries: Ints, likings: Floats) -> Floats | None:
        edges, starts = self._memberships
        rows, bounds = spans(starts, entries)
        if not len(rows) or not likings.any():
            return None
        votes = np.repeat(likings / len(entries), np.diff(bounds))
        tastes = np.bincount(edges.targets[rows], votes, edges.targets.max() + 1)
        totals = np.bincount(edges.sources, tastes[edges.targets], len(self.popularity))
        return np.asarray(totals / np.diff(starts).clip(min=1) * 2 / 3, np.float32)

    def fill(self, ranking: Ranking, evidence: Evidence, allowed: Mask, repeats: bool) -> Ints:
        """Fill the ranking in place, below its last score. Answers with where each pick came from."""
        sources = np.zeros(ranking.picks.shape, np.int8)
        short = np.flatnonzero((ranking.picks[:, -1:] < 0).any(axis=1))
        likings = evidence.likings() if len(short) else np.zeros(0)
        for query in short.tolist():
            picks, scores = ranking.picks[query], ranking.scores[query]
            rows, filled = slice(*evidence.starts[query : query + 2]), int((picks >= 0).sum())
            free = allowed.copy()
            free[picks[:filled]] = False
            if not repeats:
                free[evidence.entries[rows]] = False
            affinity, values = self._affinity(evidence.entries[rows], likings[rows]), self.popularity
            if affinity is None:
                more = self._by_popularity[free[self._by_popularity]][: len(picks) - filled]
            else:
                more = best(values := values + affinity, np.flatnonzero(free), len(picks) - filled)
            places = slice(filled, filled + len(more))
            picks[places] = more
            scores[places] = values[more] + (min(scores[filled - 1] - 1.001, 0) if filled else 0)
            sources[query, places] = (
                POPULARITY if affinity is None else np.where(affinity[more] > 0, CATEGORY, POPULARITY)
            )
        return sources

    def explain(self, entries: Ints, likings: Floats, entry: int) -> list[Contribution]:
        """The terms of one query's score for the entry, before it is moved below the model's scores."""
        edges, starts = self._memberships
        own = edges.targets[starts[entry] : starts[entry + 1]]
        rows, bounds = spans(starts, entries)
        amounts = np.repeat(likings, np.diff(bounds)) * 2 / 3 / max(len(entries) * len(own), 1)
        shared = np.isin(edges.targets[rows], own)
        terms = zip(amounts[shared].tolist(), edges.sources[rows[shared]].tolist(), strict=True)
        popularity = Contribution("popularity", float(self.popularity[entry]))
        return [*(Contribution("category", amount, via) for amount, via in terms), popularity]
