"""Measures models of users and items on held-out rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphrec.data.arrays import Floats, Mask, pair_keys
from graphrec.data.dataset import Dataset
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query
from graphrec.data.target import Target
from graphrec.errors import InputError
from graphrec.evaluation.metrics import Mean, Measures, Truth, ranking_metrics
from graphrec.evaluation.splits import Units
from graphrec.evaluation.task import Lists, Task, lists
from graphrec.models import METHODS
from graphrec.models.contract import Predictor
from graphrec.readers.options import TableOptions
from graphrec.readers.pairs import read_pairs
from graphrec.store.facts import Facts

_LIKED = 0.75
"""An item was liked if its rating is at least this share of the top one."""


class _RowTask(Task):
    def __init__(self, facts: Facts, wanted: Lists, rated_only: bool) -> None:
        self.side = (
            "Item" if rated_only or facts.store.count("Item") or not facts.store.count("Page") else "Page"
        )
        people, self._catalogue, self._lists = facts.people(self.side), facts.catalogue(self.side), wanted
        rows, self._users = people.rows, people.users
        if not len(rows.items):
            raise InputError("There is nothing to evaluate: load ratings or events first.")
        if rated_only and not len((rows := rows.where(rows.events == Event.RATE)).items):
            raise InputError("These rows have no ratings to predict. Evaluate ranking instead.")
        Target.check(wanted.target, [rows])
        self._named = wanted.target or facts.store.state.target
        target = Target.of(rows, () if rated_only else self._named)
        # Where a split falls among rows that have no order, chance decides, and not the items' ids.
        self._all = rows = rows.shuffled(np.random.default_rng(0), last=target.hit_by(rows))
        self._answers = target.hit_by(rows) & (rated_only | (rows.people < len(self._users)))
        name = "ratings" if (rows.events <= Event.RATE).all() else "events"
        self.units = Units(
            name, rows.times, rows.people, self._answers, np.where(rows.in_order, rows.sessions, -1)
        )

    def _data(self, keep: Mask) -> Dataset:
        rows = self._all.where(keep).in_order_of_item()
        return Dataset.of(self._catalogue, rows, Target.of(rows, self._named))

    def named_by(self, source: Any) -> Mask:
        pairs = read_pairs(source, TableOptions(columns={"time": None}))
        wanted, stored = (
            pair_keys(self._users.of(pairs["user"]), self._catalogue.of(pairs["item"])),
            self._all.pairs,
        )
        if absent := int((~np.isin(wanted, stored[self._answers])).sum()):
            raise InputError(
                f"{absent:,} of the rows to hold out are not stored. Load them too: evaluate hides them."
            )
        return np.isin(stored, wanted) & self._answers


class RatingsTask(_RowTask):
    split, goal, usual = "kfold", "rmse", ("default", "htcf")

    def __init__(self, facts: Facts, wanted: Lists) -> None:
        super().__init__(facts, wanted, rated_only=True)
        self.kinds = {name: method.predictor for name, method in METHODS.items() if method.predictor}

    def predictions(
        self, model: str, grid: Sequence[Any], train: Mask, test: Mask
    ) -> Iterator[tuple[Floats, Mask]]:
        """For each settings, the held-out rows' predictions and which of them are fallbacks."""
        kind, rows = self.kinds[model], self._all
        assert issubclass(kind, Predictor)
        return kind.predictions(
            self._data(train), grid, rows.people[test], rows.items[test], rows.times[test]
        )

    def measure(self, model: str, grid: Sequence[Any], train: Mask, test: Mask) -> Iterator[Measures]:
        mean = partial(Mean.of, groups=self._all.people[test], group_count=len(self._all))
        actual = Target.of(self._all).rated(self._all).ratings[test]
        for predicted, fallback in self.predictions(model, grid, train, test):
            errors = predicted - actual
            yield {
                "rmse": mean(errors**2, root=True),
                "mae": mean(np.abs(errors)),
                "fallback": mean(fallback),
            }


class RankingTask(_RowTask):
    goal = "ndcg"

    def __init__(self, facts: Facts, wanted: Lists) -> None:
        super().__init__(facts, wanted, rated_only=False)
        if not self._answers.any():
            raise InputError(
                "Ranking is measured for users, and these rows name none. Evaluate sessions instead."
            )
        self.kinds = {
            name: each.ranker for name, each in METHODS.items() if each.ranker and not each.in_sessions
        }
        events = self._all.events[self._answers] != Event.RATE
        dated = bool(
            np.mean(~np.isnan(self._all.times[self._answers])) > 0.5
            and np.ptp(np.nan_to_num(self._all.times)) > 0
        )
        self.split = "time" if dated and events.mean() > 0.5 else "last"
        self.usual = ["default", "htcf", "popularity"]
        if events.mean() > 0.5:
            self.usual = [
                "default",
                "popularity",
                *["trending"] * dated,
                *["buy-again"] * bool(wanted.repeats),
                "item-knn",
                "ease",
            ]
        self.about = f" Lists of {wanted.n} from the whole catalogue, for users with an earlier row, "
        self.about += {
            True: "and with repeats.",
            "only": "of what they took before.",
            False: "of what is new to them.",
        }[wanted.repeats]

    def measure(self, model: str, grid: Sequence[Any], train: Mask, test: Mask) -> Iterator[Measures]:
        known, held, wanted = self._all.where(train), self._all.where(test & self._answers), self._lists
        users = np.flatnonzero((np.diff(held.starts) > 0) & (np.diff(known.starts) > 0))
        if not len(users):
            raise InputError("No user has rows on both sides of that split, so there is nobody to ask for.")
        late = np.isin(known.people, users) & (
            known.starts[1:][known.people] - np.arange(len(known.items)) <= wanted.late
        )
        learned = train.copy()
        learned[np.flatnonzero(train)[late]] = False
        data, asking, held = self._data(learned), known.in_order_of_item().of(users), held.of(users)
        barred = data.target.bars(asking) & (not wanted.repeats)
        query = Query(asking, self._moments(asking, held), np.zeros(len(users), np.int64), barred)
        seen, liked = asking.where(barred), held.where(~(held.ratings < _LIKED * data.target.scale[2]))
        folded = partial(wanted.as_products, catalogue=self._catalogue)
        taken = Truth.of(seen.starts, folded(seen.items))
        truths = [Truth.of(each.starts, folded(each.items), taken) for each in (held, liked)]
        mean = partial(Mean.of, groups=users, group_count=len(known))
        for ranking, shares in lists(self.kinds[model], data, grid, query, wanted):
            values, of_liked = (
                ranking_metrics(truth.hits(ranking.picks), truth.sizes, wanted.n) for truth in truths
            )
            values |= {} if np.isnan(data.target.scale[2]) else {"ndcg_liked": of_liked["ndcg"]}
            yield {name: mean(each) for name, each in values.items()} | shares

    def _moments(self, asking: Interactions, held: Interactions) -> Floats:
        """A user cut at their own moment is asked at their first held-out row, and any other at the latest time."""
        firsts, lasts = held.times[held.starts[:-1]], asking.times[asking.starts[1:] - 1]
        return np.where((firsts >= lasts) & (not self.at_the_cut), firsts, np.nan)
