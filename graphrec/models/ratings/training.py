"""Fits the default rating model: item vectors by marginal likelihood, and the rest on a validation slice."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np

from graphrec.compute import sparse
from graphrec.compute.adjusted_cosine import centre, most_similar
from graphrec.compute.blocks import map_blocks
from graphrec.data.arrays import Edges, Floats, Ints
from graphrec.data.catalogue import Catalogue
from graphrec.data.interactions import Interactions
from graphrec.data.weights import Weights
from graphrec.errors import InputError
from graphrec.models.ratings.prior import prior
from graphrec.models.ratings.process import PARTS, Covariance, Neighbours, in_time_order, terms
from graphrec.models.ratings.solver import Solution
from graphrec.routes.content import Content, memberships
from graphrec.routes.sequence import following
from graphrec.routes.signals import in_units
from graphrec.routes.similarity import by_content

_MOODS = np.array([0.04, 0.04, 0.03, 0.03])
_NOISE_SHARE = 0.8
"""Of the error on validation data. The rest of it is doubt about tastes."""
_BLEND = np.array([0.3, 0.04, 0.04])
"""The coefficients of the edges' parts, until validation data say otherwise."""

_WIDE = 12
"""The usual prior suits films, where taste is a small part of a rating. Another has this many times its variance."""
_CLEARLY = 0.9
"""The wide prior must cut the squared error to this share, since a small validation slice can flatter it."""
_TRIED_WIDE = range(400, 50_000)
"""Fewer ratings cannot tell the two priors apart, and more outweigh either."""
_MOST_ROUNDS = 14
_LAST_ROUNDS = 3
_HELD_SHARE, _HELD_MOST = 0.08, 40_000
_RESIDUAL_EDGES, _SEQUENCE_EDGES, _JACCARD_EDGES = 15, 10, 5


@dataclass(frozen=True)
class RatingSettings:
    """What the build may use. Everything else is fitted, or chosen on a validation slice."""

    rank: int = 47
    """The length of an item's vector. With its baseline, a multiple of 8 is quickest."""
    hierarchy: bool = True
    """Whether categories and attributes count."""
    time: bool = True
    """Whether times and the order of a history count."""

    def __post_init__(self) -> None:
        if not 1 <= self.rank <= 255:
            raise InputError(f"rank must be a whole number from 1 to 255, not {self.rank!r}.")


def fit(histories: Interactions, catalogue: Catalogue, settings: RatingSettings) -> Weights:
    given = histories.ratings.astype(np.float64)
    scale = np.array([given.mean(), given.std() or 1, given.min(), given.max()])
    rated, count = in_time_order(histories, scale), len(catalogue)
    held = np.random.default_rng(0).random(len(given)) < min(_HELD_SHARE, _HELD_MOST / len(given))
    held[0] = False
    train, validation = rated.where(~held), rated.where(held)
    believed = prior(rated, catalogue, settings.hierarchy, settings.rank)
    model = (learner := _Learner(*believed, 1)).first(settings.time)
    blend = _BLEND
    if held.any():
        error, model = _validated(model, learner, train, validation)
        if len(given) in _TRIED_WIDE:
            # Its descriptions come without the held ratings, which so much freedom would let it recall.
            wide = _Learner(*prior(train, catalogue, settings.hierarchy, settings.rank), _WIDE)
            other, fitted = _validated(wide.first(settings.time), wide, train, validation)
            if other < _CLEARLY * error:
                model, learner = fitted, wide
        found = _held_terms(model, _edges(model, train, catalogue, settings), train, validation)
        parts, rest = found[:, -len(PARTS) :], found[:, : -len(PARTS)].sum(axis=1)
        blend = (blend * (1 + _ridge(parts * blend, validation.ratings - rest - parts @ blend, 3))).clip(
            min=0
        )
    *_, model = islice(learner.rounds(model, rated), _LAST_ROUNDS)

    counts, edges = np.bincount(rated.items, minlength=count), _edges(model, rated, catalogue, settings)
    edges.properties["weight"] = np.stack([edges.properties[name] for name in PARTS], 1) @ blend.astype(
        np.float32
    )
    typical = np.average(model.table, 0, counts / (counts + 20))
    numbers = {
        "scale": scale,
        "blend": blend,
        "typical": typical,
        "choices": model.choices,
        "moods": model.moods,
    }
    numbers = {f"rating_{name}": each for name, each in numbers.items()} | {
        "rating_noise": np.array(model.noise)
    }
    described = settings.hierarchy and len(catalogue.features.edges.sources)
    return Weights(
        numbers=numbers,
        nodes={"rating_vector": np.where(counts[:, None] > 0, model.table, np.nan)},
        features={"rating_effect": _effects(model.table - typical, counts, catalogue)} if described else {},
        edges={"COVARIES_WITH": edges},
    )


