"""A catalogue in slow, obvious Python, to hold the Cypher against and to feed models."""

import numpy as np

from graphrec.data.arrays import Edges
from graphrec.data.catalogue import Catalogue, Features
from graphrec.data.ids import Ids


class PlainCatalogue(Catalogue):
    """`categories[i]` holds item i's paths, as tuples; `attributes[i]` its (kind, value) pairs."""

    features = texts = links = sizes = None

    def __init__(self, categories, attributes=None, texts=None, links=(), places=None):
        count = len(categories)
        super().__init__("Item", [f"{item:05}" for item in range(count)], [None] * count)
        self.texts, self.sizes = texts or [None] * count, np.full(count, np.nan)
        self.links = Edges.of(*np.array(sorted(set(links)), np.int32).reshape(-1, 2).T)
        if places:
            self.places = places
        self.above = [{path[:k] for path in paths for k in range(1, len(path) + 1)} for paths in categories]
        self.sets = [
            {("category", "/".join(path)) for path in paths} | set(own)
            for paths, own in zip(categories, attributes or [()] * count, strict=True)
        ]
        paths = set().union(*self.above)
        self.members = {path: [i for i, own in enumerate(self.above) if path in own] for path in paths}
        filed = Ids(sorted(map("/".join, paths)))
        held = sorted(each for each in set().union(*self.sets) if each[0] != "category")
        names = [("category", id) for id in filed.ids] + held
        index = {name: k for k, name in enumerate(names)}
        pairs = np.array([(i, index[f]) for i, own in enumerate(self.sets) for f in own], np.int32)
        self.features = Features(
            filed,
            Ids(map(":".join, held)),
            [kind for kind, _ in names],
            [value.rpartition("/")[2] for _, value in names],
            filed.of([id.rpartition("/")[0] for id in filed.ids] + [None] * len(held)),
            Edges.of(*pairs.reshape(-1, 2).T),
        )

    def jaccard(self, a, b):
        pairs = ((self.sets[i], self.sets[j]) for i, j in zip(a.tolist(), b.tolist(), strict=True))
        return np.array([len(x & y) / len(x | y) if x | y else 0.0 for x, y in pairs], np.float32)

    def edge_counts(self, a, b):
        counts = np.zeros((2, len(a), 3), np.int64)
        for k, (i, j) in enumerate(zip(a, b, strict=True)):
            if shared := self.above[i] & self.above[j]:
                top = min(shared, key=lambda path: (len(self.members[path]), -len(path), "/".join(path)))
                counts[:, k] = self.tree(i, top), self.tree(j, top)
        return counts[0], counts[1]

    def tree(self, item, top):
        def others(i):
            return len(self.sets[i] - {("category", "/".join(top))})

        brothers = [i for i in self.members[top] if i != item]
        return 1 + others(item), len(brothers), sum(map(others, brothers))
