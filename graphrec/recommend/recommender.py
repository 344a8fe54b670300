"""One side of the graph, items or pages, as it answers: its models, filters, fallback and reasons."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from graphrec.data.arrays import Ints, Mask
from graphrec.data.dataset import Dataset
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query, Ranking
from graphrec.data.weights import Weights
from graphrec.errors import NotBuiltError, Superseded
from graphrec.models import METHODS
from graphrec.models.contract import Model, Predictor, Ranker
from graphrec.recommend.alike import Alike
from graphrec.recommend.building import stored_target
from graphrec.recommend.explaining import AT_ONCE, Explainer
from graphrec.recommend.fallback import MODEL, Fallback
from graphrec.recommend.naming import Vocabulary
from graphrec.recommend.question import Asker, Repeats, Wanted
from graphrec.recommend.reasons import Wording
from graphrec.recommend.results import Prediction, Recommendation, Recommendations
from graphrec.recommend.rules import Filters
from graphrec.recommend.selection import Lists, Selection
from graphrec.recommend.support import Support
from graphrec.recommend.trending import Trend, trend
from graphrec.store.builds import Build, current_builds, read_weights
from graphrec.store.facts import Facts
from graphrec.store.schema import FACT_COUNTERS, OFFERS, SESSION_EVENTS, USER_EVENTS

_NONE = np.zeros(0, np.int32)
_NO_ROWS = Interactions.plain(np.zeros(2, np.int64), _NONE)


class Recommender:
    def __init__(self, facts: Facts, build: Build) -> None:
        self.facts, self.build, self.side = facts, build, build.id
        self.catalogue, self.target = facts.catalogue(self.side), stored_target(build)
        self.words = Vocabulary(self.catalogue, self.target)
        self.source_names = build.name, "fallback:category", "fallback:popularity"
        self.data = Dataset(self.catalogue, self.target, lambda: facts.people(build.id).rows)
        self._counters = *FACT_COUNTERS[self.side], f"{self.side}.Model"
        self._method, self._size = METHODS[build.name], sum(build.facts["counts"].values())

    def kept[T](self, name: str, read: Callable[[], T], *counters: str) -> T:
        """What `read` answers, remembered until the rows or the build change, or one of these counters moves."""
        return self.facts.kept(name, self.side, self._counters + counters, read)

    def _weights(self, prefix: str, edges: tuple[str, ...] = (), few: tuple[str, ...] = ()) -> Weights:
        store = self.facts.store
        weights = read_weights(store, self.build, self.catalogue, prefix, edges, few)
        if store.connection.shared and current_builds(store).get(self.side) != self.build:
            raise Superseded("The build kept being replaced while it was read. Try again.")
        return weights

    def _opened[M: Model](self, kind: type[M]) -> M:
        if (stored := self.build.settings.get(name := kind.name or self.build.name)) is None:
            raise NotBuiltError(
                f"The {self.side.lower()}s' default model was built by an earlier graphrec, whose ranker has been "
                "replaced. The data is all there: run build once (graphrec build)."
            )
        fresh = self.facts.learned(self.side).pop(name, None)
        weights = fresh or self._weights(kind.prefix, kind.edge_types, kind.few)
        return kind(weights, self.data, self._method.settings(kind, stored))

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
        rows = _NO_ROWS if asker.user is None else self.histories([asker.user])
        barred = np.zeros(len(rows.items), bool) if repeats else self.target.bars(rows)
        if not (asker.history or asker.session or asker.basket):
            return Query(rows, np.array([when]), np.zeros(1, np.int64), barred)
        given = []
        if asker.history:
            places = self.filters.listed([item for item, _ in asker.history], "history").tolist()
            given = [
                (item, rating) for item, (_, rating) in zip(places, asker.history, strict=True) if item >= 0
            ]
        viewed = self.filters.known(asker.session, "session") if asker.session else []
        basket = self.filters.in_basket(asker.basket) if asker.basket else []
        if given and len(rows.items):
            rated = [item for item, rating in given if rating == rating]
            kept = (rows.events != Event.RATE) | ~np.isin(rows.items, rated)
            rows, barred = rows.where(kept), barred[kept]
        added = np.array([not repeats] * (len(given) + len(viewed)) + [True] * len(basket), bool)
        return Query(
            rows.continued(given, viewed, basket, when),
            np.array([when]),
            np.array([len(viewed) + len(basket)], np.int64),
            np.concatenate((barred, added)) if len(barred) else added,
        )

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
        query = self.query(asker, wanted.repeats, asker.time if asker.time == asker.time else self.now)
        return self.results(selection, query, selection.lists(query), who=who)

    def trending(self, wanted: Wanted, beside: Ints = _NONE) -> Recommendations:
        """It keeps to the host and the language of the entries that it is shown `beside`."""
        selection, query = self.selection(_NoRanker(), wanted), self.query(Asker(), False, self.now)
        scope = selection.scope._replace(allowed=selection.scope.for_history(beside), editions=())
        selection = selection._replace(scope=scope)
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
        reasons = Wording(self.words, query).for_rating(int(item[0]), terms)
        return Prediction(float(ratings[0]), "fallback:average" if fallback[0] else self.build.name, reasons)

    def support(self) -> Support:
        """Counts over everyone's rows."""
        return self.kept(
            "support", lambda: Support(self.facts.people(self.side), self.target, len(self.catalogue))
        )

    def _support_for(self, why: Explainer) -> Support:
        """While everyone's rows are not in memory, a short list's reasons need only those on the items they name."""
        facts = self.facts
        if not facts.in_memory(self.side) and len(why.picks) <= AT_ONCE:
            named = {*why.picks, *(via for terms in why.terms(0).values() for _, _, via in terms)} - {-1}
            people = facts.touching(self.side, np.array(sorted(named), np.int32), self._size)
            if not facts.in_memory(self.side):
                return Support(people, self.target, len(self.catalogue))
        return self.support()

    def results(
        self, selection: Selection, query: Query, lists: Lists, names: tuple[str, ...] = (), who: str = "you"
    ) -> Recommendations:
        """One query's list. All that its reasons need from the database is read now."""
        (picks,), (scores,), (origins,) = lists.picks.tolist(), lists.scores.tolist(), lists.sources.tolist()
        if picks and picks[-1] < 0:
            del origins[picks.index(-1) :], picks[picks.index(-1) :]
        fallback = self.fallback() if origins.count(MODEL) < len(origins) else None
        why = Explainer(self.words, selection, query, picks, origins, fallback, self.filters.denied, who)
        why.support, entries, reasons = self._support_for(why), self.catalogue, why.__getitem__
        _ = entries.features
        ids, titles, urls, names = entries.ids, entries.titles, entries.urls, names or self.source_names
        return Recommendations(
            [
                Recommendation(ids[k], titles[k], score, names[origin], reasons, urls[k])
                for k, score, origin in zip(picks, scores, origins)  # noqa: B905
            ]
        )


class _NoRanker(Ranker):
    """Leaves the whole list to the fallback: for what is trending, and where a build had no public page."""

    def __init__(self) -> None:
        pass

    def rank(self, query: Query, allowed: Mask, n: int) -> Ranking:
        return Ranking.empty(len(query), n)
