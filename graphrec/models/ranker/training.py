"""Teaches the scorer to put what was taken next above the other candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphrec.compute.dense import add_product
from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, add, either, filled, load, padded, store, total
from graphrec.compute.pinning import pinned
from graphrec.compute.progress import track
from graphrec.data.arrays import Floats, Ints, Places
from graphrec.models.ranker.examples import ABSENT, UNITS_PER_ONE, Examples
from graphrec.models.ranker.inputs import Input
from graphrec.models.ranker.scorer import FIRST, SECOND, UNBOUNDED, Levels, Scorer, score

FEWEST, FEWEST_PEOPLE = 100, 25
"""With fewer examples than this, or from fewer people, the inputs keep their usual weights."""
_BATCH, _FEWEST_STEPS = 64, 400
_EPOCHS, _PEOPLE_PER_EPOCH = (8, 16), 1500
"""The fewest passes and the most. The more people the moments come from, the longer they bear learning from."""
_RATE = 0.003
_PENALTY, _LEAST_DECAY, _MOST_DECAY = 1200, 0.05, 40
"""Weight decay towards the usual weights is the penalty over the number of people, whose moments are much alike."""
_NEW_ALONE = 0.4
"""The weight of the loss among new items alone. More would blur the order among repeats."""
_SURVEYED = 3000
"""Examples enough to show each input's mean and spread."""


