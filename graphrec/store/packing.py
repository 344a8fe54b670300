"""Long answers from Neo4j. The driver spends far longer on a record than on a value, so rows travel as lists."""

import re
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import chain, count
from typing import Any, NamedTuple

import neo4j
import pyarrow as pa

from graphrec.errors import DatabaseError
from graphrec.store.batching import TooLarge
from graphrec.store.dates import Dated, as_dates, as_numbers, dates_in
from graphrec.store.driver import Driver
from graphrec.store.sources import as_table, of_columns

_ROWS_PER_RECORD = 20_000
_SAMPLED, _VALUES_PER_RECORD = 2_000, 40
"""This many records show whether each holds so many values that the driver's time for a record hardly counts."""
_SAMPLED_DATES, _SAMPLED_AT_ONCE = 500, 200
"""A sample ends sooner where it holds dates, and few records are fetched ahead of it, since each may hold many."""

_PAGE, _PAGES_AT_ONCE = 250_000, 2
"""The server holds a page whole, so a load takes no more than about 100 MB from the host's own work."""
_OWN_ENDING = re.compile(r"\b(?:UNION|WHEN|SKIP|OFFSET|LIMIT)\b", re.I)
"""Queries that may have several RETURNs, or may be cut already, so that SKIP cannot just be added."""
_OVERLAP = 100
"""Each page repeats this many rows of the last. They differ if a write, or chance, has moved the rows meanwhile."""
_SECONDS_PER_RECORD = 20e-6
"""What the driver takes. A query so slow that its pages cost more is read record by record."""
_LEAST_PATIENCE = 400_000
"""The first pages may take as long as this many records, since they also plan the query and warm the caches."""


def packed(query: str, names: Sequence[str], page: str = "") -> str:
    """The query with a list for each column in a record, in place of a value."""
    return (
        f"CALL () {{\n{query}\n}} {page} WITH collect([{', '.join(f'`{name}`' for name in names)}]) AS rows "
        f"UNWIND range(0, size(rows), {_ROWS_PER_RECORD}) AS k "
        f"WITH rows[k..k + {_ROWS_PER_RECORD}] AS rows RETURN "
        + ", ".join(f"[row IN rows | row[{k}]] AS `{name}`" for k, name in enumerate(names))
    )


class _Shape(NamedTuple):
    """What the first rows of a long answer show."""

    names: Sequence[str]
    is_thin: bool
    dated: Dated


def answer(driver: Driver, query: str) -> pa.Table:
    """A user's query, as it is written. A long answer is read again in a quicker form, where that can be done."""
    if isinstance(shape := driver.read(partial(_sampled, query), _SAMPLED_AT_ONCE), pa.Table):
        return shape
    names, is_thin, dated = shape
    projection = as_numbers(names, dated)
    with suppress(DatabaseError):
        if is_thin:
            return as_dates(of_columns(names, _pages(driver, _paged(query, names, projection))), dated)
    with suppress(DatabaseError):
        if dated:
            return as_dates(_streamed(driver, f"CALL () {{\n{query}\n}} RETURN {projection}"), dated)
    return _streamed(driver, query)


def _rows(result: neo4j.Result) -> Iterator[list[Any]]:
    """A record is a tuple, whose own iterator is many times faster than the driver's."""
    return map(list, map(tuple.__iter__, result))


def _streamed(driver: Driver, text: str) -> pa.Table:
    return driver.read(lambda transaction: as_table((result := transaction.run(text)).keys(), _rows(result)))


def _sampled(query: str, transaction: neo4j.ManagedTransaction) -> pa.Table | _Shape:
    """The whole answer, unless its first rows show that another form is quicker."""
    result = transaction.run(query)
    names, rows, first, dates = result.keys(), _rows(result), list[list[Any]](), 0
    while len(first) < _SAMPLED and dates < _SAMPLED_DATES and (row := next(rows, None)) is not None:
        first.append(row)
        dates += dates_in(row)
    is_long = len(first) == _SAMPLED or dates >= _SAMPLED_DATES
    values = sum(len(value) if isinstance(value, list) else 1 for row in first for value in row)
    is_thin = values < len(first) * _VALUES_PER_RECORD
    if is_long and (is_thin or dates) and all(name.isidentifier() for name in names):
        cells = (cell for row in first for cell in zip(names, row, strict=True))
        return _Shape(
            names, is_thin, {name: isinstance(value, list) for name, value in cells if dates_in(value)}
        )
    return as_table(names, chain(first, rows))


def _paged(query: str, names: Sequence[str], projection: str) -> str:
    """Within the query's own RETURN, the server skips a row without reading its properties."""
    page = "SKIP $skip LIMIT $limit"
    if _OWN_ENDING.search(query):
        return packed(query, names, f"WITH * {page} WITH {projection}")
    return packed(f"{query}\n{page}", names, f"WITH {projection}")


def _pages(driver: Driver, text: str) -> Iterator[list[list[Any]]]:
    done, size, tail, began = 0, _PAGE, list[list[Any]](), time.monotonic()
    while True:
        try:
            with closing(_fetched(driver, text, done, size)) as pages:
                for columns in pages:
                    repeated = min(done, _OVERLAP)
                    if done and repr([column[:repeated] for column in columns]) != repr(tail):
                        raise DatabaseError("The rows moved between two pages.")
                    yield [column[repeated:] for column in columns]
                    if len(columns[0]) < size + repeated:
                        return
                    done, tail = done + size, [column[-_OVERLAP:] for column in columns]
                    if time.monotonic() - began > max(done, _LEAST_PATIENCE) * _SECONDS_PER_RECORD:
                        raise DatabaseError("The query is too slow to run again for each page.")
        except TooLarge:
            if (size := size // 2) < _OVERLAP:
                raise


def _fetched(driver: Driver, text: str, first: int, size: int) -> Generator[list[list[Any]]]:
    """The columns of endless pages from this row on. The server works on later ones while one is taken in."""

    def page(start: int) -> list[list[Any]]:
        skip = max(start - _OVERLAP, 0)
        records = driver.read(
            lambda transaction: transaction.run(text, skip=skip, limit=start + size - skip).values()
        )
        return [list(chain.from_iterable(parts)) for parts in zip(*records, strict=True)]

    # Most answers end within one page, and should cost the server no second.
    yield page(first)
    # A page past the end is waited for, since the driver may not be closed while it is in use.
    with ThreadPoolExecutor(_PAGES_AT_ONCE) as pool:
        yield from pool.map(page, count(first + size, size), buffersize=_PAGES_AT_ONCE - 1)
