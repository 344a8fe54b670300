"""Learns the routes and the scorer, and answers from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphrec.compute.blocks import map_blocks, one_blas_thread
from graphrec.data.arrays import Floats, Ints, Mask, distinct, taken
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution, Query, Ranking
from graphrec.data.weights import Weights
from graphrec.errors import InputError
from graphrec.models.contract import Ranker
from graphrec.models.ranker import candidates, history, newcomers, training
from graphrec.models.ranker.candidates import Candidates, Scratch
from graphrec.models.ranker.explanation import contributions
from graphrec.models.ranker.history import EventWorths, Sources
from graphrec.models.ranker.holdout import Holdout, Moments
from graphrec.models.ranker.inputs import Inputs
from graphrec.models.ranker.lessons import STAND_INS, Lessons
from graphrec.models.ranker.scorer import Scorer
from graphrec.routes import ROUTES
from graphrec.routes.content import Content
from graphrec.routes.cooccurrence import companions
from graphrec.routes.past import Past
from graphrec.routes.popularity import trend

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
_BLOCK = 256


@dataclass(frozen=True)
class RankerSettings:
    """What a build may use. Everything else is learned."""

    candidates: int = 128
    """New items scored for a list, unless it is longer than half of this."""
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
        for name, least, most in (("candidates", 10, 1000), ("neighbours", 0, 1000), ("dimensions", 0, 512)):
            if not least <= getattr(self, name) <= most:
                raise InputError(
                    f"{name} must be a whole number from {least} to {most}, not {getattr(self, name)}."
                )

    def content(self, data: Dataset) -> Content:
        neighbours = self.neighbours or int(np.clip(_EDGES // max(len(data.catalogue), 1), 24, 48))
        return Content(data.catalogue, self.text, self.hierarchy, self.links, neighbours, self.dimensions)


class DefaultRanker(Ranker):
    """Scores are logits: an item that scores 1 more than another is e times as likely to be taken next."""

    Settings, name, prefix, in_logits = RankerSettings, "ranker", "ranker_", True
    edge_types = ("SIMILAR_TO", "LEADS_TO", "VISITED_WITH", "CHOSEN_WITH", "BOUGHT_WITH", "REFERS_TO")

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
        lessons, earlier = Lessons(), None
        for fold in reversed(range(folds)):
            rows = rows.shuffled(random, last=data.target.hit_by(rows))
            holdout = Holdout(rows, worths.judge(rows), _clock(rows, settings), ordered)
            hidden, moments = holdout.fold(fold, _MOMENTS // folds, len(content), random)
            earlier = _learn_routes(rows.where(~hidden), worths, content, settings, ordered, None)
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
        numbers = lessons.learned()
        return _learn_routes(rows, worths, content, settings, ordered, earlier) | Weights(numbers)

    def __init__(
        self, weights: Weights, data: Dataset, settings: RankerSettings, content: Content | None = None
    ) -> None:
        content, numbers = content or settings.content(data), weights.numbers
        weights = newcomers.welcomed(weights, content)
        self._inputs = Inputs(
            [each for route in ROUTES for each in route.signals(weights, content)],
            trend(weights),
            weights.nodes["ranker_new"] > 0,
        )
        self._scorer = Scorer.of(numbers, self._inputs.columns)
        self._inputs.favour(self._scorer.direct)
        self._worths = EventWorths(
            data.target, numbers["ranker_events"].astype(np.int32), numbers["ranker_worths"]
        )
        self._quantiles, (self._ordered, self._timed) = (
            numbers["ranker_clock"],
            map(bool, numbers["ranker_knows"]),
        )
        self._similar, self._companions = weights.edges["SIMILAR_TO"], companions(weights, content)
        self._settings, self._idle, self._trust_in_filing = settings, list[Scratch](), content.trust_in_filing

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    @contextmanager
    def _scratch(self) -> Iterator[Scratch]:
        """One that no other thread is using. After an error it may not be all zeros, and is dropped."""
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = Scratch.of(self._inputs.network)
        yield scratch
        self._idle.append(scratch)

    def _read(
        self, query: Query, scratch: Scratch, clocks: Floats | None = None
    ) -> tuple[Sources, Floats, Floats]:
        """The sources, the situations, and how long before the build's latest row each list is wanted."""
        latest = self._quantiles[-1]
        if not self._settings.time:
            query = replace(query, history=query.history.without_times())
        query = replace(
            query,
            times=np.where(np.isnan(query.times), latest, query.times)
            if self._timed
            else query.times * np.nan,
        )
        clocks = query.times if self._timed else np.full(len(query), latest) if clocks is None else clocks
        judged = self._worths.judge(query.history)
        sources, situations = history.read(query, judged, self._ordered, self._inputs.traits, scratch.marks)
        return sources, situations, _ages(clocks, self._quantiles).astype(np.float32)

    def _find(self, sources: Sources, allowed: Mask, n: int, scratch: Scratch) -> Candidates:
        return candidates.find(
            self._inputs.network, sources, allowed, max(self._settings.candidates, 2 * n), scratch
        )

    def _examples(
        self, rows: Interactions, moments: Moments, bars: Mask, among: Mask | None
    ) -> list[training.Examples]:
        """With `among`, the candidates are those items, found and described by their content alone."""
        count = len(moments.stops)
        return list(
            map_blocks(_example_block, count, _BLOCK, self, rows, moments, bars, among, label="Examples")
        )

    def rank(self, query: Query, allowed: Mask, n: int) -> Ranking:
        size = max(_BLOCK * self._settings.candidates // max(self._settings.candidates, 2 * n), 1)
        blocks = map_blocks(_rank_block, len(query), size, self, query, allowed, n, label="Recommending")
        return Ranking.stacked(list(blocks))

    def explain(self, query: Query, items: Ints) -> list[list[Contribution]]:
        allowed = np.zeros(len(self._inputs.traits), bool)
        allowed[items] = True
        with self._scratch() as scratch:
            sources, situations, ages = self._read(query, scratch)
            found = self._find(sources, allowed, len(items), scratch)
            table = self._inputs.table(sources, found, situations, ages, scratch)
            more = self._inputs.for_baskets(query.baskets, found, table)
            explained = contributions(self._inputs, self._scorer, sources, found, table, more, scratch)
        by_item = dict(zip(found.items.tolist(), explained, strict=True))
        return [by_item.get(item, []) for item in items.tolist()]

    def similar(self, item: int) -> tuple[Ints, Floats]:
        """Its `SIMILAR_TO` edges and, below all of those, the other items that go with it."""
        edges, companions = self._similar.leaving(item), self._companions[[item]]
        weights, others = edges.properties["weight"], ~np.isin(companions.indices, edges.targets)
        below = companions.data[others] / companions.data.max(initial=1e-9) * weights.min(initial=1) / 2
        return np.append(edges.targets, companions.indices[others]), np.append(weights, below)

    def likeness(self, item: int, other: int) -> str:
        edges = self._similar.leaving(item)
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


def _ages(clocks: Floats, quantiles: Floats) -> Floats:
    """The share of the rows that are newer."""
    return np.asarray(1 - np.interp(clocks, quantiles, np.linspace(0, 1, len(quantiles))))


def _learn_routes(
    rows: Interactions,
    worths: EventWorths,
    content: Content,
    settings: RankerSettings,
    ordered: bool,
    earlier: Weights | None,
) -> Weights:
    seen, judged = np.bincount(rows.items, minlength=len(content)), worths.judge(rows)
    rows = rows.where(judged.strengths > 0).shuffled(np.random.default_rng(0))
    strengths, loved, slots = worths.judge(rows)
    clock = _clock(rows, settings)
    quantiles = np.quantile(clock if len(clock) else [0], np.linspace(0, 1, 1001))
    past = Past(content, rows, strengths, loved, slots == 0, _ages(clock, quantiles), seen, ordered, earlier)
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
) -> training.Examples:
    query, network = moments.query(rows, slice(start, stop), bars), model._inputs.network
    if among is not None:
        network = network._replace(promises=0 * network.promises)
    allowed = np.ones(len(network.popular), bool) if among is None else among
    with model._scratch() as scratch:
        sources, situations, ages = model._read(query, scratch, query.times)
        found = candidates.find(network, sources, allowed, model._settings.candidates, scratch)
        found, examples = training.sampled(found, moments.truth[start:stop], np.random.default_rng(start))
        table = model._inputs.table(sources, found, situations, ages, scratch, among)
    return training.with_tables(examples, table if among is None else table[:, model._inputs.untaken])


def _rank_block(start: int, stop: int, model: DefaultRanker, query: Query, allowed: Mask, n: int) -> Ranking:
    with model._scratch() as scratch:
        sources, situations, ages = model._read(query := query.between(start, stop), scratch)
        found = model._find(sources, allowed, n, scratch)
        table = model._inputs.table(sources, found, situations, ages, scratch)
        return model._scorer.rank(found, table, n, model._inputs.for_baskets(query.baskets, found, table))