def train(
    examples: Examples, inputs: Sequence[Input], logged: int, people: int, linear: bool = False
) -> dict[str, Floats]:
    """The scorer's numbers. The first `logged` inputs are mostly zero. A `linear` one has only direct weights."""
    count, random, width = len(examples.gains), np.random.default_rng(0), examples.tables.shape[-1]
    if count < FEWEST or people < FEWEST_PEOPLE:
        return {}
    some = random.permutation(count)[:_SURVEYED]
    seen = examples.tables[some][examples.corrections[some] > ABSENT] / np.float32(UNITS_PER_ONE)
    is_used = (np.ptp(seen, axis=0) > 0) > padded(width, holding=np.array([each.is_fixed for each in inputs]))
    if not len(used := np.flatnonzero(is_used).astype(np.uint32)):
        return {}
    usual = padded(width, holding=np.array([each.usual for each in inputs]))
    given = usual * padded(width, holding=np.array([each.is_fixed > each.is_dislike for each in inputs]))
    # A rare input must not be blown up to the size of a common one.
    floors = np.where(np.arange(width) < logged, np.float32(0.5), np.float32(0.1))
    means, spreads = (
        seen.mean(axis=0, dtype=np.float64).astype(np.float32),
        np.maximum(seen.std(axis=0), floors),
    )
    scales = np.stack((is_used / spreads, given)) / np.float32(UNITS_PER_ONE)
    network = _Network(
        used, np.vstack((scales, is_used * means / spreads, usual * spreads)), examples, random
    )
    if linear:
        # No gradient reaches layers that are all zeros.
        network.numbers[:] = 0
    steps = max(int(np.clip(people // _PEOPLE_PER_EPOCH, *_EPOCHS)) * count // _BATCH, _FEWEST_STEPS)
    optimiser = _AdamW(
        network.numbers, float(np.clip(_PENALTY / people, _LEAST_DECAY, _MOST_DECAY)) * network.decaying
    )
    for batch in track(random.integers(count, size=(steps, _BATCH)), "Training the scorer", steps):
        optimiser.step(network.gradient(batch))
    network.numbers[:] = optimiser.average
    learned, rows = network.scorer, examples.tables.reshape(-1, width)
    first = learned.first / spreads[used, None]
    return learned._replace(
        lows=rows.min(axis=0) / UNITS_PER_ONE,
        highs=rows.max(axis=0) / UNITS_PER_ONE,
        typical=means,
        direct=usual + learned.direct / spreads,
        first=first,
        first_biases=learned.first_biases - (means[used, None] * first).sum(axis=0),
    ).numbers([each.name for each in inputs])


def mean_odds(examples: Examples, weights: Floats, among: float) -> float:
    """The log of a linear scorer's mean odds over `among` items, of which all but the candidates score 0."""
    odds = np.exp(examples.tables @ (weights / UNITS_PER_ONE) + examples.corrections).sum(axis=1)
    return float(np.log((odds + among - np.exp(examples.corrections).sum(axis=1)).clip(1) / among).mean())


class _Step(NamedTuple):
    examples: Examples
    scaling: Floats
    """For each input: its scale, its weight if that is fixed, its shift, and its usual weight once scaled."""
    scorer: Scorer
    gradient: Scorer
    rows: Floats
    levels: Levels
    second: Floats
    """The second layer, transposed."""
    scores: Floats
    odds: Floats


class _Network:
    """The scorer over standardised inputs, with its numbers in one array. Zeros mean the usual weights."""

    def __init__(
        self, used: Places, scaling: Floats, examples: Examples, random: np.random.Generator
    ) -> None:
        _, size, width = examples.tables.shape
        sizes = [FIRST, SECOND, SECOND, width, len(used) * FIRST, FIRST * SECOND]
        self.numbers, self._gradient = padded(sum(sizes)), padded(sum(sizes))
        self.decaying, highs = (
            np.repeat(np.array([0, 0, 0, 1, 1, 1], np.float32), sizes),
            padded(width) + UNBOUNDED,
        )

        def over(numbers: Floats) -> Scorer:
            first_biases, second_biases, output, direct, first, second = np.split(
                numbers, np.cumsum(sizes[:-1])
            )
            first, second = first.reshape(-1, FIRST), second.reshape(-1, SECOND)
            return Scorer(
                -highs, highs, highs, direct, used, first, first_biases, second, second_biases, output
            )

        self.scorer = scorer = over(self.numbers)
        scorer.first[:] = random.normal(0, 0.7 * len(used) ** -0.5, scorer.first.shape)
        scorer.second[:] = random.normal(0, FIRST**-0.5, scorer.second.shape)
        scorer.output[:] = random.normal(0, 0.05, SECOND)
        room = (
            padded(size, width),
            Levels.of(scorer, size),
            padded(SECOND, FIRST),
            padded(size),
            np.zeros(size),
        )
        self._step = pinned(_Step(examples, scaling, scorer, over(self._gradient), *room))

    def gradient(self, batch: Ints) -> Floats:
        self._gradient[:] = 0
        _add_gradients(self._step, batch)
        return self._gradient


@bare_kernel
def _add_gradients(step: _Step, batch: Ints) -> None:
    examples, scaling, scorer, gradient, rows, levels, second, scores, odds = step
    by_first, first_passed, by_second, second_passed, counting = levels
    (size, width), every = rows.shape, counting[: len(rows)]
    for unit in range(FIRST):
        for other in range(SECOND):
            second[other, unit] = scorer.second[unit, other]
    for example in batch:
        for row in range(size):
            known = filled(0)
            for at in range(0, width, LANES):
                stored = load(examples.tables, (example * size + row) * width + at)
                own = stored * load(scaling, at) - load(scaling, 2 * width + at)
                store(rows, row * width + at, own)
                known += stored * load(scaling, width + at) + own * load(scaling, 3 * width + at)
            scores[row] = examples.corrections[example, row] + total(known)
        score(scorer, rows, size, levels, scores)
        _into_errors(scores[:size], examples.gains[example], examples.new[example], odds)
        for row in range(size):
            error = scores[row] / np.float32(len(batch))
            for at in range(0, width, LANES):
                add(gradient.direct, at, load(rows, row * width + at) * error)
            for at in range(0, SECOND, LANES):
                passed = load(second_passed, row * SECOND + at)
                by = either(passed, load(scorer.output, at) * error, 0)
                store(by_second, row * SECOND + at, by)
                add(gradient.second_biases, at, by)
                add(gradient.output, at, passed * error)
            for at in range(row * FIRST, (row + 1) * FIRST, LANES):
                store(by_first, at, 0)
        add_product(first_passed.T, counting[:FIRST], every, by_second, gradient.second, 0)
        add_product(by_second, every, counting[:SECOND], second, by_first, 0)
        for at in range(0, size * FIRST, LANES):
            by = either(load(first_passed, at), load(by_first, at), 0)
            store(by_first, at, by)
            add(gradient.first_biases, at % FIRST, by)
        add_product(rows.T, scorer.used, every, by_first, gradient.first, 0)


@bare_kernel
def _into_errors(scores: Floats, gains: Floats, new: Ints, odds: Floats) -> None:
    """Of two softmax losses: over all candidates, and over the new ones, lest repeats take all the learning."""
    top, gain, new_gain, whole, new_whole = scores[0], 0.0, 0.0, 0.0, 1e-300
    for row in range(len(scores)):
        top = max(top, scores[row])
    for row in range(len(scores)):
        odds[row] = np.exp(np.float64(scores[row] - top)) if scores[row] > ABSENT / 2 else 0
        gain, whole = gain + gains[row], whole + odds[row]
        new_gain, new_whole = new_gain + gains[row] * new[row], new_whole + odds[row] * new[row]
    for row in range(len(scores)):
        among_new = (odds[row] / new_whole * new_gain - gains[row]) if new[row] else 0.0
        error = odds[row] / whole * gain - gains[row] + _NEW_ALONE * among_new
        # Arithmetic on the very smallest floats is slow.
        scores[row] = error if abs(error) > 1e-12 else 0


class _AdamW:
    """With a running average of the numbers, which is steadier than their last value (Polyak averaging)."""

    def __init__(self, numbers: Floats, decay: Floats) -> None:
        self._numbers, self._decay, self._steps = numbers, decay, 0
        self.average, self._speed, self._spread = (np.zeros_like(numbers) for _ in range(3))

    def step(self, gradient: Floats) -> None:
        self._steps += 1
        self._speed += 0.1 * (gradient - self._speed)
        self._spread += 0.01 * (gradient**2 - self._spread)
        move = self._speed / (np.sqrt(self._spread / (1 - 0.99**self._steps)) + 1e-7)
        self._numbers -= _RATE * min(1, self._steps / 30) * (move + self._decay * self._numbers)
        self.average += 4 / (self._steps + 3) * (self._numbers - self.average)
