"""Long answers from Neo4j. The driver spends far longer on a record than on a value, so rows travel as lists."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import neo4j
import pyarrow as pa

from graphrec.errors import DatabaseError
from graphrec.store.batching import TooLarge
from graphrec.store.driver import Driver
from graphrec.store.sources import as_table, of_columns

_ROWS_PER_RECORD = 20_000
_SAMPLED, _VALUES_PER_RECORD = 2_000, 40
"""This many records show whether each holds so many values that the driver's time for a record hardly counts."""

_PAGE = 400_000
"""The server holds a page whole, so none takes more than about 100 MB from the host's own work."""
_OVERLAP = 100
"""Each page repeats this many rows of the last. They differ if a write, or chance, has moved the rows meanwhile."""
_SECONDS_PER_RECORD = 20e-6
"""What the driver takes. A query so slow that its pages cost more is read record by record."""


def packed(query: str, names: Sequence[str], page: str = "") -> str:
    """The query with a list for each column in a record, in place of a value."""
    return (
        f"CALL () {{\n{query}\n}} {page} WITH collect([{', '.join(f'`{name}`' for name in names)}]) AS rows "
        f"UNWIND range(0, size(rows), {_ROWS_PER_RECORD}) AS k "
        f"WITH rows[k..k + {_ROWS_PER_RECORD}] AS rows RETURN "
        + ", ".join(f"[row IN rows | row[{k}]] AS `{name}`" for k, name in enumerate(names))
    )


def answer(driver: Driver, query: str) -> pa.Table:
    """A user's query, as it is written. A long answer of short rows is read again in pages, where that can be done."""

    def streamed(transaction: neo4j.ManagedTransaction, may_page: bool) -> pa.Table | Sequence[str]:
        """The rows, or else the names of the columns to page."""
        result = transaction.run(query)
        # A record is a tuple, whose own iterator is many times faster than the driver's.
        names, rows = result.keys(), map(list, map(tuple.__iter__, result))
        first = list(islice(rows, _SAMPLED))
        values = sum(len(value) if isinstance(value, list) else 1 for row in first for value in row)
        is_thin = len(first) == _SAMPLED and values < _SAMPLED * _VALUES_PER_RECORD
        if may_page and is_thin and all(name.isidentifier() for name in names):
            return names
        return as_table(names, chain(first, rows))

    if isinstance(found := driver.read(partial(streamed, may_page=True), _SAMPLED), pa.Table):
        return found
    with suppress(DatabaseError):
        return of_columns(found, _pages(driver, packed(query, found, "WITH * SKIP $skip LIMIT $limit")))
    return driver.read(partial(streamed, may_page=False))


def _pages(driver: Driver, text: str) -> Iterator[list[list[Any]]]:
    def page(skip: int, limit: int) -> list[list[Any]]:
        records = driver.read(lambda transaction: transaction.run(text, skip=skip, limit=limit).values())
        return [[value for part in parts for value in part] for parts in zip(*records, strict=True)]

    done, size, tail, spent = 0, _PAGE, list[list[Any]](), 0.0
    while True:
        began, repeated = time.monotonic(), min(done, _OVERLAP)
        try:
            columns = page(done - repeated, size + repeated)
        except TooLarge:
            if (size := size // 2) < _OVERLAP:
                raise
            continue
        if done and repr([column[:repeated] for column in columns]) != repr(tail):
            raise DatabaseError("The rows moved between two pages.")
        yield [column[repeated:] for column in columns]
        if len(columns[0]) < size + repeated:
            return
        spent += time.monotonic() - began
        if spent > max(done + size, _PAGE) * _SECONDS_PER_RECORD:
            raise DatabaseError("The query is too slow to run again for each page.")
        done, tail = done + size, [column[-_OVERLAP:] for column in columns]
