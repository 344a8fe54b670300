"""Routes: the weighted edges and vectors that lead from one item or page to others.

Each module learns `Weights` from the past, and turns stored weights into the signals that the ranker follows.
"""

from typing import Protocol

from graphrec.data.weights import Weights
from graphrec.routes import (
    basket,
    cooccurrence,
    embeddings,
    factors,
    hierarchy,
    links,
    popularity,
    repeats,
    sequence,
    similarity,
    text,
)
from graphrec.routes.content import Content
from graphrec.routes.past import Past
from graphrec.routes.signals import Signal


class Route(Protocol):
    def learn(self, past: Past) -> Weights: ...

    def signals(self, weights: Weights, content: Content) -> list[Signal]: ...


ROUTES: tuple[Route, ...] = (
    popularity,
    repeats,
    cooccurrence,
    basket,
    sequence,
    factors,
    embeddings,
    text,
    hierarchy,
    similarity,
    links,
)
