"""What a model hands to the store, and is made again from."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from graphrec.data.arrays import Edges, Floats, Ints


class Few(NamedTuple):
    """Vectors that only some items have, so that a long tail takes no room."""

    places: Ints
    """Those items, in order."""
    values: Floats


@dataclass(frozen=True)
class Weights:
    """All that a model learned. The graph stores it, and a model answers from it and the facts alone.

    Indexes shift when nodes are loaded or forgotten after a build. The store then moves rows and edge ends
    to the current indexes, and a node that the build did not know gets NaN. So no number here is an index.
    """

    numbers: dict[str, Floats] = field(default_factory=dict)
    """Small float64 arrays of any shape, kept on the Model node."""

    nodes: dict[str, Floats] = field(default_factory=dict)
    """A float32 number or vector for each item or page, kept as a property of that name."""

    features: dict[str, Floats] = field(default_factory=dict)
    """The same for each attribute and category."""

    edges: dict[str, Edges] = field(default_factory=dict)
    """Edges among items or among pages, by relationship type. Each has a `weight`."""

    session_edges: Edges | None = None
    """`SIMILAR_TO` edges among sessions. They are written for inspection and not read back."""

    vectors: dict[str, Few] = field(default_factory=dict)
    """Properties like those of `nodes`. They are read back here if the model names them among its `few`."""

    def as_stored(self) -> Weights:
        """At the precision with which the graph gives them back."""

        def single(arrays: dict[str, Floats]) -> dict[str, Floats]:
            return {name: np.asarray(each, np.float32) for name, each in arrays.items()}

        return Weights(
            {name: np.asarray(each, np.float64) for name, each in self.numbers.items()},
            single(self.nodes),
            single(self.features),
            {type: replace(each, properties=single(each.properties)) for type, each in self.edges.items()},
            vectors={
                name: Few(own, np.asarray(values, np.float32)) for name, (own, values) in self.vectors.items()
            },
        )

    def __or__(self, other: Weights) -> Weights:
        return Weights(
            self.numbers | other.numbers,
            self.nodes | other.nodes,
            self.features | other.features,
            self.edges | other.edges,
            self.session_edges or other.session_edges,
            self.vectors | other.vectors,
        )
