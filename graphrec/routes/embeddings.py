"""Item embeddings, trained by sampled softmax to pick out what each person took next.

A history's state is the sum of three running means of input embeddings, which forget at different rates. The logit
of the next item is the state times that item's output embedding, plus the log of its popularity.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from graphrec.compute.blocks import map_each, one_blas_thread
from graphrec.compute.kernels import kernel, summing_kernel
from graphrec.compute.progress import track
from graphrec.data.arrays import Floats, Ints, Mask, Real, distinct, spans, taken
from graphrec.data.weights import Few, Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Past
from graphrec.routes.signals import Focus, Signal, Vectors

_MEMORIES = {
    "last": {Focus.LAST: 0.2, Focus.PREVIOUS: 0, Focus.RECENT: 0},
    "recent": {Focus.RECENT: 0.2, Focus.FADING: 0, Focus.SITTING: 0},
    "lasting": {Focus.ALL: 0.2, Focus.FADING: 0, Focus.LOVED: 0},
}
NAMES = tuple(f"ranker_{name}" for name in (*_MEMORIES, "output"))
KEEPS = np.array([0.3, 0.85, 1], np.float32)
"""How much of each running mean is left after a row."""
SHRINKS = np.array([0.3, 0.3, 2], np.float32)
"""Added to each mean's count, so that a short history makes a short state."""
AHEAD = (1 / np.arange(1, 6) / (1 / np.arange(1, 6)).sum()).astype(np.float32)
"""The weights of the next five rows in the loss."""

FEWEST_ROWS = 30_000
"""With less data, the embeddings would hold little but their random start."""
_BATCH, _NEGATIVES = 1024, 512
_EPOCHS, _FEWEST_STEPS, _MOST_EPOCHS, _MOST_STEPS = 4, 500, 30, 12_000
"""Small data needs more passes to get enough steps, and the ceiling bounds the time on large data."""
_REFRESH = 0.3
"""The share of a full run that brings earlier embeddings up to date."""
_CHAINS, _STEPS_PER_ROUND = 2, 50
"""These take their steps side by side from the same embeddings, and their changes are added. Four would overshoot."""
_ITEMS_FOR_CHAINS = 2048
"""A smaller catalogue has one, since each would make the whole of the same change."""
_RATE = 0.1
_PENALTY_AT_300K = 0.005
"""The L2 penalty. It falls with the root of the number of rows."""
_SAMPLING_POWER = 0.75
"""Negatives are drawn by popularity to this power, as in word2vec."""


class Batch(NamedTuple):
    items: Ints
    strengths: Floats
    opens: Mask
    """The first row of each history."""
    worth: Floats
    """What it is worth to have predicted each row."""


class Tables(NamedTuple):
    inputs: Floats
    """Items by memories by dimensions."""
    outputs: Floats
    squares: Floats
    """Adagrad's sums, for each item's memories and then its output."""
    log_popularity: Floats


class _Step(NamedTuple):
    batch: Batch
    negatives: Ints
    corrections: Floats
    rate: Real


