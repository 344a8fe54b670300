"""The session layer: how alike two sessions are (Eq. 5-8), and how a session's neighbours are found."""

import numpy as np

from graphrec.compute import sparse
from graphrec.compute.kernels import kernel
from graphrec.compute.sparse import Matrix, Rows
from graphrec.data.arrays import Edges, Floats, Ints, spans
from graphrec.data.interactions import Interactions
from graphrec.models.scoring import counts
from graphrec.models.two_layer.page_weights import view_weights

COMPARED_VIEWS = 50
"""The edit distance is quadratic, so it compares only this many views from the end of each session."""


def session_vectors(sessions: Interactions, sizes: Floats, in_degrees: Ints) -> Matrix:
    """A row of page weights for each session, from each page's size and in-degree."""
    weights = view_weights(sessions, sizes[sessions.items], in_degrees[sessions.items])
    sums, views = counts(sessions, len(sizes), weights), counts(sessions, len(sizes))
    return sparse.holding(sums, sums.data / views.data)


def edit_distance(left: Interactions, a: Ints, right: Interactions, b: Ints, similar: Matrix) -> Floats:
    """Eq. 6 for each pair: an insertion or deletion costs 1, and a substitution 1 - page similarity."""
    (mine, my_starts), (theirs, their_starts) = spans(left.starts, a), spans(right.starts, b)
    distances, costs = np.empty(len(a)), np.empty(np.diff(their_starts).max(initial=0) + 1)
    pairs = my_starts, left.items[mine], their_starts, right.items[theirs]
    _edit(*pairs, Rows(similar.indptr, similar.indices, similar.data), costs, distances)
    return distances


def levenshtein_similarity(distances: Floats, lengths_a: Ints, lengths_b: Ints) -> Floats:
    """Eq. 7."""
    return np.asarray(1 - distances / np.maximum(lengths_a, lengths_b).clip(1))


def session_similarity(levenshtein: Floats, cosine: Floats, levenshtein_weight: float) -> Floats:
    """Eq. 8."""
    return levenshtein_weight * levenshtein + (1 - levenshtein_weight) * cosine


class SessionLayer:
    """The stored sessions, with an index from each page to the `postings` sessions where it weighs most."""

    def __init__(self, sessions: Interactions, sizes: Floats, links: Edges, postings: int) -> None:
        self._sizes, self._in_degrees = sizes, np.bincount(links.targets, minlength=len(sizes))
        self.vectors = session_vectors(sessions, self._sizes, self._in_degrees)
        self._units = sparse.unit(self.vectors)
        self._tails = sessions.latest(COMPARED_VIEWS)
        # A session of one page leads nowhere, and a log has enough of them to crowd out all others.
        going_on = sparse.where(
            self._units, (np.diff(self._units.indptr) > 1)[sparse.row_of_each(self._units)]
        )
        # Reversed, the newest session has the lowest column, and so wins among equals.
        self._index = sparse.strongest(going_on[::-1].T.tocsr(), postings)[:, ::-1]

    def neighbours(
        self, visits: Interactions, pool: int, similar: Matrix, levenshtein_weight: float
    ) -> Edges:
        """Edges from each visit to the `pool` sessions that the index ranks first, weighted by Eq. 8."""
        units = sparse.unit(session_vectors(visits, self._sizes, self._in_degrees))
        found = sparse.strongest(units @ self._index, pool)
        a, b, tails = sparse.row_of_each(found), found.indices, visits.latest(COMPARED_VIEWS)
        cosine = np.minimum(sparse.dots(units, a, self._units[b], np.arange(len(b))), 1)  # Eq. 5
        levenshtein = levenshtein_similarity(
            edit_distance(tails, a, self._tails, b, similar),
            np.diff(tails.starts)[a],
            self._tails.starts[b + 1] - self._tails.starts[b],
        )
        weight = session_similarity(levenshtein, cosine, levenshtein_weight)
        return Edges.of(a, b, weight=weight, cosine=cosine, levenshtein=levenshtein)


@kernel
def _edit(
    a_starts: Ints, a: Ints, b_starts: Ints, b: Ints, similar: Rows, costs: Floats, distances: Floats
) -> None:
    for pair in range(len(distances)):
        length = b_starts[pair + 1] - b_starts[pair]
        for j in range(length + 1):
            costs[j] = j
        for i in range(a_starts[pair], a_starts[pair + 1]):
            diagonal, end = costs[0], similar.starts[a[i] + 1]
            costs[0] += 1
            for j in range(length):
                page, low, high = b[b_starts[pair] + j], similar.starts[a[i]], end
                while low < high:
                    middle = (low + high) >> 1
                    if similar.columns[middle] < page:
                        low = middle + 1
                    else:
                        high = middle
                cost = diagonal
                if page != a[i]:
                    cost += 1 - (similar.values[low] if low < end and similar.columns[low] == page else 0.0)
                diagonal = costs[j + 1]
                gap = 1 + (diagonal if diagonal < costs[j] else costs[j])
                costs[j + 1] = cost if cost < gap else gap
        distances[pair] = costs[length]
