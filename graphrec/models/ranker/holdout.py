"""Cuts the past as the model will be used: what to hide from the routes, and which moments to learn from."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.sparse import Matrix, matrix, scaled
from graphrec.data.arrays import Floats, Ints, Mask, owners, ranks_within, spans, taken
from graphrec.data.interactions import Interactions
from graphrec.data.query import Query
from graphrec.models.ranker.history import LONGEST
from graphrec.models.ranker.worths import Judged

_BY_DATE, _LEAST_BY_DATE, _ENOUGH_BY_DATE = 0.1, 0.02, 50_000
"""The share of the rows that each fold hides by date. It is less where that gives more rows than are needed."""
_BY_PERSON, _WITHOUT_ORDER = 0.06, 0.12
"""The share that it also hides at the ends of other people's histories; and where rows have no order, at random."""
_LAST_STEPS = 5
_PAUSE_SECONDS = 1800
"""A longer pause starts a new visit, as it does in a log."""
_MOMENTS_PER_PERSON = 16
_IN_BASKETS = 0.1
"""The share of an order's lines at which the rest of that order is asked for."""
_STRANGERS = 0.1
"""The share of moments asked with only the live visit or the last few rows, as for someone who is not stored."""
_ANSWERS = 300
_WITHIN_SESSION, _WITHIN_VISIT, _ACROSS_VISIT = 5.0, 2.0, 0.3
"""The k-th target from a moment is worth k to minus this power. Among clicks the next counts; before a visit, all."""
_SHARED = 0.7
"""Answers are divided by their sum to this power: many count for more than one, but not in proportion."""
_TAKEN = 0.5
"""What an answer with a neutral rating is worth, beside 1 for the top rating or none. A low one is worth half that."""
_FEW_TARGETS = 2000
"""With fewer target events than this, the others are answers too, for what they are worth."""


class Moments(NamedTuple):
    """Each has the rows `firsts[k]:stops[k]` as its history."""

    firsts: Ints
    stops: Ints
    clocks: Floats
    live: Ints
    truth: Matrix
    """Moments by items: what each is worth."""

    def query(self, rows: Interactions, some: slice, bars: Mask) -> Query:
        firsts, stops = self.firsts[some], self.stops[some]
        own, starts = _runs(firsts, stops)
        return Query(rows.rows(own, starts), self.clocks[some], self.live[some], bars[own])


class _Asks(NamedTuple):
    """Moments whose answers are the rows `stops[k]:untils[k]`."""

    stops: Ints
    untils: Ints
    clocks: Floats
    live: Ints
    weights: Floats
    powers: Floats


