"""Measures models of the next page or item on held-out sessions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from graphrec.data.arrays import Ints, Mask, places, spans
from graphrec.data.dataset import Dataset
from graphrec.data.events import Event
from graphrec.data.query import Query
from graphrec.errors import InputError
from graphrec.evaluation.metrics import Mean, Measures, Truth, ranking_metrics
from graphrec.evaluation.splits import Units
from graphrec.evaluation.task import Lists, Task, lists
from graphrec.models import METHODS
from graphrec.readers.events import read_events
from graphrec.readers.options import TableOptions
from graphrec.store.facts import Facts

_LONGEST = 200
"""Views of a held-out session that count. Its queries grow with the square of its length."""


class SessionsTask(Task):
    """The views of pages or, where no page is in a session, those of items."""

    split, goal, usual = "time", "mrr", ("default", "two-layer", "markov", "popularity")

    def __init__(self, facts: Facts, wanted: Lists) -> None:
        self.kinds = {
            name: each.ranker
            for name, each in METHODS.items()
            if each.ranker and ("Page" in each.sides or not each.predictor)
        }
        self.side = "Page" if len(facts.people("Page").sessions) else "Item"
        people, self._catalogue, self._lists = facts.people(self.side), facts.catalogue(self.side), wanted
        stored = people.rows.where((people.rows.events == Event.VIEW) & ~people.rows.in_order).by_session()
        moved = (np.diff(stored.items, prepend=-1) != 0) | (np.diff(stored.people, prepend=-1) != 0)
        moves = stored if wanted.repeats else stored.where(moved)
        if not len(kept := np.flatnonzero(np.diff(moves.starts) > 1)):
            raise InputError(
                "There is no session of two or more public pages or items to evaluate. Load logs or events first."
            )
        self._all, self._ids = moves.of(kept), people.sessions
        self.units = Units("sessions of two or more views", self._all.times[self._all.starts[:-1]])
        self.about = f" Lists of {wanted.n}, from the whole catalogue."

    def named_by(self, source: Any) -> Mask:
        wanted = self._ids.of(read_events(source, TableOptions()).table["session"].unique())
        if not (named := np.isin(self._all.sessions[self._all.starts[:-1]], wanted)).any():
            raise InputError(
                "None of the sessions to hold out is stored. Load them too: evaluate hides them."
            )
        return named

    def queries(self, test: Mask) -> tuple[Query, Truth, Truth, Ints]:
        """Each prefix of the held-out sessions, with its next page, the rest of its session, and that session."""
        held, repeats = self._all.of(np.flatnonzero(test)), self._lists.repeats
        held = held.where(places(held.people) < _LONGEST)
        sessions, nexts = held.people, np.arange(len(held.items))
        if not repeats:
            nexts = np.sort(np.unique(held.pairs, return_index=True)[1])
        nexts = nexts[nexts > held.starts[sessions[nexts]]]
        bounds = np.stack(
            (held.starts[sessions[nexts]], nexts, held.starts[sessions[nexts] + 1]), axis=1
        ).ravel()
        (before, starts), (after, rest_starts) = (
            spans(bounds, np.arange(len(nexts)) * 3 + k) for k in (0, 1)
        )
        # As in `recommend`, a live visit comes with no times of its own, and is taken to be at the latest.
        now = np.fmax.reduce(self._all.times[~test[self._all.people]], initial=np.nan)
        visits = replace(held.rows(before, starts), times=np.full(len(before), now))
        query = Query(visits, np.full(len(nexts), now), np.diff(starts), np.full(len(before), not repeats))
        items = self._lists.as_products(held.items, self._catalogue)
        seen = None if repeats else Truth.of(starts, items[before])
        following = Truth.of(np.arange(len(nexts) + 1), items[nexts], seen)
        rest = Truth.of(rest_starts, items[after], seen)
        return query, following, rest, np.flatnonzero(test)[sessions[nexts]]

    def measure(self, model: str, grid: Sequence[Any], train: Mask, test: Mask) -> Iterator[Measures]:
        query, following, rest, sessions = self.queries(test)
        mean, n = partial(Mean.of, groups=sessions, group_count=len(test)), self._lists.n
        data = Dataset.of(self._catalogue, self._all.of(np.flatnonzero(train)))
        for ranking, shares in lists(self.kinds[model], data, grid, query, self._lists):
            values = ranking_metrics(following.hits(ranking.picks), following.sizes, n)
            later = ranking_metrics(rest.hits(ranking.picks), rest.sizes, n)
            values = {name: values[name] for name in ("mrr", "hit_rate", "ndcg")}
            values |= {"accuracy": later["precision"], "coverage": later["recall"]}
            yield {name: mean(each) for name, each in values.items()} | shares
