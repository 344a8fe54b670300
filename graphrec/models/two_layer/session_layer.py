"""The session layer: how alike two sessions are (Eq. 5-8), and how a session's neighbours are found."""

import numpy as np

from graphrec.compute.kernels import kernel
from graphrec.data.arrays import Edges, Floats, Ints
from graphrec.models.two_layer.page_weights import view_weights
from graphrec.web.data import Sessions, Site
from graphrec.web.rows import Rows, last_views

COMPARED_VIEWS = 50
"""The edit distance is quadratic, so it compares only this many views from the end of each session."""


def session_vectors(sessions: Sessions, sizes: Floats, in_degrees: Ints) -> Rows:
    """A row of page weights for each session, from each page's size and in-degree."""
    weights = view_weights(sessions, sizes[sessions.pages], in_degrees[sessions.pages])
    sums = Rows.of(sessions.sessions, sessions.pages, weights, len(sessions), len(sizes))
    views = Rows.of(sessions.sessions, sessions.pages, 1, len(sessions), len(sizes))
    return sums.holding(sums.values / views.values)


def edit_distance(left: Sessions, a: Ints, right: Sessions, b: Ints, similar: Rows) -> Floats:
    """Eq. 6 for each pair: an insertion or deletion costs 1, and a substitution 1 - page similarity."""
    left, right = left.of(a), right.of(b)
    distances, costs = np.empty(len(a)), np.empty(np.diff(right.starts).max(initial=0) + 1)
    _edit(left.starts, left.pages, right.starts, right.pages, similar, costs, distances)
    return distances


def levenshtein_similarity(distances: Floats, lengths_a: Ints, lengths_b: Ints) -> Floats:
    """Eq. 7."""
    return np.asarray(1 - distances / np.maximum(lengths_a, lengths_b).clip(1))


def session_similarity(levenshtein: Floats, cosine: Floats, levenshtein_weight: float) -> Floats:
    """Eq. 8."""
    return levenshtein_weight * levenshtein + (1 - levenshtein_weight) * cosine


class SessionLayer:
    """The stored sessions, with an index from each page to the `postings` sessions where it weighs most."""

    def __init__(self, sessions: Sessions, site: Site, postings: int) -> None:
        self._sizes, self._in_degrees = site.sizes, np.bincount(site.links.targets, minlength=len(site))
        self.vectors = session_vectors(sessions, self._sizes, self._in_degrees)
        self._units = self.vectors.unit()
        self._tails = last_views(sessions, COMPARED_VIEWS)
        # A session of one page leads nowhere, and a log has enough of them to crowd out all others.
        index = self._units.where(np.diff(self._units.starts)[self._units.rows] > 1).transposed()
        # Negated, the newest session has the lowest column, and so wins among equals.
        index = index._replace(columns=-index.columns).strongest(postings)
        self._index = index._replace(columns=-index.columns)

    def neighbours(self, visits: Sessions, pool: int, similar: Rows, levenshtein_weight: float) -> Edges:
        """Edges from each visit to the `pool` sessions that the index ranks first, weighted by Eq. 8."""
        units = session_vectors(visits, self._sizes, self._in_degrees).unit()
        found = units.times(self._index).strongest(pool)
        a, b, tails = found.rows, found.columns, last_views(visits, COMPARED_VIEWS)
        cosine = np.minimum(units.dots(a, self._units, b), 1)  # Eq. 5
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
