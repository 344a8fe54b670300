"""Dates in a long answer from Neo4j. The driver takes a hundred times as long over one as over a number."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from neo4j.time import Date, DateTime

from graphrec.errors import DatabaseError

type Dated = Mapping[str, bool]
"""The columns that hold dates, and whether each has lists of them."""

_MICROSECONDS = """CASE WHEN {0} IS NULL THEN null
WHEN {0} IS :: ZONED DATETIME THEN {0}.epochSeconds * 1000000 + {0}.microsecond
WHEN {0} IS :: LOCAL DATETIME OR {0} IS :: DATE
THEN duration.inSeconds(localdatetime('0001-01-01T00:00'), {0}).microseconds - 62135596800000000
ELSE 'no date' END"""
"""Since 1970. A time with no zone is taken as UTC. Counting from year 1 rounds every fraction down."""
_NUMBERS = {pa.int64(): pa.timestamp("us"), pa.large_list(pa.int64()): pa.large_list(pa.timestamp("us"))}


def dates_in(value: Any) -> int:
    """In a row or a value."""
    if not isinstance(value, list):
        return isinstance(value, Date | DateTime)
    return sum(map(dates_in, value)) if {Date, DateTime, list} & set(map(type, value)) else 0


def as_numbers(names: Sequence[str], dated: Dated) -> str:
    """A projection of these columns that has the server count their dates."""

    def projected(name: str) -> str:
        if name not in dated:
            return f"`{name}`"
        each = _MICROSECONDS.format("moment" if dated[name] else f"`{name}`")
        return f"[moment IN `{name}` | {each}] AS `{name}`" if dated[name] else f"{each} AS `{name}`"

    return ", ".join(map(projected, names))


def as_dates(table: pa.Table, dated: Dated) -> pa.Table:
    """The inverse of `as_numbers`."""
    for name in dated:
        if table[name].type not in _NUMBERS:
            raise DatabaseError("A column holds other values among its dates.")
        table = table.set_column(
            table.column_names.index(name), name, table[name].cast(_NUMBERS[table[name].type])
        )
    return table
