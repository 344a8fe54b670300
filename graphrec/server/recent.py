"""Acknowledged changes that the server's copy of the graph does not hold yet, and the facts with those laid over."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from graphrec.data.arrays import Floats
from graphrec.data.events import Event, code
from graphrec.data.interactions import Interactions, in_steps
from graphrec.data.urls import UrlRules, page_id
from graphrec.store.facts import Facts
from graphrec.store.store import Store

type Row = dict[str, Any]


def identity(row: Row) -> tuple[object, ...]:
    """What makes two events one. An order's line is the same whenever it is said to have been."""
    when = None if row["order"] and row["event"] == "purchase" else row["time"]
    return *(row[name] for name in ("user", "session", "order", "id", "event", "rating", "quantity")), when


class Change(NamedTuple):
    number: int
    kind: str
    """Item or Page for events on that side; or `items`; or `forget`."""
    rows: list[Row]


@dataclass
class Recent:
    events: dict[tuple[str, str], list[Row]] = field(default_factory=dict)
    """By side and user."""
    offers: dict[str, Row] = field(default_factory=dict)
    forgotten: frozenset[str] = frozenset()
    latest: dict[str, float] = field(default_factory=dict)

    def add(self, change: Change) -> None:
        for row in change.rows:
            if change.kind == "forget":
                self.forgotten |= {row["user"]}
                self.events = {key: own for key, own in self.events.items() if key[1] != row["user"]}
            elif change.kind == "items":
                self.offers[row["id"]] = self.offers.get(row["id"], {}) | row["offer"]
            else:
                self.latest[change.kind] = max(row["time"], self.latest.get(change.kind, 0))
                if row["user"]:
                    self.events.setdefault((change.kind, row["user"]), []).append(row)


class LiveFacts(Facts):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.recent = Recent()

    def latest(self, side: str) -> float:
        stored = super().latest(side)
        return stored if stored > (live := self.recent.latest.get(side, stored)) else live

    def offers(self, side: str, given: dict[str, Floats] | None = None) -> dict[str, Floats]:
        offers, places = super().offers(side, given), self.catalogue(side).place
        if side == "Item" and self.recent.offers:
            offers = {name: values.copy() for name, values in offers.items()}
            for id in self.recent.offers.keys() & places.keys():
                for name, value in self.recent.offers[id].items():
                    offers[name][places[id]] = np.nan if value is None else value
        return offers

    def histories(self, side: str, users: list[str], total: int) -> Interactions:
        people, recent = self.people(side), self.recent
        stored = people.of(["" if user in recent.forgotten else user for user in users])
        if not any((side, user) in recent.events for user in users):
            return stored
        return Interactions.joined(
            [
                self._continued(side, stored.between(k, k + 1), recent.events.get((side, user), []))
                for k, user in enumerate(users)
            ]
        )

    def _continued(self, side: str, stored: Interactions, rows: list[Row]) -> Interactions:
        """One user's rows and then the new ones. Quantities are not in memory, so a return that has one must wait."""
        rows = [
            row
            for row in {identity(row): row for row in rows}.values()
            if row["event"] != "return" or not row["quantity"]
        ]
        if not rows:
            return stored
        rules, holders = UrlRules(**self.store.state.urls), dict[tuple[str, str], int]()
        items = self.catalogue(side).by_any_id.of(
            page_id(row["id"], rules) if side == "Page" else row["id"] for row in rows
        )
        first, sessions = stored.sessions.max(initial=0) + 1, []
        for row in rows:
            holder = row["order"], row["session"]
            sessions.append(first + holders.setdefault(holder, len(holders)) if any(holder) else -1)
        new = replace(
            Interactions.plain(
                np.array([0, len(rows)]), items, np.array([row["rating"] for row in rows], np.float32)
            ),
            times=np.array([row["time"] for row in rows]),
            events=np.array([code(row["event"]) for row in rows], np.int32),
            sessions=np.array(sessions, np.int32),
            in_order=np.array([bool(row["order"]) for row in rows]),
            names={code(row["event"]): row["event"] for row in rows},
        )
        # A copy may have been made while these were being stored, and a batch may have been sent again.
        held, fresh = (
            set(zip(stored.items.tolist(), stored.events.tolist(), stored.times.tolist(), strict=True)),
            [],
        )
        for key in zip(items.tolist(), new.events.tolist(), new.times.tolist(), strict=True):
            fresh.append(key[0] >= 0 and key not in held)
            held.add(key)
        new = new.where(np.array(fresh))
        places = np.where(new.events == Event.VIEW, np.arange(len(new.items)), np.nan)
        new = in_steps(new, np.zeros(len(new.items), np.int32), 1, places)[0]
        both = stored.followed_by(replace(new, steps=new.steps + stored.steps.max(initial=0) + 1))

        undoing, rating = np.isin(both.events, (Event.RETURN, Event.CANCEL)), both.events == Event.RATE
        order, last_rated, last_undone = np.arange(len(both.items)), dict[int, int](), dict[int, int]()
        for last, own in ((last_rated, rating), (last_undone, undoing)):
            last.update(zip(both.items[own].tolist(), order[own].tolist(), strict=True))
        rated_later, undone_later = (
            np.array([last.get(item, -1) for item in both.items.tolist()]) > order
            for last in (last_rated, last_undone)
        )
        return both.where(
            ~(undoing | (rating & rated_later) | ((both.events == Event.PURCHASE) & undone_later))
        )
