"""Teaches the scorer to put what was taken next above the other candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphrec.compute.blocks import one_blas_thread
from graphrec.compute.progress import track
from graphrec.compute.sparse import Matrix, at
from graphrec.data.arrays import Floats, Ints, Mask, offsets, owners, places, ranks_within, taken
from graphrec.models.ranker.candidates import Candidates
from graphrec.models.ranker.inputs import Input
from graphrec.models.ranker.scorer import FIRST, SECOND, Scorer

FEWEST, FEWEST_PEOPLE = 100, 25
"""With fewer examples than this, or from fewer people, the inputs keep their usual weights."""
_SAMPLED = 40
"""Candidates kept for each example."""
_UNITS_PER_ONE = 512
"""Tables are held as 16-bit fixed point, which halves their memory and converts faster than 16-bit floats."""
_BATCH, _FEWEST_STEPS = 64, 400
_EPOCHS, _PEOPLE_PER_EPOCH = (8, 16), 1500
"""The fewest passes and the most. The more people the moments come from, the longer they bear learning from."""
_RATE = 0.003
_PENALTY, _LEAST_DECAY, _MOST_DECAY = 1200, 0.05, 40
"""Weight decay towards the usual weights is the penalty over the number of people, whose moments are much alike."""
_NEW_ALONE = 0.4
"""The weight of the loss among new items alone. More would blur the order among repeats."""
_ABSENT = -1e4


class Examples(NamedTuple):
    """Moments at which something that was taken next is among the candidates. Arrays are examples by candidates."""

    tables: Ints
    gains: Floats
    """What it is worth to rank each first."""
    corrections: Floats
    """Minus the log of the chance that each was sampled, which makes the softmax an estimate of the whole one."""
    new: Mask
    """Those that are not in the history."""


def sampled(
    candidates: Candidates, truth: Matrix, random: np.random.Generator
) -> tuple[Candidates, Examples]:
    """Some of each moment's candidates, by priority sampling (Duffield et al., 2007), and their bare examples."""
    queries, new = owners(candidates.starts), candidates.sources < 0
    gains = at(truth, queries, candidates.items.astype(np.int32))
    order = np.lexsort((-candidates.promises, new, queries))
    ranks = np.empty(len(order))
    ranks[order] = places((2 * queries + new)[order])
    # The most promising are the likeliest to be confused with the answers.
    importance = (ranks + 10) ** -0.7 * np.where(gains > 0, 5, 1)
    priorities = importance / random.random(len(ranks))
    certain = (ranks_within(queries, gains * random.random(len(ranks)) ** 0.2) == 0) & (gains > 0)
    priorities[certain] = np.inf
    by_priority, thresholds = ranks_within(queries, priorities), np.full(truth.shape[0], 1e-9)
    thresholds[queries[by_priority == _SAMPLED]] = priorities[by_priority == _SAMPLED]
    chances = np.where(certain, 1, np.minimum(importance / thresholds[queries], 1))
    useful = np.bincount(queries[certain], minlength=truth.shape[0]) > 0
    kept = np.flatnonzero((by_priority < _SAMPLED) & useful[queries])
    cells = (np.cumsum(useful) - 1)[queries[kept]], places(queries[kept])
    shape = int(useful.sum()), _SAMPLED
    examples = Examples(
        np.zeros(0, np.int16),
        np.zeros(shape, np.float32),
        np.full(shape, _ABSENT, np.float32),
        np.zeros(shape, bool),
    )
    examples.gains[cells], examples.corrections[cells] = (gains / chances)[kept], -np.log(chances[kept])
    examples.new[cells] = new[kept]
    return taken(candidates, kept, starts=offsets(queries[kept], truth.shape[0])), examples


def with_tables(examples: Examples, table: Floats) -> Examples:
    tables = np.zeros((*examples.gains.shape, table.shape[1]), np.int16)
    tables[examples.corrections > _ABSENT] = np.rint(table * _UNITS_PER_ONE).clip(-32767, 32767)
    return examples._replace(tables=tables)


