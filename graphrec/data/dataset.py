"""One side of the graph, as models are given it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphrec.data.arrays import Edges, Floats, distinct, pair_keys, pairs_of
from graphrec.data.catalogue import Catalogue
from graphrec.data.interactions import Interactions
from graphrec.data.target import Target


@dataclass(frozen=True)
class Dataset:
    catalogue: Catalogue
    target: Target
    read: Callable[[], Interactions]
    """Everyone's rows as they now stand. A model that answers from its weights alone never calls it."""
    newness: Floats | None = None
    """At a build: 1 for an entry that has only just come, falling to 0 as people take it."""

    @classmethod
    def of(cls, catalogue: Catalogue, rows: Interactions, target: Target | None = None) -> Dataset:
        return cls(catalogue, target or Target.of(rows), lambda: rows)

    @property
    def interactions(self) -> Interactions:
        return self.read()

    def links(self) -> Edges:
        """The catalogue's links, and those that referrers reveal."""
        rows, own = self.interactions, self.catalogue.links
        followed = rows.followed
        keys = pair_keys(own.sources, own.targets), pair_keys(rows.referrers[followed], rows.items[followed])
        return Edges(*pairs_of(distinct(np.concatenate(keys))))
