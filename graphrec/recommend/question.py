"""Checks the arguments of a query."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from math import nan
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypedDict, cast

from graphrec.data.ids import Ids, as_id
from graphrec.errors import InputError
from graphrec.limits import CONDITIONS, LIST_LENGTH, SESSION_VIEWS
from graphrec.recommend.conditions import Condition
lazy from graphrec.readers.pairs import read_time

type Id = str | int | float
type SomeIds = Id | Iterable[Id]
type Repeats = bool | Literal["only"]
_WHOLE, _NUMBER = (int, Integral), (int, float, Real)
"""The plain types come first, since a test against an abstract one is slow."""


class ListFilters(TypedDict, total=False):
    """What every list of items or pages takes. They apply before the cut to n."""

    category: str | Iterable[str] | None
    allow: SomeIds | None
    deny: SomeIds | None
    where: str | Iterable[str] | None
    per_category: int | None


class Wanted(NamedTuple):
    """How long a list is, and what may be in it."""

    n: int = 10
    repeats: Repeats = False
    diversity: float = 0
    category: Any = None
    allow: Any = None
    deny: Any = None
    where: tuple[Condition, ...] = ()
    per_category: int | None = None

    @classmethod
    def of(cls, n: Any, repeats: Any = False, diversity: Any = 0, **filters: Any) -> Wanted:
        if not isinstance(n, _WHOLE) or not 0 <= int(n) <= LIST_LENGTH:
            raise InputError(f"n must be a whole number from 0 to {LIST_LENGTH:,}, not {n!r}.")
        if not isinstance(diversity, _NUMBER) or not 0 <= float(diversity) <= 1:
            raise InputError(f"diversity must be a number from 0 to 1, not {diversity!r}.")
        if filters:
            if unknown := sorted(filters.keys() - ListFilters.__annotations__):
                known = ", ".join(ListFilters.__annotations__)
                raise InputError(f"{unknown[0]!r} is not an option here. The filters are: {known}.")
            filters["where"] = tuple(map(Condition.parse, condition_texts(filters.get("where"))))
            filters["per_category"] = cap_of(filters.get("per_category"))
        return cls(int(n), repeats_of(repeats), float(diversity), **filters)


def condition_texts(given: Any) -> list[Any]:
    if isinstance(given, Mapping):
        raise InputError("where is a list of conditions, such as ['price<20', 'brand=Acme'].")
    if len(texts := [] if given is None else several(given, "where")) > CONDITIONS:
        raise InputError(f"where holds more than the limit of {CONDITIONS} conditions.")
    return texts


def cap_of(given: Any) -> int | None:
    if given is not None and (isinstance(given, bool) or not isinstance(given, Integral) or given < 1):
        raise InputError(f"per_category must be a whole number, at least 1, not {given!r}.")
    return None if given is None else int(given)


def repeats_of(given: Any) -> Repeats:
    if isinstance(given, str) and given != "only":
        raise InputError(f"repeats is true, false or 'only', not {given[:40]!r}.")
    return "only" if isinstance(given, str) else bool(given)


class Asker(NamedTuple):
    """Who a list is for, and when."""

    user: str | None = None
    history: list[tuple[Any, float]] | None = None
    """Items, oldest first, each with its rating or NaN."""
    session: list[Any] | None = None
    basket: list[Any] | None = None
    time: float = float("nan")

    @classmethod
    def of(
        cls, user: Any = None, history: Any = None, session: Any = None, basket: Any = None, time: Any = None
    ) -> Asker:
        return cls(
            None if user is None else as_id(user),
            None if history is None else _rated_items(history),
            None if session is None else several(session, "session")[-SESSION_VIEWS:],
            None if basket is None else several(basket, "basket"),
            moment(time),
        )


def moment(time: Any) -> float:
    """Seconds since 1970, or NaN for None."""
    # Seconds from 1973 to 2033 can be nothing else. The readers, which know the other forms, are slow to import.
    if time is None or (isinstance(time, Real) and 1e8 <= cast(float, time) < 2e9):
        return nan if time is None else float(time)
    return read_time(time)


def several(given: Any, name: str) -> list[Any]:
    """A list argument, which may also be given as its one member."""
    if isinstance(given, (str, bytes)) or not isinstance(given, (list, Iterable)):
        return [given]
    values = list(islice(given, LIST_LENGTH + 1))
    if len(values) > LIST_LENGTH:
        raise InputError(f"{name} holds more than the limit of {LIST_LENGTH:,} entries.")
    return values


def refuse_joined(unknown: Iterable[Any], name: str, are_known: Callable[[list[str]], bool]) -> None:
    """Ids between commas would silently match nothing."""
    for typed in map(str, unknown):
        if len(parts := [part.strip() for part in typed.split(",")[:100] if part.strip()]) > 1 and are_known(
            parts
        ):
            raise InputError(f"{typed[:100]!r} is several ids. Give {name} as a list, or repeat it for each.")


def user_ids(users: Ids, given: Any, name: str) -> list[str]:
    """These ids, once none is found to be several of the users' between commas."""
    ids = list(map(as_id, several(given, name)))
    refuse_joined(
        (id for id in ids if id not in users.place), name, lambda parts: bool(users.place.keys() & parts)
    )
    return ids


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
            item, rating = name, float(value.replace(",", "."))
        history.pop(item, None)
        history[item] = rating
    return history


def one_of(**given: object) -> tuple[str, str]:
    chosen = [(name, value) for name, value in given.items() if value is not None]
    if len(chosen) != 1:
        raise InputError(f"Give exactly one of: {', '.join(given)}.")
    return chosen[0][0], as_id(chosen[0][1])
