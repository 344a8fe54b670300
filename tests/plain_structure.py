"""Jaccard and edge counts in slow, obvious Python, to hold the Cypher against and to feed models."""

import numpy as np

from graphrec.data.arrays import Edges


class PlainStructure:
    """`categories[i]` holds item i's paths, as tuples; `attributes[i]` its (kind, value) pairs."""

    def __init__(self, categories, attributes=None):
        self.item_count = len(categories)
        self.above = [{path[:k] for path in paths for k in range(1, len(path) + 1)} for paths in categories]
        self.sets = [
            {("category", "/".join(path)) for path in paths} | set(own)
            for paths, own in zip(categories, attributes or [()] * len(categories), strict=True)
        ]
        paths = set().union(*self.above)
        self.members = {path: [i for i, own in enumerate(self.above) if path in own] for path in paths}
        names = sorted({("category", "/".join(path)) for path in paths}.union(*self.sets))
        index = {name: k for k, name in enumerate(names)}
        self.feature_kinds, self.feature_values = [k for k, _ in names], [v for _, v in names]
        self.feature_parents = np.array(
            [index.get((k, v.rpartition("/")[0]), -1) if k == "category" else -1 for k, v in names], np.int32
        )
        pairs = np.array([(i, index[f]) for i, own in enumerate(self.sets) for f in own], np.int32)
        self.features = Edges.of(*pairs.reshape(-1, 2).T)
        numbers = {}
        self.signatures = np.array(
            [numbers.setdefault(frozenset(s), len(numbers)) for s in self.sets], np.int32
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
