"""What sessions say about pages: moves, pages visited together, and a vector for each page."""

import numpy as np

from graphrec.compute.blocks import map_blocks
from graphrec.data.arrays import Edges, Floats, Weights
from graphrec.models.two_layer.page_layer import joined
from graphrec.web.data import Sessions
from graphrec.web.rows import Rows

_GAP = 8
"""Two views this far apart in a session still count as together."""
_MOVES = 100
_COMPANIONS = 32
"""`LEADS_TO` and `VISITED_WITH` edges kept for each page."""
DIMENSIONS = 48


def moves(sessions: Sessions, count: int, nearest: int = 1, furthest: int = 1) -> Rows:
    """How often each page came after each other. A view that came g steps later counts 1 / g."""
    owners, gaps = sessions.sessions, np.arange(nearest, furthest + 1)
    firsts = [np.flatnonzero(owners[gap:] == owners[:-gap]) for gap in gaps]
    rows, steps = np.concatenate(firsts), np.repeat(gaps, [len(first) for first in firsts])
    return Rows.of(sessions.pages[rows], sessions.pages[rows + steps], 1 / steps, count, count)


def nearby(sessions: Sessions, count: int) -> Rows:
    """Moves and skips from each page to other pages."""
    later = moves(sessions, count, 1, _GAP)
    return later.where(later.rows != later.columns)


def strongest_moves(sessions: Sessions, count: int) -> Edges:
    kept = moves(sessions, count).strongest(_MOVES)
    return Edges(kept.rows, kept.columns, {"weight": kept.values})


def learn_usage(sessions: Sessions, count: int) -> Weights:
    """The edges and node properties that come from sessions."""
    views, later = np.bincount(sessions.pages, minlength=count), nearby(sessions, count)
    together = later.plus(later.transposed())
    steps, skips = together.over(together.sums()), moves(sessions, count, 2, 5)
    shared = steps.strongest(40), skips.over(skips.sums() + 1), (views + 1) ** -0.25
    companions = joined(list(map_blocks(_companions, count, 2048, *shared, label="Pages visited together")))
    return Weights(
        nodes={"page_views": views.astype(np.float32), "page_vector": _vectors(steps)},
        edges={"LEADS_TO": strongest_moves(sessions, count), "VISITED_WITH": companions},
    )


def _companions(start: int, stop: int, steps: Rows, skips: Rows, rarity: Floats) -> Edges:
    """Where a walk of one or two steps ends, with popular pages marked down."""
    pages = np.arange(start, stop)
    stay = Rows.of(pages - start, pages, 0.5, len(pages), steps.width)
    ends = steps.take(pages).plus(stay).times(steps)
    ends = ends.holding(ends.values * rarity[ends.columns] * (ends.rows + start != ends.columns))
    ends = ends.strongest(_COMPANIONS)
    ends = ends.where(ends.values > 0).over(ends.sums())
    skip = skips.take(pages).at(ends.rows, ends.columns)
    return Edges.of(ends.rows + start, ends.columns, weight=ends.values, skip=skip)


def _vectors(steps: Rows) -> Floats:
    """Random vectors averaged over neighbours three times, so a cosine says whether two walks overlap."""
    from scipy.sparse import csr_array

    matrix = csr_array((steps.values, steps.columns, steps.starts), (steps.height, steps.width))
    vectors = np.random.default_rng(0).standard_normal((steps.height, DIMENSIONS), np.float32)
    visited = np.diff(steps.starts) > 0
    for _ in range(3):
        vectors = matrix @ vectors
        vectors[visited] -= vectors.sum(axis=0) / (visited.sum() + 1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    return vectors
