"""Walks from a visit to its candidates, and fills in a table of their inputs."""

import numpy as np

from graphrec.compute.kernels import kernel, summing_kernel
from graphrec.data.arrays import Floats, Ints, Mask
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
    VECTOR_LENGTH,
    VOTES,
    Signals,
)
from graphrec.web.usage import DIMENSIONS

WINDOW = 10
"""Edges are followed from this many of a visit's last views."""
MEMORY = 50
"""A page is a candidate for a repeat for this many views."""
_FADE = 0.8
_RECENT = 500
_VOTERS = 24
"""The last page's latest views that are read for moves and contexts, and those whose sessions may vote."""
_AROUND = 5
_CEILING = 1.05
"""A cosine c enters as 1 / (1 - c / _CEILING), which spreads out the values near 1."""

COLUMNS = len(INPUTS) + SITUATION
_SCALES = np.array([input.scale for input in INPUTS], np.float32)
_PROMISES = np.array([input.promise for input in INPUTS], np.float32)


class Walker:
    """Holds one thread's working arrays. Reusing them keeps a query's cost apart from the site's size."""

    def __init__(self, signals: Signals) -> None:
        edges = int(np.diff(signals.edges.starts[::RELATIONS]).max(initial=0))
        room = WINDOW * edges + 3 * MEMORY + 2 * _RECENT + _VOTERS * _AROUND
        self._notes, self._amounts = np.empty((room, 3), np.int32), np.empty(room, np.float32)
        self._marks = np.zeros(len(signals.traits), np.int32)
        self._found, self._promises = np.empty(room, np.int32), np.empty(room, np.float32)
        self._centre = np.empty(DIMENSIONS, np.float32)
        self._table = np.empty((room, COLUMNS), np.float32)
        self._graph = *signals.edges[:3], signals.view_starts, signals.views, signals.trail, signals.ageing
        self._pages = signals.traits, signals.vectors, signals.branches
        self._size = 0

    def tabulate(self, visit: Ints, allowed: Mask, repeats: bool, count: int) -> tuple[Ints, Floats]:
        """A visit's most promising candidates and a row of inputs for each, good until the next call."""
        notes, amounts, marks, found, table = (
            self._notes,
            self._amounts,
            self._marks,
            self._found,
            self._table,
        )
        if not len(visit):
            return found[:0], table[:0]
        self._size = size = _follow(visit, *self._graph, marks, notes, amounts)
        count = _choose(
            visit, allowed, repeats, count, notes, amounts, size, marks, self._promises, found, table
        )
        table = table[:count]
        _describe(visit, found, *self._pages, marks, self._centre, table)
        return found[:count], np.log(table, table)

    def trace(self, visit: Ints, pages: Ints) -> tuple[Floats, Ints, Floats]:
        """These pages' rows, and where they came from.

        Each source is a place in `pages`, an input, and a page of the visit or -1. It has a share of that input.
        """
        places = np.full(len(self._marks), -1, np.int32)
        places[pages] = np.arange(len(pages))
        found, table = self.tabulate(visit, places >= 0, True, len(pages))
        rows = np.zeros((len(pages), COLUMNS), np.float32)
        rows[places[found]] = table
        size = self._size if len(found) else 0
        own = np.flatnonzero(places[self._notes[:size, 0]] >= 0)
        noted, amounts = self._notes[own], self._amounts[own]
        noted[:, 0] = places[noted[:, 0]]
        cells = noted[:, 0] * COLUMNS + noted[:, 1]
        described = np.full((len(pages), len(INPUTS) - VECTOR, 3), -1, np.int32)
        described[..., 0], described[..., 1] = np.arange(len(pages))[:, None], np.arange(VECTOR, len(INPUTS))
        if len(visit):
            described[:, [0, BRANCH - VECTOR, BRANCH + 1 - VECTOR], 2] = visit[-1], visit[-1], visit[-2:][0]
        shares = np.append(amounts / np.bincount(cells, amounts)[cells], np.ones(described.size // 3))
        return rows, np.concatenate((noted, described.reshape(-1, 3))), shares


# In these kernels `marks` holds a number for each page, and is all zeros between calls.


@kernel
def _follow(
    visit: Ints,
    starts: Ints,
    columns: Ints,
    values: Floats,
    view_starts: Ints,
    views: Ints,
    trail: Ints,
    ageing: float,
    marks: Ints,
    notes: Ints,
    amounts: Floats,
) -> int:
    """Write a note for each finding: the candidate, the input, and the visit's page that it comes from."""

    def note(at: int, page: int, input: int, via: int, amount: float) -> int:
        notes[at, 0], notes[at, 1], notes[at, 2], amounts[at] = page, input, via, amount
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
    for at in range(len(visit)):
        marks[visit[at]] = 0
    return size


@summing_kernel
def _choose(
    visit: Ints,
    allowed: Mask,
    repeats: bool,
    wanted: int,
    notes: Ints,
    amounts: Floats,
    size: int,
    marks: Ints,
    promises: Floats,
    found: Ints,
    table: Floats,
) -> int:
    """Put the most promising candidates first in `found`, add up their notes in `table`, and count them."""
    total = 0
    for at in range(size):
        page = notes[at, 0]
        if not marks[page]:
            found[total], promises[total] = page, 0 if allowed[page] else -np.inf
            total += 1
            marks[page] = total
        promises[marks[page] - 1] += amounts[at] * _PROMISES[notes[at, 1]]
    for at in range(0 if repeats else len(visit)):
        if marks[visit[at]]:
            promises[marks[visit[at]] - 1] = -np.inf

    # Bisection finds the cut sooner than any ordering would, because counting takes no branches.
    low, high, spare = np.float32(1e-12), np.float32(1e4), wanted
    for _ in range(16):
        middle, above = np.sqrt(low * high), 0
        for at in range(total):
            above += promises[at] >= middle
        if above > wanted:
            low = middle
        else:
            high, spare = middle, wanted - above
    count = 0
    for at in range(total):
        page = found[at]
        marks[page] = 0
        if promises[at] >= (low if spare else high):
            spare -= promises[at] < high
            for column in range(TRAITS):
                table[count, column] = 1
            found[count] = page
            count += 1
            marks[page] = count
    for at in range(size):
        if marks[notes[at, 0]]:
            table[marks[notes[at, 0]] - 1, notes[at, 1]] += amounts[at] * _SCALES[notes[at, 1]]
    for row in range(count):
        marks[found[row]] = 0
    return count


@summing_kernel
def _describe(
    visit: Ints,
    pages: Ints,
    traits: Floats,
    vectors: Ints,
    branches: Ints,
    marks: Ints,
    centre: Floats,
    table: Floats,
) -> None:
    """Fill in the inputs that every candidate has, and the situation."""
    last, length = visit[-1], len(visit) if len(visit) < MEMORY else MEMORY
    repeated, weight, weights, norm = 0, 1.0, 0.0, 1e-9
    for back in range(length):
        page = visit[-1 - back]
        repeated += marks[page]
        marks[page] = 1
        for axis in range(DIMENSIONS):
            centre[axis] = (centre[axis] if back else 0.0) + weight * vectors[page, axis]
        weights += weight
        weight *= _FADE
    for back in range(length):
        marks[visit[-1 - back]] = 0
    for axis in range(DIMENSIONS):
        norm += centre[axis] * centre[axis]
    norm = np.sqrt(norm)
    focus = norm / VECTOR_LENGTH / weights

    for row in range(len(table)):
        for trait in range(PAGE_TRAITS):
            table[row, TRAITS + trait] = traits[pages[row], trait]
        first = TRAITS + PAGE_TRAITS
        table[row, first], table[row, first + 1], table[row, first + 2] = length, 1 + repeated, 1 + 9 * focus
        for trait in range(SITUATION - 3):
            table[row, first + 3 + trait] = traits[last, PAGE_TRAITS + trait]
    for row in range(len(table)):
        page, with_last, with_visit = pages[row], np.float32(0), np.float32(0)
        for axis in range(DIMENSIONS):
            with_last += np.float32(vectors[page, axis]) * np.float32(vectors[last, axis])
            with_visit += np.float32(vectors[page, axis]) * centre[axis]
        table[row, VECTOR] = _CEILING / (_CEILING - with_last / (VECTOR_LENGTH * VECTOR_LENGTH))
        table[row, VECTOR + 1] = _CEILING / (_CEILING - with_visit / (VECTOR_LENGTH * norm))
        for back in range(2 if length > 1 else 1):
            other, shared, depth = visit[-1 - back], 0.0, 0.0
            for level in range(branches.shape[1]):
                if branches[page, level] < 0 and branches[other, level] < 0:
                    break
                shared += branches[page, level] == branches[other, level]
                depth += 1
            if shared:
                table[row, BRANCH + back] += _SCALES[BRANCH + back] * shared * shared / (depth * depth)
