"""The default rating model: a Gaussian process for each user, over item vectors, moods and edges.

docs/models/ratings.md has the formulas. Ratings are in standard deviations from their mean until the last step.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphrec.compute.blocks import map_blocks
from graphrec.compute.kernels import summing_kernel
from graphrec.data.arrays import Contribution, Edges, Floats, Ints, Mask, Weights, offsets, spans
from graphrec.errors import InputError
from graphrec.models.ratings.solver import MOOD_SECONDS, Solution, mood_filter, solve
from graphrec.ratings.data import Histories, Structure

PARTS = ("residual", "sequence", "jaccard")
"""The parts of a `COVARIES_WITH` edge."""

CROWDING = np.array([0, 1, 1], np.float32)
"""For each part, how far several neighbours in one history stand in for each other."""

_BLOCK_USERS = 256


@dataclass(frozen=True)
class JointSettings:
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


class Covariance(NamedTuple):
    """All that a user's solve needs."""

    table: Floats
    """Each item's vector, followed by its baseline."""
    choices: Floats
    """From the mean row of the items that a user chose to rate, to the taste that is expected of them."""
    moods: Floats
    noise: float

    def chosen(self, rated: Histories) -> Floats:
        """Each user's mean row of `table`, drawn towards zero."""
        lengths = np.diff(rated.starts)
        shares = np.repeat(1 / (lengths + 5), lengths).astype(np.float32)
        matrix = sparse.csr_array((shares, rated.items, rated.starts), (len(rated), len(self.table)))
        return np.asarray(matrix @ self.table)

    def solved(self, rated: Histories, learn: bool = False) -> Solution:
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
    def of(cls, edges: Edges, item_count: int) -> "Neighbours":
        parts = np.stack([edges.properties[name] for name in PARTS], axis=1)
        return cls(offsets(edges.sources, item_count), edges.targets, parts)


def terms(
    model: Covariance, neighbours: Neighbours, rated: Histories, users: Ints, items: Ints, times: Floats
) -> Floats:
    """For each pair: the baseline plus taste, then what each mood adds, then each part of the edges."""
    order = np.argsort(users, kind="stable")
    asked = Histories(
        offsets(users, len(rated)), items[order], np.zeros(len(order), np.float32), times[order]
    )
    out = np.empty((len(order), 1 + len(MOOD_SECONDS) + len(PARTS)), np.float32)
    blocks = map_blocks(_terms, len(rated), _BLOCK_USERS, model, neighbours, rated, asked, label="Predicting")
    out[order] = np.concatenate(list(blocks))
    return out


def _terms(
    start: int, stop: int, model: Covariance, neighbours: Neighbours, rated: Histories, asked: Histories
) -> Floats:
    rated, asked = rated.between(start, stop), asked.between(start, stop)
    solution, users = model.solved(rated), asked.users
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


def memberships(structure: Structure) -> sparse.csr_array:
    """Items by features: 1 for an item's own, and for every category above them."""
    items, features = [structure.features.sources], [structure.features.targets]
    while len(items[-1]):
        above = structure.feature_parents[features[-1]]
        items.append(items[-1][above >= 0])
        features.append(above[above >= 0])
    ends = np.concatenate(items), np.concatenate(features)
    shape = structure.item_count, len(structure.feature_kinds)
    return sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), shape).sign()


def in_time_order(histories: Histories, scale: Floats) -> Histories:
    """The rated rows in standard units. Each user's go by time, and those with none come last."""
    rated = histories.rated() if np.isnan(histories.ratings).any() else histories
    order: slice | Ints = slice(None)
    if np.isnan(rated.times).any():
        order = np.lexsort((rated.times, rated.users))
    ratings = (rated.ratings[order] - np.float32(scale[0])) / np.float32(scale[1])
    return Histories(rated.starts, rated.items[order], ratings.clip(-1e3, 1e3), rated.times[order])


class Joint:
    """Predicts for any history, from stored weights."""

    def __init__(self, weights: Weights, structure: Structure) -> None:
        numbers, table = weights.numbers, weights.nodes["rating_vector"]
        self._scale, self._blend = numbers["rating_scale"], numbers["rating_blend"].astype(np.float32)
        self._typical = numbers["rating_typical"].astype(np.float32)
        # A last row stands for an unknown item.
        self._unrated = np.append(np.isnan(table[:, 0]), True)
        table = np.vstack((table, self._typical))
        table[self._unrated] = self._typical
        self._unknown = self._unrated.copy()
        if "rating_effect" in weights.features and (new := np.flatnonzero(self._unrated[:-1])).size:
            effects, held = weights.features["rating_effect"], memberships(structure)[new]
            table[new] += held @ np.nan_to_num(effects)
            self._unknown[new] = held @ ~np.isnan(effects[:, 0]) == 0
        choices = numbers["rating_choices"].astype(np.float32)
        self._model = Covariance(table, choices, numbers["rating_moods"], float(numbers["rating_noise"]))
        self._neighbours = Neighbours.of(weights.edges["COVARIES_WITH"], len(table))

    def predict(self, histories: Histories, users: Ints, items: Ints, times: Floats) -> tuple[Floats, Mask]:
        mean, deviation, low, high = self._scale
        rated, items = in_time_order(histories, self._scale), (items % len(self._unknown)).astype(np.int32)
        found = terms(self._model, self._neighbours, rated, users, items, times)
        total = found[:, : -len(PARTS)].sum(axis=1) + (found[:, -len(PARTS) :] * self._blend).sum(axis=1)
        fallback = self._unknown[items] | (np.diff(rated.starts)[users] == 0)
        return (mean + deviation * total).clip(low, high), fallback

    def explain_rating(self, history: Histories, item: int, time: float) -> list[Contribution]:
        model, rated, item = self._model, in_time_order(history, self._scale), item % len(self._unknown)
        solution, rows = model.solved(rated), model.table[rated.items]
        # What all items have in common would otherwise be spread over the history, and hide the rest.
        own = (model.table[item] - self._typical)[:-1]
        amounts = rows[:, :-1] @ own * solution.weights + rows @ model.choices @ own / (len(rows) + 5)
        edges, _ = spans(self._neighbours.starts, np.array([item]))
        parts = (rated.items[:, None] == self._neighbours.targets[edges]) @ self._neighbours.parts[edges]
        amounts += parts @ (self._blend / (1 + CROWDING * parts.sum(axis=0))) * solution.weights
        nearness = np.nan_to_num(np.exp(-np.abs(rated.times - time)[:, None] / MOOD_SECONDS))
        alone = {
            "attributes" if self._unrated[item] else "item": model.table[item, -1] - self._typical[-1],
            "generosity": self._typical[:-1] @ solution.tastes[0, :-1],
            "mood": solution.weights @ nearness @ model.moods,
        }
        mean, deviation = self._scale[:2].tolist()
        by_item = zip((deviation * amounts).tolist(), rated.items.tolist(), strict=True)
        return [
            Contribution("average", mean + deviation * float(self._typical[-1])),
            *(Contribution(kind, deviation * float(amount)) for kind, amount in alone.items() if amount),
            *(Contribution("rated", amount, via) for amount, via in by_item),
        ]