class _Learner:
    """Newton steps on the items' rows, under a prior that regresses each row on the item's description."""

    def __init__(self, descriptions: Floats, start: Floats, spread: float) -> None:
        start = np.column_stack((start[:, :-1] * spread**0.5, start[:, -1]))
        self.start = start.astype(np.float32)
        self._descriptions, self._spread = descriptions, spread
        self._centre = np.column_stack((start[:, :-1], np.zeros(len(start))))
        self._last: tuple[Floats, Floats] | None = None

    def first(self, timed: bool) -> Covariance:
        width = self.start.shape[1]
        return Covariance(self.start, np.zeros((width, width - 1), np.float32), _MOODS * timed, 0.47)

    def rounds(self, model: Covariance, rated: Interactions) -> Iterator[Covariance]:
        self._last = None
        while True:
            yield (model := self.step(model, rated))

    def step(self, model: Covariance, rated: Interactions) -> Covariance:
        solution, counts = (
            _solved(model, rated, learn=True),
            np.bincount(rated.items, minlength=len(self.start)),
        )
        table = self._mixed(model.table, self._newton(model, solution, counts), counts).astype(np.float32)
        chosen = model.chosen(rated).astype(np.float64)
        trust = (np.diff(rated.starts) > 0) / solution.tastes[:, -1].clip(min=0.3)
        spread = (model.table.T * (counts / counts.sum())) @ model.table
        gram = (chosen.T * trust) @ chosen + spread * 30 + 1e-3 * np.eye(len(spread))
        choices = np.linalg.solve(gram, (chosen.T * trust) @ solution.tastes[:, :-1])
        return model._replace(table=table, choices=choices.astype(np.float32))

    def _newton(self, model: Covariance, solution: Solution, counts: Ints) -> Floats:
        """Along the vectors' principal axes the curvature is near diagonal, so each axis is its own ridge."""
        vectors, axes = model.table[:, :-1].astype(np.float64), np.eye(model.table.shape[1])
        strengths, axes[:-1, :-1] = np.linalg.eigh((vectors.T * counts) @ vectors / counts.sum())
        moments = (
            np.diag(axes.T @ solution.moments @ axes) / counts.sum() / (model.noise + model.moods.sum() / 2)
        )
        curvature = counts[:, None] * moments
        # An item may leave its regression further along strong axes, and further the better it is known.
        freedom = np.outer(counts / (counts + 15), 0.02 * self._spread * np.sqrt(strengths.clip(1e-6, 0.03)))
        freedom = np.column_stack((freedom, np.full(len(counts), 0.06)))
        pulls = ((model.table - self._centre) @ axes * curvature + solution.gradients @ axes) / (
            1 + curvature * freedom
        )
        trusts = curvature / (1 + curvature * freedom)
        described, fitted = self._descriptions.astype(np.float32), np.empty_like(pulls)
        for axis, penalty in enumerate([1500 / self._spread] * len(strengths) + [50]):
            weighted = described * np.sqrt(trusts[:, axis, None], dtype=np.float32)
            gram = weighted.T @ weighted + penalty * np.eye(described.shape[1])
            fitted[:, axis] = self._descriptions @ np.linalg.solve(gram, pulls[:, axis] @ self._descriptions)
        return np.asarray(self._centre + (fitted + freedom * (pulls - trusts * fitted)) @ axes.T)

    def _mixed(self, table: Floats, aim: Floats, counts: Ints) -> Floats:
        """Anderson mixing: it damps a step that swings back, and lengthens one that creeps."""
        last, self._last = self._last, (aim, aim - table)
        if last is None:
            return table + 0.7 * (aim - table)
        change = aim - table - last[1]
        share = (counts @ ((aim - table) * change)).sum() / ((counts @ change**2).sum() + 1e-12)
        return np.asarray(aim - np.clip(share, -0.5, 0.9) * (aim - last[0]))


