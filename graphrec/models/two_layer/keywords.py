"""How alike two pages' words are (Eq. 1 and 2)."""

from collections.abc import Iterable

import numpy as np

from graphrec.compute.sparse import Matrix, dots, scaled
from graphrec.data.arrays import Floats, Ints
from graphrec.routes.terms import term_counts, words


def tf_idf(texts: Iterable[str]) -> Matrix:
    """Eq. 1: a row of keyword weights for each page. N counts the pages that have words."""
    counts = term_counts(map(words, texts))[0]
    return scaled(
        counts, columns=np.log(np.count_nonzero(np.diff(counts.indptr)) / np.bincount(counts.indices))
    )


def content_similarity(keywords: Matrix, a: Ints, b: Ints) -> Floats:
    """Eq. 2: the cosine of each pair of pages, given `unit(tf_idf(texts))`."""
    return np.minimum(dots(keywords, a, keywords, b), 1)
