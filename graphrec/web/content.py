"""How alike two pages' words are (Eq. 1 and 2)."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from graphrec.data.arrays import Floats, Ints
from graphrec.web.rows import Rows

_WORD = re.compile(r"\w+")


def tf_idf(texts: Sequence[str]) -> Rows:
    """Eq. 1: a row of keyword weights for each page. N counts the pages that have words."""
    vocabulary: dict[str, int] = {}
    starts = [0]
    words: list[int] = []
    counts: list[int] = []
    for text in texts:
        bag = Counter(_WORD.findall(text.casefold()))
        words += [vocabulary.setdefault(word, len(vocabulary)) for word in bag]
        counts += bag.values()
        starts.append(len(words))
    columns = np.array(words, np.int32)
    weights = np.array(counts) * np.log(np.count_nonzero(np.diff(starts)) / np.bincount(columns)[columns])
    return Rows(np.array(starts, np.int64), columns, weights.astype(np.float32), len(vocabulary))


def content_similarity(keywords: Rows, a: Ints, b: Ints) -> Floats:
    """Eq. 2: the cosine of each pair of pages, given `tf_idf(texts).unit()`."""
    return np.minimum(keywords.dots(a, keywords, b), 1)
