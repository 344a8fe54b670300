"""What a rating says about liking, on whatever scale the data uses."""

import numpy as np

from graphrec.data.arrays import Floats


def rating_scale(ratings: Floats) -> Floats:
    """The lowest, the neutral and the highest rating.

    Neutral is the middle of the scale, or the mean where that is lower, as it is for play counts. Ratings that
    are all 4 or 5 are taken to be on a scale that starts at a fifth of the highest.
    """
    given = ratings[~np.isnan(ratings)]
    if not len(given):
        return np.full(3, np.nan)
    low, high = float(given.min()), float(given.max())
    return np.array([low, min((min(low, abs(high) / 5) + high) / 2, given.mean(dtype=np.float64)), high])


def likings(ratings: Floats, scale: Floats) -> Floats:
    """From -1 to 1, with 0 for a neutral rating. No rating, or a scale of one value, counts as 1."""
    _, neutral, high = scale
    if not high > neutral:
        return np.ones(ratings.shape)
    return np.asarray(np.maximum(np.fmin((ratings - neutral) / (high - neutral), 1), -1))
