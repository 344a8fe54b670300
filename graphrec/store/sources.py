"""Turns the answer to a user's own query into a table that can be loaded."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    import neo4j


def streamed(transaction: "neo4j.ManagedTransaction", query: str) -> pa.Table:
    result = transaction.run(query)
    return as_table(result.keys(), result.values())


def as_table(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> pa.Table:
    return pa.table({name: [row[k] for row in rows] for k, name in enumerate(names)})
