"""The small network that turns a candidate's inputs into a score, and splits the score among them."""

from typing import NamedTuple

import numpy as np

from graphrec.arrays import Floats, Ints
from graphrec.kernels import offer, summing_kernel
from graphrec.web.signals import INPUTS

UNITS = 32
_INPUTS = len(INPUTS)


class Scorer(NamedTuple):
    """A weighted sum of the inputs, plus one layer of rectified units that also see the situation.

    Each unit counts by how far the inputs move it from rest, so a page with no evidence scores 0.
    """

    direct: Floats
    hidden: Floats
    """Columns of the table by units."""
    biases: Floats
    output: Floats

    def terms(self, row: Floats) -> Floats:
        """Each input's share of a score. A unit's move is shared in proportion to each input's push."""
        pushes = row[:_INPUTS, None].astype(np.float64) * self.hidden[:_INPUTS]
        rest, push = self.biases + row[_INPUTS:] @ self.hidden[_INPUTS:], pushes.sum(axis=0)
        slopes = (np.maximum(rest + push, 0) - np.maximum(rest, 0)) / np.where(push == 0, 1, push)
        return np.asarray(row[:_INPUTS] * self.direct + pushes @ (slopes * self.output))

    def rank(self, pages: Ints, table: Floats, picks: Ints, scores: Floats) -> None:
        """Offer one visit's candidates to a list."""
        _rank(*self, pages, table, picks, scores)


@summing_kernel
def _rank(
    direct: Floats,
    hidden: Floats,
    biases: Floats,
    output: Floats,
    pages: Ints,
    table: Floats,
    picks: Ints,
    scores: Floats,
) -> None:
    rest, units, present = (
        np.empty(UNITS, np.float32),
        np.empty(UNITS, np.float32),
        np.empty(_INPUTS, np.uint32),
    )
    zero = resting = np.float32(0)
    for unit in range(UNITS):
        rest[unit] = biases[unit]
        for column in range(_INPUTS, len(hidden)):
            rest[unit] += table[0, column] * hidden[column, unit]
        resting += output[unit] * (rest[unit] if rest[unit] > 0 else zero)
    for row in range(len(pages)):
        count, score = 0, -resting
        for input in range(_INPUTS):
            present[count] = input
            count += table[row, input] != 0
        for unit in range(UNITS):
            units[unit] = rest[unit]
        for at in range(count):
            column = present[at]
            amount = table[row, column]
            score += amount * direct[column]
            for unit in range(UNITS):
                units[unit] += amount * hidden[column, unit]
        for unit in range(UNITS):
            score += output[unit] * (units[unit] if units[unit] > 0 else zero)
        if score >= scores[-1]:
            offer(picks, scores, pages[row], score)
