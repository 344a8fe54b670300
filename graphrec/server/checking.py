"""Reads the rows of requests as a load would, before any is acknowledged."""

import re
import time
from collections.abc import Callable
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

import pandas as pd

from graphrec.data.ids import as_id
from graphrec.errors import InputError
from graphrec.readers.entries import read_items
from graphrec.readers.events import read_events
from graphrec.readers.options import TableOptions
from graphrec.server.recent import Row
from graphrec.store.schema import OFFER_PROPERTIES

_CLOCK_SKEW = 86_400


class Checked(NamedTuple):
    side: str
    rows: list[Row]
    left_out: tuple[str, ...]


def checked_events(batches: list[list[Row]]) -> list[Checked | InputError]:
    """Reading costs about the same for one row as for hundreds, so batches with the same fields are read as one."""
    alike: dict[frozenset[str], list[int]] = {}
    for k, rows in enumerate(batches):
        alike.setdefault(frozenset(field for row in rows for field in row), []).append(k)
    found = {
        k: each
        for own in alike.values()
        for k, each in zip(own, _together([batches[k] for k in own]), strict=True)
    }
    return [found[k] for k in range(len(batches))]


def _together(batches: list[list[Row]]) -> list[Checked | InputError]:
    rows = [row for each in batches for row in each]
    try:
        whole = _events(rows)
    except InputError as error:
        if len(batches) == 1:
            return [error]
    else:
        if len(batches) == 1:
            return [whole]
        # A row may stand for several, or for none, and then there is no telling whose are whose.
        if (
            len(whole.rows) == len(rows)
            and all(batches)
            and not any(list in map(type, row.values()) for row in rows)
        ):
            clean = iter(whole.rows)
            return [whole._replace(rows=list(islice(clean, len(each)))) for each in batches]
    return _together(batches[: len(batches) // 2]) + _together(batches[len(batches) // 2 :])


def _frame(rows: list[Row]) -> pd.DataFrame:
    if not any(rows):
        raise InputError("the list of rows is empty")
    return pd.DataFrame(rows, dtype=object)


def _read[T](reader: Callable[..., T], rows: list[Row], **arguments: Any) -> T:
    try:
        return reader(_frame(rows), TableOptions(), **arguments)
    except InputError as error:
        # What follows the cause is advice on options, which a request does not have.
        cause = re.split(r"\. Bad rows|\. No row|; (?:name it|choose one|in the col)", str(error))[0]
        raise InputError(
            f"{cause.removeprefix('DataFrame').lstrip(':, ')}. Nothing in this batch was taken."
        ) from None


def _records(table: pd.DataFrame) -> list[Row]:
    columns = {str(name): [None if each != each else each for each in table[name].tolist()] for name in table}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _events(rows: list[Row]) -> Checked:
    events, now = _read(partial(read_events, times_needed=False), rows), time.time()
    clean = _records(events.table)
    for number, row in enumerate(clean, 1):
        if (row["time"] or 0) > now + _CLOCK_SKEW:
            raise InputError(f"row {number}: its time is in the future. Nothing in this batch was taken.")
        row["time"] = now if row["time"] is None else row["time"]
    return Checked(events.side, clean, events.tally.left_out)


def checked_items(rows: list[Row], kinds: frozenset[str]) -> tuple[list[Row], list[str]]:
    """Rows with the same fields are read together, since a field that a row lacks must stay as it is."""
    clean, left_out = list[Row](), set[str]()
    for fields, run in groupby(rows, sorted):
        attributes = sorted(kinds.intersection(fields))
        entries = _read(read_items, own := list(run), attributes=attributes)
        if len(entries.table) < len(own):
            own = list({as_id(row[entries.tally.columns["item"]]): row for row in own}.values())
            entries = _read(read_items, own, attributes=attributes)
        # A file's unreadable price or stock is merely unknown. Here it would take the place of a good one.
        for cause in (
            *entries.tally.notes,
            *["a price is negative"]
            * ("price" in entries.table and bool((entries.table["price"] < 0).any())),
        ):
            raise InputError(f"{cause.partition(';')[0]}. Nothing in this batch was taken.")
        left_out.update(entries.tally.left_out)
        used = [field for field in fields if field not in entries.tally.left_out]
        described = {row["id"]: row for row in _records(entries.table)}
        for row in own:
            found = described[id := as_id(row[entries.tally.columns["item"]])]
            offer = {name: found[name] for name in OFFER_PROPERTIES if name in found}
            clean.append(
                {
                    "id": id,
                    "offer": offer,
                    "attributes": attributes,
                    "row": {field: row[field] for field in used},
                }
            )
    return clean, sorted(left_out)
