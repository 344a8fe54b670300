"""What routes learn from: the rows that show interest, how strongly, and how long ago."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphrec.compute.sparse import Matrix, holding, matrix
from graphrec.data.arrays import Floats, Ints, Mask, best
from graphrec.data.interactions import Interactions
from graphrec.data.weights import Weights
from graphrec.routes.content import Content

_LONGEST_GROUP = 1000
"""Pairs are counted within at most this many rows of a person or an order, since their number is its square."""
_MOST_EDGES, _ROWS_PER_EDGE = 1_200_000, 10
"""Edges of each kind, or one for this many rows if that is more. An edge costs the database as much as a row does."""
_MOST_VECTORS = 100_000
"""Only this many items get learned vectors. The rest of a larger catalogue has too few rows to learn one from."""


@dataclass(frozen=True)
class Past:
    content: Content
    rows: Interactions
    """Without dislikes, and shuffled within each step."""
    strengths: Floats
    """Above 0, and 1 for a target event that was not rated low."""
    loved: Floats
    """From 0 to 1: how far above neutral a rating is; 1 for any other target event."""
    aimed: Mask
    ages: Floats
    """The share of all rows that are newer than each. All 0 where there is no clock."""
    seen: Ints
    """For each item, its rows including dislikes."""
    ordered: bool
    """Whether enough histories have steps to learn from."""
    earlier: Weights | None = None
    """What was learned from most of the same rows, for a route that can start from there."""

    @property
    def count(self) -> int:
        return len(self.seen)

    def total(self, amounts: Floats | Mask) -> Floats:
        """The sum for each item of a number for each row."""
        return np.bincount(self.rows.items, amounts, self.count).astype(np.float32)

    @property
    def edge_budget(self) -> int:
        return max(_MOST_EDGES, len(self.strengths) // _ROWS_PER_EDGE)

    def quotas(self, rows: Floats | Ints) -> Ints:
        """How many edges leave items with this many rows each. Past the budget, those with few rows get fewer."""

        def at(rate: float) -> Ints:
            return np.ceil(rows * rate).clip(max=self.content.neighbours).astype(np.int32)

        rate = float(self.content.neighbours)
        while at(rate).sum() > max(self.edge_budget, int(np.count_nonzero(rows))):
            rate *= 0.8
        return at(rate)

    @cached_property
    def best_known(self) -> Ints:
        """The items that get vectors, in order."""
        return np.sort(best(self.total(self.strengths), np.arange(self.count), _MOST_VECTORS))

    @cached_property
    def audiences(self) -> Matrix:
        """People by items."""
        return self.grouped(self.rows.people, np.ones(len(self.strengths), bool))

    def grouped(self, groups: Ints, keep: Mask) -> Matrix:
        """Groups by items, with the strength of each pair, at most 1."""
        groups, items, strengths = groups[keep], self.rows.items[keep], self.strengths[keep]
        sizes = np.bincount(groups, minlength=1)
        if sizes.max() > _LONGEST_GROUP:
            some = np.random.default_rng(0).random(len(groups)) * sizes[groups] < _LONGEST_GROUP
            groups, items, strengths = groups[some], items[some], strengths[some]
        pairs = matrix(groups, items, strengths, (len(sizes), self.count))
        return holding(pairs, np.minimum(pairs.data, 1))
