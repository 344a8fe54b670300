"""Reads a history: how hard each of its items pulls under each focus, and what kind of moment this is."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, add, either, filled, load, log, padded, sqrt, store, total
from graphrec.compute.selecting import largest
from graphrec.data.arrays import Floats, Ints, Mask, Places
from graphrec.data.interactions import Columns
from graphrec.models.ranker.worths import EVENT_SLOTS, EventWorths, Judged, judge
from graphrec.routes.repeats import OCCASION_SECONDS
from graphrec.routes.signals import Focus

LONGEST = 2000
"""Older rows still bar their items, but they do not pull."""
AGE_GAIN = 30
"""An age enters as asinh(AGE_GAIN * age), which tells days apart among new items, and years among old ones."""

OWN = (
    *("target events on it", *(f"event {slot} on it" for slot in range(1, EVENT_SLOTS + 1)), "events on it"),
    *("is in the history", "steps since its last", "hours since its last"),
    *("steps since its first", "hours since its first"),
    *("is due", "cycles since its last", "share of the steps since its first"),
)
"""The inputs about a candidate that is itself in the history."""
_ANY, _IS_OWN, _STEPS_LAST, _HOURS_LAST, _STEPS_FIRST, _HOURS_FIRST, _DUE, _CYCLES, _REGULAR = map(
    OWN.index, OWN[EVENT_SLOTS + 1 :]
)

SITUATION = (
    *("rows", "items", "steps", "target rows", "size of the last step", "live rows", "size of the sitting"),
    *("seconds since the last step", "usual popularity", "popularity of the last", "repeats of the last"),
    "age of the query",
)
"""The inputs that are the same for all of a query's candidates, and change how the others are weighed."""

_RECENT_KEEPS, _FADING_KEEPS = 0.7, 0.93
"""What is left of a row's pull after each later step."""
_FAINTEST = 1e-9
"""Pulls stop fading here, since arithmetic on the very smallest floats is slow."""
_SITTING_SECONDS = 120.0
"""A row this long before the last pulls half as hard within the sitting."""
_PAUSE_UNIT = 10
"""Pauses of fewer seconds than this are all much alike."""
_ITEM_CYCLE_WEIGHT = 0.5
"""An item's usual cycle counts as this many of the person's own gaps, which soon outweigh it."""
_LASTING = 3
"""The focuses in which any liked row pulls. A dislike has only its own, so it counts this many times to match."""
_ALL, _RARE, _LOVED, _LAST, _PREVIOUS, _RECENT, _FADING, _SITTING, _DISLIKED = map(int, Focus)
_ONLY = np.eye(LANES, dtype=np.float32)


class Reader(NamedTuple):
    worths: EventWorths
    ordered: bool
    """If not, only live rows count as later than any other."""
    timed: bool
    clocked: bool
    """Whether a query's time is on the scale of the `quantiles`, which may be of session numbers."""
    quantiles: Floats
    traits: Floats
    """Each item's log popularity, log share of repeats, usual seconds between repeats or 0, and rarity."""


class Sources(NamedTuple):
    """Room for the distinct items of one history, latest first."""

    items: Places
    pulls: Floats
    """Sources by focuses. A focus's pulls add up to at most 1."""
    own: Floats
    """Sources by `OWN`, for those that are not barred."""
    barred: Mask
    situation: Floats
    leaders: Places
    """The items that pull hardest. Only they are followed along the routes, which bounds a query's work."""
    leading_pulls: Floats
    """Scaled up to stand for all the sources."""
    judged: Judged
    occasions: Floats
    """For each source: how many occasions it was taken on, and the times of the first and the last."""
    merits: Floats
    places: Places

    @classmethod
    def empty(cls, leaders: int) -> Sources:
        return cls(
            items=np.zeros(LONGEST, np.uint32),
            pulls=padded(LONGEST, len(Focus)),
            own=padded(LONGEST, len(OWN)),
            barred=np.zeros(LONGEST, bool),
            situation=padded(len(SITUATION)),
            leaders=np.zeros(leaders, np.uint32),
            leading_pulls=padded(leaders, len(Focus)),
            judged=Judged.empty(LONGEST),
            occasions=np.zeros((LONGEST, 3)),
            merits=padded(LONGEST),
            places=np.zeros(LONGEST, np.uint32),
        )


