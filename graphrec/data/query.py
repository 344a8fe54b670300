"""What a model is asked, and what it answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.interactions import Interactions

LEADING = 6
"""This many of the largest contributions are looked at for the reasons that are shown."""


@dataclass(slots=True)
class Query:
    """One list to make for each person of `history`."""

    history: Interactions
    times: Floats
    """When each list is wanted; NaN for the latest time that the model knows."""
    live: Ints
    """How many of each person's last rows belong to a visit or an order that is still going on."""
    barred: Mask
    """The rows whose item may not be in that person's list."""

    def __len__(self) -> int:
        return len(self.times)

    def between(self, start: int, stop: int) -> Query:
        if stop - start == len(self.times):
            return self
        rows = slice(self.history.starts[start], self.history.starts[stop])
        return Query(
            self.history.between(start, stop),
            self.times[start:stop],
            self.live[start:stop],
            self.barred[rows],
        )


class Ranking(NamedTuple):
    """The best candidates for each query, highest score first, and equal scores by index.

    Both arrays are queries by n. A row with fewer than n candidates is filled with -1 in `picks`.
    """

    picks: Ints
    scores: Floats

    @classmethod
    def empty(cls, count: int, n: int) -> Ranking:
        return cls(np.full((count, n), -1, np.int32), np.full((count, n), -np.inf, np.float32))

    @classmethod
    def stacked(cls, parts: list[Ranking]) -> Ranking:
        return parts[0] if len(parts) == 1 else cls(*map(np.vstack, zip(*parts, strict=True)))


class Contribution(NamedTuple):
    """How much one kind of evidence adds to a score."""

    kind: str
    amount: float
    via: int = -1
    """The item or page of the history that it comes from; -1 for none."""


type Terms = Sequence[tuple[str, float, int]]
"""`Contribution`s, or plain tuples of their fields, which are many times quicker to make."""


def leading(terms: Iterable[Contribution]) -> list[Contribution]:
    """The largest contributions above 0, largest first, with one for each item of the history."""
    merged: dict[int | str, Contribution] = {}
    for term in sorted(terms, key=lambda term: -term.amount):
        other = merged.get(key := term.via if term.via >= 0 else term.kind)
        merged[key] = other._replace(amount=other.amount + term.amount) if other else term
    return sorted((term for term in merged.values() if term.amount > 0), key=lambda term: -term.amount)[
        :LEADING
    ]
