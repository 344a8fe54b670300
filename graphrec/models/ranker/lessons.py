"""Gathers the folds' examples, and learns the scorer's numbers from them."""

import numpy as np

from graphrec.compute.lanes import padded
from graphrec.data.arrays import Floats, Ints, taken
from graphrec.models.ranker import training
from graphrec.models.ranker.examples import UNITS_PER_ONE, Examples
from graphrec.models.ranker.history import AGE_GAIN
from graphrec.models.ranker.inputs import Inputs
from graphrec.models.ranker.scorer import Levels, Scorer, direct_numbers, score
from graphrec.routes.popularity import HEAD_START, UNTAKEN

STAND_INS = 0.15
"""The share of the items that stand in for untaken ones, to learn what content alone is worth."""
_SURVEYED = 1000
"""Examples enough to show a mean score."""


class Lessons:
    def __init__(self) -> None:
        self._inputs: Inputs | None = None
        self._ranked: list[Examples] = []
        self._by_content: list[Examples] = []
        self._people: set[int] = set()

    def add(self, inputs: Inputs, ranked: list[Examples], by_content: list[Examples], people: Ints) -> None:
        """An early fold may lack a route. Its examples are dropped when a later one has other inputs."""
        if self._inputs and [each.name for each in self._inputs.columns] != [
            each.name for each in inputs.columns
        ]:
            self._ranked, self._by_content = [], []
        self._inputs = inputs
        self._ranked += ranked
        self._by_content += by_content
        self._people.update(people.tolist())

    def learned(self) -> dict[str, Floats]:
        """First the weights of content for untaken items, and then the network around those."""
        if not (self._inputs and self._ranked):
            return {}
        fixed = self._content_weights(self._inputs) if self._by_content else {}
        columns = [each._replace(usual=fixed.get(each.name, each.usual)) for each in self._inputs.columns]
        examples = _stacked(self._ranked)
        if not (network := training.train(examples, columns, self._inputs.logged, len(self._people))):
            return {}
        numbers = direct_numbers(fixed) | network
        return numbers | {HEAD_START: _head_start(examples, self._inputs, numbers)}

    def _content_weights(self, inputs: Inputs) -> dict[str, float]:
        """They give a likelihood ratio: an untaken item gains only as far as it suits the history better than most."""
        free = [inputs.columns[k]._replace(is_fixed=False) for k in inputs.untaken]
        examples = _stacked(self._by_content)
        if not (numbers := training.train(examples, free, len(free), len(self._people), linear=True)):
            return {}
        weights = Scorer.of(numbers, free, examples.tables.shape[-1]).direct
        usual = training.mean_odds(examples, weights, STAND_INS * len(inputs.traits))
        return {each.name: weight for each, weight in zip(free, weights.tolist(), strict=False)} | {
            UNTAKEN: -usual
        }


def _head_start(examples: Examples, inputs: Inputs, numbers: dict[str, Floats]) -> Floats:
    """How far the catalogue's mean odds are above those of a middling item that nothing leads to, as a log."""
    some = taken(examples, slice(None, None, len(examples.gains) // _SURVEYED + 1))
    count, size, width = some.tables.shape
    table, priors = padded(count, size + 1, width), inputs.middling()
    table[:, :size] = some.tables / np.float32(UNITS_PER_ONE)
    table[:, size, inputs.situation] = table[:, 0, inputs.situation]
    table[:, size, inputs.priors] = np.where(
        inputs.layout.ages[: len(priors)], np.arcsinh(AGE_GAIN * priors), priors
    )
    scorer, rows = Scorer.of(numbers, inputs.columns, width), count * (size + 1)
    score(scorer, table.reshape(rows, width), rows, Levels.of(scorer, rows), scores := padded(rows))
    own = scores[:rows].reshape(count, -1).astype(np.float64)
    # Each sampled candidate stands for several, and an item that was no candidate is like that middling one.
    gains = (np.expm1(own[:, :-1] - own[:, -1:]) * np.exp(some.corrections) * some.new).sum(axis=1)
    return np.asarray(np.log1p(gains.clip(0) / len(inputs.traits)).mean())


def _stacked(parts: list[Examples]) -> Examples:
    """The list is emptied, since the tables are large."""
    stacked = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    parts.clear()
    return stacked
