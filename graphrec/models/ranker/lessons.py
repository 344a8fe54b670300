"""Gathers the folds' examples, and learns the scorer's numbers from them."""

import numpy as np

from graphrec.data.arrays import Floats, Ints
from graphrec.models.ranker import training
from graphrec.models.ranker.examples import Examples
from graphrec.models.ranker.inputs import Inputs
from graphrec.models.ranker.scorer import Scorer, direct_numbers
from graphrec.routes.popularity import UNTAKEN

STAND_INS = 0.15
"""The share of the items that stand in for untaken ones, to learn what content alone is worth."""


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
        network = training.train(_stacked(self._ranked), columns, self._inputs.logged, len(self._people))
        return direct_numbers(fixed) | network if network else {}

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


def _stacked(parts: list[Examples]) -> Examples:
    """The list is emptied, since the tables are large."""
    stacked = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    parts.clear()
    return stacked
