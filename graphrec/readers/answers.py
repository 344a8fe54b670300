"""The answer to a query, as cells."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphrec.errors import InputError
from graphrec.readers.cells import Cells, Column, plain


@dataclass(frozen=True)
class Answer:
    name: str
    """What errors call it."""
    table: pa.Table


def read_answer(answer: Answer) -> Cells:
    table = answer.table
    lines = np.arange(len(table)) + 1
    return Cells(table.column_names, table.num_columns, lambda k: plain(table[k]), lines, "row", queried=True)


def unwound(cells: Cells, leading: int, used: list[int]) -> Cells:
    """A row for each element of the `leading` column's lists. Other lists in `used` go along with those."""
    if not pa.types.is_large_list(cells.column(leading).type):
        return cells
    header = cells.header or ()
    lists = {k: cells.column(k) for k in used if pa.types.is_large_list(cells.column(k).type)}
    lengths = {k: np.asarray(pc.list_value_length(column).fill_null(0)) for k, column in lists.items()}
    for k, own in lengths.items():
        for row in np.flatnonzero(own != lengths[leading])[:1]:
            raise InputError(
                f"row {cells.lines[row]}: the lists in {header[leading]!r} and {header[k]!r} have "
                f"{lengths[leading][row]} and {own[row]} elements. collect() leaves nulls out; return one row for "
                "each event, or collect the relationships and take each list from those"
            )
    rows = np.repeat(np.arange(len(cells.lines)), lengths[leading])

    @cache
    def column(k: int) -> Column:
        return plain(pc.list_flatten(lists[k])) if k in lists else cells.column(k).take(rows)

    return replace(cells, column=column, lines=cells.lines[rows])