def learn(past: Past) -> Weights:
    if not past.ordered or not (width := past.content.dimensions):
        return Weights()
    places, count = np.full(past.count, -1, np.int32), len(past.best_known)
    places[past.best_known] = np.arange(count)
    kept = places[past.rows.items] >= 0
    rows, strengths, aimed = past.rows.where(kept), past.strengths[kept], past.aimed[kept]
    rows = replace(rows, items=places[rows.items])
    lengths = np.diff(rows.starts)
    people = np.flatnonzero(lengths > 1)
    if (size := int(lengths[people].sum())) < FEWEST_ROWS:
        return Weights()
    random, counts = np.random.default_rng(0), past.total(past.strengths)[past.best_known] + 0.3
    outputs = 0.05 * random.standard_normal((count, width), np.float32)
    both = np.repeat(outputs[:, None], len(KEEPS) + 1, axis=1)
    steps = min(max(_EPOCHS * size, min(_FEWEST_STEPS * _BATCH, _MOST_EPOCHS * size)) // _BATCH, _MOST_STEPS)
    if past.earlier and NAMES[0] in past.earlier.vectors:
        steps = int(_REFRESH * steps)
        for table, (items, earlier) in enumerate(past.earlier.vectors[name] for name in NAMES):
            both[places[items[places[items] >= 0]], table] = earlier[places[items] >= 0]
    squares = np.full((count, len(KEEPS) + 1), 0.01, np.float32)
    tables = Tables(both[:, :-1].copy(), both[:, -1].copy(), squares, np.log(counts / counts.sum()))
    # A long history counts for less a row, since every person's list matters equally.
    worth = (
        strengths
        * np.where(aimed, 1, 0.5)
        * (lengths / lengths[people].mean()).clip(1e-9)[rows.people] ** -0.3
    )
    data = Batch(rows.items, strengths, np.diff(rows.people, prepend=-1) != 0, worth.astype(np.float32))
    chances = (
        counts.astype(np.float64) ** _SAMPLING_POWER / (counts.astype(np.float64) ** _SAMPLING_POWER).sum()
    )
    bounds, penalty = np.cumsum(chances), _PENALTY_AT_300K * (size / 3e5) ** -0.5
    # Where nobody takes an item twice, one that was already taken is no rival to the next.
    once_only = len(distinct(rows.pairs)) > 0.98 * len(rows.items)

    def plan() -> Iterator[_Step]:
        order = np.zeros(0, np.int64)
        for step in track(range(steps), "Embeddings", steps):
            if len(order) < _BATCH:
                order = spans(rows.starts, random.permutation(people))[0]
            batch, order = taken(data, order[:_BATCH]), order[_BATCH:]
            batch.opens[0] = True
            drawn = np.searchsorted(bounds, random.random(_NEGATIVES)).clip(max=count - 1)
            negatives, times = np.unique(drawn, return_counts=True)
            corrections = np.log(times / _NEGATIVES / chances[negatives]).astype(np.float32)
            yield _Step(batch, negatives, corrections, np.float32(_RATE * min(1, 2.02 - 2 * step / steps)))

    def given(chain: tuple[_Step, ...]) -> tuple[Any, ...]:
        return *_narrowed(tables, chain), once_only, np.float32(penalty)

    chains = batched(plan(), _STEPS_PER_ROUND, strict=False)
    with one_blas_thread():
        for together in batched(chains, _CHAINS if count >= _ITEMS_FOR_CHAINS else 1, strict=False):
            for items, changes in list(map_each(_trained, together, given)):
                for values, change in zip(tables, changes, strict=True):
                    _add_rows(values.reshape(count, -1), items, change.reshape(len(items), -1))
    known = np.bincount(rows.items, lengths[rows.people] > 1, count) > 0
    learned = zip(NAMES, (*tables.inputs.swapaxes(0, 1), tables.outputs), strict=True)
    return Weights(vectors={name: Few(past.best_known[known], table[known]) for name, table in learned})


def _narrowed(tables: Tables, chain: tuple[_Step, ...]) -> tuple[Ints, Tables, list[_Step]]:
    """The items that these steps touch, their embeddings, and the steps as they index those."""
    is_touched = np.zeros(len(tables.outputs), bool)
    for step in chain:
        is_touched[step.batch.items] = is_touched[step.negatives] = True
    items, places = np.flatnonzero(is_touched), np.cumsum(is_touched, dtype=np.int32) - 1
    steps = [
        step._replace(
            batch=step.batch._replace(items=places[step.batch.items]), negatives=places[step.negatives]
        )
        for step in chain
    ]
    return items, taken(tables, items), steps


def _trained(
    items: Ints, start: Tables, steps: list[_Step], once_only: bool, penalty: Real
) -> tuple[Ints, Tables]:
    """The items, and how these steps change their tables."""
    tables, room = Tables._make(map(np.copy, start)), np.empty(_BATCH * _NEGATIVES, np.float32)
    for batch, negatives, corrections, rate in steps:
        by_input, by_output, targets = gradients(tables, batch, negatives, corrections, once_only, room)
        _descend(tables, batch.items, by_input, targets, by_output, rate, penalty)
    for now, before in zip(tables, start, strict=True):
        now -= before
    return items, tables


@kernel
def _add_rows(values: Floats, rows: Ints, changes: Floats) -> None:
    for place, row in enumerate(rows):
        for axis in range(values.shape[1]):
            values[row, axis] += changes[place, axis]


def gradients(
    tables: Tables, batch: Batch, negatives: Ints, corrections: Floats, once_only: bool, room: Floats
) -> tuple[Floats, Floats, Ints]:
    """The loss's gradient by each row's input embeddings and by some items' output embeddings; and those items.

    `room` holds the odds. Fresh memory for them would cost as much as the product.
    """
    size, width = len(batch.items), tables.outputs.shape[1]
    states, scales = np.zeros((size, width), np.float32), np.empty((size, len(KEEPS)), np.float32)
    _states(tables.inputs, batch, states, scales)
    rivals = tables.outputs[negatives]
    odds = np.matmul(states, rivals.T, out=room[: size * len(rivals)].reshape(size, -1))
    odds += tables.log_popularity[negatives] + corrections
    np.exp(np.minimum(odds, 30, out=odds), out=odds)
    items, slots = np.unique(np.concatenate((batch.items, negatives)), return_inverse=True)
    if once_only:
        columns = np.full(len(items), -1)
        columns[slots[size:]] = np.arange(len(negatives))
        _hide_taken(columns[slots[:size]], batch.opens, odds)
    by_state, by_output = np.zeros_like(states), np.zeros((len(items), width), np.float32)
    pushes = _answers(tables, batch, states, odds.sum(axis=1), slots, by_state, by_output)[:, None]
    by_state += odds @ rivals * pushes
    by_output[slots[size:]] += odds.T @ (states * pushes)
    by_input = np.empty((size, len(KEEPS), width), np.float32)
    _back_through_states(batch, scales, by_state, by_input)
    return by_input, by_output, items


@summing_kernel
def _states(inputs: Floats, batch: Batch, states: Floats, scales: Floats) -> None:
    for memory in range(len(KEEPS)):
        total, count = np.zeros(states.shape[1], np.float32), np.float32(0)
        for row in range(len(states)):
            keep, strength = np.float32(0 if batch.opens[row] else KEEPS[memory]), batch.strengths[row]
            count = count * keep + strength
            scales[row, memory] = scale = np.float32(1) / (count + SHRINKS[memory])
            own, state = inputs[batch.items[row], memory], states[row]
            for axis in range(len(total)):
                total[axis] = total[axis] * keep + strength * own[axis]
                state[axis] += total[axis] * scale


@summing_kernel
def _back_through_states(batch: Batch, scales: Floats, by_state: Floats, by_input: Floats) -> None:
    for memory in range(len(KEEPS)):
        total, keep = np.zeros(by_state.shape[1], np.float32), np.float32(0)
        for row in range(len(by_state) - 1, -1, -1):
            scale, strength, own, out = (
                scales[row, memory],
                batch.strengths[row],
                by_state[row],
                by_input[row, memory],
            )
            for axis in range(len(total)):
                total[axis] = total[axis] * keep + own[axis] * scale
                out[axis] = total[axis] * strength
            keep = np.float32(0 if batch.opens[row] else KEEPS[memory])


@kernel
def _hide_taken(columns: Ints, opens: Mask, odds: Floats) -> None:
    taken, count = np.empty(len(columns), np.int64), 0
    for row in range(len(columns)):
        count = 0 if opens[row] else count
        taken[count] = columns[row]
        count += columns[row] >= 0
        for place in range(count):
            odds[row, taken[place]] = 0


@summing_kernel
def _answers(
    tables: Tables,
    batch: Batch,
    states: Floats,
    rivalry: Floats,
    slots: Ints,
    by_state: Floats,
    by_output: Floats,
) -> Floats:
    """Add the gradient of each coming row's softmax against the negatives. Answers with what those are pushed by."""
    pushes = np.zeros(len(states), np.float32)
    for row in range(len(states)):
        state, own = states[row], by_state[row]
        for later in range(row + 1, min(row + 1 + len(AHEAD), len(states))):
            if batch.opens[later]:
                break
            output, theirs = tables.outputs[batch.items[later]], by_output[slots[later]]
            logit, weight = (
                tables.log_popularity[batch.items[later]],
                AHEAD[later - row - 1] * batch.worth[later],
            )
            for axis in range(len(state)):
                logit += state[axis] * output[axis]
            odds = np.exp(min(logit, np.float32(30)))
            pushes[row] += weight / (odds + rivalry[row])
            error = np.float32(-weight * rivalry[row] / (odds + rivalry[row]))
            for axis in range(len(state)):
                own[axis] += error * output[axis]
            for axis in range(len(state)):
                theirs[axis] += error * state[axis]
    return pushes


@summing_kernel
def _descend(
    tables: Tables,
    sources: Ints,
    by_input: Floats,
    targets: Ints,
    by_output: Floats,
    rate: Real,
    penalty: Real,
) -> None:
    """Adagrad, with one rate for each embedding."""

    def update(values: Floats, gradient: Floats, item: int, table: int) -> None:
        square = np.float32(0)
        for axis in range(len(values)):
            gradient[axis] += penalty * values[axis]
            square += gradient[axis] * gradient[axis]
        tables.squares[item, table] += square / len(values)
        size = np.float32(rate / np.sqrt(tables.squares[item, table]))
        for axis in range(len(values)):
            values[axis] -= size * gradient[axis]

    for row in range(len(sources)):
        for memory in range(len(KEEPS)):
            update(tables.inputs[sources[row], memory], by_input[row, memory], sources[row], memory)
    for row in range(len(targets)):
        update(tables.outputs[targets[row]], by_output[row], targets[row], len(KEEPS))


def signals(weights: Weights, content: Content) -> list[Signal]:
    if (outputs := weights.vectors.get("ranker_output")) is None:
        return []
    return [
        Vectors(f"{name} embedding", "sequence", weights.vectors[f"ranker_{name}"], outputs, usual)
        for name, usual in _MEMORIES.items()
    ]
