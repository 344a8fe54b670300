"""Walks from a visit to its candidates, and fills in a table of their inputs."""

from typing import NamedTuple

import numpy as np

from graphrec.arrays import Floats, Ints, Mask
from graphrec.kernels import kernel, summing_kernel
from graphrec.web.signals import (
    BRANCH,
    CONTEXT,
    INPUTS,
    IS_LAST,
    LATELY,
    PAGE_TRAITS,
    RECENT_MOVES,
    RELATIONS,
    SEEN,
    SITUATION,
    TRAITS,
    VECTOR,
    VOTES,
    Signals,
)

WINDOW = 10
"""Edges are followed from this many of a visit's last views."""
MEMORY = 50
"""A page is a candidate for a repeat for this many views."""
_FADE = 0.8
_RECENT = 500
_VOTERS = 24
"""The last page's latest views that are read for moves and contexts, and those whose sessions may vote."""
_AROUND = 5

COLUMNS = len(INPUTS) + SITUATION
_SCALES = np.array([input.scale for input in INPUTS], np.float32)
_PROMISES = np.array([input.promise / input.scale for input in INPUTS], np.float32)


class Workspace(NamedTuple):
    """One thread's working arrays. Reusing them keeps a query's cost independent of the site's size."""

    notes: Ints
    """A row for each finding: the candidate, the input, and the page of the visit that it comes from."""
    amounts: Floats
    marks: Ints
    """A number for each page, and 0 between steps."""
    found: Ints
    promises: Floats
    centre: Floats

    @classmethod
    def of(cls, signals: Signals) -> "Workspace":
        edges = int(np.diff(signals.edges.starts[::RELATIONS]).max(initial=0))
        room = WINDOW * edges + 3 * MEMORY + 2 * _RECENT + _VOTERS * _AROUND
        return cls(
            np.empty((room, 3), np.int32),
            np.empty(room, np.float32),
            np.zeros(len(signals.traits), np.int32),
            np.empty(room, np.int32),
            np.empty(room, np.float32),
            np.empty(signals.vectors.shape[1], np.float32),
        )


def tabulate(
    signals: Signals, space: Workspace, visit: Ints, allowed: Mask, repeats: bool, count: int
) -> tuple[Ints, Floats, int]:
    """A visit's most promising candidates, a row of inputs for each, and how many notes are in `space`."""
    pages, table = np.empty(count, np.int32), np.empty((count, COLUMNS), np.float32)
    notes, count = _tabulate(*signals.edges[:3], *signals[1:], *space, visit, allowed, repeats, pages, table)
    table = table[:count]
    return pages[:count], np.log(table, table), notes


@kernel
def _follow(starts, columns, values, view_starts, views, trail, ageing, notes, amounts, marks, visit):
    """Note every finding about any page, and return how many there are."""

    def note(at, page, input, via, amount):
        notes[at, 0], notes[at, 1], notes[at, 2], amounts[at] = page, input, via, amount * _SCALES[input]
        return at + 1

    size, weight, last = 0, 1.0, visit[-1]
    for back in range(len(visit) if len(visit) < MEMORY else MEMORY):
        page = visit[-1 - back]
        size = note(size, page, SEEN, page, 1.0)
        if back < 2:
            size = note(size, page, IS_LAST + back, page, 1.0)
        if not marks[page]:
            marks[page] = back + 1
            size = note(size, page, LATELY, page, 1 / (back + 1))
            for relation in range(RELATIONS if back < WINDOW else 0):
                row, input = RELATIONS * page + relation, 3 * relation + (back if back < 2 else 2)
                for edge in range(starts[row], starts[row + 1]):
                    size = note(size, columns[edge], input, page, weight * values[edge])
        weight *= _FADE

    previous, end = visit[-2] if len(visit) > 1 else -1, view_starts[last + 1]
    for view in range(view_starts[last] if end - view_starts[last] < _RECENT else end - _RECENT, end):
        place, after = views[view, 0], views[view, 2]
        if after < 0:
            continue
        size = note(size, after, RECENT_MOVES, last, 1 / (1 + ageing * (len(trail) - place)))
        if views[view, 1] == previous:
            size = note(size, after, CONTEXT, last, 1.0)
        if previous >= 0 and end - view <= _VOTERS:
            likeness, step = 0.0, 1
            while step <= _AROUND and trail[place - step] >= 0:
                if marks[trail[place - step]] > 1:
                    likeness += 1 / marks[trail[place - step]]
                step += 1
            step = 1
            while likeness and step <= _AROUND and trail[place + step] >= 0:
                size = note(size, trail[place + step], VOTES, -1, likeness / step)
                step += 1
    for page in visit:
        marks[page] = 0
    return size


