"""Works out one list's reasons when they are read, which may be after the graph is closed."""

from collections.abc import Callable

import numpy as np

from graphrec.data.arrays import Mask
from graphrec.data.query import Query, Terms, leading
from graphrec.recommend.alike import Alike
from graphrec.recommend.fallback import MODEL, Fallback
from graphrec.recommend.naming import Vocabulary
from graphrec.recommend.reasons import Wording
from graphrec.recommend.results import Reasons
from graphrec.recommend.selection import Selection
from graphrec.recommend.support import Support

AT_ONCE = 48
"""A longer list is explained in parts, since its reader may stop early."""


class Explainer(dict[str, Reasons]):
    """Each pick's reasons, by its id."""

    support: Support
    """Set before any reason is read."""

    def __init__(
        self,
        words: Vocabulary,
        selection: Selection,
        query: Query,
        picks: list[int],
        origins: list[int],
        fallback: Fallback | None,
        denied: Mask,
        who: str,
    ) -> None:
        """With no `fallback`, all the picks are the model's."""
        self._selection, self._query, self.picks, self._origins = selection, query, picks, origins
        self._vocabulary, self._fallback, self._denied, self._who = words, fallback, denied, who

    def terms(self, first: int) -> dict[int, Terms]:
        """Those of the picks from this place on, as many as are explained at once."""
        own, filled = self.picks[first : first + AT_ONCE], {}
        if self._fallback:
            filled = {
                pick: leading(self._fallback.explain(self._query.history, pick))
                for pick, origin in zip(own, self._origins[first : first + AT_ONCE], strict=True)
                if origin != MODEL
            }
            own = [pick for pick in own if pick not in filled]
        found = self._selection.ranker.explain(self._query, np.array(own, np.int32)) if own else ()
        return dict(zip(own, found, strict=True)) | filled

    def _wording(self) -> Callable[[int, Terms], Reasons]:
        (_, ranker, _, _, wanted), query = self._selection, self._query
        alike, since = type(ranker) is Alike, self._fallback.since if self._fallback else np.nan
        # Postage in a history makes a poor reason. It is named only where it is all that was asked about.
        untold = None if len(query.history.items) == 1 and (alike or query.live[0] > 0) else self._denied
        wording = Wording(self._vocabulary, None if alike else query, self.support, untold, since, self._who)
        if alike:
            return wording.for_similar
        return wording.for_repeat if wanted.repeats == "only" else wording.for_result

    def __missing__(self, id: str) -> Reasons:
        entries, words = self._selection.data.catalogue, self._wording()
        for item, terms in self.terms(self.picks.index(entries.place[id])).items():
            self[entries.ids[item]] = words(item, terms)
        return self[id]
