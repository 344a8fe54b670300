"""User-based collaborative filtering (HTCF, Eq. 1-2), which the paper compares with."""

import numpy as np

from graphrec.compute.adjusted_cosine import centre, deviations
from graphrec.data.arrays import Floats, Ints, Mask, offsets
from graphrec.models.htcf.neighbours import blocks
from graphrec.models.htcf.predictor import Training, weighted_ratings
from graphrec.ratings.data import Histories


def predict_by_users(
    rated: Histories, item_count: int, users: Ints, items: Ints, k: int
) -> tuple[Floats, Mask]:
    """The user's mean, plus the weighted deviations of the k most similar users who rated the item.

    Pearson over shared items is adjusted cosine with users and items swapped, so the same kernels serve.
    """
    order = np.argsort(rated.items, kind="stable")
    raters = Histories(
        offsets(rated.items, item_count), rated.users[order], deviations(rated)[order], rated.times
    )
    predictions = Training.of(rated, item_count).fallback(rated, users, items)
    fallback = np.ones(len(users), bool)
    for block in blocks(centre(raters, raters.ratings, len(rated)), None, raters, items, users):
        nearest = block.nearest(k, alpha=0, lambda_=0)
        predictions[block.queries] += weighted_ratings(nearest, raters.ratings, np.ones(len(order))).sum(
            axis=1
        )
        fallback[block.queries] = nearest.picks[:, 0] < 0
    return predictions.clip(rated.ratings.min(), rated.ratings.max()), fallback
