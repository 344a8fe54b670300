"""Measures models of users and items on held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from graphrec import models
from graphrec.compute.kernels import empty_lists
from graphrec.data.arrays import Floats, Mask, Ranking
from graphrec.errors import InputError
from graphrec.evaluation.metrics import Mean, Measures, Truth, list_shares, ranking_metrics
from graphrec.evaluation.splits import Units
from graphrec.models.htcf.edges import time_span
from graphrec.models.htcf.predictor import Training, predict_under
from graphrec.models.htcf.user_based import predict_by_users
from graphrec.ratings.data import Histories
from graphrec.ratings.scale import likings, rating_scale
from graphrec.readers.options import TableOptions
from graphrec.readers.pairs import read_pairs
from graphrec.recommend.fallback import MODEL, Evidence, Fallback
from graphrec.store.facts import Facts

_LIKED = 0.75
"""An item was liked if its rating is at least this share of the top one."""

_USER_BASED = models.Method(
    "ubcf",
    "models.htcf.predictor",
    "HtcfSettings",
    "",
    (),
    (("alpha", 0), ("lambda_", 0), ("omega", 0), ("neighbours", 1)),
)


class _ItemTask:
    def __init__(self, facts: Facts, rated_only: bool) -> None:
        self._facts = facts
        self._users, histories, positions = facts.ratings
        if not len(positions):
            raise InputError("There is nothing to evaluate: load ratings first.")
        keep = ~np.isnan(histories.ratings) if rated_only else np.ones(len(positions), bool)
        if not keep.any():
            raise InputError("These rows have no ratings to predict. Evaluate ranking instead.")
        self._all = histories.where(keep)
        self.units = Units("ratings", positions[keep], self._all.times, self._all.users)

    def named_by(self, source: Any) -> Mask:
        """The stored rows that a table of user and item names."""
        pairs = read_pairs(source, TableOptions(columns={"time": None}))
        wanted = self._users.of(pairs["user"]).astype(np.int64) << 32 | self._facts.items.of(pairs["item"])
        stored = self._all.users.astype(np.int64) << 32 | self._all.items
        if absent := int((~np.isin(wanted, stored)).sum()):
            raise InputError(
                f"{absent:,} of the rows to hold out are not stored. Load them too: evaluate hides them."
            )
        return np.isin(stored, wanted)


class RatingsTask(_ItemTask):
    split, goal, usual = "kfold", "rmse", ("default", "htcf")
    methods: Any = models.METHODS["ratings"] | {"ubcf": _USER_BASED}

    def __init__(self, facts: Facts, lists: "Lists") -> None:
        super().__init__(facts, rated_only=True)

    def predictions(
        self, model: str, grid: Sequence[Any], train: Mask, test: Mask
    ) -> Iterator[tuple[Floats, Mask]]:
        """For each settings, the held-out rows' predictions and which of them are fallbacks."""
        known, structure = self._all.where(train), self._facts.structure
        users, items, times = self._all.users[test], self._all.items[test], self._all.times[test]
        if model in models.PAPER:
            needed = structure if any(each.lambda_ for each in grid) else None
            training = Training.of(known, structure.item_count)
            yield from zip(
                *predict_under(grid, training, needed, time_span(known), known, users, items), strict=True
            )
            return
        for settings in grid:
            if model == "ubcf":
                yield predict_by_users(known, structure.item_count, users, items, settings.k)
            else:
                joint = models.JOINT.code.Joint(models.JOINT.fit(known, structure, settings), structure)
                yield joint.predict(known, users, items, times)

    def measure(self, model: str, grid: Sequence[Any], train: Mask, test: Mask) -> Iterator[Measures]:
        mean, actual = (
            partial(Mean.of, groups=self._all.users[test], group_count=len(self._all)),
            self._all.ratings[test],
        )
        for predicted, fallback in self.predictions(model, grid, train, test):
            errors = predicted - actual
            yield {
                "rmse": mean(errors**2, root=True),
                "mae": mean(np.abs(errors)),
                "fallback": mean(fallback),
            }


@dataclass(frozen=True)
class Lists:
    """The length of the lists that are measured, and whether they may hold what was already seen."""

    n: int = 10
    repeats: bool = False


class RankingTask(_ItemTask):
    split, goal, usual = "last", "ndcg", ("default", "htcf", "popularity")
    methods: Any = models.METHODS["ranking"] | {"popularity": None}

    def __init__(self, facts: Facts, lists: Lists) -> None:
        super().__init__(facts, rated_only=False)
        self._lists = lists

    def measure(self, model: str, grid: Sequence[Any], train: Mask, test: Mask) -> Iterator[Measures]:
        known, held, structure = self._all.where(train), self._all.where(test), self._facts.structure
        users, scale = np.flatnonzero(np.diff(held.starts)), rating_scale(known.ratings)
        asking, held, n, repeats = known.of(users), held.of(users), self._lists.n, self._lists.repeats
        seen = None if repeats else Truth.of(asking.starts, asking.items)
        truth, liked = (Truth.of(each.starts, each.items, seen) for each in (held, _liked(held, scale[2])))
        allowed, length = np.ones(structure.item_count, bool), min(n, structure.item_count)
        fallback = Fallback(
            np.bincount(known.items, minlength=len(allowed)).astype(float), self._facts.items.memberships
        )
        mean = partial(Mean.of, groups=users, group_count=len(known))
        for settings in grid:
            if method := self.methods[model]:
                ranker = models.ranker(method, method.fit(known, structure, settings), settings, structure)
                ranking, votes = ranker.rank(asking, allowed, length, repeats), likings(asking.ratings, scale)
            else:
                ranking, votes = Ranking(*empty_lists(len(users), length)), np.zeros(len(asking.items))
            sources = fallback.fill(
                ranking, Evidence(asking.starts, asking.items, votes.copy), allowed, repeats
            )
            values = ranking_metrics(truth.hits(ranking.picks), truth.sizes, n)
            if not np.isnan(scale[2]):
                values["ndcg_liked"] = ranking_metrics(liked.hits(ranking.picks), liked.sizes, n)["ndcg"]
            shares = list_shares(ranking.picks, (sources != MODEL) & bool(method), len(allowed))
            yield {name: mean(each) for name, each in values.items()} | shares


def _liked(held: Histories, top: float) -> Histories:
    return held.where(~(held.ratings < _LIKED * top))
