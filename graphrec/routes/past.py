"""What routes learn from: the rows that show interest, how strongly, and how long ago."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from graphrec.compute.blocks import map_parts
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
_ENTRIES_PER_ROW = 4
"""A row with all its columns weighs about as much as this many entries of a matrix."""


class Stretch(NamedTuple):
    """Some people's whole histories, with what `Past` says of each row."""

    rows: Interactions
    strengths: Floats
    loved: Floats
    aimed: Mask
    ages: Floats


type Amounts = dict[str, Floats | Mask]
"""By name, a number for each row."""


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
    buying: bool = False
    """`Target.is_buying`."""
    earlier: Weights | None = None
    """What was learned from most of the same rows, for a route that can start from there."""

    @property
    def count(self) -> int:
        return len(self.seen)

    def total(self, amounts: Floats | Mask) -> Floats:
        """The sum for each item of a number for each row."""
        return np.bincount(self.rows.items, amounts, self.count).astype(np.float32)

    def in_parts[T](self, function: Callable[[Stretch], T]) -> Iterator[T]:
        """What a function at module level answers for each stretch, on threads or on a cluster."""

        def part(people: slice) -> tuple[Stretch]:
            own, rows = (
                slice(*self.rows.starts[[people.start, people.stop]]),
                self.rows.between(people.start, people.stop),
            )
            return (Stretch(rows, self.strengths[own], self.loved[own], self.aimed[own], self.ages[own]),)

        return map_parts(function, np.diff(self.rows.starts) * _ENTRIES_PER_ROW, part)

    def totals(
        self, function: Callable[[Stretch], Amounts], largest: tuple[str, ...] = ()
    ) -> dict[str, Floats]:
        """Each item's sum of each of the amounts, made in parts. Of those named, it is the `largest`, from 0."""
        totals: dict[str, Floats] = defaultdict(lambda: np.zeros(self.count, np.float32))
        for items, part in self.in_parts(partial(_by_item, function, largest)):
            for name, own in part.items():
                totals[name][items] = (np.maximum if name in largest else np.add)(totals[name][items], own)
        return dict(totals)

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


def _by_item(
    function: Callable[[Stretch], Amounts], largest: tuple[str, ...], stretch: Stretch
) -> tuple[Ints, dict[str, Floats]]:
    is_present, found = np.bincount(stretch.rows.items) > 0, dict[str, Floats]()
    items, places = np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[stretch.rows.items]
    for name, amounts in function(stretch).items():
        if name in largest:
            np.maximum.at(
                found.setdefault(name, np.zeros(len(items), np.float32)), places, amounts.astype(np.float32)
            )
        else:
            found[name] = np.bincount(places, amounts, len(items)).astype(np.float32)
    return items, found
