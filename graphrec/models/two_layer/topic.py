"""How near two pages are in the site's hierarchy: the paper's topic similarity."""

from collections.abc import Sequence

import numpy as np

from graphrec.data.arrays import Floats, Ints
from graphrec.web.rows import Rows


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
        self._lengths = Rows.of(pages, columns, np.array(list(shortest.values())), len(places), len(branches))
        self._depths = np.array([len(branch) for branch in branches], np.int32)
        self._leaves = np.array([page for _, page in ordered], np.int32)

    def similarity(self, a: Ints, b: Ints) -> Floats:
        """The topic similarity of each pair of pages: that of their best pair of places."""
        own = self._lengths.take(a)
        theirs = self._lengths.at(b[own.rows], own.columns)
        shares = prefix_share(self._depths[own.columns], np.maximum(own.values, theirs))
        best = np.zeros(len(a))
        np.maximum.at(best, own.rows, np.where(theirs > 0, shares, 0))
        return best

    def branches(self, depth: int) -> Ints:
        """For each page, a branch that it lies under at each of the top levels; -1 below its deepest."""
        levels = self._depths[self._lengths.columns] - 1
        table = np.full((self._lengths.height, min(depth, int(self._depths.max(initial=0)))), -1, np.int32)
        top = levels < depth
        np.maximum.at(table, (self._lengths.rows[top], levels[top]), self._lengths.columns[top])
        return table

    def successors(self) -> Rows:
        """The three pages that follow each page in the sorted tree, as "part-2" follows "part-1"."""
        leaves, count = self._leaves, self._lengths.height
        rows = np.concatenate([leaves[:-gap] for gap in (1, 2, 3)])
        columns = np.concatenate([leaves[gap:] for gap in (1, 2, 3)])
        values = np.concatenate([np.full(len(leaves[gap:]), gap**-2) for gap in (1, 2, 3)])
        return Rows.of(rows, columns, values, count, count).strongest(10)

    def near(self, pages: Ints, reach: int) -> tuple[Ints, Ints]:
        """Pairs of one of these pages and a page at most `reach` leaves from it in the sorted tree."""
        here = np.flatnonzero(np.isin(self._leaves, pages))
        there = np.clip(here[:, None] + np.arange(-reach, reach + 1), 0, len(self._leaves) - 1)
        return np.repeat(self._leaves[here], 2 * reach + 1), self._leaves[there.ravel()]
