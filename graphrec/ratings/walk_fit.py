"""Fits the default top-N model. Each user's last rows are held back to learn how much each route counts."""

from dataclasses import replace

import numpy as np

from graphrec.compute.blocks import map_blocks
from graphrec.data.arrays import Edges, Floats, Ints, Mask, Weights, distinct
from graphrec.ratings import walk_vectors
from graphrec.ratings.attribute_edges import attribute_edges
from graphrec.ratings.data import Histories, Structure
from graphrec.ratings.scale import rating_scale
from graphrec.ratings.sequence_edges import sequence_edges
from graphrec.ratings.taste_edges import taste_edges
from graphrec.ratings.walk import LIKENESS, WalkSettings, routes
from graphrec.ratings.walk_blend import learned_blend
from graphrec.ratings.walk_score import CHANNELS, SPANS, Routes, pulls, scores, worth

_USUAL = {
    "sequence": {"root": 0.05, "short": 0.2, "long": 0.1, "sitting": 0.2},
    "taste": {"mean": 0.2, "root": 0.3, "long": 0.0},
    "jaccard": {"mean": 0.0, "root": 0.3, "short": 0.2, "long": 0.1},
    "repeat": {"root": 1.0, "long": 0.5},
    "recent": {"root": 0.0, "short": 0.05, "long": 0.15, "sitting": 0.3},
    "lasting": {"mean": 1.2, "root": 0.1},
}
"""The spans that each route may use, and their weights for a taken item where validation data say nothing."""

_USUAL_PRIOR = np.array([0.1, 0.0, 0.6])
_LEAST = {("root", 0, "jaccard"): 0.05, ("mean", 1, "jaccard"): 0.5, ("mean", 1, "lasting"): 0.4}
"""New items are reached through attributes alone, and a dislike must count, whatever the data say."""

_HELD_ROWS, _HELD_USERS, _CANDIDATES = 5, 2000, 200


