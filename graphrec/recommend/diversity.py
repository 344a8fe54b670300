"""Trades score for variety, by maximal marginal relevance (Carbonell and Goldstein, 1998)."""

import numpy as np

from graphrec.data.arrays import Floats, Ints


def diversify(scores: Floats, alike: Floats, diversity: float, n: int) -> Ints:
    """The places of n candidates, each the best once its likeness to those before it is counted against it.

    The candidates come best first, and `alike` holds their similarities, from 0 to 1.
    """
    chosen: list[int] = []
    if len(scores):
        merit = (1 - diversity) * (scores - scores[-1]) / (scores[0] - scores[-1] or 1)
        overlap = np.zeros(len(scores))
        for _ in range(min(n, len(scores))):
            chosen.append(int(np.argmax(merit - 2 * diversity * overlap)))
            merit[chosen[-1]], overlap = -np.inf, np.maximum(overlap, alike[chosen[-1]])
    return np.array(chosen, np.int64)
