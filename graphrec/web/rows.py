"""Sparse rows. A step along a graph's edges is a product of two of them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from graphrec.compute.blocks import map_blocks
from graphrec.compute.kernels import empty_lists, kernel, offer
from graphrec.data.arrays import Edges, Floats, Ints, Mask, Ranking, offsets, owners, spans
from graphrec.web.data import Sessions


class Rows(NamedTuple):
    """A matrix in compressed rows: int64 starts, int32 columns and float32 values. Kernels take it whole."""

    starts: Ints
    columns: Ints
    values: Floats
    width: int

    @classmethod
    def of(cls, rows: Ints, columns: Ints, values: Floats | float, height: int, width: int) -> "Rows":
        """From entries in any order. Repeated entries add up, and columns come out sorted."""
        keys, entries = np.unique(rows.astype(np.int64) << 32 | columns, return_inverse=True)
        sums = np.bincount(entries, np.broadcast_to(values, len(rows)), len(keys)).astype(np.float32)
        return cls(offsets(keys >> 32, height), (keys & 0xFFFFFFFF).astype(np.int32), sums, width)

    @classmethod
    def along(cls, edges: Edges, values: Floats | float, count: int) -> "Rows":
        """Edges among `count` nodes, a row for each source."""
        values = np.full(len(edges.targets), values, np.float32)
        return cls(offsets(edges.sources, count), edges.targets.astype(np.int32), values, count)

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def rows(self) -> Ints:
        """The row of each entry."""
        return owners(self.starts)

    def sums(self, power: int = 1) -> Floats:
        return np.bincount(self.rows, self.values**power, self.height).astype(np.float64)

    def take(self, rows: Ints) -> "Rows":
        entries, starts = spans(self.starts, rows)
        return Rows(starts, self.columns[entries], self.values[entries], self.width)

    def where(self, keep: Mask) -> "Rows":
        return Rows(offsets(self.rows[keep], self.height), self.columns[keep], self.values[keep], self.width)

    def holding(self, values: Floats) -> "Rows":
        """The same entries with other values."""
        return self._replace(values=values.astype(np.float32))

    def over(self, divisors: Floats) -> "Rows":
        """Each row divided by its own number. Division by zero leaves the row as it is."""
        return self.holding(self.values / np.where(divisors > 0, divisors, 1)[self.rows])

    def unit(self) -> "Rows":
        """Each row at length 1, so that dot products are cosines."""
        return self.over(np.sqrt(self.sums(2)))

    def plus(self, other: "Rows") -> "Rows":
        rows, columns = np.append(self.rows, other.rows), np.append(self.columns, other.columns)
        return Rows.of(rows, columns, np.append(self.values, other.values), self.height, self.width)

    def transposed(self) -> "Rows":
        order = sorting(self.columns)
        return Rows(offsets(self.columns, self.width), self.rows[order], self.values[order], self.height)

    def at(self, rows: Ints, columns: Ints) -> Floats:
        """The values at these places, or 0. Columns must be sorted."""
        keys = np.append(self.rows.astype(np.int64) << 32 | self.columns, np.iinfo(np.int64).max)
        wanted = rows.astype(np.int64) << 32 | columns
        found = np.searchsorted(keys, wanted)
        return np.where(keys[found] == wanted, np.append(self.values, np.float32(0))[found], 0)

    def ranking(self, n: int) -> Ranking:
        picks, scores = empty_lists(self.height, n)
        if n:
            _select(self, picks, scores)
        return Ranking(picks, scores)

    def strongest(self, k: int) -> "Rows":
        """The k largest entries of each row, in their present order. Equal values go by column."""
        long = np.flatnonzero(np.diff(self.starts) > k)
        best = self.take(long).ranking(k)
        floor, last = np.full(self.height, -np.inf, np.float32), np.zeros(self.height, np.int32)
        floor[long], last[long] = best.scores[:, -1], best.picks[:, -1]
        rows = self.rows
        return self.where(
            (self.values > floor[rows]) | ((self.values == floor[rows]) & (self.columns <= last[rows]))
        )

    def times(self, other: "Rows", best_path: bool = False) -> "Rows":
        """The matrix product, with unsorted columns. With `best_path`, the largest term replaces the sum."""
        terms = other.starts[self.columns + 1] - other.starts[self.columns]
        room = min(int(terms.sum()), self.height * other.width)
        starts, columns = np.zeros(self.height + 1, np.int64), np.empty(room, np.int32)
        product = Rows(starts, columns, np.empty(room, np.float32), other.width)
        _multiply(self, other, best_path, np.zeros(other.width, np.int64), product)
        return Rows(starts, columns[: starts[-1]], product.values[: starts[-1]], other.width)

    def dots(self, rows: Ints, other: "Rows", others: Ints) -> Floats:
        """The dot product of each pair of rows. It is quickest when equal `rows` are adjacent."""
        dots, dense = np.zeros(len(rows), np.float32), np.zeros(self.width, np.float32)
        _dots(self, rows.astype(np.int32), other, others.astype(np.int32), dense, dots)
        return dots


def sorting(keys: Ints) -> Ints:
    """A stable argsort of int32 keys. Sorting keys and places packed together is several times faster."""
    return np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys))) & 0xFFFFFFFF


def eligible(scores: Rows, visits: Sessions, allowed: Mask, repeats: bool) -> Rows:
    """The positive scores of pages that may be recommended."""
    keep = allowed[scores.columns] & (scores.values > 0)
    if not repeats:
        seen = Rows.of(visits.sessions, visits.pages, 1, len(visits), scores.width)
        keep &= seen.at(scores.rows, scores.columns) == 0
    return scores.where(keep)


def rank_by(
    score: Callable[[Sessions], Rows], visits: Sessions, allowed: Mask, n: int, repeats: bool
) -> Ranking:
    """`NextPage.rank` for a model that gives each visit a row of scores."""
    return stacked(map_blocks(_rank_block, len(visits), 256, score, visits, allowed, n, repeats))


def stacked(blocks: Iterable[Ranking]) -> Ranking:
    parts = list(blocks)
    return Ranking(np.vstack([part.picks for part in parts]), np.vstack([part.scores for part in parts]))


def _rank_block(
    start: int,
    stop: int,
    score: Callable[[Sessions], Rows],
    visits: Sessions,
    allowed: Mask,
    n: int,
    repeats: bool,
) -> Ranking:
    block = visits.of(np.arange(start, stop))
    return eligible(score(block), block, allowed, repeats).ranking(n)


def last_views(sessions: Sessions, count: int) -> Sessions:
    """Each session's last `count` views."""
    return sessions.where(sessions.starts[1:][sessions.sessions] - np.arange(len(sessions.pages)) <= count)


