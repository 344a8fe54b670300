"""Makes lists from a ranker's scores: boosted, filled by the fallback, varied, and capped by category and product."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.dataset import Dataset
from graphrec.data.query import Query, Ranking
from graphrec.models.contract import Ranker
from graphrec.recommend.diversity import pool_size, varied
from graphrec.recommend.fallback import Fallback
from graphrec.recommend.question import Wanted
from graphrec.recommend.rules import Scope

_SPARE = 64
"""A cap or a boost reorders a list, so it starts at least this long. The ranker scores that many in any case."""


class Lists(NamedTuple):
    """A `Ranking`, with where each pick came from."""

    picks: Ints
    scores: Floats
    sources: Ints

    def at(self, index: Any) -> Lists:
        return Lists(self.picks[index], self.scores[index], self.sources[index])


class Selection(NamedTuple):
    data: Dataset
    ranker: Ranker
    fallback: Callable[[], Fallback]
    """Called only when a list is short."""
    scope: Scope
    wanted: Wanted

    def lists(self, query: Query) -> Lists:
        again = self.wanted.repeats == "only"
        if not (again or self.scope.editions) or not len(query):
            return self._among(query, self.scope.allowed)
        parts = []
        for person in range(len(query)):
            rows, target = (own := query.between(person, person + 1)).history, self.data.target
            allowed = self.scope.for_history(rows.items)
            if again:
                allowed = allowed & self.data.catalogue.mask(
                    rows.items[target.hit_by(rows) & (target.likings(rows) >= 0)]
                )
            parts.append(self._among(own, allowed))
        return Lists(*map(np.vstack, zip(*parts, strict=True)))

    @property
    def _products(self) -> Ints | None:
        """What someone buys again may well be two flavours of one product."""
        return None if self.wanted.repeats == "only" else self.scope.products

    @property
    def _capped(self) -> bool:
        return bool(self.scope.per_category) or self._products is not None

    def _among(self, query: Query, allowed: Mask) -> Lists:
        lists, n = self._pool(query, allowed), min(self.wanted.n, len(allowed))
        for person in range(len(query)) if self._capped and n else ():
            self._cap(query.between(person, person + 1), allowed, lists.at(person), n)
        return lists if lists.picks.shape[1] == n else lists.at(np.s_[:, :n])

    def _pool(self, query: Query, allowed: Mask) -> Lists:
        """Lists of n or more, in their last order but for the cap."""
        n, diversity, capped = self.wanted.n, self.wanted.diversity, self._capped
        size = min(max(pool_size(n, diversity), _SPARE if capped and n else 0), len(allowed))
        if not size or not len(query.history.items):
            ranking = Ranking.empty(len(query), size)
        elif self.scope.boosts is None:
            ranking = self.ranker.rank(query, allowed, size)
        else:
            ranking = self._boosted(query, allowed, size, self.scope.boosts)
        sources = np.zeros(ranking.picks.shape, np.int8)
        if size and -1 in ranking.picks[:, -1].tolist():
            sources = self.fallback().fill(ranking, query, allowed)
        if diversity:
            ranking, sources = varied(
                ranking, sources, self.data.catalogue, self.ranker, diversity, size if capped else n
            )
        return Lists(*ranking, sources)

    def _boosted(self, query: Query, allowed: Mask, size: int, boosts: Floats) -> Ranking:
        """Entries with about the same boost are ranked together, so that one can rise from any depth."""
        parts = [
            self.ranker.rank(query, among, max(size, _SPARE))
            for band in self.scope.bands
            if (among := allowed & band).any()
        ]
        picks, scores = map(np.hstack, zip(Ranking.empty(len(query), size), *parts, strict=True))
        factors = boosts[picks]
        scores = scores + np.log(factors) if self.ranker.in_logits else scores * factors ** np.sign(scores)
        order = np.arange(len(picks))[:, None], np.lexsort((picks, -scores))[:, :size]
        return Ranking(picks[order], scores[order])

    def _cap(self, query: Query, allowed: Mask, own: Lists, n: int) -> None:
        """Cut one person's list in place. If too few are left, ask again without the groups that are full."""
        catalogue, cap, products = self.data.catalogue, self.scope.per_category, self._products
        held, kept, pool, ceiling = Counter[int](), list[tuple[int, float, int]](), own, np.inf
        filed = catalogue.features.filed if cap else {}
        shown = (
            set() if products is None else set(products[query.history.items[query.barred]].tolist()) - {-1}
        )
        while True:
            for pick, score, source in zip(*(part.tolist() for part in pool), strict=True):
                if len(kept) == n or pick < 0:
                    break
                product = -1 if products is None else products.item(pick)
                if product not in shown and all(held[each] != cap for each in filed.get(pick, ())):
                    held.update(filed.get(pick, ()))
                    shown |= {product} - {-1}
                    kept.append((pick, min(score, ceiling), source))
            if len(kept) == n or pool.picks[-1] < 0:
                break
            full, members = [each for each in held if held[each] == cap], catalogue.features.memberships
            spent = np.concatenate((pool.picks, members.sources[np.isin(members.targets, full)]))
            allowed = allowed & ~catalogue.mask(spent)
            if products is not None:
                allowed &= ~np.isin(products, list(shown))
            if not allowed.any():
                break
            pool, ceiling = self._pool(query, allowed).at(0), kept[-1][1] if kept else ceiling
        own.picks[:] = -1
        for part, values in zip(own, zip(*kept, strict=True), strict=False):
            part[: len(kept)] = values
