"""User-based collaborative filtering (HTCF, Eq. 1-2), which the paper compares with."""

from dataclasses import dataclass

import numpy as np

from graphrec.compute.adjusted_cosine import centre, deviations
from graphrec.data.arrays import Floats, Ints, Mask, offsets
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.weights import Weights
from graphrec.models.contract import Predictor
from graphrec.models.htcf.edges import HtcfSettings
from graphrec.models.htcf.neighbours import blocks
from graphrec.models.htcf.predictor import Training, weighted_ratings


@dataclass(frozen=True)
class UserBasedSettings:
    k: int = HtcfSettings.k
    """Neighbours in a prediction."""

    def __post_init__(self) -> None:
        HtcfSettings(k=self.k)


class UserBased(Predictor):
    """The user's mean, plus the weighted deviations of the k most similar users who rated the item."""

    Settings = UserBasedSettings

    def __init__(self, weights: Weights, data: Dataset, settings: UserBasedSettings) -> None:
        self._target, self._item_count, self._k = data.target, len(data.catalogue), settings.k

    def predict(
        self, histories: Interactions, users: Ints, items: Ints, times: Floats
    ) -> tuple[Floats, Mask]:
        """The neighbours are found among `histories`.

        Pearson over shared items is adjusted cosine with users and items swapped, so the same kernels serve.
        """
        rated = self._target.rated(histories)
        order = np.argsort(rated.items, kind="stable")
        # An unknown item is one more, which nobody rated.
        raters = Interactions.plain(
            offsets(rated.items, self._item_count + 1), rated.people[order], deviations(rated)[order]
        )
        predictions = Training.of(rated, self._item_count).fallback(rated, users, items)
        fallback, items = np.ones(len(users), bool), items % (self._item_count + 1)
        for block in blocks(centre(raters, raters.ratings, len(rated)), None, raters, items, users):
            nearest = block.nearest(self._k, alpha=0, lambda_=0)
            predictions[block.queries] += weighted_ratings(nearest, raters.ratings, np.ones(len(order))).sum(
                axis=1
            )
            fallback[block.queries] = nearest.picks[:, 0] < 0
        return predictions.clip(self._target.scale[0], self._target.scale[2]), fallback
