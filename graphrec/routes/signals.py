"""The four shapes in which a route offers its evidence to the ranker."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from graphrec.compute.sparse import Matrix, holding, row_of_each, where
from graphrec.data.arrays import Floats
from graphrec.data.weights import Few


class Focus(IntEnum):
    """Ways to share attention over a history. A signal gives the scorer one input for each that it names."""

    ALL = 0
    RARE = 1
    """All of it, and little-known items most, since they say most about a person."""
    LOVED = 2
    """High ratings and target events."""
    LAST = 3
    PREVIOUS = 4
    RECENT = 5
    """Fading over a few steps."""
    FADING = 6
    """Fading over many."""
    SITTING = 7
    """The live visit, or the minutes around the last step."""
    DISLIKED = 8
    """Dislikes, which are in no other focus. Their weight is never learned, so they never argue for an item."""


type Usual = Mapping[Focus, float]
"""The weight of each input before any learning. It also picks the candidates."""


@dataclass(frozen=True)
class Walk:
    """Weighted edges, followed from each item of a history."""

    name: str
    kind: str
    """What a reason calls it."""
    edges: Matrix
    usual: Usual
    onward: float = 0
    """The weight of a second step along these edges, from the best candidates of the first."""
    trust: float = 1
    """Multiplies the usual weights in the score, and leaves the choice of candidates alone."""


@dataclass(frozen=True)
class Terms:
    """Sparse vectors of unit length. A candidate's input is its mean cosine with the history."""

    name: str
    kind: str
    vectors: Matrix
    usual: Usual
    promise: float
    """The weight of a cosine in the rough sum that picks candidates."""


@dataclass(frozen=True)
class Vectors:
    """Dense vectors. A candidate's input is its target vector times the history's mean source vector."""

    name: str
    kind: str
    sources: Few
    targets: Few
    usual: Usual


@dataclass(frozen=True)
class Prior:
    """A number for each item, whoever asks."""

    name: str
    kind: str
    values: Floats
    usual: float = 0
    is_age: bool = False
    """Whether it is an age, which is then counted back from when the list is wanted."""


type Signal = Walk | Terms | Vectors | Prior


def in_units(edges: Matrix) -> Matrix:
    """Edges in units of an item's mean strongest edge, so that one set of usual weights suits all data."""
    edges = where(edges, edges.data > 0)
    strongest = np.zeros(edges.shape[0], np.float32)
    np.maximum.at(strongest, row_of_each(edges), edges.data)
    return holding(edges, edges.data / strongest[strongest > 0].mean()) if edges.nnz else edges
