"""Checks the arguments of a query."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from typing import Any, cast

from graphrec.data.ids import as_id
from graphrec.errors import InputError
from graphrec.limits import LIST_LENGTH, SESSION_VIEWS


@dataclass(frozen=True)
class Wanted:
    """How long a list is, and what may be in it."""

    n: int = 10
    category: Any = None
    allow: Any = None
    deny: Any = None
    repeats: bool = False
    diversity: float = 0

    def __post_init__(self) -> None:
        if not isinstance(self.n, Integral) or not 0 <= self.n <= LIST_LENGTH:
            raise InputError(f"n must be a whole number from 0 to {LIST_LENGTH:,}, not {self.n!r}.")
        if not isinstance(self.diversity, Real) or not 0 <= self.diversity <= 1:
            raise InputError(f"diversity must be a number from 0 to 1, not {self.diversity!r}.")


@dataclass(frozen=True)
class Asker:
    """Who a list is for, and when."""

    user: str | None = None
    history: list[tuple[Any, float]] | None = None
    """Items, oldest first, each with its rating or NaN."""
    session: list[Any] | None = None
    time: float = float("nan")

    @classmethod
    def of(cls, user: Any, history: Any, session: Any, time: Any) -> "Asker":
        return cls(
            None if user is None else as_id(user),
            None if history is None else _rated_items(history),
            None if session is None else several(session, "session")[-SESSION_VIEWS:],
            moment(time),
        )


def moment(time: Any) -> float:
    """Seconds since 1970, or NaN for None."""
    # Seconds from 1973 to 2033 can be nothing else. The readers, which know the other forms, are slow to import.
    if time is None or (isinstance(time, Real) and 1e8 <= cast(float, time) < 2e9):
        return float("nan" if time is None else time)
    from graphrec.readers.pairs import read_time

    return read_time(time)


def several(given: Any, name: str) -> list[Any]:
    """A list argument, which may also be given as its one member."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    values = list(islice(given, LIST_LENGTH + 1))
    if len(values) > LIST_LENGTH:
        raise InputError(f"{name} holds more than the limit of {LIST_LENGTH:,} entries.")
    return values


def _rated_items(history: Any) -> list[tuple[Any, float]]:
    if not isinstance(history, Mapping):
        return [(item, float("nan")) for item in several(history, "history")]
    pairs = several(history.items(), "history")
    for item, rating in pairs:
        if rating is not None and (not isinstance(rating, Real) or cast(float, abs(rating)) > 1e30):
            raise InputError(f"The rating of {item!r} in the history must be a number, not {rating!r}.")
    return [(item, float("nan" if rating is None else rating)) for item, rating in pairs]


def typed_history(typed: Iterable[str]) -> dict[str, float | None]:
    """A history from the shell or a URL, where each entry is ITEM or ITEM=RATING."""
    history: dict[str, float | None] = {}
    for each in typed:
        item, rating = each, None
        with suppress(ValueError):
            name, value = each.rsplit("=", 1)
            item, rating = name, float(value)
        history.pop(item, None)
        history[item] = rating
    return history
