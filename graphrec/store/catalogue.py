"""The items or the pages, with their titles, categories and attributes, read as they are needed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphrec.data.arrays import Edges, Ints, Mask, offsets
from graphrec.errors import InputError
from graphrec.store.ids import Ids
from graphrec.store.schema import HAS_ATTRIBUTE, IN_CATEGORY, SUBCATEGORY_OF, Relation
from graphrec.store.store import Store


@dataclass(frozen=True)
class Features:
    """The categories, then the attributes, that some entry has, each group in order of id."""

    categories: Ids
    attributes: Ids
    names: list[str]
    """The last part of each category's path."""
    kinds: list[str]
    values: list[str]
    parents: Ints
    edges: Edges
    starts: Ints
    phrases: dict[frozenset[int], str] = field(default_factory=dict)
    """Sets of features that reasons have put into words."""
    _held: dict[int, frozenset[int]] = field(default_factory=dict)

    def held(self, entry: int) -> frozenset[int]:
        """The entry's features, and the categories above them."""
        if entry not in self._held:
            self._held[entry] = frozenset(
                above for own in self.of(entry).tolist() for above in self.upwards(own)
            )
        return self._held[entry]

    def of(self, entry: int) -> Ints:
        return self.edges.targets[self.starts[entry] : self.starts[entry + 1]]

    def upwards(self, category: int) -> list[int]:
        """The category and those above it."""
        line = [category]
        while self.parents[line[-1]] >= 0:
            line.append(int(self.parents[line[-1]]))
        return line


class Catalogue(Ids):
    def __init__(self, store: Store, label: str, only: Iterable[str] | None = None) -> None:
        nodes = store.nodes(label, ["title"])
        titles = dict(zip(nodes["id"].to_pylist(), nodes["title"].to_pylist(), strict=True))
        super().__init__(sorted(titles if only is None else only))
        self.store, self.label = store, label
        self.titles: list[str | None] = [titles.get(id) for id in self.ids]

    def name(self, entry: int) -> str:
        return self.titles[entry] or self.ids[entry]

    def pairs(self, relation: Relation, sources: list[str]) -> tuple[list[int], list[str]]:
        places: list[int] = []
        targets: list[str] = []
        for some, table in self.store.edges(relation, sources):
            places += some.tolist()
            targets += table["target"].to_pylist()
        return places, targets

    @cached_property
    def features(self) -> Features:
        members, own = self.pairs(IN_CATEGORY[self.label], self.ids)
        holders, held = self.pairs(HAS_ATTRIBUTE, self.ids if self.label == "Item" else [])
        parent = self._parents(set(own))
        categories, attributes = Ids(sorted({*own, *parent.values()})), Ids(sorted(set(held)))
        names = {row["id"]: row["name"] for row in self.store.nodes("Category", ["name"]).to_pylist()}
        facts = {row["id"]: row for row in self.store.nodes("Attribute", ["kind", "value"]).to_pylist()}
        edges = Edges.of(
            np.array(members + holders, np.int32),
            np.concatenate((categories.of(own), attributes.of(held) + len(categories))),
        )
        return Features(
            categories,
            attributes,
            names=[names[id] for id in categories.ids],
            kinds=["category"] * len(categories) + [facts[id]["kind"] for id in attributes.ids],
            values=categories.ids + [facts[id]["value"] for id in attributes.ids],
            parents=categories.of([*map(parent.get, categories.ids), *[None] * len(attributes)]),
            edges=edges,
            starts=offsets(edges.sources, len(self)),
        )

    def _parents(self, categories: set[str]) -> dict[str, str]:
        """The parent of each of these categories, and of each one above them."""
        everything = self.store.ids("Category").ids
        places, targets = self.pairs(SUBCATEGORY_OF, everything)
        stored = {everything[place]: target for place, target in zip(places, targets, strict=True)}
        parents: dict[str, str] = {}
        for category in sorted(categories):
            line = [category]
            while line[-1] in stored and line[-1] not in parents:
                if (above := stored[line[-1]]) in line:
                    raise InputError(f"The categories form a cycle: {' -> '.join([*line, above])}.")
                parents[line[-1]] = above
                line.append(above)
        return parents

    def memberships(self) -> Edges:
        """From each entry to its own categories."""
        edges = self.features.edges
        own = edges.targets < len(self.features.categories)
        return Edges(edges.sources[own], edges.targets[own])

    def in_categories(self, wanted: Iterable[str]) -> Mask:
        """The entries in or under any of these categories, each given by its path or its last name."""
        features = self.features
        chosen = np.zeros(len(features.kinds) + 1, bool)
        for name in wanted:
            chosen[self._categories_called(name)] = True
        while (below := chosen[features.parents] & ~chosen[:-1]).any():
            chosen[:-1] |= below
        return np.bincount(features.edges.sources[chosen[features.edges.targets]], minlength=len(self)) > 0

    def _categories_called(self, name: str) -> list[int]:
        from difflib import get_close_matches

        known = self.features.categories
        if name in known.place:
            return [known.place[name]]
        if found := [k for k, last in enumerate(self.features.names) if last == name]:
            return found
        close = get_close_matches(name[:200], known.ids[:5000], n=3)
        hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
        raise InputError(f"No {self.label.lower()} is in a category called {name[:200]!r}.{hint}")
