"""How near two pages are in the site's hierarchy: the paper's topic similarity."""

from collections.abc import Sequence

import numpy as np

from graphrec.compute import sparse
from graphrec.data.arrays import Floats, Ints


def prefix_share(common: Ints | Floats, longer: Ints | Floats) -> Floats:
    """The weight of the first `common` levels over that of all, where level k weighs `longer` - k + 1."""
    rest = longer - common
    return np.asarray(1 - rest * (rest + 1) / (longer * (longer + 1)))


class Hierarchy:
    """The tree that the pages' places make."""

    def __init__(self, places: Sequence[tuple[tuple[str, ...], ...]]) -> None:
        ordered = sorted((place, page) for page, own in enumerate(places) for place in own if place)
        branches: dict[tuple[str, ...], int] = {}
        shortest: dict[tuple[int, int], int] = {}
        for place, page in ordered:
            for depth in range(1, len(place) + 1):
                key = page, branches.setdefault(place[:depth], len(branches))
                shortest[key] = min(shortest.get(key, len(place)), len(place))
        pages, columns = np.array(list(shortest), np.int32).reshape(-1, 2).T
        # Of a page's places under one branch, the shortest is the most similar to any other place there.
        self._lengths = sparse.matrix(
            pages, columns, np.array(list(shortest.values())), (len(places), len(branches))
        )
        self._depths = np.array([len(branch) for branch in branches], np.int32)
        self._leaves = np.array([page for _, page in ordered], np.int32)

    def similarity(self, a: Ints, b: Ints) -> Floats:
        """The topic similarity of each pair of pages: that of their best pair of places."""
        own = self._lengths[a]
        pairs = sparse.row_of_each(own)
        theirs = sparse.at(self._lengths, b[pairs], own.indices)
        shares = prefix_share(self._depths[own.indices], np.maximum(own.data, theirs))
        best = np.zeros(len(a))
        np.maximum.at(best, pairs, np.where(theirs > 0, shares, 0))
        return best

    def near(self, pages: Ints, reach: int) -> tuple[Ints, Ints]:
        """Pairs of one of these pages and a page at most `reach` leaves from it in the sorted tree."""
        here = np.flatnonzero(np.isin(self._leaves, pages))
        there = np.clip(here[:, None] + np.arange(-reach, reach + 1), 0, len(self._leaves) - 1)
        return np.repeat(self._leaves[here], 2 * reach + 1), self._leaves[there.ravel()]
