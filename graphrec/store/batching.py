"""Batches that shrink to fit a server's limit on the memory of a transaction."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from graphrec.data.arrays import Ints
from graphrec.errors import DatabaseError

_REGROWTH = 1.05
"""A shrunken batch grows slowly, so that one heavy row does not keep all later ones small and few tries are wasted."""


class TooLarge(DatabaseError):
    """A transaction needed more memory than the server allows. It changed nothing."""


class Rows(dict[str, Any]):
    """The parameters of a statement that may be run on some of its rows at a time.

    `columns` have a value for each row, and the rest are the same for all. A run of equal `groups` is never cut.
    """

    def __init__(self, columns: Mapping[str, list[Any]], groups: Ints | None = None, /, **rest: Any) -> None:
        super().__init__(columns, **rest)
        self._columns, self.groups, self.count = columns, groups, len(next(iter(columns.values())))

    def part(self, rows: slice) -> dict[str, Any]:
        return self | {name: column[rows] for name, column in self._columns.items()}


class Fitter:
    """Remembers how many rows of each kind of work fit in a transaction."""

    def __init__(self) -> None:
        self._sizes: dict[Hashable, int] = {}

    def parts[T](
        self, kind: Hashable, count: int, work: Callable[[slice], T], groups: Ints | None = None
    ) -> list[T]:
        """What `work` answers for all the rows at once, or else for slices that cut no run of equal `groups`."""
        if not count:
            return [work(slice(0))]
        answers = []
        ends = np.arange(1, count) if groups is None else np.flatnonzero(groups[1:] != groups[:-1]) + 1
        ends, start = np.append(ends, count), 0
        while start < count:
            least, most = np.searchsorted(ends, [start, start + self._sizes.get(kind, count)], side="right")
            stop = int(ends[max(least, most - 1)])
            try:
                answers.append(work(slice(start, stop)))
            except TooLarge:
                if stop == ends[least]:
                    raise
                self._sizes[kind] = (stop - start) // 2
                continue
            if kind in self._sizes and stop < count:
                self._sizes[kind] = int(self._sizes[kind] * _REGROWTH) + 1
            start = stop
        return answers
