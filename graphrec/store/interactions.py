"""Reads who did what: everyone's rows, some users', or those that touch some items or pages."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
lazy import pyarrow as pa

from graphrec.data.arrays import Floats, Ints, Mask, spans
from graphrec.data.catalogue import Catalogue
from graphrec.data.events import Event, code
from graphrec.data.ids import Ids
from graphrec.data.interactions import Interactions, in_steps
from graphrec.data.returns import kept_purchases, spent_interest
from graphrec.store.columns import floats
from graphrec.store.schema import EVENT_FACTS, EVENT_TYPES, SESSION_EVENTS, STARTED, USER_EVENTS, Relation
from graphrec.store.store import Store

_TYPES = Ids(dict.fromkeys(EVENT_TYPES.values()))
_TYPE_CODES = np.array(
    [code(next(n for n, own in EVENT_TYPES.items() if own == t)) for t in _TYPES.ids], np.int32
)
_LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class People:
    """Interactions, and whose they are."""

    users: Ids
    """The first people of `rows`. The others are guests."""
    sessions: Ids
    rows: Interactions
    spent: Mask | None = None
    """The rows of `spent_interest`. They count for others, but not in the person's own lists."""

    def of(self, users: list[str]) -> Interactions:
        """The rows that these users' lists are made from. An unknown user has none."""
        if self.spent is not None:
            own, starts = spans(self.rows.starts, self.users.of(users))
            return self.rows.rows(own, starts).where(~self.spent[own])
        if len(users) == 1 and (place := self.users.place.get(users[0])) is not None:
            return self.rows.between(place, place + 1)
        return self.rows.of(self.users.of(users))


@dataclass(frozen=True)
class _Edges:
    """Events as they are stored. `holders` are places among the users or the sessions that they leave."""

    holders: Ints
    items: Ints
    events: Ints
    ratings: Floats
    times: Floats
    quantities: Floats
    places: Floats
    referrers: Ints

    @classmethod
    def joined(cls, parts: list[_Edges]) -> _Edges:
        ints, numbers = np.zeros(0, np.int32), np.zeros(0)
        parts = [cls(ints, ints, ints, numbers, numbers, numbers, numbers, ints), *parts]
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


def read_people(
    store: Store, catalogue: Catalogue, users: list[str] | None = None, items: Ints | None = None
) -> People:
    """All rows, those of these `users`, or those on these `items`, whose steps keep their order but not gaps."""
    reader, side = _Reader(store, catalogue), catalogue.label
    by_user = USER_EVENTS[side].only(*EVENT_FACTS)
    by_session = SESSION_EVENTS[side].only(*EVENT_FACTS, "step", *["referrer"] * (side == "Page"))
    if items is not None:
        wanted = [catalogue.ids[item] for item in items.tolist()]
        heirs = set(wanted)
        wanted += [alias for alias, heir in catalogue.aliases.items() if heir in heirs]
        (users, own), (sessions, held) = reader.into(by_user, wanted), reader.into(by_session, wanted)
    else:
        if users is None:
            users, sessions = store.ids("User").ids, store.ids("Session").ids
        else:
            sessions = [id for _, table in store.edges(STARTED, users) for id in table["target"].to_pylist()]
        own, held = reader.out_of(by_user, users), reader.out_of(by_session, sessions)
    return _assembled(store, users, own, sessions, held, reader.names)


