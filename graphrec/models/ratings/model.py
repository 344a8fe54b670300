"""The default rating model. docs/models/ratings.md has its formulas."""

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask, spans
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution
from graphrec.data.weights import Weights
from graphrec.models.contract import Predictor
from graphrec.models.ratings.process import CROWDING, PARTS, Covariance, Neighbours, in_time_order, terms
from graphrec.models.ratings.training import RatingSettings, fit
from graphrec.routes.content import memberships


class GaussianProcess(Predictor):
    """Predicts for any history, from stored weights."""

    Settings, name, prefix, edge_types = RatingSettings, "ratings", "rating_", ("COVARIES_WITH",)

    @classmethod
    def fit(cls, data: Dataset, settings: RatingSettings) -> Weights:
        rated = data.target.rated(data.interactions)
        return fit(rated, data.catalogue, settings) if len(rated.items) else Weights()

    def __init__(self, weights: Weights, data: Dataset, settings: RatingSettings) -> None:
        catalogue, self._target = data.catalogue, data.target
        numbers, table = weights.numbers, weights.nodes["rating_vector"]
        self._scale, self._blend = numbers["rating_scale"], numbers["rating_blend"].astype(np.float32)
        self._typical = numbers["rating_typical"].astype(np.float32)
        # A last row stands for an unknown item.
        self._unrated = np.append(np.isnan(table[:, 0]), True)
        table = np.vstack((table, self._typical))
        table[self._unrated] = self._typical
        self._unknown = self._unrated.copy()
        if "rating_effect" in weights.features and (new := np.flatnonzero(self._unrated[:-1])).size:
            effects, held = weights.features["rating_effect"], memberships(catalogue)[new]
            table[new] += held @ np.nan_to_num(effects)
            self._unknown[new] = held @ ~np.isnan(effects[:, 0]) == 0
        choices = numbers["rating_choices"].astype(np.float32)
        self._model = Covariance(table, choices, numbers["rating_moods"], float(numbers["rating_noise"]))
        self._neighbours = Neighbours.of(weights.edges["COVARIES_WITH"], len(table))

    def predict(
        self, histories: Interactions, users: Ints, items: Ints, times: Floats
    ) -> tuple[Floats, Mask]:
        mean, deviation, low, high = self._scale
        rated, items = (
            in_time_order(self._target.rated(histories), self._scale),
            (items % len(self._unknown)).astype(np.int32),
        )
        total, timed = np.zeros(len(users), np.float32), ~np.isnan(times)
        for model, some in ((self._model, timed), (self._model.without_moods(), ~timed)):
            if some.any():
                found = terms(model, self._neighbours, rated, users[some], items[some], times[some])
                total[some] = found[:, : -len(PARTS)].sum(axis=1) + (
                    found[:, -len(PARTS) :] * self._blend
                ).sum(axis=1)
        fallback = self._unknown[items] | (np.diff(rated.starts)[users] == 0)
        return (mean + deviation * total).clip(low, high), fallback

    def explain_rating(self, history: Interactions, item: int, time: float) -> list[Contribution]:
        model, rated, item = (
            self._model.without_moods() if np.isnan(time) else self._model,
            in_time_order(self._target.rated(history), self._scale),
            item % len(self._unknown),
        )
        solution, rows = model.solved(rated), model.table[rated.items]
        # What all items have in common would otherwise be spread over the history, and hide the rest.
        own = (model.table[item] - self._typical)[:-1]
        amounts = rows[:, :-1] @ own * solution.weights + rows @ model.choices @ own / (len(rows) + 5)
        edges, _ = spans(self._neighbours.starts, np.array([item]))
        parts = (rated.items[:, None] == self._neighbours.targets[edges]) @ self._neighbours.parts[edges]
        amounts += parts @ (self._blend / (1 + CROWDING * parts.sum(axis=0))) * solution.weights
        found = terms(
            model,
            self._neighbours,
            rated,
            np.zeros(1, np.int32),
            np.array([item], np.int32),
            np.array([time]),
        )
        alone = {
            "attributes" if self._unrated[item] else "item": model.table[item, -1] - self._typical[-1],
            "generosity": self._typical[:-1] @ solution.tastes[0, :-1],
            "mood": found[0, 1 : -len(PARTS)].sum(),
        }
        mean, deviation = self._scale[:2].tolist()
        by_item = zip((deviation * amounts).tolist(), rated.items.tolist(), strict=True)
        return [
            Contribution("average", mean + deviation * float(self._typical[-1])),
            *(Contribution(kind, deviation * float(amount)) for kind, amount in alone.items() if amount),
            *(Contribution("rated", amount, via) for amount, via in by_item),
        ]
