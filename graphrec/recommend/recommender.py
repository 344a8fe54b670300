"""One side of the graph, items or pages, as it answers: its models, filters, fallback and reasons."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from graphrec.data.arrays import Ints, Mask
from graphrec.data.dataset import Dataset
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution, Query, Ranking
from graphrec.data.weights import Weights
from graphrec.errors import NotBuiltError, Superseded
from graphrec.models import METHODS
from graphrec.models.contract import Model, Predictor, Ranker
from graphrec.recommend.alike import Alike
from graphrec.recommend.building import stored_target
from graphrec.recommend.fallback import MODEL, Fallback
from graphrec.recommend.question import Asker, Repeats, Wanted
from graphrec.recommend.reasons import Wording, leading
from graphrec.recommend.results import Prediction, Reasons, Recommendation, Recommendations
from graphrec.recommend.rules import Filters
from graphrec.recommend.selection import Lists, Selection
from graphrec.recommend.support import Support
from graphrec.recommend.trending import Trend, trend
from graphrec.store.builds import Build, current_builds, read_weights
from graphrec.store.facts import Facts
from graphrec.store.schema import FACT_COUNTERS, OFFERS, SESSION_EVENTS, USER_EVENTS

_EXPLAINED_AT_ONCE = 50
_NONE = np.zeros(0, np.int32)


class Recommender:
    def __init__(self, facts: Facts, build: Build) -> None:
        self.facts, self.build, self.side = facts, build, build.id
        self.catalogue, self.target = facts.catalogue(self.side), stored_target(build)
        self.source_names = build.name, "fallback:category", "fallback:popularity"
        self.data = Dataset(self.catalogue, self.target, lambda: facts.people(build.id).rows)
        self._method, self._size = METHODS[build.name], sum(build.facts["counts"].values())

    def kept[T](self, name: str, read: Callable[[], T], *counters: str) -> T:
        """What `read` answers, remembered until the rows or the build change, or one of these counters moves."""
        return self.facts.kept(
            name, self.side, (*FACT_COUNTERS[self.side], f"{self.side}.Model", *counters), read
        )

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
            self._weights(kind.prefix, kind.edge_types), self.data, self._method.settings(kind, stored)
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

    @property
    def filters(self) -> Filters:
        return Filters.of(self.facts, self.side)

    def fallback(self) -> Fallback:
        def made() -> Fallback:
            return Fallback(self.data, self.kept("trend", self._trend), self.filters.ruled.boosts)

        return self.kept("fallback", made, OFFERS, "rules")

    def _trend(self) -> Trend:
        """The build's, which spares the reading of all rows, until there are new ones."""
        events = USER_EVENTS[self.side].key, SESSION_EVENTS[self.side].key
        then = tuple(self.build.facts["changes"].get(name, 0) for name in events)
        if "trend" not in self.build.nodes or then != self.facts.store.state.stamp(*events):
            return trend(self.data)
        stored = self._weights("trend")
        return Trend(stored.nodes["trend"], float(stored.numbers.get("trend_since", np.nan)))

    def histories(self, users: list[str]) -> Interactions:
        return self.facts.histories(self.side, users, self._size)

    @property
    def now(self) -> float:
        return self.facts.latest(self.side)

    def query(self, asker: Asker, repeats: Repeats, when: float) -> Query:
        """A stored user's rows, then the given history, the live visit and the basket. Those three happen at `when`."""
        rows = (
            self.histories([asker.user])
            if asker.user is not None
            else Interactions.plain(np.zeros(2, np.int64), _NONE)
        )
        added, viewed, basket = 0, _NONE, _NONE
        if asker.history or asker.session or asker.basket:
            listed = self.filters.listed
            items = listed([item for item, _ in asker.history], "history") if asker.history else _NONE
            viewed = listed(asker.session, "session") if asker.session else _NONE
            basket = np.unique(listed(asker.basket, "basket")) if asker.basket else _NONE
            ratings = np.array([rating for _, rating in asker.history or ()], np.float32)[items >= 0]
            items, viewed, basket = (each[each >= 0] for each in (items, viewed, basket))
            if len(rows.items) and len(items):
                rows = rows.where(
                    ~((rows.events == Event.RATE) & np.isin(rows.items, items[~np.isnan(ratings)]))
                )
            rows, added = (
                rows.continued(items, ratings, viewed, basket, when),
                len(items) + len(viewed) + len(basket),
            )
        barred = np.zeros(len(rows.items), bool) if repeats else self.target.bars(rows)
        barred[len(barred) - added :] = not repeats
        barred[len(barred) - len(basket) :] = True
        return Query(rows, np.array([when]), np.array([len(viewed) + len(basket)]), barred)

    def each_alone(self, items: Ints, as_baskets: bool) -> Query:
        """A query for each entry, which holds nothing else. Entry -1 is unknown, and its query is empty."""
        known = items >= 0
        rows = Interactions.plain(np.append(0, np.cumsum(known)), items[known])
        if as_baskets:
            rows = rows.as_orders(self.now)
        return Query(rows, np.full(len(items), self.now), known.astype(np.int64) * as_baskets, known[known])

    def selection(self, ranker: Ranker, wanted: Wanted) -> Selection:
        return Selection(self.data, ranker, self.fallback, self.filters.scope(wanted), wanted)

    def recommend(
        self, asker: Asker, wanted: Wanted, steering: Mapping[str, Any], who: str = "you"
    ) -> Recommendations:
        selection = self.selection(self.ranker.steered(steering) if steering else self.ranker, wanted)
        query = self.query(asker, wanted.repeats, self.now if np.isnan(asker.time) else asker.time)
        return self.results(selection, query, selection.lists(query), who=who)

    def trending(self, wanted: Wanted, beside: Ints = _NONE) -> Recommendations:
        """It keeps to the host and the language of the entries that it is shown `beside`."""
        selection, query = self.selection(_NoRanker(), wanted), self.query(Asker(), False, self.now)
        selection = replace(
            selection,
            scope=replace(selection.scope, allowed=selection.scope.for_history(beside), editions=()),
        )
        return self.results(selection, query, selection.lists(query), ("trending",) * len(self.source_names))

    def similar(self, given: Any, wanted: Wanted) -> Recommendations:
        """For an entry that is not known, the fallback's list."""
        selection = self.selection(Alike(self.ranker), wanted)
        query = self.each_alone(self.catalogue.of([self.filters.identify(given)]), as_baskets=False)
        return self.results(selection, query, selection.lists(query))

    def predict(self, asker: Asker, given: Any) -> Prediction:
        item, query = self.catalogue.of([self.filters.identify(given)]), self.query(asker, True, np.nan)
        history = query.history
        ratings, fallback = self.predictor.predict(
            history, np.zeros(1, np.int32), item, np.array([asker.time])
        )
        terms = self.predictor.explain_rating(history, int(item[0]), asker.time)
        reasons = Wording(self.catalogue, self.target, query).for_rating(int(item[0]), terms)
        return Prediction(float(ratings[0]), "fallback:average" if fallback[0] else self.build.name, reasons)

    def support(self, items: Ints | None = None) -> Support:
        """Counts over everyone's rows or, while those are not in memory, over the rows on these items."""
        facts, count = self.facts, len(self.catalogue)
        people = facts.people(self.side) if items is None else facts.touching(self.side, items, self._size)
        if not facts.in_memory(self.side):
            return Support(people, self.target, count)
        return self.kept("support", lambda: Support(people, self.target, count))

    def results(
        self, selection: Selection, query: Query, lists: Lists, names: tuple[str, ...] = (), who: str = "you"
    ) -> Recommendations:
        """One query's list. Reasons are worded when they are read, which may be after the graph is closed."""
        catalogue, _, ranker = self.catalogue, self.catalogue.features, selection.ranker
        found = lists.picks[0] >= 0
        picks, origins, terms = (
            lists.picks[0, found],
            lists.sources[0, found],
            dict[int, list[Contribution]](),
        )
        fallback, alike = self.fallback() if origins.any() else None, isinstance(ranker, Alike)
        wording = Wording(
            catalogue, self.target, None if alike else query, fallback.since if fallback else np.nan, who
        )
        words = (
            wording.for_similar
            if alike
            else wording.for_repeat
            if selection.wanted.repeats == "only"
            else wording.for_result
        )

        denied = self.filters.denied

        def may_be_told(term: Contribution) -> bool:
            """Postage in a history makes a poor reason. It is named only where it is all that was asked about."""
            return (
                term.via < 0
                or not denied[term.via]
                or (len(query.history.items) == 1 and (alike or query.live[0] > 0))
            )

        def explain(items: Ints, origins: Ints) -> list[list[Contribution]]:
            own = iter(ranker.explain(query, items[origins == MODEL]) if (origins == MODEL).any() else ())
            return [
                leading(
                    filter(
                        may_be_told,
                        fallback.explain(query.history, item) if fallback and origin != MODEL else next(own),
                    )
                )
                for item, origin in zip(items.tolist(), origins.tolist(), strict=True)
            ]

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

        listed = zip(picks.tolist(), lists.scores[0, found].tolist(), origins.tolist(), strict=True)
        return Recommendations(
            Recommendation(
                catalogue.ids[k],
                catalogue.titles[k],
                score,
                (names or self.source_names)[source],
                partial(why, place, k),
                catalogue.urls[k],
            )
            for place, (k, score, source) in enumerate(listed)
        )


class _NoRanker(Ranker):
    """Leaves the whole list to the fallback: for what is trending, and where a build had no public page."""

    def __init__(self) -> None:
        pass

    def rank(self, query: Query, allowed: Mask, n: int) -> Ranking:
        return Ranking.empty(len(query), n)
