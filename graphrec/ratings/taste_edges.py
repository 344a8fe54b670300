"""Edges between the items that the same people take."""

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from graphrec.data.arrays import Edges, Floats, Ints
from graphrec.ratings.data import Histories
from graphrec.ratings.sequence_edges import in_units

HEAD = 3000
"""The most popular items, among which taste edges are solved for together."""

_DENSE_ROWS = 128
"""From this length, a history's pairs are counted faster by BLAS than one by one."""


def most_taken(histories: Histories, count: int) -> Ints:
    """Up to `count` of the most taken items, in order of index."""
    counts = np.bincount(histories.items)
    return np.sort(np.argsort(-counts, kind="stable")[: min(count, np.count_nonzero(counts))])


def taste_edges(histories: Histories, neighbours: int) -> Edges:
    """The largest weights of a ridge regression of each popular item on the others.

    This is EASE (Steck, 2019), with a penalty that grows with popularity as in EDLAE (Steck, 2020).
    """
    head = most_taken(histories, HEAD)
    if len(head) < 2:
        return in_units(head[:0], head[:0], np.zeros(0))
    lengths = np.diff(histories.starts)
    typical = lengths[lengths > 0].mean()
    # Someone who takes everything says little about any one pair.
    voice = (typical / lengths[histories.users]) ** 0.25
    taken = sparse.csr_array((voice.astype(np.float32), histories.items, histories.starts))[:, head]
    counts = np.bincount(histories.items)[head]
    gram = _upper_gram(taken)
    gram[np.diag_indices(len(head))] += 2 * typical + counts
    upper = lapack.spotri(lapack.spotrf(gram, overwrite_a=True)[0], overwrite_c=True)[0]
    weights = np.ascontiguousarray(upper + upper.T) / -upper.diagonal()
    np.fill_diagonal(weights, 0)
    kept = min(neighbours, len(head))
    picks = np.argpartition(-np.abs(weights), kept - 1, axis=1)[:, :kept]
    sources, targets = np.repeat(np.arange(len(head)), kept), picks.ravel()
    values = weights[sources, targets]
    real = np.abs(values) > 0.02 * np.abs(values).reshape(-1, kept).max(axis=1)[sources]
    return in_units(head[sources[real]], head[targets[real]], values[real])


def _upper_gram(taken: sparse.csr_array) -> Floats:
    """`taken.T @ taken`, right on and above the diagonal."""
    long = np.diff(taken.indptr) >= _DENSE_ROWS
    short, dense = taken[~long], taken[long]
    gram: Floats = (short.T @ short).toarray(order="F")
    for at in range(0, dense.shape[0], 2048):
        gram = blas.ssyrk(1.0, dense[at : at + 2048].toarray().T, 1.0, gram, overwrite_c=True)
    return gram
