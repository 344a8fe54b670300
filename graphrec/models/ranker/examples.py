"""Turns hidden moments into what the scorer learns from: a sample of each one's candidates, with their inputs."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import padded
from graphrec.compute.selecting import count_above, largest
from graphrec.compute.sparse import Matrix, Rows
from graphrec.data.arrays import Floats, Ints, Mask, Places, taken
from graphrec.models.ranker.candidates import Candidates, find
from graphrec.models.ranker.engine import Engine
from graphrec.models.ranker.history import Asked, read, unmark
from graphrec.models.ranker.table import fill

SAMPLED = 40
"""Candidates kept for each example."""
UNITS_PER_ONE = 512
"""Tables are held as 16-bit fixed point, which halves their memory and converts faster than 16-bit floats."""
ABSENT = -1e4
_LARGEST = np.float32(np.iinfo(np.int16).max)


class Examples(NamedTuple):
    """Moments at which something that was taken next is among the candidates. Arrays are examples by candidates."""

    tables: Ints
    gains: Floats
    """What it is worth to rank each first."""
    corrections: Floats
    """Minus the log of the chance that each was sampled, which makes the softmax an estimate of the whole one."""
    new: Mask
    """Those that are not in the history."""

    @classmethod
    def empty(cls, count: int, width: int) -> Examples:
        shape = count, SAMPLED
        tables, gains = np.zeros((*shape, width), np.int16), np.zeros(shape, np.float32)
        return cls(tables, gains, np.full(shape, ABSENT, np.float32), np.zeros(shape, bool))


class Lots(NamedTuple):
    """Working arrays, with a place for each candidate."""

    gains: Floats
    importance: Floats
    priorities: Floats
    places: Places


def gather(
    engine: Engine, asked: Asked, truth: Matrix, allowed: Mask, wanted: int, columns: range, seed: int
) -> Examples:
    """The tables hold these columns, and then zeros up to whole lanes."""
    count, room = truth.shape[0], len(engine.found.items)
    draws = 1 - np.random.default_rng(seed).random((count, 2, room), np.float32)
    lots = Lots(padded(room), padded(room), padded(room), np.empty(room, np.uint32))
    out, bounds = Examples.empty(count, len(padded(len(columns)))), (columns.start, columns.stop)
    return taken(
        out, slice(_gather(engine, asked, Rows.of(truth), allowed, wanted, bounds, draws, lots, out))
    )


@bare_kernel
def _gather(
    engine: Engine,
    asked: Asked,
    truth: Rows,
    allowed: Mask,
    wanted: int,
    columns: tuple[int, int],
    draws: Floats,
    lots: Lots,
    out: Examples,
) -> int:
    reader, network, layout, _, marks, sources, trail, found, bench, table, for_basket = engine[:11]
    count = 0
    for query in range(len(draws)):
        moment = read(reader, asked, query, marks, sources)
        size = find(network, sources, moment, allowed, wanted, marks, trail, found)
        unmark(asked, query, marks)
        answers = range(truth.starts[query], truth.starts[query + 1])
        for entry in answers:
            trail.tally.sums[truth.columns[entry]] = truth.values[entry]
        for row in range(size):
            lots.gains[row] = trail.tally.sums[found.items[row]]
        for entry in answers:
            trail.tally.sums[truth.columns[entry]] = 0
        size = sample(found, size, draws[query], lots, out, count)
        if size:
            fill(layout, sources, moment, found, size, marks, bench, table, for_basket)
            for row in range(size):
                values, kept = table[row, columns[0] : columns[1]], out.tables[count, row]
                for column in range(len(values)):
                    value = np.rint(values[column] * np.float32(UNITS_PER_ONE))
                    kept[column] = min(max(value, -_LARGEST), _LARGEST)
            count += 1
    return count


@bare_kernel
def sample(found: Candidates, size: int, draws: Floats, lots: Lots, out: Examples, example: int) -> int:
    """Keep some candidates, by priority sampling (Duffield et al., 2007). With no answer among them, keep none."""
    gains, importance, priorities, places = lots
    new, certain, best = 0, -1, 0.0
    for row in range(size):
        new += found.sources[row] < 0
        merit = gains[row] * draws[0, row] ** 0.2 if gains[row] > 0 else 0.0
        if merit > best:
            certain, best = row, merit
    if certain < 0:
        return 0
    for row in range(size):
        rank = count_above(
            found.promises[:new] if row < new else found.promises[new:size], found.promises[row]
        )
        # The most promising are the likeliest to be confused with the answers.
        importance[row] = np.float32(rank + 10) ** np.float32(-0.7) * (5 if gains[row] > 0 else 1)
        priorities[row] = importance[row] / draws[1, row]
    importance[certain] = priorities[certain] = 1e30
    threshold, kept = np.float32(0), 0
    if size > SAMPLED:
        threshold = priorities[certain]
        for row in places[: largest(priorities[:size], found.items, SAMPLED + 1, places)]:
            threshold = min(threshold, priorities[row])
    for row in range(size):
        if priorities[row] > threshold:
            chance = min(importance[row] / threshold, 1)
            out.gains[example, kept], out.corrections[example, kept] = gains[row] / chance, -np.log(chance)
            out.new[example, kept] = row < new
            found.items[kept], found.sources[kept] = found.items[row], found.sources[row]
            for way in range(found.seconds.shape[1]):
                found.seconds[kept, way] = found.seconds[row, way]
            kept += 1
    return kept
