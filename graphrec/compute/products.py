"""Products of large sparse matrices, in parts that a cluster can share."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.blocks import map_parts
from graphrec.compute.kernels import kernel
from graphrec.compute.selecting import largest
from graphrec.compute.sparse import Matrix, Rows, holding
from graphrec.data.arrays import Edges, Floats, Ints, distinct, spans

_SPARE_VECTORS = 16
"""Found beyond those that are wanted, which makes the last of those converge."""


class _Product(NamedTuple):
    left: Rows
    right: Rows
    width: int
    kept: Ints
    without: Ints
    reweighed: Floats


def strongest_products(
    left: Matrix,
    right: Matrix,
    kept: Ints | int,
    without: Ints,
    label: str = "",
    reweighed: Floats | None = None,
) -> Edges:
    """The `kept` largest entries of each row of `left @ right`, leaving out one column for each.

    With a factor for each row of `right`, the edges also get `reweighed`: their sums under those factors.
    """
    counts, ours, theirs = np.full(left.shape[0], kept, np.int64), Rows.of(left), Rows.of(right)
    factors = np.zeros(0, np.float32) if reweighed is None else reweighed.astype(np.float32)

    def part(rows: slice) -> tuple[_Product]:
        own = ours._replace(starts=ours.starts[rows.start : rows.stop + 1])
        return (_Product(own, theirs, right.shape[1], counts[rows], without[rows].astype(np.int32), factors),)

    costs = holding(left, np.diff(right.indptr)[left.indices]).sum(axis=1).astype(np.int64) * (counts > 0)
    parts = map_parts(_strongest_part, costs, part, _narrowed, label)
    lengths, targets, sums = map(np.concatenate, zip(*parts, strict=True))
    properties = {"weight": sums[:, 0]} | ({} if reweighed is None else {"reweighed": sums[:, 1]})
    return Edges.of(np.arange(len(lengths)).repeat(lengths), targets, **properties)


def _narrowed(product: _Product) -> tuple[_Product]:
    def some(rows: Rows, wanted: Ints) -> Rows:
        entries, starts = spans(rows.starts.view(np.int64), wanted)
        return Rows(starts.astype(np.uint64), rows.columns[entries], rows.values[entries])

    left = some(product.left, np.where(product.kept > 0, np.arange(len(product.kept)), -1))
    middles = distinct(left.columns.astype(np.int64))
    left = left._replace(columns=middles.searchsorted(left.columns).astype(np.uint32))
    factors = product.reweighed[middles] if len(product.reweighed) else product.reweighed
    return (product._replace(left=left, right=some(product.right, middles), reweighed=factors),)


def _strongest_part(product: _Product) -> tuple[Ints, Ints, Floats]:
    room = int(product.kept.clip(max=product.width).sum())
    lengths, targets = np.zeros(len(product.kept), np.int32), np.empty(room, np.int32)
    count = _multiply(product, lengths, targets, sums := np.zeros((room, 2), np.float32))
    return lengths, targets[:count].copy(), sums[:count].copy()


@kernel
def _multiply(product: _Product, lengths: Ints, targets: Ints, found: Floats) -> int:
    left, right, width, kept, without, reweighed = product
    sums, values, size = np.zeros(width, np.float32), np.empty(width, np.float32), 0
    touched, places = np.empty(width + 1, np.uint32), np.empty(width, np.uint32)
    for row in range(len(kept)):
        count, first = 0, size
        entries = range(left.starts[row], left.starts[row + 1] if kept[row] else left.starts[row])
        for entry in entries:
            middle, factor = left.columns[entry], left.values[entry]
            for step in range(right.starts[middle], right.starts[middle + 1]):
                touched[count] = column = right.columns[step]
                count += sums[column] == 0
                # The floor keeps a product of zero from counting its column twice.
                sums[column] += max(factor * right.values[step], np.float32(1e-30))
        for place in range(count):
            column = touched[place]
            values[place], sums[column] = sums[column] * (column != without[row]), 0
        for place in places[: largest(values[:count], touched, kept[row], places)]:
            if values[place] > 1e-20:
                targets[size], found[size, 0], size = touched[place], values[place], size + 1
        lengths[row] = size - first
        if len(reweighed):
            for entry in entries:
                middle = left.columns[entry]
                for step in range(right.starts[middle], right.starts[middle + 1]):
                    sums[right.columns[step]] += left.values[entry] * reweighed[middle] * right.values[step]
            for edge in range(first, size):
                found[edge, 1] = sums[targets[edge]]
            for place in range(count):
                sums[touched[place]] = 0
    return size


def singular_vectors(matrix: Matrix, count: int, rounds: int) -> tuple[Floats, Floats]:
    """Up to `count` leading right singular vectors, and their singular values (Halko et al., 2011)."""
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], count + _SPARE_VECTORS), np.float32)

    def part(rows: slice) -> tuple[Ints, Matrix, Floats]:
        some = matrix[rows]
        columns = np.flatnonzero(np.bincount(some.indices))
        return columns, some[:, columns], basis[columns]

    for _ in range(rounds):
        image = np.zeros(basis.shape)
        for columns, own in map_parts(_there_and_back, np.diff(matrix.indptr), part):
            image[columns] += own
        squares, axes = np.linalg.eigh(image.T @ image)
        kept = np.flatnonzero(squares > 1e-10 * squares[-1])[::-1]
        basis = (image @ (axes[:, kept] / np.sqrt(squares[kept]))).astype(np.float32)
    return basis[:, :count], squares[kept][:count] ** 0.25


def _there_and_back(columns: Ints, rows: Matrix, basis: Floats) -> tuple[Ints, Floats]:
    return columns, rows.T @ (rows @ basis)
