"""Adds up rows of sparse matrices within a kernel, at a cost that does not depend on their width.

Rows are first copied into one list, and sums are then made from that. In a single loop, each entry would wait for
the last, since a processor may not read on until it knows where an earlier write goes.
"""

from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, load, load_bits, padded, store
from graphrec.data.arrays import Floats, Places, Real, Whole

_AT_ONCE = 8


class Tally(NamedTuple):
    """A list of columns with amounts, whose length its user keeps."""

    columns: Places
    amounts: Floats
    sums: Floats
    """A zero for each column, except between `spread` and `collect` or `clear`."""

    @classmethod
    def empty(cls, room: int, width: int) -> Tally:
        return cls(padded(room + 2 * LANES).view(np.uint32), padded(room + 2 * LANES), padded(width + 1))


@bare_kernel
def append(rows: tuple[Places, Places, Floats], row: Whole, weight: Real, tally: Tally, count: int) -> int:
    """A row of `Rows` times a weight. Like the others here, it answers with the list's new length."""
    starts, columns, values = rows
    first, end = np.int64(starts[row]), np.int64(starts[row + 1])
    for at in range(first, end, LANES):
        store(tally.columns, count + at - first, load_bits(columns, at))
        store(tally.amounts, count + at - first, load(values, at) * weight)
    return int(count + end - first)


@bare_kernel
def _eight(columns: Places, at: int) -> tuple[int, ...]:
    own = columns[at:]
    return own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7]


@bare_kernel
def spread(tally: Tally, count: int) -> None:
    """Add the list into the sums."""
    columns, amounts, sums = tally
    store(amounts, count, 0)
    columns[count : count + LANES] = 0
    for at in range(0, count, _AT_ONCE):
        some, own = _eight(columns, at), amounts[at:]
        for k in range(_AT_ONCE):
            sums[some[k]] += own[k]


@bare_kernel
def clear(tally: Tally, count: int) -> None:
    for at in range(0, count, _AT_ONCE):
        some = _eight(tally.columns, at)
        for k in range(_AT_ONCE):
            tally.sums[some[k]] = 0


@bare_kernel
def collect(tally: Tally, count: int) -> int:
    """Move the sums back into the list, which then has each column once, and only those above 0."""
    (columns, amounts, sums), length = tally, np.uint64(0)
    for at in range(0, count, _AT_ONCE):
        some = _eight(columns, at)
        for k in range(_AT_ONCE):
            amount, sums[some[k]] = sums[some[k]], 0
            columns[length], amounts[length] = some[k], amount
            length += np.uint64(amount > 0)
    return int(np.int64(length))
