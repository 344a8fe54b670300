"""Hierarchical Temporal Collaborative Filtering, and the paper's simpler methods as settings of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from graphrec.compute.adjusted_cosine import Centred, centre, deviations, user_means
from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.catalogue import Catalogue
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution, Ranking
from graphrec.data.weights import Weights
from graphrec.models.contract import Predictor
from graphrec.models.htcf.edges import Htcf, HtcfSettings, time_span
from graphrec.models.htcf.formulas import ages, shares, time_weights
from graphrec.models.htcf.neighbours import blocks

_SHRINKAGE = 5
"""An item's mean counts this many more ratings at the overall mean, so that one rater does not decide it."""


@dataclass(frozen=True)
class Training:
    """What Eq. 3 and the fallback need from all users' ratings."""

    centred: Centred
    item_means: Floats
    """Each drawn towards the overall mean, which comes last and stands for an unknown item."""

    @classmethod
    def of(cls, rated: Interactions, item_count: int) -> Training:
        mean = rated.ratings.mean(dtype=np.float64) if len(rated.ratings) else 0.0
        totals = np.bincount(rated.items, rated.ratings - mean, item_count + 1)
        item_means = mean + totals / (np.bincount(rated.items, minlength=item_count + 1) + _SHRINKAGE)
        return cls(centre(rated, deviations(rated), item_count), item_means)

    def fallback(self, rated: Interactions, users: Ints, items: Ints) -> Floats:
        """The user's mean, or for a user with no ratings, the item's."""
        means = user_means(rated)[users]
        return np.where(np.isnan(means), self.item_means[items], means)


class HtcfPredictor(Htcf, Predictor):
    """Eq. 13 over the items that the user rated, from everyone's ratings as they now stand."""

    def __init__(self, weights: Weights, data: Dataset, settings: HtcfSettings) -> None:
        self._span, self._data, self._settings = weights.numbers["htcf_span"], data, settings
        self._catalogue = data.catalogue if settings.lambda_ else None
        self._trained: tuple[Interactions, Training] | None = None

    def _training(self) -> Training:
        rows = self._data.interactions
        if not self._trained or self._trained[0] is not rows:
            self._trained = rows, Training.of(self._data.target.rated(rows), len(self._data.catalogue))
        return self._trained[1]

    @classmethod
    def predictions(
        cls, data: Dataset, grid: Sequence[HtcfSettings], users: Ints, items: Ints, times: Floats
    ) -> Iterator[tuple[Floats, Mask]]:
        """Predicting needs no edges, and settings share the similarities that they do not affect."""
        rated, catalogue = data.target.rated(data.interactions), data.catalogue
        shared = Training.of(rated, len(catalogue)), catalogue if any(each.lambda_ for each in grid) else None
        return zip(
            *predict_under(grid, *shared, time_span(data.interactions), rated, users, items), strict=True
        )

    def predict(
        self, histories: Interactions, users: Ints, items: Ints, times: Floats
    ) -> tuple[Floats, Mask]:
        shared = self._training(), self._catalogue, self._span, self._data.target.rated(histories)
        predictions, fallback = predict_under([self._settings], *shared, users, items)
        return predictions[0], fallback[0]

    def explain_rating(self, history: Interactions, item: int, time: float) -> list[Contribution]:
        rated, training, settings = self._data.target.rated(history), self._training(), self._settings
        pair = np.zeros(1, np.int32), np.array([item], np.int32)
        for block in blocks(training.centred, self._catalogue, rated, *pair):
            nearest = block.nearest(settings.k, settings.alpha, settings.lambda_)
            weights = time_weights(ages(rated.times, self._span), settings.omega)
            terms = zip(
                nearest.picks[0], weighted_ratings(nearest, rated.ratings, weights)[0].tolist(), strict=True
            )
            if found := [
                Contribution("rated", term, int(rated.items[row])) for row, term in terms if row >= 0
            ]:
                return found
        return [
            Contribution(
                "own mean" if len(rated.items) else "item", float(training.fallback(rated, *pair)[0])
            )
        ]


def predict_under(
    grid: Sequence[HtcfSettings],
    training: Training,
    catalogue: Catalogue | None,
    span: Floats,
    rated: Interactions,
    users: Ints,
    items: Ints,
) -> tuple[Floats, Mask]:
    """Predictions, and which are fallbacks, as settings by pairs. Settings share what they do not affect."""
    predictions = np.tile(training.fallback(rated, users, items), (len(grid), 1))
    fallback, aged = np.ones(predictions.shape, bool), ages(rated.times, span)
    weights = {omega: time_weights(aged, omega) for omega in {each.omega for each in grid}}
    blends: dict[tuple[float, float], list[int]] = {}
    for row, each in enumerate(grid):
        blends.setdefault((each.alpha if each.lambda_ else 0, each.lambda_), []).append(row)
    # Rounding can carry a mean of equal ratings just past them.
    low, high = rated.ratings.min(initial=np.inf), rated.ratings.max(initial=-np.inf)
    for block in blocks(training.centred, catalogue, rated, users, items):
        for blend, rows in blends.items():
            most = block.nearest(max(grid[row].k for row in rows), *blend)
            found = most.picks[:, 0] >= 0
            for row in rows:
                nearest = Ranking(most.picks[:, : grid[row].k], most.scores[:, : grid[row].k])
                means = weighted_ratings(nearest, rated.ratings, weights[grid[row].omega]).sum(axis=1)
                predictions[row, block.queries[found]] = means[found].clip(low, high)
                fallback[row, block.queries] = ~found
    return predictions, fallback


def weighted_ratings(nearest: Ranking, ratings: Floats, weights: Floats) -> Floats:
    """The terms of Eq. 13, queries by neighbours, given each row's rating and time weight."""
    if not len(ratings):
        return nearest.scores
    return shares(nearest.scores, weights[nearest.picks]) * ratings[nearest.picks]
