"""The small network that turns a candidate's inputs into a score, and splits the score among them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import offer, summing_kernel
from graphrec.data.arrays import Floats, Ints
from graphrec.data.query import Ranking
from graphrec.models.ranker.candidates import Candidates
from graphrec.models.ranker.inputs import Input

FIRST, SECOND = 64, 32
"""The rectified units in each of the two layers."""
_INPUT = "ranker_input: "
_UNBOUNDED = 1e30
"""Stands for infinity, which JSON cannot hold."""


def direct_numbers(weights: Mapping[str, float]) -> dict[str, Floats]:
    """The stored form of inputs that have a direct weight alone, and no bounds."""
    return {_INPUT + name: _direct_row(weight) for name, weight in weights.items()}


def _direct_row(weight: float) -> Floats:
    return np.array([-_UNBOUNDED, _UNBOUNDED, 0, weight, *[0] * FIRST], np.float32)


class Scorer(NamedTuple):
    """A weighted sum of the inputs, plus two layers. Inputs are first held to the range that training saw."""

    lows: Floats
    highs: Floats
    typical: Floats
    """Each input's mean among the candidates of training."""
    direct: Floats
    first: Floats
    """Inputs by units."""
    first_biases: Floats
    second: Floats
    second_biases: Floats
    output: Floats

    @classmethod
    def of(cls, numbers: Mapping[str, Floats], inputs: Sequence[Input]) -> "Scorer":
        """An input that training did not see, such as links that were loaded later, has its usual weight alone."""
        rows = np.array(
            [numbers.get(_INPUT + each.name, _direct_row(each.usual)) for each in inputs], np.float32
        )
        shapes = {
            "first_biases": (FIRST,),
            "second": (FIRST, SECOND),
            "second_biases": (SECOND,),
            "output": (SECOND,),
        }
        rest = (numbers.get(f"ranker_{name}", np.zeros(shape)) for name, shape in shapes.items())
        return cls(*(np.ascontiguousarray(part, np.float32) for part in (*rows.T[:4], rows[:, 4:], *rest)))

    def numbers(self, names: Sequence[str]) -> dict[str, Floats]:
        """The inverse of `of`."""
        rows = np.column_stack(self[:5])
        layers = {f"ranker_{name}": getattr(self, name) for name in self._fields[5:]}
        return {_INPUT + name: row for name, row in zip(names, rows, strict=True)} | layers

    def rank(self, candidates: Candidates, table: Floats, n: int, added: Floats) -> Ranking:
        """Each candidate's score starts from its number in `added`."""
        ranking = Ranking.empty(len(candidates.starts) - 1, n)
        if n:
            _rank(self, candidates.starts, candidates.items, table, added, *ranking)
        return ranking

    def shares(self, table: Floats, rest: Floats) -> Floats:
        """Each input's part in how far each score lies above that of `rest`, by DeepLIFT (Shrikumar et al., 2017)."""
        both = np.stack((table, rest)).clip(self.lows, self.highs)
        first = both @ self.first + self.first_biases
        second = np.maximum(first, 0) @ self.second + self.second_biases
        slopes = (_slopes(second) * self.output) @ self.second.T * _slopes(first)
        return np.asarray((both[0] - both[1]) * (self.direct + slopes @ self.first.T))


def _slopes(levels: Floats) -> Floats:
    """How much of each unit's change, from the second set of levels to the first, passes its rectifier."""
    change, passed = levels[0] - levels[1], np.maximum(levels, 0)
    return np.asarray((passed[0] - passed[1]) / np.where(change == 0, 1, change))


@summing_kernel
def _rank(
    scorer: Scorer, starts: Ints, items: Ints, table: Floats, added: Floats, picks: Ints, scores: Floats
) -> None:
    # BLAS would round one candidate's score differently alone and in a batch.
    first, second = np.empty(FIRST, np.float32), np.empty(SECOND, np.float32)
    values, places = (
        np.empty(table.shape[1] + FIRST + 4, np.float32),
        np.zeros(table.shape[1] + FIRST + 4, np.uint32),
    )

    def layer(weights: Floats, biases: Floats, count: int, levels: Floats) -> None:
        """Most inputs are zero, so only the others are listed. They go four at a time, to spare stores."""
        values[count : count + 4], places[count : count + 4] = 0, 0
        for unit in range(len(levels)):
            levels[unit] = biases[unit]
        for at in range(0, count, 4):
            a, b, c, d = (
                weights[places[at]],
                weights[places[at + 1]],
                weights[places[at + 2]],
                weights[places[at + 3]],
            )
            p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
            for unit in range(len(levels)):
                levels[unit] += p * a[unit] + q * b[unit] + r * c[unit] + s * d[unit]

    for query in range(len(picks)):
        for row in range(starts[query], starts[query + 1]):
            score, count = added[row], 0
            for column in range(table.shape[1]):
                values[count] = value = min(
                    max(table[row, column], scorer.lows[column]), scorer.highs[column]
                )
                places[count], count, score = (
                    column,
                    count + (value != 0),
                    score + value * scorer.direct[column],
                )
            layer(scorer.first, scorer.first_biases, count, first)
            count = 0
            for unit in range(FIRST):
                values[count], places[count], count = first[unit], unit, count + (first[unit] > 0)
            layer(scorer.second, scorer.second_biases, count, second)
            for unit in range(SECOND):
                score += max(second[unit], np.float32(0)) * scorer.output[unit]
            if score >= scores[query, -1]:
                offer(picks[query], scores[query], np.int32(items[row]), score)
