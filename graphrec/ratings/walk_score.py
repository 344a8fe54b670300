"""The top-N score: how hard each item of a history pulls, and where its pull goes."""

from dataclasses import dataclass

import numpy as np

from graphrec.compute.kernels import empty_lists, kernel, offer
from graphrec.data.arrays import Floats, Ints, Mask, Ranking
from graphrec.ratings.data import Histories
from graphrec.ratings.scale import likings

EDGE_CHANNELS = ("sequence", "taste", "jaccard", "repeat")
CHANNELS = (*EDGE_CHANNELS, "recent", "lasting")
"""The routes from a history item to a candidate: four along edges and two through vectors."""

SPANS = ("mean", "root", "short", "long", "sitting")
"""Ways to share attention over a history. The first two ignore its order."""

RECENT_ROWS = 32
HISTORY_ROWS = 1000
"""Older rows are still never recommended again, but they do not pull."""

_DECAYS = np.exp(-np.arange(RECENT_ROWS)[:, None] / np.array([2.0, 8.0, 12.0]))
_SITTING_SECONDS = 60.0
_ROOM = 1 << 17
"""Scores held at once, few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Routes:
    """A model's edges and vectors, laid out for the kernels."""

    starts: Ints
    """Edge channels by items + 1: where each item's edges start."""
    targets: Ints
    weights: Floats
    departures: Floats
    """Vector channels by items by dimensions."""
    arrivals: Floats
    """Dimensions (a multiple of four) by the items in `reached`."""
    reached: Ints
    vectors: Floats
    """The arrivals again, as items by dimensions."""