@kernel
def _select(rows: Rows, picks: Ints, scores: Floats) -> None:
    for row in range(len(picks)):
        best, best_scores = picks[row], scores[row]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            if rows.values[entry] >= best_scores[-1]:
                offer(best, best_scores, rows.columns[entry], rows.values[entry])


@kernel
def _multiply(left: Rows, right: Rows, best_path: bool, ends: Ints, product: Rows) -> None:
    size = 0
    for row in range(len(left.starts) - 1):
        first = size
        for entry in range(left.starts[row], left.starts[row + 1]):
            middle, factor = left.columns[entry], left.values[entry]
            for step in range(right.starts[middle], right.starts[middle + 1]):
                column, term = right.columns[step], factor * right.values[step]
                at = ends[column] - 1
                if at < first:
                    product.columns[size], product.values[size] = column, term
                    size += 1
                    ends[column] = size
                elif not best_path:
                    product.values[at] += term
                elif term > product.values[at]:
                    product.values[at] = term
        product.starts[row + 1] = size


@kernel
def _dots(left: Rows, rows: Ints, right: Rows, others: Ints, dense: Floats, dots: Floats) -> None:
    for pair in range(len(rows)):
        row, other = rows[pair], others[pair]
        if pair == 0 or rows[pair - 1] != row:
            for entry in range(left.starts[row], left.starts[row + 1]):
                dense[left.columns[entry]] = left.values[entry]
        total = 0.0
        for entry in range(right.starts[other], right.starts[other + 1]):
            total += dense[right.columns[entry]] * right.values[entry]
        dots[pair] = total
        if pair + 1 == len(rows) or rows[pair + 1] != row:
            for entry in range(left.starts[row], left.starts[row + 1]):
                dense[left.columns[entry]] = 0
