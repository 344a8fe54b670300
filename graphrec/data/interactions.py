"""Who did what with which item or page: the one type that every model learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask, offsets, owners, pair_keys, spans
from graphrec.data.events import Event

_CHOOSE, _RATE, _VIEW, _BUY = map(int, (Event.CHOOSE, Event.RATE, Event.VIEW, Event.PURCHASE))
_SHAPES_KEPT = 32
"""Most live visits are a few views long, and making their columns afresh would be a tenth of a query."""

type Columns = tuple[Ints, Ints, Floats, Floats, Ints, Ints, Mask]
"""`starts`, `items`, `ratings`, `times`, `events`, `steps` and `in_order`. Kernels take a plain tuple quickest."""


@dataclass
class Interactions:
    """Each person's rows, oldest first. A person is a user, or a guest's session.

    Person p's rows are `starts[p]:starts[p + 1]`, and there may be none. `items` are items or pages. Returns
    have already cancelled their purchases, and neither is here.
    """

    starts: Ints
    """int64"""
    items: Ints
    """int32"""
    ratings: Floats
    """float32; NaN where the event is not a rating. A user rates an item once."""
    times: Floats
    """float64 seconds since 1970; NaN where unknown."""
    events: Ints
    """int32 codes."""
    steps: Ints
    """int32; never falls along a person's rows. Rows with the same step have no order among themselves."""
    sessions: Ints
    """int32; the row's session or order, numbered from the oldest, or -1."""
    in_order: Mask
    """Whether the row is a line of an order."""
    referrers: Ints
    """int32; the page whose link led to the row, or -1."""
    names: Mapping[int, str] = field(default_factory=dict)
    """The names of the events that are not an `Event`."""

    @classmethod
    def plain(
        cls, starts: Ints, items: Ints, ratings: Floats | None = None, times: Floats | None = None
    ) -> Interactions:
        """Rows that each come after the one before, with no sessions."""
        count = len(items)
        ratings = np.full(count, np.nan, np.float32) if ratings is None else ratings
        return cls(
            starts,
            items,
            ratings,
            np.full(count, np.nan) if times is None else times,
            np.where(np.isnan(ratings), np.int32(Event.CHOOSE), np.int32(Event.RATE)),
            np.arange(count, dtype=np.int32),
            np.full(count, -1, np.int32),
            np.zeros(count, bool),
            np.full(count, -1, np.int32),
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def people(self) -> Ints:
        """The person of each row."""
        return owners(self.starts)

    @property
    def pairs(self) -> Ints:
        """Each row's person and item, as one number."""
        return pair_keys(self.people, self.items)

    @property
    def followed(self) -> Mask:
        """The rows that another page's link led to."""
        return np.asarray((self.referrers >= 0) & (self.referrers != self.items))

    @property
    def columns(self) -> Columns:
        return self.starts, self.items, self.ratings, self.times, self.events, self.steps, self.in_order

    def marks(self) -> Ints:
        """A zero for each of the rows' items, for a kernel to note things under."""
        return np.zeros(self.items.max(initial=0) + 1, np.int32)

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return (
            self.items,
            self.ratings,
            self.times,
            self.events,
            self.steps,
            self.sessions,
            self.in_order,
            self.referrers,
        )

    def name(self, event: int) -> str:
        return self.names.get(event) or Event(event).word

    def rows(self, rows: Ints | Mask | slice, starts: Ints) -> Interactions:
        """These rows, in this order, as the people that `starts` marks out."""
        return Interactions(
            starts,
            self.items[rows],
            self.ratings[rows],
            self.times[rows],
            self.events[rows],
            self.steps[rows],
            self.sessions[rows],
            self.in_order[rows],
            self.referrers[rows],
            self.names,
        )

    def where(self, keep: Mask) -> Interactions:
        """The same people, with only these rows."""
        return self if keep.all() else self.rows(keep, offsets(self.people[keep], len(self)))

    def of(self, people: Ints) -> Interactions:
        """Only these people, in this order. Person -1 has no rows."""
        if len(people) and people[0] >= 0 and (np.diff(people) == 1).all():
            return self.between(int(people[0]), int(people[-1]) + 1)
        return self.rows(*spans(self.starts, people))

    def between(self, start: int, stop: int) -> Interactions:
        """Only this run of people, without copying their rows."""
        rows = slice(self.starts.item(start), self.starts.item(stop))
        return self.rows(rows, self.starts[start : stop + 1] - rows.start)

    def continued(
        self, given: list[tuple[int, float]], viewed: list[int], basket: list[int], time: float
    ) -> Interactions:
        """One person's rows, then these items with their ratings or NaN, a new session's views, and a new order."""
        step, session = (
            (int(self.steps.max()) + 1, int(self.sessions.max(initial=0))) if len(self.items) else (1, 0)
        )
        items = np.array([item for item, _ in given] + viewed + basket, np.int32)
        (times := np.empty(len(items))).fill(time)
        starts, ratings, events, *rest = _shaped(len(given), len(viewed), len(basket), step, session)
        if given:
            ratings = np.concatenate(
                (np.array([rating for _, rating in given], np.float32), ratings[len(given) :])
            )
            events = np.where(np.isnan(ratings), events, np.int32(_RATE))
        later = Interactions(starts, items, ratings, times, events, *rest)
        return self.followed_by(later) if len(self.items) else later

    def followed_by(self, later: Interactions) -> Interactions:
        """One person's rows, and then more, whose steps and sessions are numbered after theirs."""
        columns = map(np.concatenate, zip(self._columns, later._columns, strict=True))
        starts = np.array([0, len(self.items) + len(later.items)])
        return Interactions(starts, *columns, names={**self.names, **later.names})  # type: ignore[misc, arg-type]

    @classmethod
    def joined(cls, people: list[Interactions]) -> Interactions:
        """Each of these is one person."""
        columns = map(np.concatenate, zip(*(each._columns for each in people), strict=True))
        starts = np.cumsum([0, *(len(each.items) for each in people)])
        return cls(starts, *columns, names={k: v for each in people for k, v in each.names.items()})  # type: ignore[misc, arg-type]

    def as_orders(self, time: float) -> Interactions:
        """Each person's rows as the lines of one order."""
        same = np.ones(len(self.items), np.int32)
        return replace(
            self,
            times=time * same,
            events=int(Event.PURCHASE) * same,
            steps=same,
            sessions=same,
            in_order=same > 0,
        )

    def latest(self, count: int) -> Interactions:
        """Each person's last `count` rows."""
        return self.where(self.starts[1:][self.people] - np.arange(len(self.items)) <= count)

    def session_rows(self) -> tuple[Ints, Ints]:
        """The rows that are in sessions, grouped by session from the oldest, and where each session starts."""
        rows = np.flatnonzero(self.sessions >= 0)
        rows = rows[np.argsort(self.sessions[rows], kind="stable")]
        return rows, np.append(np.flatnonzero(np.diff(self.sessions[rows], prepend=-1)), len(rows))

    def by_session(self) -> Interactions:
        """Each session as a person of its own."""
        return self.rows(*self.session_rows())

    def shuffled(self, random: np.random.Generator, last: Mask | None = None) -> Interactions:
        """With the rows of each step in a random order, so that a place among them says nothing.

        Within a step, the rows in `last` come after the others.
        """
        opens = self.opens_step()
        if opens.all():
            return self
        draws = random.random(len(opens)) / 4 + (0 if last is None else last / 2)
        return self.rows(np.argsort(np.cumsum(opens) + draws), self.starts)

    def in_order_of_item(self) -> Interactions:
        """The inverse of `shuffled`: the order in which the store gives the rows of a step."""
        order = np.lexsort((pair_keys(self.events, self.items), np.cumsum(self.opens_step())))
        return self.rows(order, self.starts)

    def opens_step(self) -> Mask:
        """The first row of each step."""
        return np.asarray((np.diff(self.steps, prepend=-1) != 0) | (np.diff(self.people, prepend=-1) != 0))

    def without_times(self) -> Interactions:
        """The same rows with no times, and with no order but that among the views of a session."""
        steps = np.where((self.sessions >= 0) & ~self.in_order, self.steps + 1, 0)
        order = np.lexsort((steps, self.people)) if steps.any() and not steps.all() else slice(None)
        return replace(self, times=np.full(len(steps), np.nan), steps=steps).rows(order, self.starts)


@lru_cache(_SHAPES_KEPT)
def _shaped(chosen: int, views: int, lines: int, step: int, session: int) -> tuple[Any, ...]:
    """The columns of so many chosen items, views and lines of an order, but for their items and times."""
    sizes, count = (chosen, views, lines), chosen + views + lines
    return (
        np.array((0, count), np.int64),
        np.full(count, np.nan, np.float32),
        np.array((_CHOOSE, _VIEW, _BUY), np.int32).repeat(sizes),
        np.minimum(np.arange(step, step + count, dtype=np.int32), step + count - lines),
        np.array((-1, session + 1, session + 2), np.int32).repeat(sizes),
        np.arange(count) >= count - lines,
        np.full(count, -1, np.int32),
    )


def in_steps(rows: Interactions, people: Ints, count: int, places: Floats) -> tuple[Interactions, Ints]:
    """Rows in any order, as the histories of `count` people; and where each row was.

    `places` numbers the views of each session, and is NaN for other rows. Nothing else about the order in
    which rows come has any effect.
    """
    when = np.nan_to_num(rows.times, nan=-np.inf)
    # An order's lines are one step even where its clock moves, and so is a session that lacks some times.
    whole = np.flatnonzero((rows.sessions >= 0) & (rows.in_order | np.isnan(rows.times)))
    if len(whole):
        begins = np.full(rows.sessions.max() + 2, np.nan)
        np.fmin.at(begins, rows.sessions, rows.times)
        flat = np.isin(rows.sessions, rows.sessions[whole])
        when[flat] = np.nan_to_num(begins, nan=-np.inf)[rows.sessions[flat]]
    places = np.nan_to_num(np.where(rows.in_order, np.nan, places), nan=np.inf)
    keys = [key for key in (places, rows.sessions, when) if len(key) and key.min() < key.max()]
    # Only a guest can have rated one item twice.
    last_resort = [rows.ratings] if (rows.events[rows.sessions >= 0] == Event.RATE).any() else []
    order = np.lexsort((*last_resort, pair_keys(rows.events, rows.items), *keys, people))
    moves = np.zeros(len(order), bool)
    for key in (people, *keys):
        moves[1:] |= key[order[1:]] != key[order[:-1]]
    return replace(rows.rows(order, offsets(people, count)), steps=np.cumsum(moves, dtype=np.int32)), order