class Moment(NamedTuple):
    sources: int
    leaders: int
    basket: int
    """How many live rows are the lines of an order."""
    pause: float
    """The seconds since the last step."""
    age: float
    """How long before the build's latest row the list is wanted."""


type Asked = tuple[Columns, Mask, Floats, Ints]
"""A `Query`'s rows, `barred`, `times` and `live`."""


@bare_kernel
def age_at(quantiles: Floats, clock: float) -> float:
    """The share of the rows that are newer."""
    low, high = 0, len(quantiles) - 1
    if not quantiles[low] <= clock < quantiles[high]:
        return 1.0 if clock < quantiles[low] else 0.0
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if quantiles[middle] <= clock else (low, middle)
    within = (clock - quantiles[low]) / (quantiles[high] - quantiles[low])
    return float(1 - (low + within) / (len(quantiles) - 1))


@bare_kernel
def _since(now: float, then: float) -> float:
    """0 where either is unknown."""
    return now - then if now > then else 0.0


@bare_kernel
def read(reader: Reader, asked: Asked, query: int, marks: Ints, out: Sources) -> Moment:
    """`marks` gets each source's place plus 1, and -1 for an older item that is barred, until `unmark`."""
    rows, barred, clocks, lives = asked
    starts, items, _, times, _, steps, in_order = rows
    first, end, live, (strengths, loved, slots) = starts[query], starts[query + 1], lives[query], out.judged
    clock = clocks[query] if reader.clocked and not np.isnan(clocks[query]) else reader.quantiles[-1]
    oldest, now = max(first, end - LONGEST), clock if reader.timed else np.nan
    judge(reader.worths, rows, oldest, end, marks, out.judged)
    last, previous = load(_ONLY, _LAST * LANES), load(_ONLY, _PREVIOUS * LANES)
    rare, loves, dislikes = (
        load(_ONLY, _RARE * LANES),
        load(_ONLY, _LOVED * LANES),
        load(_ONLY, _DISLIKED * LANES),
    )
    always = load(_ONLY, _ALL * LANES) + rare
    count, stop, back, last_size, aimed, basket, recent, fading = 0, end, 0, 0, 0, 0, 1.0, 1.0
    while stop > oldest:
        start = stop - 1
        while start > oldest and steps[start - 1] == steps[start]:
            start -= 1
        share, last_size = 1 / np.sqrt(np.float32(stop - start)), last_size or stop - start
        by_step = last * np.float32(back == 0) + previous * np.float32(back == 1)
        by_step += load(_ONLY, _RECENT * LANES) * (recent * share) + load(_ONLY, _FADING * LANES) * (
            fading * share
        )
        for row in range(start, stop):
            item, judged, is_live = np.uint32(items[row]), np.uint32(row - oldest), end - row <= live
            if not marks[item]:
                out.items[count], out.barred[count], out.occasions[count, 0] = item, False, 0
                store(out.pulls, count * LANES, 0)
                store(out.own, count * LANES, 0)
                marks[item] = count = count + 1
            source, strength, slot = np.uint32(marks[item] - 1), strengths[judged], slots[judged]
            out.barred[source] |= barred[row]
            basket += is_live and in_order[row]
            if strength < 0:
                out.pulls[source, _DISLIKED] -= strength
                continue
            pull = always + loves * loved[judged]
            if reader.ordered or is_live:
                gap = 0.0 if is_live else times[end - 1] - times[row]
                sitting = fading * _SITTING_SECONDS / (_SITTING_SECONDS + gap) if gap >= 0 else 0.0
                pull += by_step + load(_ONLY, _SITTING * LANES) * sitting
            add(out.pulls, source * LANES, pull * strength)
            aimed += slot == 0
            if not barred[row]:
                own, taken, time = out.own[source], out.occasions[source], times[row]
                own[_STEPS_FIRST], own[_HOURS_FIRST] = back * reader.ordered, _since(now, times[start]) / 3600
                if not own[_ANY]:
                    own[_STEPS_LAST], own[_HOURS_LAST] = own[_STEPS_FIRST], own[_HOURS_FIRST]
                own[_ANY], own[_IS_OWN] = own[_ANY] + 1, math.e - 1
                if slot <= EVENT_SLOTS:
                    own[slot] += 1
                if slot == 0 and time == time and (not taken[0] or taken[1] - time > OCCASION_SECONDS):
                    taken[0], taken[1], taken[2] = taken[0] + 1, time, taken[2] if taken[0] else time
        stop, back = start, back + 1
        recent, fading = max(recent * _RECENT_KEEPS, _FAINTEST), max(fading * _FADING_KEEPS, _FAINTEST)
    for row in range(first, oldest):
        if barred[row] and marks[items[row]] > 0:
            out.barred[marks[items[row]] - 1] = True
        elif barred[row]:
            marks[items[row]] = -1

    totals, popularity, repeats, usual = filled(0), filled(0), filled(0), 0.0
    for place in range(count):
        pulls, trait = load(out.pulls, place * LANES), reader.traits[out.items[place]]
        # Taking an item again says less and less about a taste for others.
        pulls = either(always + loves, min(pulls, sqrt(pulls)), pulls)
        pulls = either(rare, pulls * trait[3], pulls)
        store(out.pulls, place * LANES, pulls)
        totals, usual = totals + pulls, usual + trait[0]
        popularity, repeats = popularity + pulls * trait[0], repeats + pulls * trait[1]
        if not out.barred[place]:
            _finish_own(out.own[place], out.occasions[place], trait[2], now)
    # A dislike weighs as one row among all, however few the dislikes are.
    shares = 1 / max(totals + dislikes * totals[_ALL], 1)
    for place in range(count):
        pulls = load(out.pulls, place * LANES) * shares
        store(out.pulls, place * LANES, pulls)
        out.merits[place] = total(either(dislikes, pulls * _LASTING, pulls))

    pause, age = _since(now, times[end - 1]) if count else 0.0, age_at(reader.quantiles, clock)
    situation, of_last = out.situation, max(totals[_LAST], 1e-9)
    for place, size in enumerate((end - oldest, count, back * reader.ordered, aimed, last_size, live)):
        situation[place] = size
    situation[6], situation[7] = totals[_SITTING], pause / _PAUSE_UNIT
    store(situation, 0, log(1 + max(load(situation, 0), 0)))
    situation[8], situation[9] = usual / max(count, 1), popularity[_LAST] / of_last
    situation[10], situation[11] = repeats[_LAST] / of_last, np.arcsinh(AGE_GAIN * age)
    return Moment(count, _lead(out, count, totals * shares), basket, pause, age)


