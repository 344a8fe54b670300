"""Long answers from Neo4j. The driver spends far longer on a record than on a value, so rows travel as lists."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import neo4j
import pyarrow as pa

from graphrec.errors import DatabaseError
from graphrec.store.batching import TooLarge
from graphrec.store.driver import Driver
from graphrec.store.sources import as_table, of_columns

_ROWS_PER_RECORD = 20_000
_FIRST_PAGE, _LARGEST_PAGE = 50_000, 400_000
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
    """A user's query. One that cannot be read in pages, as where a column has no name, is read as it is written."""
    with suppress(DatabaseError):
        names = driver.read(lambda transaction: transaction.run(f"EXPLAIN\n{query}").keys())
        if names and all(name.isidentifier() for name in names):
            return of_columns(names, _pages(driver, packed(query, names, "WITH * SKIP $skip LIMIT $limit")))

    def streamed(transaction: neo4j.ManagedTransaction) -> pa.Table:
        result = transaction.run(query)
        # A record is a tuple, whose own iterator is many times faster than the driver's.
        return as_table(result.keys(), map(tuple.__iter__, result))

    return driver.read(streamed)


def _pages(driver: Driver, text: str) -> Iterator[list[list[Any]]]:
    def page(skip: int, limit: int) -> list[list[Any]]:
        records = driver.read(lambda transaction: transaction.run(text, skip=skip, limit=limit).values())
        return [[value for part in parts for value in part] for parts in zip(*records, strict=True)]

    done, size, largest, tail, spent = 0, _FIRST_PAGE, _LARGEST_PAGE, list[list[Any]](), 0.0
    while True:
        began, repeated = time.monotonic(), min(done, _OVERLAP)
        try:
            columns = page(done - repeated, size + repeated)
        except TooLarge:
            if (size := (largest := size // 2)) < _OVERLAP:
                raise
            continue
        if done and repr([column[:repeated] for column in columns]) != repr(tail):
            raise DatabaseError("The rows moved between two pages.")
        yield [column[repeated:] for column in columns]
        if len(columns[0]) < size + repeated:
            return
        spent += time.monotonic() - began
        if spent > max(done + size, _LARGEST_PAGE) * _SECONDS_PER_RECORD:
            raise DatabaseError("The query is too slow to run again for each page.")
        done, size, tail = done + size, min(4 * size, largest), [column[-_OVERLAP:] for column in columns]
