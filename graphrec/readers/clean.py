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


@dataclass(frozen=True)
class Rows:
    """Ratings (user, item, rating, time) or events (session, page, time, user).

    Every column is there. Ratings and times are float64, times in seconds since 1970 UTC; NaN is absent.
    """

    table: pd.DataFrame
    tally: Tally


@dataclass(frozen=True)
class Entries:
    """Items or pages. What the source did not supply is None or left out, and stays as it is stored."""

    table: pd.DataFrame
    """One row for each `id`, with `title`, `text` and `size` where supplied."""

    tally: Tally

    categories: pd.DataFrame | None = None
    """id, path: a tuple of names from the top down."""

    attributes: pd.DataFrame | None = None
    """id, kind, value."""

    kinds: tuple[str, ...] = ()
    """The kinds of attribute that were supplied, including those with no value."""

    links: pd.DataFrame | None = None
    """id, target."""
