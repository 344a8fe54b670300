"""Learns the routes and the scorer, and answers from them."""

from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from graphrec.compute.blocks import here, map_blocks, one_blas_thread
from graphrec.compute.kernels import kernel
from graphrec.compute.lanes import LANES
from graphrec.compute.pinning import pinned
from graphrec.data.arrays import Edges, Floats, Ints, Mask, best, distinct, taken
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import LEADING, Query, Ranking, Terms
from graphrec.data.weights import Weights
from graphrec.errors import InputError
from graphrec.models.contract import Ranker
from graphrec.models.ranker import engine, newcomers
from graphrec.models.ranker.engine import Engine
from graphrec.models.ranker.examples import Examples, gather
from graphrec.models.ranker.explanation import Tracer, kinds_of, trace
from graphrec.models.ranker.history import Asked, Reader, age_at
from graphrec.models.ranker.holdout import Holdout, Moments
from graphrec.models.ranker.inputs import Inputs
from graphrec.models.ranker.lessons import STAND_INS, Lessons
from graphrec.models.ranker.scorer import Scorer
from graphrec.models.ranker.worths import EventWorths
from graphrec.routes import ROUTES, embeddings, factors
from graphrec.routes.content import Content
from graphrec.routes.cooccurrence import companions
from graphrec.routes.past import Past
from graphrec.routes.popularity import trend
from graphrec.routes.similarity import KEPT

_MOMENTS = 80_000
"""The scorer learns from at most this many moments, so its training takes as long on any large graph."""
_CONTENT_MOMENTS = 6000
"""And from this many of each kind, what content alone is worth."""
FEWEST_ROWS = 300
"""A smaller graph has too few moments to learn from."""
_FOLD_ROWS, _MOST_FOLDS = 400_000, 4
"""A graph with half as many rows or fewer is cut several times, to give enough moments."""
_EDGES = 300_000
"""About this many edges of each kind are stored in a few seconds."""
_LEADERS, _LEADERS_WITHOUT_ORDER = 32, 128
"""Where histories have an order, their latest items say nearly all that the whole does. One order can hold more."""
_BLOCK = 256
_ROOM = 256
"""An idle engine has room for at least this many new candidates. A longer list gets one of its own."""


_BOUNDS = ("candidates", 10, 1000), ("leaders", 0, 2000), ("neighbours", 0, 1000), ("dimensions", 0, 512)


