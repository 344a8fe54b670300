"""The items or the pages: things with a title, text, categories, attributes and links."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
lazy from difflib import get_close_matches

import numpy as np

from graphrec.data.arrays import Edges, Floats, Ints, Mask, distinct, offsets, pair_keys, pairs_of
from graphrec.data.ids import Ids
from graphrec.data.urls import url_path
from graphrec.errors import InputError

type Place = tuple[str, ...]

_FEW_HOLDERS = 20
"""In a small catalogue, even half of the entries are few enough to be a kind."""


@dataclass(frozen=True)
class Features:
    """The categories, then the attributes, that some entry has, each group in order of id."""

    categories: Ids
    attributes: Ids
    kinds: list[str]
    """`category`, or the attribute's kind."""
    values: list[str]
    """The last name in the category's path, or the attribute's value."""
    parents: Ints
    """The category above each feature, or -1."""
    edges: Edges
    """From each entry to its own features."""
    phrases: dict[frozenset[int], str] = field(default_factory=dict)
    """The words that reasons have found for sets of features."""
    _held: dict[int, frozenset[int]] = field(default_factory=dict)

    def of(self, entry: int) -> list[int]:
        return list(self.edges.targets[self.edges.span(entry)].tolist())

    def held(self, entry: int) -> frozenset[int]:
        """The entry's features, and the categories above them."""
        if entry not in self._held:
            self._held[entry] = frozenset(above for own in self.of(entry) for above in self.upwards(own))
        return self._held[entry]

    def upwards(self, category: int) -> list[int]:
        """The category and those above it."""
        line = [category]
        while (above := self.parents.item(line[-1])) >= 0:
            line.append(above)
        return line

    def path(self, category: int) -> Place:
        """The category's names, from the top down."""
        return tuple(self.values[above] for above in reversed(self.upwards(category)))

    @cached_property
    def memberships(self) -> Edges:
        """From each entry to its own categories."""
        return self.edges.where(self.edges.targets < len(self.categories))

    @cached_property
    def filed(self) -> dict[int, list[int]]:
        """The same, by entry. One that has no category is absent."""
        filed: dict[int, list[int]] = {}
        for entry, category in zip(
            self.memberships.sources.tolist(), self.memberships.targets.tolist(), strict=True
        ):
            filed.setdefault(entry, []).append(category)
        return filed

    @cached_property
    def commonplace(self) -> frozenset[int]:
        """The features that most entries hold, and which so tell nothing of any two."""
        entries, features = self.with_ancestors
        holders = np.bincount(pairs_of(distinct(pair_keys(entries, features)))[1])
        return frozenset(np.flatnonzero(holders > max(len(distinct(entries)) / 2, _FEW_HOLDERS)).tolist())

    @cached_property
    def with_ancestors(self) -> tuple[Ints, Ints]:
        """Pairs of an entry and a feature that it holds, or a category above one. A pair may repeat."""
        entries, features = [self.edges.sources], [self.edges.targets]
        while len(entries[-1]):
            above = self.parents[features[-1]]
            entries.append(entries[-1][above >= 0])
            features.append(above[above >= 0])
        return np.concatenate(entries), np.concatenate(features)


