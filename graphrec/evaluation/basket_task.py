"""Measures "bought together": one line of each held-out order is hidden, and asked for with the rest."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphrec.data.arrays import Mask, distinct, offsets, pair_keys, pairs_of
from graphrec.data.dataset import Dataset
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query
from graphrec.errors import InputError
from graphrec.evaluation.metrics import Mean, Measures, Truth, ranking_metrics
from graphrec.evaluation.splits import Units
from graphrec.evaluation.task import Lists, Task, lists
from graphrec.models import METHODS
from graphrec.readers.events import read_events
from graphrec.readers.options import TableOptions
from graphrec.store.facts import Facts
from graphrec.store.schema import order_node


class BasketsTask(Task):
    side, split, goal, usual = (
        "Item",
        "time",
        "hit_rate",
        ("default", "order-counts", "order-cosine", "trending"),
    )

    def __init__(self, facts: Facts, wanted: Lists) -> None:
        self.kinds = {
            name: each.ranker for name, each in METHODS.items() if each.ranker and not each.in_sessions
        }
        people, self._catalogue, self._lists = facts.people(self.side), facts.catalogue(self.side), wanted
        self._rows, self._ids, rows = people.rows, people.sessions, people.rows
        lines = rows.in_order & (rows.events == Event.PURCHASE)
        orders, items = pairs_of(distinct(pair_keys(rows.sessions[lines], rows.items[lines])))
        self._orders = np.flatnonzero(np.bincount(orders) > 1)
        if not len(self._orders):
            raise InputError(
                "There is no order of two or more items to evaluate. Load events with an order column."
            )
        self._baskets = Interactions.plain(offsets(orders, 0), items).of(self._orders)
        times = np.full(len(self._ids), np.nan)
        np.fmin.at(times, rows.sessions[lines], rows.times[lines])
        self.units = Units("orders of two or more items", times[self._orders])
        self.about = f" Lists of {wanted.n} for each order less one line, with no customer."

    def named_by(self, source: Any) -> Mask:
        wanted = self._ids.of(
            map(order_node, read_events(source, TableOptions()).table["order"].dropna().unique())
        )
        if not (named := np.isin(self._orders, wanted)).any():
            raise InputError("None of the orders to hold out is stored. Load them too: evaluate hides them.")
        return named

    def measure(self, model: str, grid: Sequence[Any], train: Mask, test: Mask) -> Iterator[Measures]:
        unseen = np.isin(self._rows.sessions, self._orders[~train])
        if self.at_the_cut:
            unseen |= self._rows.times >= np.fmin.reduce(self.units.times[~train])
        known, held = self._rows.where(~unseen), self._baskets.of(np.flatnonzero(test))
        hidden = held.starts[:-1] + np.random.default_rng(0).integers(np.diff(held.starts))
        now = np.fmax.reduce(known.times, initial=np.nan)
        rest = held.where(np.bincount(hidden, minlength=len(held.items)) == 0).as_orders(now)
        query = Query(rest, np.full(len(rest), now), np.diff(rest.starts), np.ones(len(rest.items), bool))
        wanted = Lists(self._lists.n)
        folded = partial(wanted.as_products, catalogue=self._catalogue)
        truth = Truth.of(
            np.arange(len(hidden) + 1), folded(held.items[hidden]), Truth.of(rest.starts, folded(rest.items))
        )
        mean = partial(Mean.of, groups=np.flatnonzero(test), group_count=len(test))
        for ranking, shares in lists(
            self.kinds[model], Dataset.of(self._catalogue, known), grid, query, wanted
        ):
            values = ranking_metrics(truth.hits(ranking.picks), truth.sizes, self._lists.n)
            yield {name: mean(values[name]) for name in ("hit_rate", "mrr", "ndcg")} | shares
