"""Teaches the scorer to put the page that came next above the other candidates."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from graphrec.data.arrays import Floats, Ints
from graphrec.web.scorer import UNITS, Scorer
from graphrec.web.signals import INPUTS, SITUATION

_FEWEST = 100
"""With fewer examples than this, the inputs keep their prior weights."""
_BATCH = 32
_RATE = 0.01
_DECAY = 0.05
_ROUND = 100
_ROUNDS = 25
_PATIENCE = 4
_PRIOR = np.array([input.prior for input in INPUTS] + [0] * SITUATION, np.float32)
_BLIND = 3
"""This many examples of a batch hide the site, so that moves keep their weight where it would explain them."""
_USAGE = np.array([input.kind not in ("link", "text", "topic") for input in INPUTS] + [True] * SITUATION)


class Examples(NamedTuple):
    """Visits whose next page is among their candidates, oldest first."""

    tables: Floats
    """Visits by candidates by columns, as float16."""
    counts: Ints
    """How many of a visit's rows are candidates."""
    answers: Ints
    """The row of the page that came next."""


def train(examples: Examples) -> Scorer:
    """Find on the latest examples how long to train, and then train for that long on all of them."""
    from threadpoolctl import threadpool_limits

    count = len(examples.answers)
    if count < _FEWEST:
        units = np.zeros(UNITS, np.float32)
        return Scorer(_PRIOR[: len(INPUTS)], np.zeros(len(_PRIOR) * UNITS, np.float32), units, units)
    examples = examples._replace(tables=examples.tables[:, : examples.counts.max()])
    cut = count - min(count // 5, 4000)
    # How BLAS splits a sum depends on its threads, and results must not.
    with threadpool_limits(1, "blas"):
        losses: list[float] = []
        for network in islice(_learning(examples, cut), _ROUNDS):
            batches = np.array_split(np.arange(cut, count), (count - cut) // _BATCH + 1)
            losses.append(sum(network.loss(examples, batch) for batch in batches))
            if len(losses) - np.argmin(losses) > _PATIENCE:
                break
        return next(islice(_learning(examples, count), int(np.argmin(losses)), None)).scorer()


class _Network:
    """The scorer over centred columns, with its numbers in one array. Zeros mean the prior weights."""

    def __init__(self, numbers: Floats, means: Floats) -> None:
        self.means = means
        self.biases, self.output, self.direct, hidden = np.split(
            numbers, np.cumsum([UNITS, UNITS, len(means)])
        )
        self.hidden = hidden.reshape(len(means), UNITS)

    def scorer(self) -> Scorer:
        direct = (_PRIOR + self.direct)[: len(INPUTS)]
        return Scorer(direct, self.hidden.ravel(), self.biases - self.means @ self.hidden, self.output)

    def loss(self, examples: Examples, batch: Ints) -> float:
        chances = self._forward(examples, batch)[2]
        return -float(np.log(chances[np.arange(len(batch)), examples.answers[batch]] + 1e-9).sum())

    def gradient(self, examples: Examples, batch: Ints) -> Floats:
        inputs, units, errors = self._forward(examples, batch, _BLIND)
        errors[np.arange(len(batch)), examples.answers[batch]] -= 1
        errors = errors.ravel() / len(batch)
        back = (units > 0) * errors[:, None]
        hidden = inputs.T @ back * self.output
        return np.concatenate(
            (back.sum(axis=0) * self.output, errors @ units, errors @ inputs, hidden.ravel())
        )

    def _forward(self, examples: Examples, batch: Ints, blind: int = 0) -> tuple[Floats, Floats, Floats]:
        tables = examples.tables[batch].astype(np.float32)
        tables[:blind] *= _USAGE
        inputs = tables.reshape(-1, len(self.means)) - self.means
        units = np.maximum(inputs @ self.hidden + self.biases, 0)
        scores = (units @ self.output + inputs @ (_PRIOR + self.direct)).reshape(len(batch), -1)
        scores[np.arange(scores.shape[1]) >= examples.counts[batch, None]] = -np.inf
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        return inputs, units, chances / chances.sum(axis=1, keepdims=True)


def _learning(examples: Examples, count: int) -> Iterator[_Network]:
    """AdamW on the softmax loss of the first `count` examples. Yields a running average after each round."""
    random = np.random.default_rng(0)
    means = examples.tables[random.integers(count, size=1000), 0].mean(axis=0, dtype=np.float32)
    numbers = np.zeros(2 * UNITS + len(means) * (UNITS + 1), np.float32)
    network = _Network(numbers, means)
    # An input that no example has, such as links that are loaded later, must keep its prior weight alone.
    present = np.bitwise_or.reduce(examples.tables.view(np.uint16), axis=0).any(axis=0)
    network.hidden[present] = random.normal(0, 0.1, (present.sum(), UNITS))
    network.output[:] = random.normal(0, 0.05, UNITS)
    average, speed, spread = (np.zeros_like(numbers) for _ in range(3))
    for step in range(1, _ROUND * _ROUNDS + 1):
        gradient = network.gradient(examples, random.integers(count, size=_BATCH))
        speed += 0.1 * (gradient - speed)
        spread += 0.01 * (gradient**2 - spread)
        numbers -= _RATE * (speed / (np.sqrt(spread / (1 - 0.99**step)) + 1e-6) + _DECAY * numbers)
        average += 4 / (step + 3) * (numbers - average)
        if step % _ROUND == 0:
            yield _Network(average.copy(), means)
