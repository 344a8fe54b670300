"""Tables of ratings and of events."""

import numpy as np
import pandas as pd
import pyarrow as pa

from graphrec.readers.cells import Column, Floats
from graphrec.readers.clean import Rows
from graphrec.readers.columns import Layout
from graphrec.readers.options import TableOptions
from graphrec.readers.tables import Source, Table

_RATINGS = Layout(("user", "item"), ("rating", "time"))
_EVENTS = Layout(("session", "page"), ("time", "user"))


def read_ratings(source: Source, options: TableOptions) -> Rows:
    """Read user, item[, rating][, time]."""
    table = Table(source, _RATINGS, options)
    user, item = table.ids("user"), table.ids("item")
    rating, time = table.numbers("rating", required=True), table.times(required=False)
    return _good_rows(table, user=user, item=item, rating=rating, time=time)


def read_events(source: Source, options: TableOptions) -> Rows:
    """Read session, page[, time][, user]. Times put a session in order, so every row has one or none does."""
    table = Table(source, _EVENTS, options)
    session, page, time = table.ids("session"), table.ids("page"), table.times(required=True)
    user = table.ids("user", required=False) if "user" in table.roles else pa.nulls(len(page), page.type)
    return _good_rows(table, session=session, page=page, time=time, user=user)


def _good_rows(table: Table, **columns: Column | Floats) -> Rows:
    good, tally = table.finish()
    series = {
        name: pd.Series(values, dtype=float if isinstance(values, np.ndarray) else "str", copy=False)
        for name, values in columns.items()
    }
    frame = pd.DataFrame(series, copy=False)
    return Rows(frame if good.all() else frame[good].reset_index(drop=True), tally)