def train(
    examples: Examples, inputs: Sequence[Input], logged: int, people: int, linear: bool = False
) -> dict[str, Floats]:
    """The scorer's numbers. The first `logged` inputs are mostly zero. A `linear` one has only direct weights."""
    count, random = len(examples.gains), np.random.default_rng(0)
    if count < FEWEST or people < FEWEST_PEOPLE:
        return {}
    some = random.permutation(count)[:3000]
    seen = examples.tables[some][examples.corrections[some] > _ABSENT] / np.float32(_UNITS_PER_ONE)
    used = np.flatnonzero((np.ptp(seen, axis=0) > 0) & ~np.array([each.is_fixed for each in inputs]))
    if not len(used):
        return {}
    seen, usual = seen[:, used], np.array([inputs[k].usual for k in used.tolist()], np.float32)
    # A rare input must not be blown up to the size of a common one.
    means, spreads = (
        seen.mean(axis=0),
        np.maximum(seen.std(axis=0), np.where(used < logged, 0.5, 0.1)).astype(np.float32),
    )
    network = _Network(len(used), usual * spreads, random)
    if linear:
        # No gradient reaches layers that are all zeros.
        network.numbers[:] = 0
    for column in (k for k, each in enumerate(inputs) if each.is_fixed and not each.is_dislike):
        given = examples.tables[..., column] * np.float32(inputs[column].usual / _UNITS_PER_ONE)
        examples = examples._replace(corrections=examples.corrections + given)
    tables, scales, shifts = examples.tables[..., used], 1 / (spreads * _UNITS_PER_ONE), means / spreads
    steps = max(int(np.clip(people // _PEOPLE_PER_EPOCH, *_EPOCHS)) * count // _BATCH, _FEWEST_STEPS)
    optimiser = _AdamW(
        network.numbers, float(np.clip(_PENALTY / people, _LEAST_DECAY, _MOST_DECAY)) * network.decaying
    )
    # How BLAS splits a sum depends on its threads, and results must not.
    with one_blas_thread():
        for _ in track(range(steps), "Training the scorer", steps):
            batch = random.integers(count, size=_BATCH)
            rows = tables[batch].reshape(-1, len(used)) * scales
            rows -= shifts
            optimiser.step(network.gradient(rows, taken(examples, batch, tables=examples.tables)))
    network.numbers[:] = optimiser.average
    first = network.first / spreads[:, None]
    lows, highs = (extreme(tables, axis=(0, 1)) / _UNITS_PER_ONE for extreme in (np.min, np.max))
    rest = network.first_biases - means @ first, network.second, network.second_biases, network.output
    scorer = Scorer(lows, highs, means, usual + network.direct / spreads, first, *rest)
    return scorer.numbers([inputs[k].name for k in used.tolist()])


def mean_odds(examples: Examples, weights: Floats, among: float) -> float:
    """The log of a linear scorer's mean odds over `among` items, of which all but the candidates score 0."""
    odds = np.exp(examples.tables @ (weights / _UNITS_PER_ONE) + examples.corrections).sum(axis=1)
    return float(np.log((odds + among - np.exp(examples.corrections).sum(axis=1)).clip(1) / among).mean())


class _Network:
    """The scorer over standardised inputs, with its numbers in one array. Zeros mean the usual weights."""

    def __init__(self, width: int, usual: Floats, random: np.random.Generator) -> None:
        sizes = [FIRST, SECOND, SECOND, width, width * FIRST, FIRST * SECOND]
        self.numbers, self.usual = np.zeros(sum(sizes), np.float32), usual
        self.first_biases, self.second_biases, self.output, self.direct, first, second = np.split(
            self.numbers, np.cumsum(sizes[:-1])
        )
        self.first, self.second = first.reshape(width, FIRST), second.reshape(FIRST, SECOND)
        self.first[:] = random.normal(0, 0.7 * max(width, 1) ** -0.5, self.first.shape)
        self.second[:] = random.normal(0, FIRST**-0.5, self.second.shape)
        self.output[:] = random.normal(0, 0.05, SECOND)
        self.decaying = np.repeat(np.array([0, 0, 0, 1, 1, 1], np.float32), sizes)

    def gradient(self, rows: Floats, examples: Examples) -> Floats:
        """Of two softmax losses: over all candidates, and over the new ones, lest repeats take all the learning."""
        first = np.maximum(rows @ self.first + self.first_biases, 0)
        second = np.maximum(first @ self.second + self.second_biases, 0)
        scores = (second @ self.output + rows @ (self.usual + self.direct)).reshape(examples.gains.shape)
        scores += examples.corrections
        errors = _softmax_errors(scores, examples.gains)
        errors += _NEW_ALONE * _softmax_errors(
            np.where(examples.new, scores, _ABSENT), examples.gains * examples.new
        )
        errors = errors.ravel() / len(scores)
        by_second = (second > 0) * errors[:, None] * self.output
        by_first = by_second @ self.second.T * (first > 0)
        parts = by_first.sum(axis=0), by_second.sum(axis=0), errors @ second, errors @ rows
        return np.concatenate((*parts, (rows.T @ by_first).ravel(), (first.T @ by_second).ravel()))


def _softmax_errors(scores: Floats, gains: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds * (gains.sum(axis=1) / odds.sum(axis=1))[:, None] - gains)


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
