"""Accuracy measures, with confidence intervals that allow for one person's answers being alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask, distinct, owners, pair_keys, pairs_of

NORMAL_95 = 1.96


@dataclass(frozen=True)
class Mean:
    """The mean of many answers, kept as a total and a count for each user or session."""

    totals: Floats
    counts: Floats
    root: bool = False

    @classmethod
    def of(cls, values: Floats | Mask, groups: Ints, group_count: int, root: bool = False) -> Mean:
        """NaN marks an answer that the measure does not apply to."""
        applies = ~np.isnan(values)
        totals = np.bincount(groups, np.where(applies, values, 0), group_count)
        return cls(totals, np.bincount(groups, applies, group_count), root)

    def __add__(self, other: Mean) -> Mean:
        return Mean(self.totals + other.totals, self.counts + other.counts, self.root)

    @property
    def value(self) -> float:
        if not self.counts.any():
            return float("nan")
        return float((self.totals.sum() / self.counts.sum()) ** (0.5 if self.root else 1))

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval, with users or sessions as the independent draws."""
        return self._margin(self._influences)

    def margin_over(self, other: Mean) -> float:
        """The same for the difference from another model's mean, for the same people."""
        return self._margin(self._influences - other._influences)

    @property
    def _influences(self) -> Floats:
        """How far each user or session moves the value."""
        total = self.counts.sum() or 1
        residuals = (self.totals - self.counts * self.totals.sum() / total) / total
        return np.asarray(residuals / (2 * self.value) if self.root and self.value else residuals)

    def _margin(self, influences: Floats) -> float:
        draws = np.count_nonzero(self.counts)
        return (
            float(NORMAL_95 * np.sqrt((influences**2).sum() * draws / (draws - 1)))
            if draws > 1
            else float("nan")
        )


type Measures = dict[str, Mean]


def pooled(folds: Sequence[Measures]) -> Measures:
    return {name: sum((fold[name] for fold in folds[1:]), folds[0][name]) for name in folds[0]}


@dataclass(frozen=True)
class Truth:
    """The distinct entries that are right for each query."""

    keys: Ints
    sizes: Ints

    @classmethod
    def of(cls, starts: Ints, entries: Ints, without: Truth | None = None) -> Truth:
        keys = distinct(pair_keys(owners(starts), entries))
        keys = keys if without is None else np.setdiff1d(keys, without.keys, assume_unique=True)
        return cls(keys, np.bincount(pairs_of(keys)[0], minlength=len(starts) - 1))

    def hits(self, picks: Ints) -> Mask:
        return np.isin(pair_keys(np.arange(len(picks))[:, None], picks), self.keys)


def ranking_metrics(hits: Mask, sizes: Ints, n: int) -> dict[str, Floats]:
    """Each list's measures, from where it hit and how many right answers there were; NaN where there were none.

    Precision divides by n, however short the list or the truth is.
    """
    gains = 1 / np.log2(np.arange(2, n + 2))
    found, places = hits.sum(axis=1), np.arange(1, hits.shape[1] + 1)
    metrics = {
        "ndcg": hits @ gains[: hits.shape[1]] / np.cumsum(gains)[np.clip(sizes, 1, n) - 1],
        "precision": found / n,
        "recall": found / np.maximum(sizes, 1),
        "hit_rate": found > 0,
        "mrr": (hits / places).max(axis=1, initial=0),
    }
    return {name: np.where(sizes > 0, values, np.nan) for name, values in metrics.items()}


def list_shares(picks: Ints, from_fallback: Mask, catalogue: int) -> Measures:
    """The share of the catalogue that the lists reach, and of their entries that the fallback gave."""
    shown = picks >= 0
    return {
        "catalogue_coverage": Mean(
            np.array([float(len(np.unique(picks[shown])))]), np.array([float(catalogue)])
        ),
        "fallback": Mean(np.array([float(from_fallback[shown].sum())]), np.array([float(shown.sum())])),
    }
