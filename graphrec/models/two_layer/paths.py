"""The shortest path of links between two pages (Eq. 4)."""

import numpy as np

from graphrec.compute import sparse
from graphrec.compute.kernels import kernel
from graphrec.data.arrays import Edges, Floats, Ints


class Links:
    """A site's links, ready to be followed either way."""

    def __init__(self, links: Edges, count: int) -> None:
        self.forward = sparse.along(links, 1, count)
        back = self.forward.T.tocsr()
        # Node p follows page p's links forwards, and node count + p follows them backwards.
        self._starts = np.append(self.forward.indptr, back.indptr[1:] + back.nnz).astype(np.int64)
        self._targets = np.append(self.forward.indices, back.indices + count).astype(np.int32)

    def hops(self, a: Ints, b: Ints, limit: int) -> Floats:
        """Links on the shortest path from each a to its b; 0 past the limit; 1 if the site has no links."""
        if not len(self._targets):
            return np.ones(len(a), np.float32)
        hops, count = np.zeros(len(a), np.float32), self.forward.shape[0]
        marks, queue = np.full(2 * count, -1, np.int64), np.empty(2 * count, np.int32)
        _meet(self._starts, self._targets, a.astype(np.int32), b.astype(np.int32), limit, marks, queue, hops)
        return hops


@kernel
def _meet(
    starts: Ints, targets: Ints, a: Ints, b: Ints, limit: int, marks: Ints, queue: Ints, hops: Floats
) -> None:
    """Search from both ends, always widening the one with fewer links, so that hubs are rarely opened."""
    count = len(marks) // 2
    for pair in range(len(a)):
        source, target = a[pair], count + b[pair]
        queue[0], queue[count] = source, target
        marks[source] = marks[target] = pair
        head, tail, cost = 0, 1, starts[source + 1] - starts[source]
        waiting = count, count + 1, starts[target + 1] - starts[target]
        for length in range(1, limit + 1):
            if waiting[2] < cost:
                (head, tail, cost), waiting = waiting, (head, tail, cost)
            if cost == 0 or hops[pair]:
                break
            mirror, stop, cost = (count if head < count else -count), tail, 0
            while head < stop and not hops[pair]:
                for link in range(starts[queue[head]], starts[queue[head] + 1]):
                    node = targets[link]
                    if marks[node + mirror] == pair:
                        hops[pair] = length
                        break
                    if marks[node] != pair:
                        marks[node], queue[tail] = pair, node
                        tail += 1
                        cost += starts[node + 1] - starts[node]
                head += 1