@summing_kernel
def _choose(notes, amounts, size, marks, found, promises, visit, allowed, repeats, pages):
    """Fill `pages` with the most promising candidates, mark each with its row plus 1, and count them."""
    for page in visit:
        marks[page] = 0 if repeats else -1
    total = 0
    for at in range(size):
        page = notes[at, 0]
        if marks[page] == 0 and allowed[page]:
            found[total], promises[total] = page, 0
            total += 1
            marks[page] = total
        if marks[page] > 0:
            promises[marks[page] - 1] += amounts[at] * _PROMISES[notes[at, 1]]
    for page in visit:
        marks[page] = 0

    # Bisection finds the cut faster than any ordering would, because counting takes no branches.
    low, high, sure = np.float32(1e-9), np.float32(1e3), 0
    for _ in range(16 if total > len(pages) else 0):
        middle, above = np.sqrt(low * high), 0
        for at in range(total):
            above += promises[at] >= middle
        if above > len(pages):
            low = middle
        else:
            high, sure = middle, above
    count, spare = 0, len(pages) - sure
    for at in range(total):
        marks[found[at]] = 0
        if count < len(pages) and (promises[at] >= high or (spare > 0 and promises[at] >= low)):
            spare -= promises[at] < high
            pages[count] = found[at]
            count += 1
            marks[found[at]] = count
    return count


@summing_kernel
def _tabulate(
    starts, columns, values, view_starts, views, trail, traits, vectors, branches, ageing,
    notes, amounts, marks, found, promises, centre, visit, allowed, repeats, pages, table,
):  # fmt: skip
    size = _follow(starts, columns, values, view_starts, views, trail, ageing, notes, amounts, marks, visit)
    count = _choose(notes, amounts, size, marks, found, promises, visit, allowed, repeats, pages)
    for row in range(count):
        for column in range(TRAITS):
            table[row, column] = 1
        for trait in range(PAGE_TRAITS + 0):
            table[row, TRAITS + trait] = traits[pages[row], trait]
    distinct = length = 0
    for at in range(size):
        if marks[notes[at, 0]]:
            table[marks[notes[at, 0]] - 1, notes[at, 1]] += amounts[at]
        distinct += notes[at, 1] == LATELY
        length += notes[at, 1] == SEEN

    last, norm, weight, weights = visit[-1], 1e-9, 1.0, 0.0
    for back in range(length if length < WINDOW else WINDOW):
        for axis in range(len(centre)):
            centre[axis] = (centre[axis] if back else 0.0) + weight * vectors[visit[-1 - back], axis]
        weights += weight
        weight *= _FADE
    for axis in range(len(centre)):
        norm += centre[axis] * centre[axis]
    norm = np.sqrt(norm)

    for row in range(count):
        page, near_last, near_visit = pages[row], np.float32(0), np.float32(0)
        marks[page] = 0
        for axis in range(len(centre)):
            near_last += np.float32(vectors[page, axis]) * np.float32(vectors[last, axis])
            near_visit += np.float32(vectors[page, axis]) * centre[axis]
        table[row, VECTOR] = (1.04 / (1.04 - near_last / 127**2)) ** 2
        table[row, VECTOR + 1] = (1.04 / (1.04 - near_visit / 127 / norm)) ** 2
        for back in range(2 if length > 1 else 1):
            other, shared, depth = visit[-1 - back], 0, 0
            for level in range(branches.shape[1]):
                shared += branches[page, level] == branches[other, level] >= 0
                depth += branches[page, level] >= 0 or branches[other, level] >= 0
            if shared:
                table[row, BRANCH + back] = 1 + _SCALES[BRANCH] * (shared / depth) ** 2
        first = TRAITS + PAGE_TRAITS
        table[row, first], table[row, first + 1] = length, 1 + length - distinct
        table[row, first + 2] = 1 + 10 * (norm / 127 / weights) ** 4
        for trait in range(4):
            table[row, first + 3 + trait] = traits[last, PAGE_TRAITS + trait]
    return size, count
