"""Recommends the next page, and finds similar ones."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from graphrec import models
from graphrec.compute.kernels import empty_lists
from graphrec.data.arrays import Contribution, Floats, Ints, Mask, Ranking
from graphrec.data.ids import as_id
from graphrec.data.urls import UrlRules, page_id
from graphrec.errors import InputError
from graphrec.limits import SESSION_VIEWS
from graphrec.recommend.question import Wanted
from graphrec.recommend.reasons import SHOWN, page_reasons
from graphrec.recommend.results import Recommendations
from graphrec.recommend.side import Side, liked
from graphrec.store.builds import Build
from graphrec.store.facts import Facts
from graphrec.web.data import Sessions


class PageSide(Side):
    def __init__(self, facts: Facts, build: Build) -> None:
        super().__init__(facts, build, facts.pages)
        self._traffic, self._rules = facts.traffic, UrlRules(**facts.store.state.urls)
        self._method = models.METHODS["sessions"][build.name]

    def identify(self, given: Any) -> str:
        return page_id(as_id(given), self._rules)

    def counts(self) -> Floats:
        return np.bincount(self._traffic.sessions.pages, minlength=len(self.entries)).astype(np.float32)

    @cached_property
    def model(self) -> Any:
        if not self.build.nodes or not len(self.entries):
            return _NoModel()
        method, traffic = self._method, self._traffic
        weights = self.weights(method.prefix, method.edges)
        return models.next_page(method, weights, self.settings(method), traffic.sessions, traffic.site())

    def _walking(self, walk: dict[str, Any]) -> Any:
        """The model under this query's mode, window and mixing weights."""
        if not walk or isinstance(self.model, _NoModel):
            return self.model
        if self._method is not models.TWO_LAYER:
            raise InputError(
                f"{next(iter(walk))} belongs to the two-layer model, and the {self.build.name} model is built. "
                "Leave it out, or build with model='two-layer' (--model two-layer)."
            )
        return self.model.with_settings(replace(self.model.settings, **walk))

    def recommend(self, session: Any, wanted: Wanted, walk: dict[str, Any]) -> Recommendations:
        if wanted.diversity:
            raise InputError("diversity applies to items, not to the next page.")
        pages, model = self.places(session, "session")[-SESSION_VIEWS:], self._walking(walk)
        visit = Sessions(np.array([0, len(pages)]), pages, np.full(len(pages), np.nan))
        rank = partial((model if len(pages) else _NoModel()).rank, visit, repeats=bool(wanted.repeats))
        return self.results(
            *self.ranked(rank, liked(pages), self.allowed(wanted), wanted.n, wanted.repeats),
            liked(pages),
            lambda picks: model.explain(visit, picks, SHOWN),
            lambda _, terms: page_reasons(self.entries, terms),
        )

    def similar(self, given: Any, wanted: Wanted) -> Recommendations:
        known = self.places([given], "page")

        def explain(picks: Ints) -> list[list[Contribution]]:
            weights = dict(zip(*self.model.similar(int(known[0])), strict=True))
            return [[Contribution("content", float(weights[page]), int(known[0]))] for page in picks]

        return self.results(
            *self.neighbours(self.model.similar, known, wanted),
            liked(known),
            explain,
            lambda _, terms: page_reasons(self.entries, terms),
        )


class _NoModel:
    """Stands in where there is nothing to go on, and leaves the whole list to the fallback."""

    def rank(self, visits: Sessions, allowed: Mask, n: int, repeats: bool) -> Ranking:
        return Ranking(*empty_lists(len(visits), n))

    def similar(self, page: int) -> tuple[Any, Any]:
        return np.zeros(0, np.int32), np.zeros(0, np.float32)