class Catalogue(Ids, ABC):
    """Entries in order of id. Models know it by this interface, and the store fills it from the graph."""

    def __init__(self, label: str, ids: Iterable[str], titles: list[str | None]) -> None:
        super().__init__(ids)
        self.label, self.titles = label, titles
        self.urls: list[str | None] = [None] * len(self)
        self.offered = np.ones(len(self), bool)
        """False for the pages that are only evidence."""
        self.products: Ints | None = None
        """For each item, a number that it shares with its product's other variants, or -1; if any item has some."""
        self.product_names = Ids(())
        """What those numbers stand for."""
        self.aliases: dict[str, str] = {}
        """Earlier and other ids of entries."""
        self.editions: dict[str, list[str | None]] = {}
        """Each page's `host` and `language`. A list keeps to one of each, and None goes with any."""

    @cached_property
    def edition_codes(self) -> dict[str, Ints]:
        """The `editions` that differ within the catalogue, as numbers, with -1 for None."""
        known = {name: Ids({each for each in own if each is not None}) for name, own in self.editions.items()}
        return {name: values.of(self.editions[name]) for name, values in known.items() if len(values) > 1}

    @cached_property
    def by_any_id(self) -> Ids:
        """Finds an entry's place by an alias too."""
        if not self.aliases:
            return self
        known = Ids(self.ids)
        known.place |= {alias: self.place[id] for alias, id in self.aliases.items()}
        return known

    def may_follow(self, a: Ints, b: Ints) -> Mask:
        """Whether each entry `b[k]` can be in a list for `a[k]`."""
        same = ((own[a] == own[b]) | (np.minimum(own[a], own[b]) < 0) for own in self.edition_codes.values())
        return np.asarray(np.all([self.offered[b], *same], axis=0))

    @property
    @abstractmethod
    def features(self) -> Features: ...

    @property
    @abstractmethod
    def texts(self) -> list[str | None]:
        """Each entry's text, without its title."""

    @property
    @abstractmethod
    def links(self) -> Edges:
        """The links that the entries themselves hold."""

    @property
    @abstractmethod
    def sizes(self) -> Floats:
        """Each page's size in bytes; NaN where unknown."""

    @abstractmethod
    def jaccard(self, a: Ints, b: Ints) -> Floats:
        """Shared features over all features (HTCF, Eq. 5), for each pair of entries `a[k]`, `b[k]`."""

    @abstractmethod
    def edge_counts(self, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        """Each pair's direct, brother and other edges in the smallest category that holds both.

        Two arrays, pairs by 3: the counts of `a[k]` and those of `b[k]`. Zeros where no category does.
        """

    @cached_property
    def signatures(self) -> Ints:
        """For each entry, a number that it shares with the entries that have exactly its features."""
        edges, numbers = self.features.edges, dict[bytes, int]()
        sets = (edges.targets[a:b].tobytes() for a, b in pairwise(offsets(edges.sources, len(self)).tolist()))
        return np.array([numbers.setdefault(each, len(numbers)) for each in sets], np.int32)

    @cached_property
    def places(self) -> list[tuple[Place, ...]]:
        """Each entry's places in the hierarchy: each category path followed by its name, or else its URL path."""
        features = self.features
        paths = {k: features.path(k) for k, id in enumerate(features.categories.ids) if id[0] != "/"}

        def of(entry: int, id: str) -> tuple[Place, ...]:
            url, own = url_path(id), (paths[k] for k in features.filed.get(entry, ()) if k in paths)
            return tuple((*path, url[-1] if url else id) for path in own) or (url,) * bool(url)

        return [of(entry, id) for entry, id in enumerate(self.ids)]

    def in_categories(self, wanted: Iterable[str]) -> Mask:
        """The entries in or under any of these categories, each given by its path or the end of it."""
        chosen = np.zeros(len(self.features.kinds), bool)
        for name in wanted:
            chosen[self._categories_called(name)] = True
        entries, features = self.features.with_ancestors
        return self.mask(entries[chosen[features]])

    def _categories_called(self, name: str) -> list[int]:
        known = self.features.categories
        if name in known.place:
            return [known.place[name]]
        if found := [k for k in range(len(known)) if self.features.values[k] == name]:
            return found
        paths, typed = (
            [" > ".join(self.features.path(k)) for k in range(len(known))],
            [id.replace("\\/", "/") for id in known.ids],
        )
        spellings = zip(typed, self.features.values, paths, strict=False)
        if found := [k for k, own in enumerate(spellings) if name.casefold() in map(str.casefold, own)]:
            return found
        if found := [k for k, path in enumerate(typed) if path.casefold().endswith("/" + name.casefold())]:
            return found
        close = get_close_matches(name[:200], typed[:5000], n=3)
        hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
        raise InputError(f"No {self.label.lower()} is in a category called {name[:200]!r}.{hint}")