def approval(ratings: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """How far each rating counts as taken, from 0 to 1, and as liked, from -1 to 1.

    Neither is positive for 2 stars of 5, or fewer.
    """
    liking = likings(ratings, scale).astype(np.float32)
    return np.minimum(np.maximum(1 + 3 * liking, 0), 1), liking


def worth(ratings: Floats, scale: Floats) -> Floats:
    """What it is worth to have recommended each row: 0.5 for having been taken, and up to 1 more if loved."""
    return np.asarray(0.5 + approval(ratings, scale)[1].clip(min=0))


def pulls(histories: Histories, scale: Floats, blend: Floats) -> Floats:
    """Rows by channels: each row's weight, under a blend of shape spans by (taken, loved) by channels."""
    out = np.zeros((len(histories.items), blend.shape[2]), np.float32)
    _pull(histories.starts, histories.times, *approval(histories.ratings, scale), blend, out)
    return out


def scores(routes: Routes, prior: Floats, starts: Ints, items: Ints, pull: Floats) -> Floats:
    """Users by items: the prior plus what arrives from the rows `starts[u]:starts[u + 1]`."""
    out = np.empty((len(starts) - 1, len(prior)), np.float32)
    out[:] = prior
    _follow_edges(starts, items, pull, routes.starts, routes.targets, routes.weights, out)
    profile = np.empty(len(routes.arrivals), np.float32)
    sums = np.empty(len(routes.reached), np.float32)
    _follow_vectors(
        starts, items, pull, routes.departures, routes.arrivals, routes.reached, profile, sums, out
    )
    return out


def arrivals(routes: Routes, sources: Ints, pull: Floats, items: Ints) -> Floats:
    """Channels by items by sources: the terms that `scores` adds up, for one history."""
    out, places = (
        np.zeros((len(CHANNELS), len(items), len(sources)), np.float32),
        np.zeros(len(routes.vectors), np.int32),
    )
    places[items] = np.arange(1, len(items) + 1)
    _edge_terms(sources, places, routes.starts, routes.targets, routes.weights, out)
    np.matmul(
        routes.vectors[items], routes.departures.take(sources, axis=1).mT, out=out[len(EDGE_CHANNELS) :]
    )
    out *= pull.T[:, None]
    return out


@kernel
def _edge_terms(
    sources: Ints, places: Ints, starts: Ints, targets: Ints, weights: Floats, out: Floats
) -> None:
    for channel in range(len(starts)):
        for row in range(len(sources)):
            for edge in range(
                np.uint64(starts[channel, sources[row]]), np.uint64(starts[channel, sources[row] + 1])
            ):
                place = places[np.uint32(targets[edge])]
                if place:
                    out[channel, place - 1, row] += weights[edge]


def best(routes: Routes, prior: Floats, histories: Histories, pull: Floats, n: int, repeats: bool) -> Ranking:
    """Each user's top n. An item whose prior is minus infinity is never picked."""
    picks, values = empty_lists(len(histories), n)
    step = _ROOM // max(len(prior), 1) + 1
    for at in range(0, len(histories) if n else 0, step):
        starts = histories.starts[at : at + step + 1]
        table = scores(routes, prior, starts, histories.items, pull)
        _select(starts, histories.items, table, repeats, picks[at:], values[at:])
    return Ranking(picks, values)


def only(prior: Floats, allowed: Mask) -> Floats:
    """The prior under which `best` picks allowed items alone."""
    return np.where(allowed, prior, np.float32(-np.inf))


@kernel
def _pull(starts: Ints, times: Floats, taken: Floats, loved: Floats, blend: Floats, out: Floats) -> None:
    for user in range(len(starts) - 1):
        last = starts[user + 1] - 1
        length = min(last + 1 - starts[user], HISTORY_ROWS)
        mean, root = 1 / (length + 3), 1 / np.sqrt(length + 3)
        for channel in range(out.shape[1]):
            for part in range(2):
                lasting = mean * blend[0, part, channel] + root * blend[1, part, channel]
                for back in range(length if lasting else min(length, RECENT_ROWS)):
                    row, share = last - back, lasting
                    if back < RECENT_ROWS:
                        gap = times[last] - times[row]
                        sitting = _SITTING_SECONDS / (_SITTING_SECONDS + gap) if gap > 0 else 1.0
                        share += _DECAYS[back, 0] * blend[2, part, channel]
                        share += _DECAYS[back, 1] * blend[3, part, channel]
                        share += _DECAYS[back, 2] * blend[4, part, channel] * sitting
                    out[row, channel] += share * (loved[row] if part else taken[row])


@kernel
def _follow_edges(
    starts: Ints, items: Ints, pull: Floats, edge_starts: Ints, targets: Ints, weights: Floats, out: Floats
) -> None:
    # Unsigned indexes spare numba its check for negative ones.
    for user in range(len(out)):
        for channel in range(len(edge_starts)):
            for row in range(starts[user], starts[user + 1]):
                share = pull[row, channel]
                if share:
                    first, end = edge_starts[channel, items[row]], edge_starts[channel, items[row] + 1]
                    for edge in range(np.uint64(first), np.uint64(end)):
                        out[user, np.uint32(targets[edge])] += share * weights[edge]


@kernel
def _follow_vectors(
    starts: Ints,
    items: Ints,
    pull: Floats,
    departures: Floats,
    arrivals: Floats,
    reached: Ints,
    profile: Floats,
    sums: Floats,
    out: Floats,
) -> None:
    # BLAS would round one user's scores differently alone and in a batch.
    first = pull.shape[1] - len(departures)
    for user in range(len(out)):
        moved = False
        for d in range(len(profile)):
            profile[d] = 0
        for row in range(starts[user], starts[user + 1]):
            for channel in range(len(departures)):
                share, item = pull[row, first + channel], items[row]
                if share:
                    moved = True
                    for d in range(len(profile)):
                        profile[d] += share * departures[channel, item, d]
        if not moved:
            continue
        for k in range(len(sums)):
            sums[k] = 0
        for four in range(len(profile) // 4):
            d = 4 * four
            p, q, r, s = profile[d], profile[d + 1], profile[d + 2], profile[d + 3]
            for k in range(len(sums)):
                sums[k] += (
                    p * arrivals[d, k]
                    + q * arrivals[d + 1, k]
                    + (r * arrivals[d + 2, k] + s * arrivals[d + 3, k])
                )
        for k in range(len(sums)):
            out[user, np.uint32(reached[k])] += sums[k]


@kernel
def _select(starts: Ints, items: Ints, table: Floats, repeats: bool, picks: Ints, values: Floats) -> None:
    for user in range(len(table)):
        if starts[user] == starts[user + 1]:
            continue
        if not repeats:
            for row in range(starts[user], starts[user + 1]):
                table[user, items[row]] = -np.inf
        own_picks, own_values = picks[user], values[user]
        floor = own_values[-1]
        for item in range(table.shape[1]):
            if table[user, item] > floor:
                offer(own_picks, own_values, item, table[user, item])
                floor = own_values[-1]
