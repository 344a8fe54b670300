"""Recommends items, finds similar ones, and predicts ratings."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from graphrec import models
from graphrec.data.arrays import Floats, Ints, Ranking
from graphrec.data.ids import as_id
from graphrec.errors import NotBuiltError
from graphrec.ratings.data import Histories, Predictor, Ranker
from graphrec.ratings.scale import likings
from graphrec.recommend.fallback import Evidence
from graphrec.recommend.question import Wanted, rated_items
from graphrec.recommend.reasons import SHOWN, item_reasons
from graphrec.recommend.results import Prediction, Recommendations
from graphrec.recommend.side import Side, liked
from graphrec.store.builds import Build
from graphrec.store.catalogue import Catalogue
from graphrec.store.facts import RATINGS, Facts

_POOL_FOR_DIVERSITY = 50


class ItemSide(Side):
    def __init__(self, facts: Facts, build: Build) -> None:
        super().__init__(facts, build, facts.items)
        self.structure, self._asked = facts.structure, False
        self.scale = np.array(build.numbers["scale"], np.float64)

    def counts(self) -> Floats:
        return self.weights("popularity").nodes["popularity"]

    @cached_property
    def ranker(self) -> Any:
        return self._ranker(None)

    def _ranker(self, leaving: Ints | None) -> Any:
        method = models.METHODS["ranking"][self.build.name]
        weights = self.weights(method.prefix, method.edges, leaving)
        return models.ranker(method, weights, self.settings(method), self.structure)

    @cached_property
    def predictor(self) -> Predictor:
        if np.isnan(self.scale[0]):
            raise NotBuiltError(
                "Predicting needs ratings, and this build had none: its rows have no rating column. "
                "Use recommend, or load ratings and build again."
            )
        method = models.METHODS["ratings"][self.build.name]
        weights = self.weights(method.prefix, method.edges if method is models.JOINT else ())
        found: Predictor = models.predictor(
            method, weights, self.settings(method), self.structure, self.training
        )
        return found

    def training(self) -> Any:
        from graphrec.models.htcf.predictor import Training

        return self.facts.kept(
            "training", RATINGS, lambda: Training.of(self.facts.ratings[1].rated(), len(self.entries))
        )

    def history(self, user: Any, given: Any) -> Histories:
        """A stored user's history, followed by what the caller adds to it."""
        stored = self.facts.histories([as_id(user)]) if user is not None else None
        if stored is not None and given is None:
            return stored
        pairs = [] if given is None else rated_items(given)
        items = self.entries.of(as_id(item) for item, _ in pairs)
        ratings, times = np.array([rating for _, rating in pairs], np.float32), np.full(len(pairs), np.nan)
        if stored is not None:
            kept = ~np.isin(stored.items, items[~np.isnan(ratings)])
            items, ratings = np.append(stored.items[kept], items), np.append(stored.ratings[kept], ratings)
            times = np.append(stored.times[kept], times)
        return Histories(np.array([0, len(items)]), items, ratings, times).where(items >= 0)

    def _evidence(self, histories: Histories) -> Evidence:
        return Evidence(histories.starts, histories.items, partial(likings, histories.ratings, self.scale))

    def rank(self, histories: Histories, wanted: Wanted, ranker: Ranker) -> tuple[Ranking, Ints]:
        n = max(3 * wanted.n, _POOL_FOR_DIVERSITY) if wanted.diversity and wanted.n else wanted.n
        rank = partial(ranker.rank, histories, repeats=bool(wanted.repeats))
        ranking, sources = self.ranked(
            rank, self._evidence(histories), self.allowed(wanted), n, wanted.repeats
        )
        return self._varied(ranking, sources, wanted) if wanted.diversity else (ranking, sources)

    def _varied(self, ranking: Ranking, sources: Ints, wanted: Wanted) -> tuple[Ranking, Ints]:
        """Reorders the head of each list, trading score against likeness in attributes and edges."""
        from graphrec.recommend.diversity import diversify

        orders = np.tile(np.arange(ranking.picks.shape[1]), (len(sources), 1))
        for order, picks, scores in zip(orders, ranking.picks, ranking.scores, strict=True):
            pool = picks[picks >= 0][: 10 * _POOL_FOR_DIVERSITY]
            alike = self.structure.jaccard(np.repeat(pool, len(pool)), np.tile(pool, len(pool))).reshape(
                2 * pool.shape
            )
            for row, item in zip(alike, pool.tolist(), strict=True):
                others, weights = self.ranker.similar(item)
                _, here, there = np.intersect1d(pool, others, return_indices=True)
                row[here] += weights[there] / weights.max(initial=1e-9)
            chosen = diversify(
                scores[: len(pool)], np.maximum(alike, alike.T) / 2, wanted.diversity, wanted.n
            )
            order[: len(pool)] = np.concatenate((chosen, np.setdiff1d(np.arange(len(pool)), chosen)))
        cut = partial(np.take_along_axis, indices=orders[:, : wanted.n], axis=1)
        return Ranking(cut(ranking.picks), cut(ranking.scores)), cut(sources)

    def recommend(self, history: Histories, wanted: Wanted) -> Recommendations:
        # Many programs ask once and end, so a first query reads only the edges that it follows.
        first, self._asked = not (self._asked or wanted.diversity or "ranker" in vars(self)), True
        ranker = self._ranker(history.items) if first else self.ranker
        return self.results(
            *self.rank(history, wanted, ranker),
            self._evidence(history),
            lambda picks: ranker.explain(history, picks, SHOWN),
            partial(item_reasons, self.entries, evidence=_Words(self.entries, history)),
        )

    def similar(self, given: Any, wanted: Wanted) -> Recommendations:
        known = self.places([given], "item")
        return self.results(
            *self.neighbours(self.ranker.similar, known, wanted),
            liked(known),
            lambda picks: (self.ranker.explain_similar(int(known[0]), item) for item in picks),
            partial(item_reasons, self.entries, evidence=lambda via: f"like {self.entries.name(via)}"),
        )

    def predict(self, history: Histories, given: Any, time: float) -> Prediction:
        item = self.entries.of([as_id(given)])
        ratings, fallback = self.predictor.predict(history, np.zeros(1, np.int32), item, np.array([time]))
        terms = self.predictor.explain_rating(history, int(item[0]), time)
        reasons = item_reasons(self.entries, int(item[0]), terms, _Words(self.entries, history), signed=True)
        return Prediction(float(ratings[0]), "fallback:average" if fallback[0] else self.build.name, reasons)


class _Words:
    """Says what a history holds about an item."""

    def __init__(self, items: Catalogue, history: Histories) -> None:
        self._items, self._history = items, history

    @cached_property
    def _ratings(self) -> dict[int, float]:
        rated = ~np.isnan(self._history.ratings)
        return dict(
            zip(self._history.items[rated].tolist(), self._history.ratings[rated].tolist(), strict=True)
        )

    def __call__(self, item: int) -> str:
        name, rating = self._items.name(item), self._ratings.get(item)
        return f"you chose {name}" if rating is None else f"you rated {name} {rating:g}"