def _runs(firsts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    return spans(np.stack((firsts, stops), axis=1).ravel(), 2 * np.arange(len(firsts)))


class Holdout:
    """`rows` are shuffled within each step, with target events last. `clock` is 0 throughout where there is none."""

    def __init__(self, rows: Interactions, judged: Judged, clock: Floats, ordered: bool) -> None:
        self._rows, self._judged, self._clock, self._ordered = rows, judged, clock, ordered
        self._places = np.arange(len(rows.items))
        self._begins, self._opens = np.diff(rows.people, prepend=-1) != 0, rows.opens_step()
        gaps = np.diff(rows.times, prepend=0)
        # An order that is placed while browsing is what that visit led to.
        checkout = rows.in_order & ~np.roll(rows.in_order, 1) & (gaps <= _PAUSE_SECONDS)
        pause = (gaps > _PAUSE_SECONDS) | ((np.diff(rows.sessions, prepend=0) != 0) & ~checkout)
        self._visits = self._begins | (self._opens & pause)
        self._visit_starts = np.maximum.accumulate(self._places * self._visits)

    def fold(self, number: int, budget: int, count: int, random: np.random.Generator) -> tuple[Mask, Moments]:
        """The rows to hide, and at most `budget` moments among them. Fold 0 hides the latest rows, and fold 1 more."""
        rows, people = self._rows, self._rows.people
        cut, dated, later = self._by_date(number)
        free = np.bincount(people, dated, len(rows)) == 0
        asked = int(np.count_nonzero(np.bincount(people, dated & ~later & ~self._begins)))
        hidden = dated | self._by_person(free, budget // 2 - asked if self._ordered else budget, random)
        usable = hidden & ~later
        ends = rows.starts[:-1] + np.bincount(people, ~later, len(rows)).astype(np.int64)
        entering = usable & ~np.roll(hidden, 1) & ~self._begins
        visit_ends = np.append(np.flatnonzero(self._visits)[1:], len(people))[np.cumsum(self._visits) - 1]
        untils = np.minimum(visit_ends if self._ordered else ends[people], ends[people])

        gains = self._gains()
        answers = np.concatenate(([0], np.cumsum(gains > 0)))
        within = self._opens | (rows.in_order & (random.random(len(people)) < _IN_BASKETS))
        possible = (usable & ~self._begins & within) if self._ordered or rows.in_order.any() else entering
        stops = np.flatnonzero(possible & (answers[untils] > answers[:-1]))
        merits = random.random(len(stops)) + entering[stops] + 0.3 * self._visits[stops]
        stops = stops[ranks_within(people[stops], merits) < _MOMENTS_PER_PERSON]
        asks = _Asks(
            stops,
            untils[stops],
            self._clock[stops],
            np.where(rows.sessions[stops] >= 0, stops - self._visit_starts[stops], 0),
            np.bincount(people[stops])[people[stops]] ** -0.3,
            np.where(
                self._visits[stops],
                _ACROSS_VISIT,
                np.where(rows.sessions[stops] < 0, _WITHIN_VISIT, _WITHIN_SESSION),
            ),
        )
        if not np.isnan(rows.times).all():
            # A list with no time is made at the build, for whatever the person does from then on.
            back = np.flatnonzero(entering & dated)
            ones = np.ones(len(back))
            more = _Asks(back, ends[people[back]], cut * ones, 0 * back, ones, _ACROSS_VISIT * ones)
            asks = _Asks._make(map(np.concatenate, zip(asks, more, strict=True)))
        stops, untils, clocks, live, weights, powers = taken(
            asks, random.permutation(len(asks.stops))[:budget]
        )

        lengths = np.where(live > 0, live, random.integers(1, _LAST_STEPS + 1, len(stops)))
        lengths[random.random(len(stops)) >= _STRANGERS] = LONGEST
        coming, bounds = _runs(stops, np.minimum(untils, stops + _ANSWERS))
        # Steps that hold no answer are not counted, so a purchase after ten views is still the next thing bought.
        answered = np.add.reduceat(gains > 0, np.flatnonzero(self._opens)) > 0
        moments, steps = owners(bounds), (np.cumsum(answered) - answered)[np.cumsum(self._opens) - 1]
        worths = gains[coming] * (1.0 + steps[coming] - steps[stops][moments]) ** -powers[moments]
        worths *= (weights / (np.bincount(moments, worths, len(stops)) + 1e-9) ** _SHARED)[moments]
        truth = matrix(moments, rows.items[coming], worths, (len(stops), count))
        return hidden, Moments(
            np.maximum(rows.starts[people[stops]], stops - lengths), stops, clocks, live, truth
        )

    def by_taste(self, new: Mask, budget: int, random: np.random.Generator) -> Moments:
        """Moments after all rows, at the ends of histories that lack the `new` items. Those are the answers."""
        rows, lacking = self._rows, new[self._rows.items]
        truth = matrix(rows.people, rows.items, self._gains() * lacking, (len(rows), len(new)))
        starts, totals = rows.where(~lacking).starts, truth.sum(axis=1)
        some = random.permutation(np.flatnonzero((totals > 0) & (np.diff(starts) > 0)))[:budget]
        firsts, stops = np.maximum(starts[some], starts[some + 1] - LONGEST), starts[some + 1]
        clocks = np.full(len(some), self._clock.max())
        return Moments(firsts, stops, clocks, 0 * stops, scaled(truth[some], totals[some] ** -_SHARED))

    def _gains(self) -> Floats:
        strengths, loved, slots = self._judged
        others = np.maximum(strengths, 0) * 0.3 * (np.count_nonzero(slots == 0) < _FEW_TARGETS)
        return np.where(
            slots == 0, np.where(strengths > 0, _TAKEN + (1 - _TAKEN) * loved, _TAKEN / 2), others
        )

    def _by_date(self, number: int) -> tuple[float, Mask, Mask]:
        """The moment of the cut, the rows from it on, and those of them that later folds learn from."""
        clock, nothing = self._clock, np.zeros(len(self._clock), bool)
        share = np.clip(_ENOUGH_BY_DATE / len(clock), _LEAST_BY_DATE, _BY_DATE)
        cut, end = np.quantile(clock, [1 - share * (number + 1), 1 - share * number], method="higher")
        # Where dates are coarse, a cut may take far more than its share.
        if np.mean(clock >= cut) > _BY_DATE * (number + 3):
            return cut, nothing, nothing
        return cut, self._onwards(clock >= cut), self._onwards(clock >= end) if number else nothing

    def _onwards(self, marked: Mask) -> Mask:
        """Each person's rows from their first marked one."""
        latest = np.maximum.accumulate(np.where(marked, self._places, -1))
        return np.asarray(latest >= self._rows.starts[self._rows.people])

    def _by_person(self, free: Mask, wanted: int, random: np.random.Generator) -> Mask:
        """The last visit or the last few rows of some people. The latest rows alone may come from very few."""
        rows = self._rows
        firsts, ends, lengths = rows.starts[:-1], rows.starts[1:], np.diff(rows.starts)
        if self._ordered:
            last_rows = np.minimum(ends - (lengths // 5).clip(1, _LAST_STEPS), len(self._places) - 1)
            last_visits = self._visit_starts[ends - 1]
            whole = (random.random(len(rows)) < 0.5) | (last_visits > last_rows) | rows.in_order[ends - 1]
            cuts = np.where(whole & (last_visits > firsts) | rows.in_order[ends - 1], last_visits, last_rows)
            # A guest's one visit is hidden whole, as a live one is new to the routes.
            cuts = np.where(
                (last_visits == firsts) & (rows.sessions[ends - 1] >= 0) & (lengths > 1), firsts, cuts
            )
            free = free & ((firsts < cuts) | ((rows.sessions[ends - 1] >= 0) & (lengths > 1)))
        else:
            targets = np.bincount(rows.people, self._judged.slots == 0, len(rows))
            cuts = ends - (targets * _WITHOUT_ORDER + random.random(len(rows))).astype(np.int64)
            free = free & (firsts < cuts)
        able = random.permutation(np.flatnonzero(free & (cuts < ends)))[: max(wanted, 0)]
        able = able[
            np.cumsum((ends - cuts)[able]) <= len(self._places) * (_BY_PERSON if self._ordered else 1)
        ]
        return np.asarray(
            self._places >= np.where(np.bincount(able, minlength=len(rows)), cuts, ends)[rows.people]
        )