def _validated(
    model: Covariance, learner: _Learner, train: Interactions, validation: Interactions
) -> tuple[float, Covariance]:
    """Take steps while they help. After each, the moods and the noise are set from the errors, whose least is told."""
    best, lowest, idle = model, np.inf, 0
    for _ in range(_MOST_ROUNDS):
        model = learner.step(model, train)
        found = _held_terms(model, Edges.none(*PARTS), train, validation)
        errors = validation.ratings - found.sum(axis=1)
        error = float((errors @ errors + 0.6 * 50) / (len(errors) + 50))
        # Under the right variances, what the moods add is uncorrelated with the errors.
        growth = 1 + _ridge(found[:, 1 : 1 + len(_MOODS)], errors, 10)
        model = model._replace(
            moods=(model.moods * growth.clip(0.5, 1.5)).clip(max=1), noise=max(_NOISE_SHARE * error, 0.02)
        )
        idle = 0 if error < lowest * 0.9997 else idle + 1
        if error < lowest:
            best, lowest = model, error
        if idle == 2:
            break
    return lowest, best


def _ridge(inputs: Floats, outputs: Floats, penalty: float) -> Floats:
    inputs = inputs.astype(np.float64)
    return np.linalg.solve(inputs.T @ inputs + penalty * np.eye(inputs.shape[1]), inputs.T @ outputs)


def _held_terms(model: Covariance, edges: Edges, train: Interactions, validation: Interactions) -> Floats:
    neighbours = Neighbours.of(edges, len(model.table))
    return terms(model, neighbours, train, validation.people, validation.items, validation.times)


def _solved(model: Covariance, rated: Interactions, learn: bool) -> Solution:
    size = max(128, len(rated) // 32 + 1)
    blocks = list(map_blocks(_solved_block, len(rated), size, model, rated, learn, label="Rating model"))
    tastes, weights, gradients, moments, _ = zip(*blocks, strict=True)
    return Solution(
        np.concatenate(tastes),
        np.concatenate(weights),
        reduce(np.add, gradients),
        reduce(np.add, moments),
        np.zeros(0),
    )


def _solved_block(start: int, stop: int, model: Covariance, rated: Interactions, learn: bool) -> Solution:
    return model.solved(rated.between(start, stop), learn)._replace(fades=np.zeros(0))


def _edges(model: Covariance, rated: Interactions, catalogue: Catalogue, settings: RatingSettings) -> Edges:
    """What the vectors miss: items whose errors go together, that are rated in turn, or that share attributes."""
    count, nothing = len(catalogue), Edges.none("weight")
    counts = np.bincount(rated.items, minlength=count)
    alike = most_similar(
        centre(rated, _solved(model, rated, learn=False).weights, count), _RESIDUAL_EDGES, 400
    )
    sources, places = np.nonzero((alike.picks >= 0) & (alike.scores > 0.01))
    return Edges.merged(
        residual=Edges.of(sources, alike.picks[sources, places], weight=alike.scores[sources, places]),
        sequence=_in_turn(rated, counts) if settings.time else nothing,
        jaccard=_alike(catalogue, counts) if settings.hierarchy else nothing,
    )


def _in_turn(rated: Interactions, counts: Ints) -> Edges:
    """To the items rated soon after each, and more weakly to those rated just before, with the popular marked down."""
    rows = rated.shuffled(np.random.default_rng(0))
    edges = following(rows, np.ones(len(rows.items), np.float32), len(counts), 3 * _SEQUENCE_EDGES)
    soon = sparse.along(edges, edges.properties["soon"], len(counts))
    both = sparse.scaled((soon + 0.3 * soon.T).tocsr(), (counts + 5) ** -0.5, (counts + 5) ** -0.4)
    return sparse.as_edges(in_units(sparse.strongest(both, _SEQUENCE_EDGES)))


def _alike(catalogue: Catalogue, counts: Ints) -> Edges:
    """Both ways between each item and the few that share the most with it."""
    edges = by_content(Content(catalogue, text=False), np.arange(len(counts)), counts.astype(np.float32))
    best = sparse.strongest(
        sparse.along(edges, edges.properties.get("jaccard", 0), len(counts)), _JACCARD_EDGES
    )
    return sparse.as_edges(best.maximum(best.T).tocsr())


def _effects(rows: Floats, counts: Ints, catalogue: Catalogue) -> Floats:
    """What each feature adds to an item's row, by ridge regression: for items that nobody has rated."""
    held, trust = memberships(catalogue), counts / (counts + 20)
    penalty = 4 + 0.5 * float(held.sum(axis=1).mean())
    steps = 1 / (held.T @ (trust * held.sum(axis=1)) + penalty)
    effects = before = np.zeros((held.shape[1], rows.shape[1]))
    for _ in range(30):
        ahead = effects + 0.8 * (effects - before)
        slope = held.T @ (trust[:, None] * (rows - held @ ahead)) - penalty * ahead
        effects, before = ahead + steps[:, None] * slope, effects
    return np.where((held.T @ np.sign(counts))[:, None] > 1, effects, np.nan)
