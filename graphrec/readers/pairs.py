"""Tables that ask: the users and items to predict ratings for, and the users to make lists for."""

import pandas as pd

from graphrec.data.frames import TEXT
from graphrec.errors import InputError
from graphrec.readers.columns import Layout
from graphrec.readers.options import TableOptions
from graphrec.readers.tables import Source, Table

_PAIRS = Layout(("user", "item"), ("time",))


def read_pairs(source: Source, options: TableOptions) -> pd.DataFrame:
    """Read user, item[, time]. The index gives each row's position in the source."""
    return _read(source, _PAIRS, options)


def read_askers(source: Source) -> pd.DataFrame:
    """Read user[, time]."""
    return _read(source, Layout(("user",), ("time",)), TableOptions())


def _read(source: Source, layout: Layout, options: TableOptions) -> pd.DataFrame:
    table = Table(source, layout, options)
    ids = {role: pd.Series(table.ids(role), dtype=TEXT) for role in layout.required}
    pairs = pd.DataFrame(ids).assign(time=table.times(required=False))
    return pairs[table.finish()[0]]


def read_time(time: object) -> float:
    """One time in seconds since 1970, read as a table's would be."""
    try:
        return float(
            read_pairs(pd.DataFrame({"user": [0], "item": [0], "time": [time]}), TableOptions())["time"][0]
        )
    except InputError:
        raise InputError(
            f"{time!r} is not a time. Give seconds since 1970, or ISO 8601: 2025-03-04T12:00Z."
        ) from None