class _Reader:
    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self._store, self._catalogue = store, catalogue.by_any_id
        self.names: dict[int, str] = {}

    def _batches(self, relation: Relation, ids: list[str], key: str) -> Iterator[tuple[Ints, pa.Table]]:
        """A relation that was never written is not asked about."""
        return self._store.edges(relation, ids if self._store.state.changes.get(key) else [])

    def out_of(self, relation: Relation, holders: list[str]) -> _Edges:
        batches = self._batches(relation, holders, relation.key)
        return _Edges.joined([self._part(at, self._catalogue.of_column(t["target"]), t) for at, t in batches])

    def into(self, relation: Relation, items: list[str]) -> tuple[list[str], _Edges]:
        batches, entries = (
            list(self._batches(relation.reversed(), items, relation.key)),
            self._catalogue.of(items),
        )
        holders = Ids({id for _, table in batches for id in table["target"].unique().to_pylist()})
        parts = [self._part(holders.of_column(table["target"]), entries[at], table) for at, table in batches]
        return holders.ids, _Edges.joined(parts)

    def _part(self, holders: Ints, items: Ints, table: pa.Table) -> _Edges:
        def numbers(name: str) -> Floats:
            return floats(table[name]) if name in table.column_names else np.full(len(table), np.nan)

        ratings, events = numbers("rating"), _TYPE_CODES[_TYPES.of_column(table["type"])]
        events[~np.isnan(ratings)] = Event.RATE
        if named := Ids(dict.fromkeys(filter(None, table["event"].drop_null().to_pylist()))):
            self.names |= {code(name): name for name in named.ids}
            places = named.of_column(table["event"])
            events = np.where(places < 0, events, np.array(list(map(code, named.ids)), np.int32)[places])
        referred = "referrer" in table.column_names
        referrers = (
            self._catalogue.of_column(table["referrer"]) if referred else np.full(len(table), -1, np.int32)
        )
        columns = (
            holders,
            items,
            events,
            ratings,
            numbers("time"),
            numbers("quantity"),
            numbers("step"),
            referrers,
        )
        known = items >= 0
        return _Edges(*(columns if known.all() else (column[known] for column in columns)))


def _assembled(
    store: Store, users: list[str], own: _Edges, sessions: list[str], held: _Edges, names: dict[int, str]
) -> People:
    numbers, sessions = _oldest_first(sessions, held)
    about: dict[str, dict[str, Any]] = (
        {row["session"]: row for row in store.table("session_people", sessions=sessions).to_pylist()}
        if sessions
        else {}
    )
    owners = [about[id]["user"] for id in sessions]
    # A visitor's id depends on the hashing key, so users with sessions go in the order of their first.
    active = {users[user] for user in np.unique(own.holders).tolist()}
    known = Ids([*dict.fromkeys(filter(None, owners)), *sorted(active - set(owners))])
    guests: dict[str, int] = {}
    people = [
        known.place[user] if user else len(known) + guests.setdefault(about[id]["visit"] or id, len(guests))
        for id, user in zip(sessions, owners, strict=True)
    ]
    orders = np.array([*(about[id]["is_order"] for id in sessions), False], bool)
    both, count = _Edges.joined([own, held]), len(known) + len(guests)
    row_sessions = np.concatenate((np.full(len(own.items), -1, np.int32), numbers[held.holders]))
    rows, was = in_steps(
        Interactions(
            np.array([0, len(both.items)]),
            both.items,
            both.ratings.clip(-_LARGEST, _LARGEST).astype(np.float32),
            both.times,
            both.events,
            np.zeros(len(both.items), np.int32),
            row_sessions,
            orders[row_sessions],
            both.referrers,
            names,
        ),
        np.concatenate((known.of(users)[own.holders], np.array(people, np.int32)[numbers[held.holders]])),
        count,
        both.places,
    )
    kept = kept_purchases(rows, both.quantities[was])
    return People(known, Ids(sessions), rows.where(kept), spent_interest(rows, kept))


def _oldest_first(sessions: list[str], held: _Edges) -> tuple[Ints, list[str]]:
    """Each session's number, and the ids of those that hold a row, in that order.

    Sessions with no times go by id, 9 before 10. Those that start together go by what they hold, since the id
    of a logged session depends on the hashing key.
    """
    begins = np.full(len(sessions), np.nan)
    np.fmin.at(begins, held.holders, held.times)
    content = np.bincount(held.holders, (held.items + 1.0) * np.nan_to_num(held.places, nan=1), len(sessions))
    timed = ~np.isnan(begins)
    keys = list(
        zip(
            np.where(timed, begins, -np.inf).tolist(),
            (content * timed).tolist(),
            map(len, sessions),
            sessions,
            strict=True,
        )
    )
    order = sorted(np.unique(held.holders).tolist(), key=keys.__getitem__)
    numbers = np.full(len(sessions), -1, np.int32)
    numbers[order] = np.arange(len(order))
    return numbers, [sessions[session] for session in order]
