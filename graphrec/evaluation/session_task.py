"""Measures next-page models on held-out sessions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from graphrec import models
from graphrec.data.arrays import Ints, Mask, Ranking, spans
from graphrec.errors import InputError
from graphrec.evaluation.item_tasks import Lists
from graphrec.evaluation.metrics import Mean, Measures, Truth, list_shares, ranking_metrics
from graphrec.evaluation.splits import Units
from graphrec.models.baselines import Markov, NavigationGraph, Popularity
from graphrec.models.two_layer.model import MODES
from graphrec.readers.options import TableOptions
from graphrec.readers.rows import read_events
from graphrec.recommend.fallback import MODEL, Evidence, Fallback
from graphrec.store.facts import Facts
from graphrec.web.data import Sessions, Site

_LONGEST = 200
"""Views of a held-out session that count. Its queries grow with the square of its length."""

_MODES = {mode: replace(models.TWO_LAYER, name=mode, fixed=(("mode", mode),)) for mode in MODES}
_ONLY_WINDOW = tuple(
    (name, getattr(models.TWO_LAYER.settings({}), name))
    for name in models.TWO_LAYER.setting_names
    if name != "window"
)


class SessionsTask:
    split, goal, usual = "time", "mrr", ("default", "two-layer", "markov", "popularity")
    methods: Any = (
        models.METHODS["sessions"]
        | _MODES
        | {
            "navigation": replace(models.TWO_LAYER, name="navigation", fixed=_ONLY_WINDOW),
            "markov": None,
            "popularity": None,
        }
    )

    def __init__(self, facts: Facts, lists: Lists) -> None:
        self._facts, self._traffic, self._lists = facts, facts.traffic, lists
        stored = self._traffic.sessions
        moved = (np.diff(stored.pages, prepend=-1) != 0) | (np.diff(stored.sessions, prepend=-1) != 0)
        moves = stored if lists.repeats else stored.where(moved)
        self._kept = np.flatnonzero(np.diff(moves.starts) > 1)
        if not len(self._kept):
            raise InputError(
                "There is no session of two or more public pages to evaluate. Load logs or events first."
            )
        self._all = moves.of(self._kept)
        starts = self._all.times[self._all.starts[:-1]]
        self.units = Units("sessions of two or more pages", self._kept.astype(float), starts, None)

    def named_by(self, source: Any) -> Mask:
        """The stored sessions that a table of events names."""
        named = np.isin(
            self._kept, self._traffic.ids.of(read_events(source, TableOptions()).table["session"].unique())
        )
        if not named.any():
            raise InputError(
                "None of the sessions to hold out is stored. Load them too: evaluate hides them."
            )
        return named

    def _models(self, model: str, grid: Sequence[Any], known: Sessions, site: Site) -> Iterator[Any]:
        fitted: dict[tuple[int, int], Any] = {}
        for settings in grid:
            if model in ("markov", "popularity"):
                yield (Markov if model == "markov" else Popularity)(known, site)
            elif model == "navigation":
                yield NavigationGraph(known, site, settings.window)
            elif model == "default":
                yield models.next_page(
                    models.BLEND, models.BLEND.fit(known, site, settings), settings, known, site
                )
            else:
                if (key := (settings.page_neighbours, settings.link_limit)) not in fitted:
                    weights = models.TWO_LAYER.fit(known, site, settings)
                    fitted[key] = models.next_page(models.TWO_LAYER, weights, settings, known, site)
                yield fitted[key].with_settings(settings)

    def rankings(
        self, model: str, grid: Sequence[Any], train: Mask, visits: Sessions
    ) -> Iterator[tuple[Ranking, Ints]]:
        """For each settings, the lists for these visits, and where each pick came from."""
        known = self._all.of(np.flatnonzero(train))
        site = self._traffic.site(np.isin(self._traffic.sessions.sessions, self._kept[train]))
        fallback = Fallback(
            np.bincount(known.pages, minlength=len(site)).astype(float), self._facts.pages.memberships
        )
        evidence = Evidence(visits.starts, visits.pages, partial(np.ones, len(visits.pages)))
        allowed, repeats = np.ones(len(site), bool), self._lists.repeats
        for each in self._models(model, grid, known, site):
            ranking = each.rank(visits, allowed, min(self._lists.n, len(site)), repeats)
            yield ranking, fallback.fill(ranking, evidence, allowed, repeats)

    def queries(self, test: Mask) -> tuple[Sessions, Truth, Truth, Ints]:
        """Each prefix of the held-out sessions, with its next page, the rest of its session, and that session."""
        held = self._all.of(np.flatnonzero(test))
        held = held.where(np.arange(len(held.pages)) - held.starts[held.sessions] < _LONGEST)
        sessions, nexts = held.sessions, np.arange(len(held.pages))
        if not self._lists.repeats:
            nexts = np.sort(np.unique(sessions.astype(np.int64) << 32 | held.pages, return_index=True)[1])
        nexts = nexts[nexts > held.starts[sessions[nexts]]]
        bounds = np.stack(
            (held.starts[sessions[nexts]], nexts, held.starts[sessions[nexts] + 1]), axis=1
        ).ravel()
        (before, starts), (after, rest_starts) = (
            spans(bounds, np.arange(len(nexts)) * 3 + k) for k in (0, 1)
        )
        visits = Sessions(starts, held.pages[before], np.full(len(before), np.nan))
        seen = None if self._lists.repeats else Truth.of(starts, visits.pages)
        following = Truth.of(np.arange(len(nexts) + 1), held.pages[nexts])
        return (
            visits,
            following,
            Truth.of(rest_starts, held.pages[after], seen),
            np.flatnonzero(test)[sessions[nexts]],
        )

    def measure(self, model: str, grid: Sequence[Any], train: Mask, test: Mask) -> Iterator[Measures]:
        visits, following, rest, sessions = self.queries(test)
        mean, n = partial(Mean.of, groups=sessions, group_count=len(test)), self._lists.n
        for ranking, sources in self.rankings(model, grid, train, visits):
            values = ranking_metrics(following.hits(ranking.picks), following.sizes, n)
            later = ranking_metrics(rest.hits(ranking.picks), rest.sizes, n)
            values = {name: values[name] for name in ("mrr", "hit_rate", "ndcg")}
            values |= {"accuracy": later["precision"], "coverage": later["recall"]}
            shares = list_shares(ranking.picks, sources != MODEL, len(self._facts.pages))
            yield {name: mean(each) for name, each in values.items()} | shares
