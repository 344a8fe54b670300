"""Sparse matrices, in which a step along a graph's edges is a product. This adds what scipy lacks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from graphrec.compute.kernels import kernel
from graphrec.compute.lanes import LANES, padded
from graphrec.compute.selecting import largest, offer
from graphrec.data.arrays import Edges, Floats, Ints, Mask, offsets, owners
from graphrec.data.query import Ranking

type Matrix = Any
"""A `csr_array` of float32."""


class Rows(NamedTuple):
    """A matrix as kernels take it. Unsigned indexes spare numba its check for negative ones."""

    starts: Any
    columns: Any
    values: Floats

    @classmethod
    def of(cls, matrix: Matrix) -> Rows:
        """Lanes may be loaded from any entry."""
        columns, values = padded(matrix.nnz + LANES).view(np.uint32), padded(matrix.nnz + LANES)
        columns[: matrix.nnz], values[: matrix.nnz] = matrix.indices, matrix.data
        return cls(matrix.indptr.astype(np.uint64), columns, values)

    @classmethod
    def interleaved(cls, parts: Sequence[Matrix]) -> Rows:
        """Row `r * len(parts) + k` is row r of part k, so that all of an item's rows lie together."""
        stacked = vstack(parts, format="csr") if parts else csr_array((0, 0))
        return cls.of(stacked[np.arange(stacked.shape[0]).reshape(len(parts) or 1, -1).T.ravel()])


def matrix(rows: Ints, columns: Ints, values: Floats | Mask | float, shape: tuple[int, int]) -> Matrix:
    """From entries in any order. Repeated entries add up."""
    return csr_array((np.full(len(rows), values, np.float32), (rows, columns)), shape)


def along(edges: Edges, values: Floats | float, count: int) -> Matrix:
    """Edges among `count` nodes, a row for each source."""
    parts = np.full(len(edges.targets), values, np.float32), edges.targets, offsets(edges.sources, count)
    return csr_array(parts, (count, count))


def as_edges(matrix: Matrix) -> Edges:
    return Edges.of(row_of_each(matrix), matrix.indices, weight=matrix.data)


def row_of_each(matrix: Matrix) -> Ints:
    return owners(matrix.indptr)


def holding(matrix: Matrix, values: Floats) -> Matrix:
    """The same entries with other values."""
    return csr_array((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), matrix.shape)


def where(matrix: Matrix, keep: Mask) -> Matrix:
    starts = offsets(row_of_each(matrix)[keep], matrix.shape[0])
    return csr_array((matrix.data[keep], matrix.indices[keep], starts), matrix.shape)


def scaled(matrix: Matrix, rows: Floats | None = None, columns: Floats | None = None) -> Matrix:
    """Each entry times its row's number and its column's."""
    values = matrix.data if rows is None else matrix.data * np.repeat(rows, np.diff(matrix.indptr))
    return holding(matrix, values if columns is None else values * columns[matrix.indices])


def over(matrix: Matrix, divisors: Floats) -> Matrix:
    """Each row divided by its own number. Division by zero leaves the row as it is."""
    return scaled(matrix, 1 / np.where(divisors > 0, divisors, 1))


def unit(matrix: Matrix) -> Matrix:
    """Each row at length 1, so that dot products are cosines."""
    return over(matrix, np.sqrt(np.bincount(row_of_each(matrix), matrix.data**2, matrix.shape[0])))


def at(matrix: Matrix, rows: Ints, columns: Ints) -> Floats:
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0, np.float32)


def dots(left: Matrix, rows: Ints, right: Matrix, others: Ints) -> Floats:
    """The dot product of each pair of rows. It is quickest when equal `rows` are adjacent."""
    found, dense = np.zeros(len(rows), np.float32), np.zeros(left.shape[1], np.float32)
    _dots(Rows.of(left), rows.astype(np.int32), Rows.of(right), others.astype(np.int32), dense, found)
    return found


def ranking(matrix: Matrix, n: int) -> Ranking:
    """Each row's n largest entries."""
    best = Ranking.empty(matrix.shape[0], n)
    if n:
        _select(Rows.of(matrix), *best)
    return best


def strongest(matrix: Matrix, k: int) -> Matrix:
    """The k largest entries of each row. Equal values go by column."""
    return where(matrix, are_strongest(matrix, k))


def are_strongest(matrix: Matrix, k: int) -> Mask:
    _mark_largest(Rows.of(matrix), k, keep := np.zeros(matrix.nnz, bool))
    return keep


@kernel
def _select(rows: Rows, picks: Ints, scores: Floats) -> None:
    for row in range(len(picks)):
        best, best_scores = picks[row], scores[row]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            if rows.values[entry] >= best_scores[-1]:
                offer(best, best_scores, np.int32(rows.columns[entry]), rows.values[entry])


@kernel
def _mark_largest(rows: Rows, k: int, keep: Mask) -> None:
    places = np.empty(k, np.uint32)
    for row in range(len(rows.starts) - 1):
        first, end = np.int64(rows.starts[row]), np.int64(rows.starts[row + 1])
        for place in places[: largest(rows.values[first:end], rows.columns[first:end], k, places)]:
            keep[first + place] = True


@kernel
def _dots(left: Rows, rows: Ints, right: Rows, others: Ints, dense: Floats, found: Floats) -> None:
    for pair in range(len(rows)):
        row, other = rows[pair], others[pair]
        if pair == 0 or rows[pair - 1] != row:
            for entry in range(left.starts[row], left.starts[row + 1]):
                dense[left.columns[entry]] = left.values[entry]
        total = 0.0
        for entry in range(right.starts[other], right.starts[other + 1]):
            total += dense[right.columns[entry]] * right.values[entry]
        found[pair] = total
        if pair + 1 == len(rows) or rows[pair + 1] != row:
            for entry in range(left.starts[row], left.starts[row + 1]):
                dense[left.columns[entry]] = 0