def fit(histories: Histories, structure: Structure, settings: WalkSettings) -> Weights:
    count, scale = structure.item_count, rating_scale(histories.ratings)
    order = np.argsort(histories.users + np.random.default_rng(0).random(len(histories.items)) / 2)
    if not settings.time or _order_says_nothing(histories, order):
        settings = replace(settings, time=False)
        histories = histories.rows(order, histories.starts)
    terms = [
        (
            SPANS.index(span),
            part,
            CHANNELS.index(channel),
            0.0 if part else usual,
            _LEAST.get((span, part, channel), 0.0),
        )
        for channel, spans in _USUAL.items()
        for span, usual in spans.items()
        for part in range(1 + (scale[2] > scale[0]))
        if (settings.time or (span in SPANS[:2] and channel not in ("sequence", "recent")))
        and (settings.hierarchy or channel != "jaccard")
    ]
    *places, usual, least = (np.array(column) for column in zip(*terms, strict=True))
    blends = np.zeros((len(terms), len(SPANS), 2, len(CHANNELS)))
    blends[np.arange(len(terms)), *places] = 1
    weights = np.concatenate((np.maximum(usual, least), _USUAL_PRIOR))
    floors = np.append(least, [-np.inf, 0, 0])

    popularity = np.bincount(histories.items, minlength=count)
    alike = attribute_edges(structure, popularity) if settings.hierarchy else Edges.none("weight")
    held = _held_out(histories)
    train, vectors = histories.where(~held), None
    if settings.dimensions and len(train.items) >= walk_vectors.FEWEST_ROWS:
        vectors = walk_vectors.Vectors(_first_takes(train), count, settings.dimensions, scale, settings.time)
    if held.any():
        edges, nodes, priors = _parts(train, alike, vectors, 1, settings, count)
        asking = np.flatnonzero(np.bincount(histories.users[held]))
        shared = (
            routes([edges], nodes, count),
            priors,
            scale,
            blends,
            train.of(asking),
            histories.where(held).of(asking),
        )
        start, groups = weights, np.append(places[2], [-1, -2, -1])
        # Candidates are the best under the weights so far, so a first pass finds better ones for the second.
        for users in (len(asking) // 3 + 1, len(asking)):
            cases = map_blocks(_cases, users, 64, *shared, weights)
            values, answers = map(np.concatenate, zip(*cases, strict=True))
            weights = np.maximum(learned_blend(values, answers, start, floors, groups), floors)

    edges, nodes, priors = _parts(histories, alike, vectors, 0.25 if held.any() else 1, settings, count)
    edges.properties["weight"] = np.sum(
        [share * edges.properties[name] for name, share in LIKENESS.items()], axis=0
    )
    prior = weights[len(terms) :] @ priors
    return Weights(
        numbers={"walk_scale": scale, "walk_blend": np.tensordot(weights[: len(terms)], blends, 1)},
        nodes=nodes | {"walk_popularity": (prior - prior.min()).astype(np.float32)},
        edges={"SIMILAR_TO": edges},
    )


def _order_says_nothing(histories: Histories, shuffle: Ints) -> bool:
    """Whether there is plenty of data, and steps from item to item recur no more often than after a shuffle."""
    within = np.diff(histories.users) == 0
    actual, chance = (
        within.sum() - len(distinct((items[:-1].astype(np.int64) << 32 | items[1:])[within]))
        for items in (histories.items, histories.items[shuffle])
    )
    return bool(chance > 200 and actual < 1.02 * chance + 3 * chance**0.5)


def _held_out(histories: Histories) -> Mask:
    """The last few rows, and at most a third, of some users' histories."""
    lengths = np.diff(histories.starts)
    rows = np.where(lengths > 1, (lengths // 3).clip(1, _HELD_ROWS), 0)
    able = np.flatnonzero(rows)
    rows[np.random.default_rng(0).permutation(able)[_HELD_USERS:]] = 0
    return np.asarray(np.arange(len(histories.items)) >= np.repeat(histories.starts[1:] - rows, lengths))


def _first_takes(histories: Histories) -> Histories:
    if not np.isnan(histories.ratings).any():
        return histories
    firsts = np.unique(histories.users.astype(np.int64) << 32 | histories.items, return_index=True)[1]
    return histories.where(np.bincount(firsts, minlength=len(histories.items)) > 0)


def _parts(
    histories: Histories,
    alike: Edges,
    vectors: walk_vectors.Vectors | None,
    effort: float,
    settings: WalkSettings,
    count: int,
) -> tuple[Edges, dict[str, Floats], Floats]:
    """The edges, the node properties, and three measures of an item's appeal to anyone."""
    firsts = _first_takes(histories)
    takes, takers = (np.bincount(each.items, minlength=count) for each in (histories, firsts))
    edges = Edges.merged(
        sequence=sequence_edges(histories, count, settings.neighbours)
        if settings.time
        else Edges.none("weight"),
        taste=taste_edges(firsts, settings.neighbours),
        jaccard=alike,
    )
    nodes = {"walk_repeat": (4 * (takes - takers) / (takes + 2)).astype(np.float32)}
    if vectors:
        vectors.train(firsts, effort)
        nodes |= vectors.nodes()
    loved = np.bincount(firsts.items, worth(firsts.ratings, rating_scale(firsts.ratings)), count)
    appeal = (
        np.log1p(takers),
        np.log((loved + 5) / (takers + 5)),
        vectors.biases() if vectors else np.zeros(count),
    )
    return edges, nodes, np.array(appeal, np.float32)


def _cases(
    start: int,
    stop: int,
    routes: Routes,
    priors: Floats,
    scale: Floats,
    blends: Floats,
    known: Histories,
    held: Histories,
    usual: Floats,
) -> tuple[Floats, Floats]:
    """Users by candidates by terms; and each candidate's worth if it was taken next, or NaN if it could not be."""
    known, held = known.between(start, stop), held.between(start, stop)

    def table(prior: Floats, blend: Floats) -> Floats:
        return scores(routes, prior.astype(np.float32), known.starts, known.items, pulls(known, scale, blend))

    first = table(usual[len(blends) :] @ priors, np.tensordot(usual[: len(blends)], blends, 1))
    answers = np.zeros(first.shape, np.float32)
    if not routes.weights[slice(*routes.starts[CHANNELS.index("repeat"), [0, -1]])].size:
        first[known.users, known.items], answers[known.users, known.items] = -np.inf, np.nan
    answers[held.users, held.items] = worth(held.ratings, scale)
    size = min(_CANDIDATES, first.shape[1])
    candidates = np.argpartition(-first, size - 1, axis=1)[:, :size]
    columns = [np.take_along_axis(table(0 * priors[0], blend), candidates, 1) for blend in blends]
    return np.stack([*columns, *priors[:, candidates]], axis=2), np.take_along_axis(answers, candidates, 1)
