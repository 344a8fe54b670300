"""What the catalogue says of each entry, as sparse vectors. New entries have theirs without a build."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from graphrec.compute.sparse import Matrix, holding, matrix, row_of_each, scaled, strongest, unit, where
from graphrec.data.arrays import Floats
from graphrec.data.catalogue import Catalogue
from graphrec.data.weights import Weights
from graphrec.routes.terms import keyword_counts

_KEYWORDS = 40
"""An entry keeps its heaviest terms, which bounds the work of a query."""
_BY_FOLDER = 0.05
"""A site's folders often go by date or by kind. Beside its text, they say little of the subject."""
_LENDERS = 10
"""The entries whose vectors make the guess at one that is missing."""


def memberships(catalogue: Catalogue) -> Matrix:
    """Items by features: 1 for an item's own, and for every category above them."""
    features = catalogue.features
    return matrix(*features.with_ancestors, 1, (len(catalogue), len(features.kinds))).sign()


def _tf_idf(counts: Matrix) -> tuple[Matrix, Floats]:
    """Unit vectors over the terms that two entries or more hold, with damped counts.

    Also each one's length as a share of what it would be with the entry's other terms too.
    """
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = 1 + np.log((1 + counts.shape[0]) / (1 + holders))
    weights = holding(counts, (1 + np.log(counts.data)) * rarity[counts.indices])
    shared = where(weights, holders[weights.indices] > 1)
    shares = np.sqrt((shared * shared).sum(axis=1) / (weights * weights).sum(axis=1).clip(1e-9))
    return unit(strongest(shared, _KEYWORDS))[:, np.flatnonzero(holders > 1)], shares


def completed(own: Matrix, other: Matrix, weights: Weights) -> Matrix:
    """With a guess for each new entry that has only its `other` vector: the mean of the entries which share that.

    The scorer would take a part that is missing for one that does not match.
    """
    lacking = (weights.nodes["ranker_new"] > 0) & (np.diff(own.indptr) == 0)
    if not (lacking.any() and own.nnz and (asking := where(other, lacking[row_of_each(other)])).nnz):
        return own
    lenders = strongest(scaled(other, 1.0 * (np.diff(own.indptr) > 0)).T.tocsr(), _LENDERS)
    return own + unit(strongest(strongest(asking @ lenders, _LENDERS) @ own, _KEYWORDS))


@dataclass(frozen=True)
class Content:
    """The switches hide a part of the catalogue."""

    catalogue: Catalogue
    text: bool = True
    hierarchy: bool = True
    links: bool = True
    neighbours: int = 24
    """The edges of each kind that leave an entry."""
    dimensions: int = 64
    """The length of each learned vector."""

    def __len__(self) -> int:
        return len(self.catalogue)

    @property
    def described(self) -> bool:
        return bool(self.keywords.nnz or self.features.nnz)

    @cached_property
    def is_written(self) -> bool:
        """Whether most pages have text from a site's own files, and the only categories are its folders."""
        pages = self.catalogue
        if (
            not pages.editions
            or not self.text
            or not all(id[0] == "/" for id in pages.features.categories.ids)
        ):
            return False
        written = np.array(
            [
                bool(text) and host is not None
                for text, host in zip(pages.texts, pages.editions["host"], strict=True)
            ],
            bool,
        )[pages.offered]
        return bool(2 * written.sum() > len(written))

    @property
    def trust_in_filing(self) -> float:
        return _BY_FOLDER if self.is_written else 1

    @property
    def keywords(self) -> Matrix:
        """Unit vectors of TF-IDF."""
        return self._worded[0]

    @cached_property
    def subjects(self) -> Matrix:
        """`keywords`, but fainter the more of an entry's words are its own. Two that share only boilerplate differ."""
        return scaled(self._worded[0], np.sqrt(self._worded[1]))

    @cached_property
    def _worded(self) -> tuple[Matrix, Floats]:
        if not self.text:
            return csr_array((len(self), 0), dtype=np.float32), np.zeros(len(self))
        return _tf_idf(keyword_counts(self.catalogue))

    @cached_property
    def categories(self) -> Matrix:
        """Unit vectors over an entry's categories and those above them, which all count alike."""
        is_category = np.arange(self._filed.shape[1]) < len(self.catalogue.features.categories)
        return unit(where(self._filed, is_category[self._filed.indices]))

    @cached_property
    def features(self) -> Matrix:
        """Attributes, categories, and the categories above those."""
        return _tf_idf(self._filed)[0]

    @cached_property
    def _filed(self) -> Matrix:
        if not self.hierarchy:
            return csr_array((len(self), 0), dtype=np.float32)
        return memberships(self.catalogue)