@dataclass(frozen=True)
class RankerSettings:
    """What a build may use. Everything else is learned."""

    candidates: int = 128
    """New items scored for a list, unless it is longer than half of this."""
    leaders: int = 0
    """The items of a history that are followed along the routes, those that pull hardest; with 0, `_LEADERS`."""
    neighbours: int = 0
    """The edges of each kind that leave an item. With 0, a small catalogue gets 48 and a large one 24."""
    dimensions: int = 64
    """The length of each learned vector, or 0 for none."""
    hierarchy: bool = True
    text: bool = True
    links: bool = True
    time: bool = True
    """Whether times, and the order of a user's history, count. The views of a session keep their order."""

    def __post_init__(self) -> None:
        for name, least, most in _BOUNDS:
            if not least <= getattr(self, name) <= most:
                raise InputError(
                    f"{name} must be a whole number from {least} to {most}, not {getattr(self, name)}."
                )

    def content(self, data: Dataset) -> Content:
        neighbours = self.neighbours or int(np.clip(_EDGES // max(len(data.catalogue), 1), 24, 48))
        return Content(data.catalogue, self.text, self.hierarchy, self.links, neighbours, self.dimensions)


@dataclass(slots=True)
class _Tools:
    """What one thread works with."""

    engine: Engine
    tracer: Tracer
    traced: list[memoryview]
    """The tracer's answers, flat."""
    query: Query | None = None
    """The one whose candidates are in the engine's table, so that its reasons need not work them out again."""


class DefaultRanker(Ranker):
    """Scores are logits: an item that scores 1 more than another is e times as likely to be taken next."""

    Settings, name, prefix, in_logits = RankerSettings, "ranker", "ranker_", True
    edge_types = ("SIMILAR_TO", "LEADS_TO", "VISITED_WITH", "CHOSEN_WITH", "BOUGHT_WITH", "REFERS_TO")
    few = (factors.NAME, *embeddings.NAMES)

    @classmethod
    def fit(cls, data: Dataset, settings: RankerSettings) -> Weights:
        """Learn the scorer on hidden rows, from routes that were learned without them; then the routes from all."""
        rows = data.interactions if settings.time else data.interactions.without_times()
        worths, content, random = (
            EventWorths.learned(rows, data.target),
            settings.content(data),
            np.random.default_rng(0),
        )
        # A few histories with steps among many without say too little about order.
        ordered = bool(rows.opens_step().sum() > 1.05 * np.count_nonzero(np.diff(rows.starts)))
        folds = int(np.clip(_FOLD_ROWS // max(len(rows.items), 1), 1, _MOST_FOLDS)) * (
            len(rows.items) >= FEWEST_ROWS
        )
        aimed = data.target.hit_by(rows)
        repeating = len(distinct(rows.pairs[aimed])) < 0.99 * aimed.sum()
        learn_routes = partial(_learn_routes, worths, content, settings, ordered, data.target.is_buying)
        lessons, earlier = Lessons(), None
        for fold in reversed(range(folds)):
            rows = rows.shuffled(random, last=data.target.hit_by(rows))
            holdout = Holdout(rows, worths.of(rows), _clock(rows, settings), ordered)
            hidden, moments = holdout.fold(fold, _MOMENTS // folds, len(content), random)
            earlier = learn_routes(rows.where(~hidden), None)
            model, bars = cls(earlier, data, settings, content), data.target.bars(rows) & (not repeating)
            ranked, by_content = model._examples(rows, moments, bars, None), []
            if content.described:
                # Some items stand in for those that nobody has taken: as what comes next, and as a taste.
                some, budget = random.random(len(content)) < STAND_INS, _CONTENT_MOMENTS // folds
                next_up, others = np.flatnonzero(moments.truth @ some)[:budget], ~some[rows.items]
                by_content = model._examples(rows, taken(moments, next_up), bars, some)
                tastes = holdout.by_taste(some, budget, random)
                by_content += model._examples(rows.where(others), tastes, bars[others], some)
            lessons.add(model._inputs, ranked, by_content, rows.people[moments.stops])
            del holdout, model, ranked, by_content
        numbers, earlier = lessons.learned(), earlier and Weights(vectors=earlier.vectors)
        del lessons
        new = {} if data.newness is None else {"ranker_new": data.newness.astype(np.float32)}
        return learn_routes(rows, earlier) | Weights(numbers, new)

    def __init__(
        self, weights: Weights, data: Dataset, settings: RankerSettings, content: Content | None = None
    ) -> None:
        content, numbers = content or settings.content(data), weights.numbers
        weights = newcomers.welcomed(weights, content, data.target.is_buying)
        new = weights.nodes["ranker_new"] > 0
        self._inputs = Inputs(
            [each for route in ROUTES for each in route.signals(weights, content)],
            trend(weights) * ~new,
            new,
        )
        self._scorer, self._kinds = (
            Scorer.of(numbers, self._inputs.columns, self._inputs.stride),
            kinds_of(self._inputs),
        )
        self._inputs.favour(self._scorer.direct)
        worths = EventWorths(
            data.target.aims, numbers["ranker_events"].astype(np.int32), numbers["ranker_worths"]
        )
        ordered, timed = map(bool, numbers["ranker_knows"])
        self._reader = Reader(worths, ordered, timed, timed, numbers["ranker_clock"], self._inputs.traits)
        self._similar, self._companions = weights.edges["SIMILAR_TO"], companions(weights, content)
        self._settings, self._trust_in_filing = settings, content.trust_in_filing
        in_turn = ordered and "BOUGHT_WITH" not in weights.edges
        self._leaders = settings.leaders or (_LEADERS if in_turn else _LEADERS_WITHOUT_ORDER)
        self._idle: list[_Tools] = []
        """Those that no thread is using. One that met an error may not be clean, and never comes back."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def _engine(self, wanted: int) -> Engine:
        return Engine.of(self._reader, self._inputs, self._scorer, self._leaders, wanted)

    def _borrowed(self) -> _Tools:
        try:
            return self._idle.pop()
        except IndexError:
            tracer = Tracer.of(self._inputs, self._scorer, self._leaders)
            traced = [each.ravel().data for each in (tracer.kinds, tracer.amounts, tracer.vias)]
            return _Tools(pinned(self._engine(max(self._settings.candidates, _ROOM))), pinned(tracer), traced)

    def _asked(self, query: Query) -> Asked:
        rows = query.history if self._settings.time else query.history.without_times()
        return rows.columns, query.barred, query.times, query.live

    def _examples(
        self, rows: Interactions, moments: Moments, bars: Mask, among: Mask | None
    ) -> list[Examples]:
        """With `among`, the candidates are those items, found and described by their content alone."""
        shared = self, rows, moments, bars, among
        with here():
            return list(map_blocks(_example_block, len(moments.stops), 8 * _BLOCK, *shared, label="Examples"))

    def rank(self, query: Query, allowed: Mask, n: int) -> Ranking:
        count, size = len(query.times), _BLOCK * _ROOM // max(_ROOM, 2 * n) or 1
        if count <= size:
            return _rank_block(0, count, self, query, allowed, n)
        return Ranking.stacked(
            list(map_blocks(_rank_block, count, size, self, query, allowed, n, label="Recommending"))
        )

    def explain(self, query: Query, items: Ints) -> list[Terms]:
        tools, terms = self._borrowed(), list[tuple[str, float, int]]()
        for at in range(0, len(items), LANES):
            some = items[at : at + LANES]
            if not (tools.query is query and trace(tools.engine, tools.tracer, some)):
                engine.describe(tools.engine, self._asked(query), some)
                tools.query = query
                trace(tools.engine, tools.tracer, some)
            kinds, amounts, vias = [each[: len(some) * LEADING].tolist() for each in tools.traced]
            terms += zip(map(self._kinds.__getitem__, kinds), amounts, vias, strict=True)
        self._idle.append(tools)
        return [
            own if own[-1][1] else [term for term in own if term[1]]
            for own in batched(terms, LEADING, strict=True)
        ]

    def similar(self, item: int) -> tuple[Ints, Floats]:
        """Its `SIMILAR_TO` edges and, below all of those, the other items that go with it."""
        edges, companions = self._similar_edges(item), self._companions[[item]]
        weights, others = edges.properties["weight"], ~np.isin(companions.indices, edges.targets)
        below = companions.data[others] / companions.data.max(initial=1e-9) * weights.min(initial=1) / 2
        return np.append(edges.targets, companions.indices[others]), np.append(weights, below)

    def _similar_edges(self, item: int) -> Edges:
        """An item of a long tail has none stored, and gets the main holders of its words and categories."""
        if len((stored := self._similar.leaving(item)).targets):
            return stored
        others, weights = self._inputs.network.holding_terms_of(item)
        kept = best(weights, np.flatnonzero(others != item), KEPT)
        return Edges.of(np.full(len(kept), item), others[kept], weight=weights[kept])

    def likeness(self, item: int, other: int) -> str:
        edges = self._similar_edges(item)
        text, jaccard = (
            edges.properties.get(part, np.zeros(len(edges.targets)))[edges.targets == other].sum()
            for part in ("text", "jaccard")
        )
        return "text" if text > jaccard * self._trust_in_filing else "similar"


def _clock(rows: Interactions, settings: RankerSettings) -> Floats:
    """Each row's time or, where none has one, the number of its session. Rows with neither are the oldest."""
    if np.isnan(rows.times).all():
        return rows.sessions * float(settings.time)
    return np.where(np.isnan(rows.times), np.nanmin(rows.times), rows.times)


@kernel
def _ages(clocks: Floats, quantiles: Floats) -> Floats:
    ages = np.empty(len(clocks), np.float32)
    for row in range(len(clocks)):
        ages[row] = age_at(quantiles, clocks[row])
    return ages


def _learn_routes(
    worths: EventWorths,
    content: Content,
    settings: RankerSettings,
    ordered: bool,
    buying: bool,
    rows: Interactions,
    earlier: Weights | None,
) -> Weights:
    seen, judged = np.bincount(rows.items, minlength=len(content)), worths.of(rows)
    rows = rows.where(judged.strengths > 0).shuffled(np.random.default_rng(0))
    strengths, loved, slots = worths.of(rows)
    clock = _clock(rows, settings)
    quantiles = np.quantile(clock if len(clock) else [0], np.linspace(0, 1, 1001))
    past = Past(
        content, rows, strengths, loved, slots == 0, _ages(clock, quantiles), seen, ordered, buying, earlier
    )
    knows = np.array([ordered, not np.isnan(rows.times).all()], np.float64)
    numbers = {"clock": quantiles, "knows": knows, "events": worths.events, "worths": worths.worths}
    weights = Weights({f"ranker_{name}": np.asarray(each, np.float64) for name, each in numbers.items()})
    with one_blas_thread():
        for route in ROUTES:
            weights |= route.learn(past)
    return weights


def _example_block(
    start: int,
    stop: int,
    model: DefaultRanker,
    rows: Interactions,
    moments: Moments,
    bars: Mask,
    among: Mask | None,
) -> Examples:
    inputs, wanted = model._inputs, model._settings.candidates
    own, columns = model._engine(wanted), range(len(inputs.columns))
    own, allowed = own._replace(reader=own.reader._replace(clocked=True)), np.ones(len(own.marks), bool)
    if among is not None:
        own = own._replace(
            network=own.network.by_content_alone(), layout=own.layout._replace(is_untaken=among)
        )
        allowed, columns = among, inputs.untaken
    asked = model._asked(moments.query(rows, slice(start, stop), bars))
    return gather(own, asked, moments.truth[start:stop], allowed, wanted, columns, start)


def _rank_block(start: int, stop: int, model: DefaultRanker, query: Query, allowed: Mask, n: int) -> Ranking:
    tools, wanted = model._borrowed(), max(model._settings.candidates, 2 * n)
    ranking = Ranking(np.empty((stop - start, n), np.int32), np.empty((stop - start, n), np.float32))
    own, query = tools.engine if 2 * n <= _ROOM else pinned(model._engine(wanted)), query.between(start, stop)
    engine.rank(own, model._asked(query), allowed, wanted, *ranking)
    tools.query = query if own is tools.engine else None
    model._idle.append(tools)
    return ranking
