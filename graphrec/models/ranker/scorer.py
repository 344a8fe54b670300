"""The small network that turns a candidate's inputs into a score, and splits the score among them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from graphrec.compute.dense import add_product
from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, either, filled, load, padded, store, total
from graphrec.data.arrays import Floats, Places
from graphrec.models.ranker.inputs import Input

FIRST, SECOND = 32, 16
"""The rectified units in each of the two layers that a build trains. Both are whole lanes."""
UNBOUNDED = 1e30
"""Stands for infinity, which JSON cannot hold."""
_INPUT = "ranker_input: "


def direct_numbers(weights: Mapping[str, float]) -> dict[str, Floats]:
    """The stored form of inputs that have a direct weight alone, and no bounds."""
    return {_INPUT + name: _direct_row(weight) for name, weight in weights.items()}


def _direct_row(weight: float) -> Floats:
    return np.array([-UNBOUNDED, UNBOUNDED, 0, weight], np.float32)


class Scorer(NamedTuple):
    """A weighted sum of the inputs, plus two layers. Inputs are first held to the range that training saw."""

    lows: Floats
    highs: Floats
    typical: Floats
    """Each input's mean among the candidates of training."""
    direct: Floats
    used: Places
    """The inputs that the first layer reads."""
    first: Floats
    """Those by units."""
    first_biases: Floats
    second: Floats
    second_biases: Floats
    output: Floats

    @classmethod
    def of(cls, numbers: Mapping[str, Floats], inputs: Sequence[Input], stride: int) -> Scorer:
        """An input that training did not see, such as links that were loaded later, has its usual weight alone."""
        first, second = numbers["ranker_second"].shape if "ranker_second" in numbers else (LANES, LANES)
        rows = padded(len(inputs), 4 + first)
        for row, each in zip(rows, inputs, strict=True):
            own = numbers.get(_INPUT + each.name, _direct_row(each.usual))
            row[: len(own)] = own
        used = np.flatnonzero(rows[:, 4:].any(axis=1)).astype(np.uint32)
        lows, highs, typical, direct = (padded(stride, holding=column) for column in rows.T[:4])
        return cls(
            lows,
            highs,
            typical,
            direct,
            used,
            padded(len(used), first, holding=rows[used, 4 : 4 + first]),
            padded(first, holding=numbers.get("ranker_first_biases")),
            padded(first, second, holding=numbers.get("ranker_second")),
            padded(second, holding=numbers.get("ranker_second_biases")),
            padded(second, holding=numbers.get("ranker_output")),
        )

    def numbers(self, names: Sequence[str]) -> dict[str, Floats]:
        """The inverse of `of`, for the inputs that are used."""
        rows = np.column_stack((*(each[self.used] for each in self[:4]), self.first))
        layers = {f"ranker_{name}": getattr(self, name) for name in self._fields[-4:]}
        return {_INPUT + names[k]: row for k, row in zip(self.used.tolist(), rows, strict=True)} | layers


class Levels(NamedTuple):
    """Room for each row's units, before and after their rectifiers."""

    first: Floats
    first_passed: Floats
    second: Floats
    second_passed: Floats
    counting: Places

    @classmethod
    def of(cls, scorer: Scorer, rows: int) -> Levels:
        first, second = scorer.second.shape
        counting = np.arange(max(rows, first, second), dtype=np.uint32)
        return cls(
            padded(rows, first), padded(rows, first), padded(rows, second), padded(rows, second), counting
        )


@bare_kernel
def _layer(
    inputs: Floats,
    rows: Places,
    used: Places,
    weights: Floats,
    biases: Floats,
    levels: Floats,
    passed: Floats,
) -> None:
    for at in range(0, len(biases), LANES):
        for row in range(len(rows)):
            store(levels, row * len(biases) + at, load(biases, at))
    add_product(inputs, rows, used, weights, levels, 0)
    for at in range(0, len(rows) * len(biases), LANES):
        store(passed, at, max(load(levels, at), 0))


@bare_kernel
def score(scorer: Scorer, table: Floats, size: int, levels: Levels, scores: Floats) -> None:
    """Add the score of each of the first rows, which are held to their range in place."""
    first, passed, second, out, counting = levels
    stride, rows, units = table.shape[1], counting[:size], len(scorer.output)
    for row in range(size):
        sums = filled(0)
        for at in range(0, stride, LANES):
            held = min(max(load(table, row * stride + at), load(scorer.lows, at)), load(scorer.highs, at))
            store(table, row * stride + at, held)
            sums += held * load(scorer.direct, at)
        scores[row] += total(sums)
    _layer(table, rows, scorer.used, scorer.first, scorer.first_biases, first, passed)
    _layer(passed, rows, counting[: len(scorer.second)], scorer.second, scorer.second_biases, second, out)
    for row in range(size):
        sums = filled(0)
        for at in range(0, units, LANES):
            sums += load(out, row * units + at) * load(scorer.output, at)
        scores[row] += total(sums)


class Backwards(NamedTuple):
    """The two layers, transposed. The first has a column for every input."""

    first: Floats
    second: Floats

    @classmethod
    def of(cls, scorer: Scorer) -> Backwards:
        first = padded(len(scorer.first_biases), len(scorer.direct))
        first[:, scorer.used] = scorer.first.T
        return cls(first, padded(*scorer.second.T.shape, holding=scorer.second.T))


@bare_kernel
def share(scorer: Scorer, back: Backwards, table: Floats, size: int, levels: Levels, shares: Floats) -> None:
    """Each input's part in how far row k scores above row `size` + k, by DeepLIFT (Shrikumar et al., 2017)."""
    first, by_first, second, by_second, counting = levels
    score(scorer, table, 2 * size, levels, shares[0])

    def slopes(own: Floats, at: int) -> Floats:
        """How much of each unit's change passes its rectifier."""
        a, b = load(own, at), load(own, at + size * own.shape[1])
        return (max(a, 0) - max(b, 0)) / either((a - b) * (a - b), a - b, 1)  # type: ignore[no-any-return]

    for at in range(0, size * second.shape[1], LANES):
        store(by_second, at, slopes(second, at) * load(scorer.output, at % second.shape[1]))
    for at in range(0, size * first.shape[1], LANES):
        store(by_first, at, 0)
    add_product(by_second, counting[:size], counting[: second.shape[1]], back.second, by_first, 0)
    for at in range(0, size * first.shape[1], LANES):
        store(by_first, at, load(by_first, at) * slopes(first, at))
    for at in range(0, size * table.shape[1], LANES):
        store(shares, at, load(scorer.direct, at % table.shape[1]))
    add_product(by_first, counting[:size], counting[: first.shape[1]], back.first, shares, 0)
    for at in range(0, size * table.shape[1], LANES):
        store(shares, at, load(shares, at) * (load(table, at) - load(table, at + size * table.shape[1])))
