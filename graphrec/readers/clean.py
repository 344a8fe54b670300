"""The clean tables that readers return. Ids are text, and rows keep the order of the input."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Tally:
    """How many rows or lines were read, and how many of them were left out, by reason."""

    read: int
    skipped: dict[str, int] = field(default_factory=dict)
    examples: tuple[str, ...] = ()
    """The first few bad rows that were skipped, each as `file, line N: cause`."""
    columns: dict[str, str] = field(default_factory=dict)
    """The header, or the position, of the column that played each role."""
    left_out: tuple[str, ...] = ()
    """The columns that played none."""
    notes: tuple[str, ...] = ()
    """What else was understood that the owner may not expect."""
    filled: tuple[str, ...] = ()
    """Of a query's answer, the columns that have a value in most rows."""


@dataclass(frozen=True)
class Events:
    table: pd.DataFrame
    """user, session, order, id, event, rating, time, quantity and title.

    `id` is the item or page, and `event` its stored name; only those two are never absent. Ratings, times and
    quantities are float64, times in seconds since 1970 UTC.
    """

    side: str
    """Item or Page."""
    tally: Tally
    unrated: tuple[float, ...] = ()
    """The ratings that this table's owner says mean "not rated"."""


@dataclass(frozen=True)
class Entries:
    """Items or pages. What the source did not supply is None or left out, and stays as it is stored."""

    table: pd.DataFrame
    """One row for each `id`, with those of its node's properties that were supplied."""

    tally: Tally

    categories: pd.DataFrame | None = None
    """id, path: a tuple of names from the top down."""

    attributes: pd.DataFrame | None = None
    """id, kind, value."""

    kinds: tuple[str, ...] = ()
    """The kinds of attribute that were supplied, including those with no value."""

    links: pd.DataFrame | None = None
    """id, target."""
