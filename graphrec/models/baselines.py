"""Simple models to measure the others against. Each has `NextPage`'s `rank`."""

import numpy as np

from graphrec.data.arrays import Mask, Ranking
from graphrec.web.data import Sessions, Site
from graphrec.web.rows import Rows, last_views, rank_by
from graphrec.web.usage import moves

_PATH_STEPS = 5
_PATH_BEAM = 50


class Popularity:
    """The most viewed pages."""

    def __init__(self, sessions: Sessions, site: Site) -> None:
        self._views = np.bincount(sessions.pages, minlength=len(site)).astype(np.float32)
        self._order = np.argsort(-self._views, kind="stable").astype(np.int32)

    def rank(self, visits: Sessions, allowed: Mask, n: int, repeats: bool) -> Ranking:
        enough = n + np.diff(visits.starts).max(initial=0)
        pages = self._order[allowed[self._order]][:enough]
        row = Rows(np.array([0, len(pages)]), pages, self._views[pages], len(allowed))
        return rank_by(lambda block: row.take(np.zeros(len(block), np.int32)), visits, allowed, n, repeats)


class Markov:
    """The pages that most often followed the last one, and then its other links, most viewed first."""

    def __init__(self, sessions: Sessions, site: Site) -> None:
        steps = moves(sessions, len(site)).plus(Rows.along(site.links, 0.5, len(site)))
        views = np.bincount(sessions.pages, minlength=len(site))
        self._steps = steps.holding(steps.values + 0.4 * views[steps.columns] / views.max(initial=1))

    def rank(self, visits: Sessions, allowed: Mask, n: int, repeats: bool) -> Ranking:
        return rank_by(self._scores, visits, allowed, n, repeats)

    def _scores(self, visits: Sessions) -> Rows:
        return _last_pages(visits, 1, self._steps.width).times(self._steps)


class NavigationGraph:
    """The chance of the likeliest path of moves to a page, from any of the last `window` pages."""

    def __init__(self, sessions: Sessions, site: Site, window: int = 3) -> None:
        counts, pages = moves(sessions, len(site)), np.arange(len(site))
        self._chances = counts.over(counts.sums())
        onward = self._chances.where(counts.rows != counts.columns).strongest(_PATH_BEAM)
        self._onward_or_stay = onward.plus(Rows.of(pages, pages, 1, len(site), len(site)))
        self._window = window

    def rank(self, visits: Sessions, allowed: Mask, n: int, repeats: bool) -> Ranking:
        return rank_by(self._scores, visits, allowed, n, repeats)

    def _scores(self, visits: Sessions) -> Rows:
        reached = _last_pages(visits, self._window, self._chances.width)
        for _ in range(_PATH_STEPS - 1):
            reached = reached.times(self._onward_or_stay, best_path=True).strongest(_PATH_BEAM)
        return reached.times(self._chances, best_path=True)


def _last_pages(visits: Sessions, window: int, count: int) -> Rows:
    last = last_views(visits, window)
    return Rows(last.starts, last.pages, np.ones(len(last.pages), np.float32), count)
