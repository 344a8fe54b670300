"""What passes between the models and the store: arrays indexed by each id's place in sorted order."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.signedinteger[Any]]
type Floats = NDArray[np.floating[Any]]
type Mask = NDArray[np.bool_]


def offsets(groups: Ints, count: int) -> Ints:
    """Where each of `count` groups starts in rows sorted by group, followed by the end."""
    return np.concatenate(([0], np.cumsum(np.bincount(groups, minlength=count)))).astype(np.int64)


def owners(starts: Ints) -> Ints:
    """The group of each row: the inverse of `offsets`."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def spans(starts: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """The rows of the given groups, in the order given, and their new offsets. Group -1 has no rows."""
    lengths = np.maximum(starts[groups + 1] - starts[groups], 0)
    new = np.concatenate(([0], np.cumsum(lengths))).astype(np.int64)
    return np.arange(new[-1]) + np.repeat(starts[groups] - new[:-1], lengths), new


def distinct(keys: Ints) -> Ints:
    """Keys of 0 or more in order, once each. Sorting is many times faster than the hashing of `np.unique`."""
    keys = np.sort(keys)
    return np.asarray(keys[np.diff(keys, prepend=-1) != 0])


def best(scores: Floats, candidates: Ints, n: int) -> Ints:
    """The n candidates with the highest scores, best first. The candidates are sorted, and ties keep their order."""
    if len(candidates) > n > 0:
        candidates = candidates[scores[candidates] >= np.partition(scores[candidates], -n)[-n]]
    return candidates[np.argsort(-scores[candidates], kind="stable")[:n]]


def largest(table: Floats, n: int) -> Ints:
    """The columns of each row's n largest values, largest first. For a small n, this is quicker than sorting."""
    left, rows = table.copy(), np.arange(len(table))
    columns = np.empty((len(table), min(n, table.shape[1])), np.intp)
    for column in columns.T:
        column[:] = left.argmax(axis=1)
        left[rows, column] = -np.inf
    return columns


@dataclass(frozen=True)
class Edges:
    """Directed edges, sorted by source and then target, with int32 ends and float32 properties."""

    sources: Ints
    targets: Ints
    properties: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, sources: Ints, targets: Ints, **properties: Floats) -> "Edges":
        """Edges from columns in any order and of any width."""
        order = np.argsort(sources.astype(np.int64) << 32 | targets, kind="stable")
        columns = {name: np.asarray(column, np.float32)[order] for name, column in properties.items()}
        return cls(sources[order].astype(np.int32), targets[order].astype(np.int32), columns)

    @classmethod
    def none(cls, *properties: str) -> "Edges":
        return cls.of(np.zeros(0, np.int32), np.zeros(0, np.int32), **dict.fromkeys(properties, np.zeros(0)))

    @classmethod
    def merged(cls, **parts: "Edges") -> "Edges":
        """Every pair once, with each part's `weight` under that part's name, and 0 where it lacks the pair."""
        own = {name: each.sources.astype(np.int64) << 32 | each.targets for name, each in parts.items()}
        keys = distinct(np.concatenate(list(own.values())))
        columns = {name: np.zeros(len(keys), np.float32) for name in parts}
        for name, each in parts.items():
            columns[name][np.searchsorted(keys, own[name])] = each.properties["weight"]
        return cls((keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32), columns)


@dataclass(frozen=True)
class Weights:
    """All that a model learned. The graph stores it, and a model answers from it and the facts alone.

    Indexes shift when nodes are loaded or forgotten after a build. The store then moves rows and edge ends
    to the current indexes, and a node that the build did not know gets NaN. So no value here is an index.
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


@dataclass(frozen=True)
class Ranking:
    """The best candidates for each query, highest score first, and equal scores by index.

    Both arrays are queries by n. A row with fewer than n candidates is filled with -1 in `picks`.
    """

    picks: Ints
    scores: Floats


class Contribution(NamedTuple):
    """One term of a score. A score's terms add up to it."""

    kind: str
    amount: float
    via: int = -1
    """The item of the history, or the page of the visit, that the term comes from; -1 for none."""
