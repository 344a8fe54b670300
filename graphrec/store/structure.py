"""Cypher's answers about the structure of the catalogue, asked once for each set of attributes."""

from functools import cached_property

import numpy as np

from graphrec.compute.progress import track
from graphrec.data.arrays import Floats, Ints, offsets, owners, spans
from graphrec.data.catalogue import Catalogue
from graphrec.store.columns import floats
from graphrec.store.connection import side_query
from graphrec.store.store import Store

_PAIRS_PER_QUERY = 200_000
_PAIRS_REMEMBERED = 20_000_000


class CypherStructure:
    def __init__(self, store: Store, entries: Catalogue) -> None:
        self._store, self._items = store, entries
        self._asked = np.array([-1], np.int64)
        self._answers = np.zeros(1, np.float32)

    @cached_property
    def _examples(self) -> Ints:
        """An item of each signature."""
        return np.unique(self._items.signatures, return_index=True)[1]

    def jaccard(self, a: Ints, b: Ints) -> Floats:
        first, second = self._items.signatures[a], self._items.signatures[b]
        keys = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
        if len(self._asked) > _PAIRS_REMEMBERED:
            self._asked, self._answers = self._asked[:1], self._answers[:1]
        places = np.searchsorted(self._asked, keys, side="right") - 1
        if len(new := np.unique(keys[self._asked[places] != keys])):
            starts = range(0, len(new), _PAIRS_PER_QUERY)
            parts = track(starts, "Asking Cypher for Jaccard", len(starts))
            answers = np.concatenate([self._ask(new[start : start + _PAIRS_PER_QUERY]) for start in parts])
            at = np.searchsorted(self._asked, new)
            self._asked, self._answers = (
                np.insert(self._asked, at, new),
                np.insert(self._answers, at, answers),
            )
            places = np.searchsorted(self._asked, keys)
        return np.asarray(self._answers[places])

    def _ask(self, keys: Ints) -> Floats:
        return np.concatenate(
            self._store.fitter.parts("jaccard", len(keys), lambda rows: self._some(keys[rows]))
        )

    def _some(self, keys: Ints) -> Floats:
        signatures, ends = np.unique(np.concatenate((keys >> 32, keys & 0xFFFFFFFF)), return_inverse=True)
        ids = [self._items.ids[item] for item in self._examples[signatures].tolist()]
        a, b = ends.reshape(2, -1).tolist()
        found = self._store.connection.rows(
            side_query("jaccard", self._items.label), {"items": ids, "a": a, "b": b}
        )
        return np.array(found[0]["jaccard"], np.float32)

    @cached_property
    def _trees(self) -> tuple[Ints, Ints, Ints]:
        """Each item's categories, smallest first, as offsets and sorted keys; and its counts in each."""
        table = self._store.connection.table(side_query("edge_counts", self._items.label), {})
        features = self._items.features
        items, categories = (
            self._items.of_column(table["item"]),
            features.categories.of_column(table["category"]),
        )
        counts = np.stack([floats(table[kind]) for kind in ("direct", "brother", "other")], 1).astype(
            np.int64
        )
        known = (items >= 0) & (categories >= 0)
        items, categories, counts = items[known], categories[known], counts[known]
        sizes = np.zeros(len(features.categories), np.int64)
        sizes[categories] = counts[:, 1]
        # Among categories of one size the deepest comes first, since it lies inside any other on its path.
        depths = np.array([len(features.upwards(category)) for category in range(len(sizes))], np.int64)
        ranks = np.argsort(np.lexsort((-depths, sizes)))
        keys = items.astype(np.int64) << 32 | ranks[categories]
        order = np.argsort(keys)
        return offsets(items, len(self._items)), keys[order], counts[order]

    def edge_counts(self, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        starts, keys, counts = self._trees
        found = np.zeros((2, len(a), 3), np.int64)
        if len(keys):
            mine, bounds = spans(starts, a)
            pairs = owners(bounds)
            wanted = b[pairs].astype(np.int64) << 32 | keys[mine] & 0xFFFFFFFF
            theirs = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            shared = np.flatnonzero(keys[theirs] == wanted)
            smallest = shared[np.diff(pairs[shared], prepend=-1) != 0]
            found[:, pairs[smallest]] = counts[mine[smallest]], counts[theirs[smallest]]
        return found[0], found[1]
