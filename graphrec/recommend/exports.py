"""Writes lists as Parquet, CSV or JSON Lines, a part at a time."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from graphrec.data.cells import as_cell
from graphrec.errors import InputError
from graphrec.store.files import replacing

_GROUP_ROWS = 50_000
"""A Parquet file of much smaller row groups is large, and slow to read."""


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[list[pa.Table]]:
    group, rows = [], 0
    for table in tables:
        group.append(table)
        if (rows := rows + len(table)) >= _GROUP_ROWS:
            yield group
            group, rows = [], 0
    yield from [group] if group else ()


def _parquet(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    sink, rest = io.BytesIO(), iter(tables)
    # The writer keeps its own count of the bytes that it has written, so they can be taken away as they come.
    with pq.ParquetWriter(sink, (first := next(rest)).schema) as writer:
        for group in _row_groups(chain([first], rest)):
            writer.write_table(pa.concat_tables(group))
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _csv(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    for number, table in enumerate(tables):
        rows = chain([table.column_names] * (number == 0), zip(*table.to_pydict().values(), strict=True))
        csv.writer(text := io.StringIO()).writerows(map(as_cell, row) for row in rows)
        yield text.getvalue().encode()


def _json_lines(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    for table in tables:
        yield "".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode()


ENCODERS: dict[str, Callable[[Iterable[pa.Table]], Iterator[bytes]]] = {
    "parquet": _parquet,
    "csv": _csv,
    "jsonl": _json_lines,
    "ndjson": _json_lines,
}


def write_lists(tables: Iterable[pa.Table], path: Path) -> None:
    """The file's name gives its format."""
    if (encode := ENCODERS.get(path.suffix.lower()[1:])) is None:
        raise InputError(f"Cannot tell the format of {path}. End its name in .parquet, .csv or .jsonl.")
    with replacing(path) as file:
        file.writelines(encode(tables))
