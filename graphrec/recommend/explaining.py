"""Works out one list's reasons when they are read, which may be after the graph is closed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphrec.data.arrays import Mask
from graphrec.data.query import Contribution, Query, leading
from graphrec.recommend.alike import Alike
from graphrec.recommend.fallback import MODEL, Fallback
from graphrec.recommend.reasons import Wording
from graphrec.recommend.results import Reasons
from graphrec.recommend.selection import Selection
from graphrec.recommend.support import Support

AT_ONCE = 48
"""A longer list is explained in parts, since its reader may stop early."""


@dataclass
class Explainer:
    selection: Selection
    query: Query
    picks: list[int]
    origins: list[int]
    fallback: Fallback | None
    denied: Mask
    who: str
    support: Support | None = None
    """Set before any reason is read."""
    _terms: dict[int, list[Contribution]] = field(default_factory=dict)

    def terms(self, item: int) -> list[Contribution]:
        if item not in self._terms:
            first = self.picks.index(item)
            some = list(
                zip(self.picks[first : first + AT_ONCE], self.origins[first : first + AT_ONCE], strict=True)
            )
            if own := [pick for pick, origin in some if origin == MODEL]:
                found = self.selection.ranker.explain(self.query, np.array(own, np.int32))
                self._terms.update(zip(own, found, strict=True))
            for pick in (pick for pick, origin in some if origin != MODEL):
                assert self.fallback
                self._terms[pick] = leading(self.fallback.explain(self.query.history, pick))
        return self._terms[item]

    @cached_property
    def _words(self) -> Callable[[int, list[Contribution]], Reasons]:
        assert self.support
        data, query, alike = self.selection.data, self.query, isinstance(self.selection.ranker, Alike)
        # Postage in a history makes a poor reason. It is named only where it is all that was asked about.
        alone = len(query.history.items) == 1 and (alike or query.live[0] > 0)
        wording = Wording(
            *(data.catalogue, data.target, None if alike else query, self.support),
            *(None if alone else self.denied, self.fallback.since if self.fallback else np.nan, self.who),
        )
        if alike:
            return wording.for_similar
        return wording.for_repeat if self.selection.wanted.repeats == "only" else wording.for_result

    def reasons(self, id: str) -> Reasons:
        item = self.selection.data.catalogue.place[id]
        return self._words(item, self.terms(item))
