"""Hierarchical Temporal Collaborative Filtering, and the paper's simpler methods as settings of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from graphrec.compute.adjusted_cosine import Centred, centre, deviations, user_means
from graphrec.data.arrays import Contribution, Floats, Ints, Mask, Ranking
from graphrec.errors import InputError
from graphrec.models.htcf.formulas import ages, shares, time_weights
from graphrec.models.htcf.neighbours import blocks
from graphrec.ratings.data import Histories, Structure


@dataclass(frozen=True)
class HtcfSettings:
    k: int = 15
    """Neighbours in a prediction."""
    alpha: float = 0.3
    """Jaccard's share of the hierarchy's similarity (Eq. 10)."""
    lambda_: float = 0.2
    """The hierarchy's share of the whole similarity (Eq. 11)."""
    omega: float = 0.4
    """How fast old ratings fade (Eq. 12)."""
    neighbours: int = 30
    """Each item keeps `SIMILAR_TO` edges to this many of its most similar, and of its most trusted, neighbours."""

    def __post_init__(self) -> None:
        if not (0 <= self.alpha <= 1 and 0 <= self.lambda_ <= 1 and 0 <= self.omega <= 100):
            raise InputError("alpha and lambda lie between 0 and 1, and omega between 0 and 100.")
        if not (1 <= self.k <= 10_000 and 1 <= self.neighbours <= 10_000):
            raise InputError("k and neighbours lie between 1 and 10,000.")


@dataclass(frozen=True)
class Training:
    """What Eq. 3 and the fallback need from all users' ratings."""

    centred: Centred
    item_means: Floats
    """Each drawn towards the overall mean, which comes last and stands for an unknown item."""

    @classmethod
    def of(cls, rated: Histories, item_count: int) -> "Training":
        mean = rated.ratings.mean(dtype=np.float64) if len(rated.ratings) else 0.0
        totals = np.bincount(rated.items, rated.ratings - mean, item_count + 1)
        item_means = mean + totals / (np.bincount(rated.items, minlength=item_count + 1) + 5)
        return cls(centre(rated, deviations(rated), item_count), item_means)

    def fallback(self, rated: Histories, users: Ints, items: Ints) -> Floats:
        """The user's mean, or for a user with no ratings, the item's."""
        means = user_means(rated)[users]
        return np.where(np.isnan(means), self.item_means[items], means)


class HtcfPredictor:
    """Eq. 13 over the items that the user rated. `training` is called for the ratings as they now stand."""

    def __init__(
        self, span: Floats, training: Callable[[], Training], structure: Structure, settings: HtcfSettings
    ) -> None:
        self._span, self._training, self._settings = span, training, settings
        self._structure = structure if settings.lambda_ else None

    def predict(self, histories: Histories, users: Ints, items: Ints, times: Floats) -> tuple[Floats, Mask]:
        shared = self._training(), self._structure, self._span, histories.rated()
        predictions, fallback = predict_under([self._settings], *shared, users, items)
        return predictions[0], fallback[0]

    def explain_rating(self, history: Histories, item: int, time: float) -> list[Contribution]:
        rated, training, settings = history.rated(), self._training(), self._settings
        pair = np.zeros(1, np.int32), np.array([item], np.int32)
        for block in blocks(training.centred, self._structure, rated, *pair):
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
    structure: Structure | None,
    span: Floats,
    rated: Histories,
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
    for block in blocks(training.centred, structure, rated, users, items):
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
