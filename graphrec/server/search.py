"""Finds ids and titles by their words, in any order, and with or without accents and punctuation."""

import re
import unicodedata
from collections.abc import Container, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphrec.data.arrays import Floats, Mask

_FOUND = 8
_ACCENTS, _BETWEEN_WORDS = re.compile("[\u0300-\u036f'’]"), re.compile(r"[\W_]+")


def _words(text: str) -> str:
    """With a space before and after each."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return _BETWEEN_WORDS.sub(" ", f" {plain} ")


class Index:
    def __init__(self, ids: Sequence[str], titles: Sequence[str | None] | None, popularity: Floats) -> None:
        self._ids, self._titles, self._popularity = ids, titles, popularity

    @cached_property
    def _columns(self) -> tuple[pa.Array, pa.Array, pa.Array]:
        """Ids, their words with the titles', and those without spaces."""
        named = zip(self._ids, self._titles or [None] * len(self._ids), strict=True)
        spaced = pa.array((_words(f"{title or ''} {id}") for id, title in named), pa.string())
        return pa.array(self._ids, pa.string()), spaced, pc.replace_substring(spaced, " ", "")

    def find(self, text: str, hidden: Container[str] = ()) -> list[dict[str, Any]]:
        """The very id comes first; then those with the most whole words, and words that start so; then the popular."""
        (ids, spaced, joined), words = self._columns, set(_words(text).split())

        def holding(column: pa.Array, form: str) -> list[Mask]:
            return [np.asarray(pc.match_substring(column, form.format(word))) for word in words]

        everything, exact = np.ones(len(ids), bool), np.asarray(pc.equal(ids, text.strip()))
        # Text with no letter or digit matches an id alone, and no text at all matches everything.
        possible = everything if words or not text.strip() else exact
        matches = np.flatnonzero(np.all([possible, *holding(joined, "{}")], axis=0))
        closeness = np.sum([everything, *holding(spaced, " {} "), *holding(spaced, " {}")], axis=0)
        order = matches[np.lexsort((-self._popularity[matches], -closeness[matches], ~exact[matches]))]
        best = islice((k for k in map(int, order) if self._ids[k] not in hidden), _FOUND)
        return [{"id": self._ids[k]} | ({"title": self._titles[k]} if self._titles else {}) for k in best]
