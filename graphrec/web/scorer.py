"""The small network that turns a candidate's inputs into a score, and splits the score among them."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import summing_kernel
from graphrec.data.arrays import Floats, Ints
from graphrec.web.signals import INPUTS

UNITS = 32
_INPUTS = len(INPUTS)


class Scorer(NamedTuple):
    """A weighted sum of the inputs, plus one layer of rectified units that also see the situation.

    Each unit counts by how far the inputs move it from rest, so a page with no evidence scores 0.
    """

    direct: Floats
    hidden: Floats
    """Columns of the table by units, flattened."""
    biases: Floats
    output: Floats

    def terms(self, rows: Floats) -> Floats:
        """Each input's share of each score. A unit's move is shared in proportion to each input's push."""
        hidden = self.hidden.reshape(-1, UNITS)
        inputs = rows[:, :_INPUTS].astype(np.float64)
        rest, push = self.biases + rows[:, _INPUTS:] @ hidden[_INPUTS:], inputs @ hidden[:_INPUTS]
        slopes = (np.maximum(rest + push, 0) - np.maximum(rest, 0)) / np.where(push == 0, 1, push)
        return np.asarray(inputs * (self.direct + (slopes * self.output) @ hidden[:_INPUTS].T))

    def rank(self, pages: Ints, table: Floats, picks: Ints, scores: Floats) -> None:
        """Fill one visit's list from its candidates."""
        _rank(*self, pages, table, np.empty(UNITS + len(pages), np.float32), picks, scores)


@summing_kernel
def _rank(
    direct: Floats,
    hidden: Floats,
    biases: Floats,
    output: Floats,
    pages: Ints,
    table: Floats,
    work: Floats,
    picks: Ints,
    scores: Floats,
) -> None:
    zero = resting = np.float32(0)
    for unit in range(UNITS if len(pages) else 0):
        rest = biases[unit]
        for column in range(_INPUTS, table.shape[1]):
            rest += table[0, column] * hidden[column * UNITS + unit]
        resting += output[unit] * (rest if rest > 0 else zero)
        work[unit] = rest
    totals = work[UNITS:]
    for row in range(len(pages)):
        score = -resting
        for input in range(_INPUTS):
            score += table[row, input] * direct[input]
        # The inner loop has a fixed length and stores nothing, so the units stay in vector registers.
        for unit in range(len(output)):
            level = work[unit]
            for input in range(_INPUTS):
                level += table[row, input] * hidden[input * UNITS + unit]
            score += output[unit] * (level if level > 0 else zero)
        totals[row] = score

    for place in range(len(pages), len(picks)):
        picks[place], scores[place] = -1, -np.inf
    for row in range(len(pages)):
        score, page, place = totals[row], pages[row], 0
        for other in range(len(pages)):
            place += (totals[other] > score) | ((totals[other] == score) & (pages[other] < page))
        if place < len(picks):
            picks[place], scores[place] = page, score
