"""Splits titles and texts into terms, and counts them."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import filterfalse, pairwise

import numpy as np
from scipy.sparse import csr_array

from graphrec.compute.blocks import map_parts
from graphrec.compute.sparse import Matrix
from graphrec.data.catalogue import Catalogue
from graphrec.data.urls import url_path

_UNSPACED = "\u0e00-\u0eff\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uff66-\uff9f\U00020000-\U0003ffff"
"""Chinese, Japanese, Thai and Lao."""
_WORD, _RUN = re.compile(r"\w+"), re.compile(rf"[^\W{_UNSPACED}]+|([{_UNSPACED}]+)")
_KANA_ALONE = re.compile("[\u3040-\u309f]+")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|&#?\w+;")
"""Shops export their descriptions as HTML."""
_CHARACTERS = 4000
"""A text's subject shows in its first few paragraphs, and reading all of a site would slow every start."""
_TITLE_REPEATS = 2


def words(text: str) -> list[str]:
    """Scripts with no spaces give each pair of characters. Pairs of hiragana are mostly grammar, and are left out."""
    if text.isascii():
        return _WORD.findall(text.lower())
    found: list[str] = []
    for run in _RUN.finditer(text.casefold()):
        pairs = map("".join, pairwise(run[1])) if len(run[1] or "") > 1 else [run[0]]
        found += filterfalse(_KANA_ALONE.fullmatch, pairs) if run[1] else pairs
    return found


def term_counts(documents: Iterable[list[str]]) -> tuple[Matrix, list[str]]:
    """Documents by terms, and those terms."""
    vocabulary: dict[str, int] = {}
    starts, terms, counts = [0], array("i"), array("f")
    for bag in map(Counter, documents):
        terms.extend([vocabulary.setdefault(term, len(vocabulary)) for term in bag])
        counts.extend(bag.values())
        starts.append(len(terms))
    parts = np.array(counts, np.float32), np.array(terms, np.int32), starts
    return csr_array(parts, (len(starts) - 1, len(vocabulary))), list(vocabulary)


def _terms(id: str, title: str | None, text: str) -> list[str]:
    named = words(title or "".join(url_path(id)[-1:]))
    # The pair that opens a title tells its first word, often a brand or a series, from the same word elsewhere.
    named += map(" ".join, pairwise(["", *named]))
    return named * _TITLE_REPEATS + words(_MARKUP.sub(" ", text)) if text else named


def _counted(ids: list[str], titles: list[str | None], texts: list[str]) -> tuple[Matrix, list[str]]:
    return term_counts(map(_terms, ids, titles, texts, strict=True))


def keyword_counts(entries: Catalogue) -> Matrix:
    """Entries by words, and by pairs of words in titles. A page with no title has the last part of its URL for one."""
    ids, titles, texts = entries.ids, entries.titles, entries.texts

    def part(some: slice) -> tuple[list[str], list[str | None], list[str]]:
        return ids[some], titles[some], [(text or "")[:_CHARACTERS] for text in texts[some]]

    sizes = [len(a or "") + min(len(b or ""), _CHARACTERS) for a, b in zip(titles, texts, strict=True)]
    vocabulary, parts = dict[str, int](), []
    for own, terms in map_parts(_counted, np.array(sizes, np.int64), part, label="Reading texts"):
        numbers = np.array([vocabulary.setdefault(term, len(vocabulary)) for term in terms], np.int32)
        parts.append((own.data, numbers[own.indices], np.diff(own.indptr)))
    counts, columns, lengths = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((counts, columns, [0, *np.cumsum(lengths).tolist()]), (len(ids), len(vocabulary)))
