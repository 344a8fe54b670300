"""Turns the answer to a user's own query into a table that can be loaded.

A property may have another type on each node, so a column takes the narrowest type that holds all its values.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from itertools import accumulate, batched, chain
from typing import Any

import pyarrow as pa

from graphrec.errors import InputError

_ROWS_AT_ONCE = 2_000
"""So few that their Python objects stay small even where each row holds long lists."""
_TEXT, _TIME = pa.large_string(), pa.timestamp("us")
_TYPES = {type(None): pa.null(), str: _TEXT, int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_ENTITY = (
    "a whole node, relationship, path or map. Return the properties that are wanted, each in a column, as in "
    "RETURN c.id AS user, p.sku AS item"
)
_UNREAD = "a value that cannot be read, such as a date outside the years 1 to 9999"


def as_table(names: Sequence[str], rows: Iterable[Iterable[Any]]) -> pa.Table:
    return of_columns(
        names, (list(zip(*batch, strict=True)) for batch in batched(rows, _ROWS_AT_ONCE, strict=False))
    )


def of_columns(names: Sequence[str], batches: Iterable[Sequence[Sequence[Any]]]) -> pa.Table:
    """Each batch has some rows' values for each column."""
    columns: list[list[pa.Array]] = [[] for _ in names]
    for batch in batches:
        for name, chunks, values in zip(names, columns, batch, strict=True):
            try:
                chunks.append(_array(values))
            except _NotAValue as error:
                (kind,) = error.args
                row = sum(map(len, chunks)) + [_holds(value, kind) for value in values].index(True) + 1
                raise InputError(
                    f"row {row}: {name!r} holds {_ENTITY if _is_entity(kind) else _UNREAD}"
                ) from None
    return pa.table(list(map(_joined, columns)), list(names))


class _NotAValue(Exception):
    pass


def _is_entity(kind: type) -> bool:
    return issubclass(kind, Mapping) or hasattr(kind, "relationships")


def _holds(value: Any, kind: type) -> bool:
    return any(_holds(each, kind) for each in value) if isinstance(value, list) else type(value) is kind


def _array(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values))
    if len(kinds := kinds - {type(None)} or kinds or {type(None)}) > 1:
        return _mixed(values, kinds)
    (kind,) = kinds
    if kind in _TYPES:
        return pa.array(values, _TYPES[kind], from_pandas=True)
    # The driver leaves this private stand-in for a value that it could not turn into one of Python's.
    if _is_entity(kind) or kind.__name__ == "BrokenHydrationObject":
        raise _NotAValue(kind)
    if kind is list:
        offsets = pa.array(accumulate((len(each or ()) for each in values), initial=0), pa.int64())
        elements, absent = list(chain.from_iterable(filter(None, values))), [each is None for each in values]
        return pa.LargeListArray.from_arrays(offsets, _array(elements), mask=pa.array(absent))
    if issubclass(kind, date):
        return pa.array(values, _TIME if issubclass(kind, datetime) else pa.date32()).cast(_TIME)
    if hasattr(kind, "to_native"):
        return _array([None if each is None else each.to_native() for each in values])
    return pa.array([None if each is None else str(each) for each in values], _TEXT)


def _mixed(values: Sequence[Any], kinds: set[type]) -> pa.Array:
    parts = [_array([each if type(each) is kind else None for each in values]) for kind in kinds]
    count = len(values)
    starts = {kind: place * count for place, kind in enumerate(kinds)}
    rows = [starts.get(type(each), 0) + row for row, each in enumerate(values)]
    return _joined(parts).take(rows).combine_chunks()


def _joined(chunks: list[pa.Array]) -> pa.ChunkedArray:
    common = _common({chunk.type for chunk in chunks})
    try:
        return pa.chunked_array([_cast(chunk, common) for chunk in chunks], common)
    except pa.ArrowInvalid:
        # An integer that a float cannot hold exactly may be an id.
        return pa.chunked_array([_cast(chunk, _TEXT) for chunk in chunks], _TEXT)


def _common(types: set[pa.DataType]) -> pa.DataType:
    if len(types := types - {pa.null()}) < 2:
        return next(iter(types), pa.null())
    if all(map(pa.types.is_large_list, types)):
        return pa.large_list(_common({each.value_type for each in types}))
    return pa.float64() if types == {pa.int64(), pa.float64()} else _TEXT


def _cast(chunk: pa.Array, type: pa.DataType) -> pa.Array:
    if type == _TEXT and pa.types.is_large_list(chunk.type):
        lists = chunk.to_pylist()
        return pa.array([None if each is None else json.dumps(each, default=str) for each in lists], _TEXT)
    if type == _TEXT and chunk.type == pa.float64():
        # Arrow would write 1e+15, which is no id.
        return pa.array([None if each is None else str(each) for each in chunk.to_pylist()], _TEXT)
    return chunk.cast(type)
