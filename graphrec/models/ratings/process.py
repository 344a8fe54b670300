"""A user's Gaussian process over item vectors, moods and edges, and the terms of what it predicts.

docs/models/ratings.md has the formulas. Ratings are in standard deviations from their mean until the last step.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphrec.compute.blocks import map_blocks
from graphrec.compute.kernels import summing_kernel
from graphrec.data.arrays import Edges, Floats, Ints, offsets
from graphrec.data.interactions import Interactions
from graphrec.models.ratings.solver import MOOD_SECONDS, Solution, mood_filter, solve

PARTS = ("residual", "sequence", "jaccard")
"""The parts of a `COVARIES_WITH` edge."""

CROWDING = np.array([0, 1, 1], np.float32)
"""For each part, how far several neighbours in one history stand in for each other."""

_BRIEF_MOODS = 2
"""The others last hours or months, so most of a user's ratings share them."""
_BLOCK_USERS = 256


class Covariance(NamedTuple):
    """All that a user's solve needs."""

    table: Floats
    """Each item's vector, followed by its baseline."""
    choices: Floats
    """From the mean row of the items that a user chose to rate, to the taste that is expected of them."""
    moods: Floats
    noise: float

    def chosen(self, rated: Interactions) -> Floats:
        """Each user's mean row of `table`, drawn towards zero."""
        lengths = np.diff(rated.starts)
        shares = np.repeat(1 / (lengths + 5), lengths).astype(np.float32)
        means = sparse.csr_array((shares, rated.items, rated.starts), (len(rated), len(self.table)))
        return np.asarray(means @ self.table)

    def without_moods(self) -> Covariance:
        """For a prediction with no time. No mood can be placed then: the brief ones are noise, the rest taste."""
        return self._replace(moods=0 * self.moods, noise=self.noise + float(self.moods[:_BRIEF_MOODS].sum()))

    def solved(self, rated: Interactions, learn: bool = False) -> Solution:
        expected = np.einsum("uk,kj->uj", self.chosen(rated), self.choices)
        steps = mood_filter(rated.starts, rated.times, self.noise, self.moods)
        solution = solve(rated.starts, rated.items, rated.ratings, steps, self.table, expected, learn)
        solution.tastes[:, :-1] += expected
        return solution


class Neighbours(NamedTuple):
    starts: Ints
    targets: Ints
    parts: Floats

    @classmethod
    def of(cls, edges: Edges, item_count: int) -> Neighbours:
        parts = np.stack([edges.properties[name] for name in PARTS], axis=1)
        return cls(offsets(edges.sources, item_count), edges.targets, parts)


def terms(
    model: Covariance, neighbours: Neighbours, rated: Interactions, users: Ints, items: Ints, times: Floats
) -> Floats:
    """For each pair: the baseline plus taste, then what each mood adds, then each part of the edges."""
    order = np.argsort(users, kind="stable")
    asked = Interactions.plain(offsets(users, len(rated)), items[order], times=times[order])
    out = np.empty((len(order), 1 + len(MOOD_SECONDS) + len(PARTS)), np.float32)
    blocks = map_blocks(_terms, len(rated), _BLOCK_USERS, model, neighbours, rated, asked, label="Predicting")
    out[order] = np.concatenate(list(blocks))
    return out


def _terms(
    start: int, stop: int, model: Covariance, neighbours: Neighbours, rated: Interactions, asked: Interactions
) -> Floats:
    rated, asked = rated.between(start, stop), asked.between(start, stop)
    solution, users = model.solved(rated), asked.people
    solution.tastes[:, -1] = 1
    out = np.zeros((len(users), 1 + len(MOOD_SECONDS) + len(PARTS)), np.float32)
    out[:, 0] = np.einsum("pk,pk->p", model.table[asked.items], solution.tastes[users])
    sums = np.empty((2, len(rated.items), len(MOOD_SECONDS)), np.float32)
    own = rated.starts, rated.items, rated.times, solution.weights, solution.fades
    scratch = np.zeros(len(model.table), np.float32)
    _nearby(*own, asked.starts, asked.items, asked.times, *neighbours, sums, scratch, out)
    out[:, 1 : 1 + len(MOOD_SECONDS)] *= model.moods
    return out


@summing_kernel
def _nearby(
    starts: Ints,
    items: Ints,
    times: Floats,
    weights: Floats,
    fades: Floats,
    asked_starts: Ints,
    asked: Ints,
    asked_times: Floats,
    edge_starts: Ints,
    targets: Ints,
    parts: Floats,
    sums: Floats,
    by_item: Floats,
    out: Floats,
) -> None:
    """Sum the weights of the rows that are near each pair, in time and along edges."""
    for user in range(len(starts) - 1):
        first, end = starts[user], starts[user + 1]
        for row in range(first, end):
            back = first + end - 1 - row
            by_item[items[row]] = weights[row]
            for k in range(4):
                sums[0, row, k] = weights[row] + (fades[row, k] * sums[0, row - 1, k] if row > first else 0)
                sums[1, back, k] = weights[back] + (
                    fades[back + 1, k] * sums[1, back + 1, k] if row > first else 0
                )
        for pair in range(asked_starts[user], asked_starts[user + 1]):
            low, high, time = first, end, asked_times[pair]
            while low < high:
                middle = (low + high) // 2
                if times[middle] <= time:
                    low = middle + 1
                else:
                    high = middle
            for side in range(2):
                row = low - 1 + side
                gap = abs(time - times[row]) if first <= row < end else np.nan
                if gap >= 0:
                    for k in range(4):
                        out[pair, 1 + k] += np.exp(-gap / MOOD_SECONDS[k]) * sums[side, row, k]
            for k in range(3):
                total = crowd = np.float32(0)
                for edge in range(edge_starts[asked[pair]], edge_starts[asked[pair] + 1]):
                    weight = by_item[np.uint32(targets[edge])]
                    total += parts[edge, k] * weight
                    crowd += parts[edge, k] * np.float32(weight != 0)
                out[pair, 5 + k] = total / (1 + CROWDING[k] * crowd)
        for row in range(first, end):
            by_item[items[row]] = 0


def in_time_order(rated: Interactions, scale: Floats) -> Interactions:
    """Rated rows in standard units. Each user's go by time, and those with none come last."""
    if np.isnan(rated.times).any():
        rated = rated.rows(np.lexsort((rated.times, rated.people)), rated.starts)
    return replace(rated, ratings=(rated.ratings - np.float32(scale[0])) / np.float32(scale[1]))
