"""For each pair of user and item, the most similar items among those that the user rated.

The stored edges cannot answer that, since few of an item's nearest neighbours are in any one history.
So similarity is computed on demand, for a bounded block of target items at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphrec.compute.adjusted_cosine import Centred, similarity_rows
from graphrec.compute.blocks import map_blocks
from graphrec.compute.kernels import kernel
from graphrec.compute.progress import track
from graphrec.compute.selecting import offer
from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.catalogue import Catalogue
from graphrec.data.interactions import Interactions
from graphrec.data.query import Ranking
from graphrec.models.htcf.formulas import comprehensive_similarity, hierarchy_similarity, structure_similarity

_CELLS = 1 << 21


@dataclass(frozen=True)
class Block:
    """The parts of the similarity between some target items and the items that their users rated."""

    queries: Ints
    """Which of the pairs asked about are in this block."""
    histories: Interactions
    users: Ints
    rows: Ints
    """Each query's row of `rating`."""
    targets: Ints
    """The item of each row."""
    rating: Floats
    """Targets by items."""
    jaccard: Floats
    """The targets' signatures by all signatures, filled where needed; `structure` likewise."""
    structure: Floats
    row_signatures: Ints
    signatures: Ints

    def nearest(self, k: int, alpha: float, lambda_: float) -> Ranking:
        """For each query, the rows of `histories` with the k highest similarities above zero; 0 for none."""
        similarity = self.rating
        if lambda_:
            hierarchy = hierarchy_similarity(self.jaccard, self.structure, alpha)
            hierarchy = hierarchy.take(self.signatures, axis=1)[self.row_signatures]
            similarity = comprehensive_similarity(similarity, hierarchy, lambda_)
        k = min(k, int(np.diff(self.histories.starts).max(initial=1)))
        shared = self.histories, self.users, self.rows, self.targets, similarity, k
        picks, scores = zip(*map_blocks(_nearest, len(self.users), 2048, *shared), strict=True)
        return Ranking(np.concatenate(picks), np.concatenate(scores).clip(min=0))


def _nearest(
    start: int,
    stop: int,
    histories: Interactions,
    users: Ints,
    rows: Ints,
    targets: Ints,
    similarity: Floats,
    k: int,
) -> tuple[Ints, Floats]:
    picks, scores = Ranking.empty(stop - start, k)
    _select(
        histories.starts,
        histories.items,
        users[start:stop],
        rows[start:stop],
        targets,
        similarity,
        picks,
        scores,
    )
    return picks, scores


@kernel
def _select(
    starts: Ints,
    items: Ints,
    users: Ints,
    rows: Ints,
    targets: Ints,
    similarity: Floats,
    picks: Ints,
    scores: Floats,
) -> None:
    for query in range(len(users)):
        best, best_scores, row, floor = picks[query], scores[query], rows[query], np.float32(0)
        for rated in range(starts[users[query]], starts[users[query] + 1]):
            score = similarity[row, items[rated]]
            if score > floor and items[rated] != targets[row]:
                offer(best, best_scores, np.int32(rated), score)
                floor = max(floor, best_scores[-1])


@kernel
def _mark(starts: Ints, signatures: Ints, users: Ints, rows: Ints, needed: Mask) -> None:
    for query in range(len(users)):
        for rated in range(starts[users[query]], starts[users[query] + 1]):
            needed[rows[query], signatures[rated]] = True


def blocks(
    centred: Centred, catalogue: Catalogue | None, histories: Interactions, users: Ints, items: Ints
) -> Iterator[Block]:
    """Cover the pairs whose item is known. Without a structure, the blocks hold rating similarity alone."""
    count = len(centred.item_starts) - 1
    signatures = np.zeros(count, np.int32) if catalogue is None else catalogue.signatures
    examples, rated_signatures = np.unique(signatures, return_index=True)[1], signatures[histories.items]
    known = np.flatnonzero(items >= 0)
    known = known[np.argsort(items[known], kind="stable")]
    targets, firsts = np.unique(items[known], return_index=True)
    bounds, size = np.append(firsts, len(known)), max(1, _CELLS // max(count, 1))
    starts = range(0, len(targets), size)
    for start in track(starts, "Finding neighbours", len(starts)):
        some = targets[start : start + size].astype(np.int32)
        queries = known[bounds[start] : bounds[start + len(some)]]
        own, row_signatures = np.unique(signatures[some], return_inverse=True)
        rows, askers = np.searchsorted(some, items[queries]), users[queries].astype(np.int32)
        jaccard, trees = np.zeros((2, len(own), len(examples)), np.float32)
        if catalogue is not None:
            needed = np.zeros(jaccard.shape, bool)
            _mark(histories.starts, rated_signatures, askers, row_signatures[rows], needed)
            first, second = np.nonzero(needed)
            pairs = examples[own[first]], examples[second]
            jaccard[needed] = catalogue.jaccard(*pairs)
            trees[needed] = structure_similarity(*catalogue.edge_counts(*pairs))
        rating = similarity_rows(centred, some)[0]
        yield Block(
            queries, histories, askers, rows, some, rating, jaccard, trees, row_signatures, signatures
        )
