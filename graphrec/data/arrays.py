"""Arrays indexed by each id's place in sorted order, and edges among those places."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.signedinteger[Any]]
type Floats = NDArray[np.floating[Any]]
type Mask = NDArray[np.bool_]
type Places = NDArray[np.integer[Any]]
"""Indices that may be unsigned, which spares a kernel the test for negative ones."""
type Whole = int | np.integer[Any]
type Real = float | np.floating[Any]


def taken[T: NamedTuple](table: T, rows: Ints | Mask | slice, **replaced: Ints) -> T:
    """Some rows of a table of arrays, with the columns that are `replaced` as given."""
    return table._make(
        replaced[name] if name in replaced else column[rows] for name, column in table._asdict().items()
    )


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


def pair_keys(first: Ints, second: Ints) -> Ints:
    """One number for each pair, which sorts by its first member and then by its second."""
    return first.astype(np.int64) << 32 | second


def pairs_of(keys: Ints) -> tuple[Ints, Ints]:
    """The inverse of `pair_keys`."""
    return (keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32)


def places(groups: Ints) -> Ints:
    """The place of each row within its group, for rows sorted by group."""
    return np.arange(len(groups)) - offsets(groups, 0)[groups]


def ranks_within(groups: Ints, scores: Floats) -> Ints:
    """Each row's place within its group when the highest score comes first. The groups are sorted."""
    ranks = np.empty(len(groups), np.int64)
    ranks[np.lexsort((-scores, groups))] = places(groups)
    return ranks


@dataclass(frozen=True)
class Edges:
    """Directed edges, sorted by source and then target, with int32 ends and float32 properties."""

    sources: Ints
    targets: Ints
    properties: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, sources: Ints, targets: Ints, **properties: Floats) -> Edges:
        """Edges from columns in any order and of any width."""
        order = np.argsort(pair_keys(sources, targets), kind="stable")
        columns = {name: np.asarray(column, np.float32)[order] for name, column in properties.items()}
        return cls(sources[order].astype(np.int32), targets[order].astype(np.int32), columns)

    @classmethod
    def none(cls, *properties: str) -> Edges:
        return cls.of(np.zeros(0, np.int32), np.zeros(0, np.int32), **dict.fromkeys(properties, np.zeros(0)))

    @classmethod
    def merged(cls, **parts: Edges) -> Edges:
        """Every pair once, with each part's `weight` under that part's name, and 0 where it lacks the pair."""
        own = {name: pair_keys(each.sources, each.targets) for name, each in parts.items()}
        keys = distinct(np.concatenate(list(own.values())))
        columns = {name: np.zeros(len(keys), np.float32) for name in parts}
        for name, each in parts.items():
            columns[name][np.searchsorted(keys, own[name])] = each.properties["weight"]
        return cls(*pairs_of(keys), columns)

    @classmethod
    def joined(cls, parts: list[Edges]) -> Edges:
        """All the edges of several sets, with the properties of the last."""
        names = parts[-1].properties
        parts = [part for part in parts if len(part.sources)] or parts[-1:]
        return cls.of(
            np.concatenate([part.sources for part in parts]),
            np.concatenate([part.targets for part in parts]),
            **{name: np.concatenate([part.properties[name] for part in parts]) for name in names},
        )

    def where(self, keep: Mask | slice) -> Edges:
        columns = {name: column[keep] for name, column in self.properties.items()}
        return Edges(self.sources[keep], self.targets[keep], columns)

    def span(self, source: int) -> slice:
        """Where the edges that leave it are."""
        return (
            slice(*self._starts[source : source + 2].tolist())
            if 0 <= source < len(self._starts) - 1
            else slice(0)
        )

    @cached_property
    def _starts(self) -> Ints:
        return offsets(self.sources, 0)

    def leaving(self, source: int) -> Edges:
        return self.where(self.span(source))
