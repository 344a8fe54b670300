"""One side of the graph, items or pages, as it answers: its models, filters, fallback and reasons."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from graphrec.data.arrays import Ints, Mask, best
from graphrec.data.dataset import Dataset
from graphrec.data.events import Event
from graphrec.data.ids import as_id
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution, Query, Ranking
from graphrec.data.urls import UrlRules, page_id
from graphrec.data.weights import Weights
from graphrec.errors import NotBuiltError, Superseded
from graphrec.models import METHODS
from graphrec.models.contract import Model, Predictor, Ranker
from graphrec.recommend.building import POPULARITY_PROPERTY, stored_target
from graphrec.recommend.diversity import pool_size, varied
from graphrec.recommend.fallback import MODEL, POPULARITY, Fallback
from graphrec.recommend.question import Asker, Wanted, several
from graphrec.recommend.reasons import Wording, leading
from graphrec.recommend.results import Prediction, Reasons, Recommendation, Recommendations
from graphrec.recommend.support import Support
from graphrec.store.builds import Build, current_builds, read_weights
from graphrec.store.facts import Facts
from graphrec.store.schema import FACT_COUNTERS

_EXPLAINED_AT_ONCE = 50


class Recommender:
    def __init__(self, facts: Facts, build: Build) -> None:
        self.facts, self.build, self.side = facts, build, build.id
        self.catalogue, self.target = facts.catalogue(self.side), stored_target(build)
        self.source_names = build.name, "fallback:category", "fallback:popularity"
        self._data = Dataset(self.catalogue, self.target, lambda: facts.people(build.id).rows)
        self._method, self._everything = METHODS[build.name], np.ones(len(self.catalogue), bool)
        self._rules, self._size = UrlRules(**facts.store.state.urls), sum(build.facts["counts"].values())

    def _weights(self, prefix: str, edges: tuple[str, ...] = ()) -> Weights:
        store = self.facts.store
        weights = read_weights(store, self.build, self.catalogue, prefix, edges)
        if store.connection.shared and current_builds(store).get(self.side) != self.build:
            raise Superseded("The build kept being replaced while it was read. Try again.")
        return weights

    def _opened[M: Model](self, kind: type[M]) -> M:
        if (stored := self.build.settings.get(kind.name or self.build.name)) is None:
            raise NotBuiltError(
                f"The {self.side.lower()}s' default model was built by an earlier graphrec, whose ranker has been "
                "replaced. The data is all there: run build once (graphrec build)."
            )
        return kind(
            self._weights(kind.prefix, kind.edge_types), self._data, self._method.settings(kind, stored)
        )

    @cached_property
    def ranker(self) -> Ranker:
        assert self._method.ranker
        return self._opened(self._method.ranker) if self.build.nodes and len(self.catalogue) else _NoRanker()

    @cached_property
    def predictor(self) -> Predictor:
        if not self._method.predictor:
            raise NotBuiltError(
                f"The {self.build.name} model predicts no ratings. Build the default one, or htcf."
            )
        if np.isnan(self.target.scale[0]):
            raise NotBuiltError(
                "Predicting needs ratings, and this build had none: its rows have no rating column. "
                "Use recommend, or load ratings and build again."
            )
        return self._opened(self._method.predictor)

    @cached_property
    def fallback(self) -> Fallback:
        name = POPULARITY_PROPERTY[self.side]
        return Fallback(self._data, self._weights(name).nodes.get(name, np.zeros(len(self.catalogue))))

    def identify(self, given: Any) -> str:
        return page_id(as_id(given), self._rules) if self.side == "Page" else as_id(given)

    def places(self, given: Any, name: str) -> Ints:
        """The indexes of those of these ids that are known."""
        places = self.catalogue.of(map(self.identify, several(given, name)))
        return places[places >= 0]

    def histories(self, users: list[str]) -> Interactions:
        return self.facts.histories(self.side, users, self._size)

    @property
    def now(self) -> float:
        return self.facts.store.state.latest.get(self.side, np.nan)

    def query(self, asker: Asker, repeats: bool, when: float) -> Query:
        """A stored user's rows, then the given history, then the live visit. Those two happen at `when`."""
        rows = (
            self.histories([asker.user])
            if asker.user is not None
            else Interactions.plain(np.zeros(2, np.int64), _NONE)
        )
        added, viewed = 0, _NONE
        if asker.history is not None or asker.session is not None:
            items = self.catalogue.of(self.identify(item) for item, _ in asker.history or ())
            ratings = np.array([rating for _, rating in asker.history or ()], np.float32)[items >= 0]
            items, viewed = items[items >= 0], self.places(asker.session or (), "session")
            if len(rows.items) and len(items):
                rows = rows.where(
                    ~((rows.events == Event.RATE) & np.isin(rows.items, items[~np.isnan(ratings)]))
                )
            rows, added = rows.continued(items, ratings, viewed, when), len(items) + len(viewed)
        barred = np.zeros(len(rows.items), bool) if repeats else self.target.bars(rows)
        barred[len(barred) - added :] = not repeats
        return Query(rows, np.array([when]), np.array([len(viewed)]), barred)

    def allowed(self, wanted: Wanted) -> Mask:
        allowed = self._everything
        if wanted.category is not None:
            allowed = self.catalogue.in_categories(map(str, several(wanted.category, "category")))
        for name, listed in (("allow", wanted.allow), ("deny", wanted.deny)):
            if listed is not None:
                named = np.bincount(self.places(listed, name), minlength=len(allowed)) > 0
                allowed = allowed & (named if name == "allow" else ~named)
        return allowed

    def rank(self, ranker: Ranker, query: Query, wanted: Wanted) -> tuple[Ranking, Ints]:
        """The model's lists, filled by the fallback, and where each pick came from."""
        allowed = self.allowed(wanted)
        n = min(pool_size(int(wanted.n), wanted.diversity), len(allowed))
        ranking = (
            ranker.rank(query, allowed, n) if n and len(query.history.items) else Ranking.empty(len(query), n)
        )
        sources = self.fallback.fill(ranking, query, allowed)
        if wanted.diversity:
            return varied(ranking, sources, self.catalogue, ranker, wanted.diversity, wanted.n)
        return ranking, sources

    def recommend(self, asker: Asker, wanted: Wanted, steering: Mapping[str, Any]) -> Recommendations:
        ranker = self.ranker.steered(steering) if steering else self.ranker
        query = self.query(asker, bool(wanted.repeats), self.now if np.isnan(asker.time) else asker.time)
        ranking, sources = self.rank(ranker, query, wanted)
        wording, fallback = Wording(self.catalogue, self.target, query.history), self.fallback

        def explain(items: Ints, origins: Ints) -> list[list[Contribution]]:
            own = iter(ranker.explain(query, items[origins == MODEL]) if (origins == MODEL).any() else ())
            return [
                leading(next(own) if origin == MODEL else fallback.explain(query.history, item))
                for item, origin in zip(items.tolist(), origins.tolist(), strict=True)
            ]

        return self._results(ranking, sources, explain, wording.for_result)

    def similar(self, given: Any, wanted: Wanted) -> Recommendations:
        """For an entry that is not known, the fallback's list."""
        if not len(known := self.places([given], self.side.lower())):
            return self.recommend(Asker(history=[]), wanted, {})
        item, allowed = int(known[0]), self.allowed(wanted)
        ranking, weights = (
            Ranking.empty(1, min(int(wanted.n), len(allowed))),
            np.zeros(len(allowed), np.float32),
        )
        np.put(weights, *self.ranker.similar(item))
        weights[item] = 0
        top = best(weights, np.flatnonzero(allowed & (weights > 0)), ranking.picks.shape[1])
        ranking.picks[0, : len(top)], ranking.scores[0, : len(top)] = top, weights[top]
        sources = self.fallback.fill(
            ranking, self.query(Asker(history=[(given, np.nan)]), False, np.nan), allowed
        )
        # Being popular does not make an entry similar.
        ranking.picks[sources == POPULARITY] = -1
        wording, ranker = Wording(self.catalogue, self.target, None), self.ranker

        def explain(items: Ints, origins: Ints) -> list[list[Contribution]]:
            return [
                [Contribution(ranker.likeness(item, other), float(weights[other]), item)]
                for other in items.tolist()
            ]

        return self._results(ranking, sources, explain, wording.for_similar)

    def predict(self, asker: Asker, given: Any) -> Prediction:
        item, history = self.catalogue.of([self.identify(given)]), self.query(asker, True, np.nan).history
        ratings, fallback = self.predictor.predict(
            history, np.zeros(1, np.int32), item, np.array([asker.time])
        )
        terms = self.predictor.explain_rating(history, int(item[0]), asker.time)
        reasons = Wording(self.catalogue, self.target, history).for_rating(int(item[0]), terms)
        return Prediction(float(ratings[0]), "fallback:average" if fallback[0] else self.build.name, reasons)

    def support(self, items: Ints | None = None) -> Support:
        """Counts over everyone's rows or, while those are not in memory, over the rows on these items."""
        facts, count = self.facts, len(self.catalogue)
        people = facts.people(self.side) if items is None else facts.touching(self.side, items, self._size)
        if not facts.in_memory(self.side):
            return Support(people, self.target, count)
        counters = (*FACT_COUNTERS[self.side], f"{self.side}.Model")
        return facts.kept("support", self.side, counters, lambda: Support(people, self.target, count))

    def _results(
        self,
        ranking: Ranking,
        sources: Ints,
        explain: Callable[[Ints, Ints], list[list[Contribution]]],
        words: Callable[[int, list[Contribution], Support], Reasons],
    ) -> Recommendations:
        """One query's list. Reasons are worded when they are read, which may be after the graph is closed."""
        catalogue, _ = self.catalogue, self.catalogue.features
        found = ranking.picks[0] >= 0
        picks, origins, terms = ranking.picks[0, found], sources[0, found], dict[int, list[Contribution]]()

        def explained(place: int) -> list[Contribution]:
            if place not in terms:
                some = slice(place, place + _EXPLAINED_AT_ONCE)
                terms.update(enumerate(explain(picks[some], origins[some]), place))
            return terms[place]

        if self.facts.in_memory(self.side) or len(picks) > _EXPLAINED_AT_ONCE:
            support = self.support()
        else:
            vias = [term.via for place in range(len(picks)) for term in explained(place) if term.via >= 0]
            support = self.support(np.unique(np.array([*picks, *vias], np.int32)))

        def why(place: int, item: int) -> Reasons:
            return words(item, explained(place), support)

        listed = zip(picks.tolist(), ranking.scores[0, found].tolist(), origins.tolist(), strict=True)
        return Recommendations(
            Recommendation(
                catalogue.ids[k],
                catalogue.titles[k],
                score,
                self.source_names[source],
                partial(why, place, k),
            )
            for place, (k, score, source) in enumerate(listed)
        )


_NONE = np.zeros(0, np.int32)


class _NoRanker(Ranker):
    """Stands in where a build had no public page, and leaves the whole list to the fallback."""

    def __init__(self) -> None:
        pass

    def rank(self, query: Query, allowed: Mask, n: int) -> Ranking:
        return Ranking.empty(len(query), n)