@bare_kernel
def _finish_own(own: Floats, occasions: Floats, usual_cycle: float, now: float) -> None:
    regular, cycles, is_timed = own[0] / (own[_STEPS_FIRST] + 2), 0.0, occasions[0] > 0 and usual_cycle > 0
    if is_timed:
        span = occasions[2] - occasions[1] + _ITEM_CYCLE_WEIGHT * usual_cycle
        own[_CYCLES] = cycles = _since(now, occasions[2]) / span * (occasions[0] - 1 + _ITEM_CYCLE_WEIGHT)
    store(own, 0, log(1 + load(own, 0)))
    if is_timed:
        # 0 straight after a purchase, 1 when a whole cycle has passed, and less again as the habit lapses.
        own[_DUE], own[_REGULAR] = cycles**2 if cycles < 1 else 1 / np.sqrt(cycles), regular


@bare_kernel
def _lead(out: Sources, count: int, totals: Floats) -> int:
    leaders, theirs = largest(out.merits[:count], out.items, len(out.leaders), out.places), filled(0)
    for leader in range(leaders):
        theirs += load(out.pulls, out.places[leader] * LANES)
    scales = totals / max(theirs, _FAINTEST) if leaders < count else filled(1)
    for leader in range(leaders):
        out.leaders[leader] = out.items[out.places[leader]]
        store(out.leading_pulls, leader * LANES, load(out.pulls, out.places[leader] * LANES) * scales)
    return leaders


@bare_kernel
def unmark(asked: Asked, query: int, marks: Ints) -> None:
    starts, items = asked[0][0], asked[0][1]
    for row in range(starts[query], starts[query + 1]):
        marks[np.uint32(items[row])] = 0
