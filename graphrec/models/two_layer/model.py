"""The two-layer graph of Doustdar et al., "A Bi-section Graph Approach for Hybrid Recommender System"."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, eye_array

from graphrec.compute import sparse
from graphrec.compute.blocks import map_blocks
from graphrec.compute.sparse import Matrix
from graphrec.data.arrays import Edges, Floats, Ints, ranks_within
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution, Query, leading
from graphrec.data.weights import Weights
from graphrec.errors import InputError
from graphrec.models.scoring import SparseRanker, counts
from graphrec.models.two_layer.page_layer import (
    PARTS,
    PageLayer,
    total_similarity,
    usable_weight,
    with_new_pages,
)
from graphrec.models.two_layer.session_layer import SessionLayer

MODES = ("content", "collaborative", "hybrid")
_VISIT_POSTINGS = 1000
_STORED_POSTINGS = 20
"""Sessions that the index keeps for a page: for a live visit, and for the edges among stored sessions."""


@dataclass(frozen=True)
class TwoLayerSettings:
    """Only the last three need a new build."""

    mode: str = "hybrid"
    window: int = 3
    """How many of the visit's last views count."""
    content_weight: float = 0.5
    """Eq. 3's alpha. Topic has the rest."""
    levenshtein_weight: float = 0.5
    """Eq. 8's alpha. The cosine has the rest."""
    collaborative_weight: float = 0.5
    """The sessions' share of a hybrid score."""
    k: int = 100
    """Similar sessions that vote for a visit."""
    page_neighbours: int = 30
    session_neighbours: int = 3
    """`SIMILAR_TO` edges stored for each page, and for each session."""
    link_limit: int = 4

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"mode must be one of {', '.join(MODES)}, not {self.mode!r}.")
        for name in ("content_weight", "levenshtein_weight", "collaborative_weight"):
            if not isinstance(value := getattr(self, name), Real) or not 0 <= float(value) <= 1:
                raise InputError(f"{name} must be a number from 0 to 1, not {value!r}.")
        for name in ("window", "k", "page_neighbours", "session_neighbours", "link_limit"):
            if not isinstance(value := getattr(self, name), Integral) or not 1 <= int(value) <= 1000:
                raise InputError(f"{name} must be a whole number from 1 to 1000, not {value!r}.")


class TwoLayer(SparseRanker):
    """Section V's three walks."""

    Settings, prefix, edge_types = TwoLayerSettings, "page_", ("SIMILAR_TO",)

    @classmethod
    def fit(cls, data: Dataset, settings: TwoLayerSettings) -> Weights:
        """Both layers' edges."""
        sessions, links, count = _sessions(data), data.links(), len(data.catalogue)
        layer = PageLayer(data.catalogue, links, settings.content_weight, settings.link_limit)
        pages = layer.edges(settings.page_neighbours)
        similar = sparse.along(pages, pages.properties["weight"], count)
        shared = (
            sessions,
            SessionLayer(sessions, data.catalogue.sizes, links, _STORED_POSTINGS),
            similar,
            settings,
        )
        blocks = map_blocks(_session_edges, len(sessions), 4096, *shared, label="Session similarity")
        return Weights(
            numbers={"page_sources": np.array([layer.has_text, layer.has_places], np.float64)},
            nodes={"page_views": np.bincount(data.interactions.items, minlength=count).astype(np.float32)},
            edges={"SIMILAR_TO": pages},
            session_edges=Edges.joined(list(blocks)),
        )

    @classmethod
    def fitted(cls, data: Dataset, grid: Sequence[TwoLayerSettings]) -> Iterator[Self]:
        built: dict[tuple[int, int], Self] = {}
        for settings in grid:
            if (key := (settings.page_neighbours, settings.link_limit)) not in built:
                built[key] = cls(cls.fit(data, settings), data, settings)
            yield built[key].steered(vars(settings))

    def __init__(self, weights: Weights, data: Dataset, settings: TwoLayerSettings) -> None:
        new, links = np.isnan(weights.nodes["page_views"]), data.links()
        self.settings, self._target, self._count = settings, data.target, len(new)
        self._edges = with_new_pages(
            weights.edges["SIMILAR_TO"], data.catalogue, links, new, settings.page_neighbours
        )
        self._has_text, self._has_places = map(bool, weights.numbers["page_sources"])
        self._layer = SessionLayer(_sessions(data), data.catalogue.sizes, links, _VISIT_POSTINGS)
        self._similar = self._page_layer(settings.content_weight)

    def steered(self, settings: Mapping[str, Any]) -> Self:
        other = copy(self)
        other.settings = replace(self.settings, **settings)
        if other.settings.content_weight != self.settings.content_weight:
            other._similar = self._page_layer(other.settings.content_weight)
        return other

    def scores(self, history: Interactions) -> Matrix:
        content, votes = self._parts(history)
        return content + votes

    def explain(self, query: Query, items: Ints) -> list[list[Contribution]]:
        seen = counts(self._window(query.history), self._count)
        content, votes = (sparse.at(part, 0 * items, items).tolist() for part in self._parts(query.history))

        def terms(page: int, content: float, collaborative: float) -> list[Contribution]:
            shares = seen.data * sparse.at(self._similar, seen.indices, np.full(seen.nnz, page))
            found = [
                Contribution("content", content * float(share / shares.sum()), int(via))
                for via, share in zip(seen.indices, shares, strict=True)
                if share
            ]
            return leading([*found, Contribution("sessions", collaborative)])

        return list(map(terms, items.tolist(), content, votes, strict=True))

    def similar(self, item: int) -> tuple[Ints, Floats]:
        row = self._similar[[item]]
        keep = (row.indices != item) & (row.data > 0)
        return row.indices[keep], row.data[keep]

    def _page_layer(self, content_weight: float) -> Matrix:
        """Eq. 4 from the stored parts, with every page's similarity of 1 to itself."""
        content, topic, hops = (self._edges.properties.get(name, np.zeros(0)) for name in PARTS)
        weight = usable_weight(content_weight, self._has_text, self._has_places)
        similar = sparse.along(self._edges, total_similarity(content, topic, hops, weight), self._count)
        return similar + eye_array(self._count, dtype=np.float32, format="csr")

    def _window(self, visits: Interactions) -> Interactions:
        """A live visit has no stays, so its page weights go by frequency alone."""
        window = self._target.liked(visits).latest(self.settings.window)
        return replace(window, times=window.times * np.nan)

    def _votes(self, window: Interactions) -> Matrix:
        k, vectors = self.settings.k, self._layer.vectors
        found = self._layer.neighbours(window, 2 * k, self._similar, self.settings.levenshtein_weight)
        voters = sparse.matrix(
            found.sources, found.targets, found.properties["weight"], (len(window), vectors.shape[0])
        )
        return sparse.strongest(voters, k) @ vectors

    def _parts(self, visits: Interactions) -> tuple[Matrix, Matrix]:
        """The content and collaborative terms of each score."""
        mode, share, window = self.settings.mode, self.settings.collaborative_weight, self._window(visits)
        nothing = csr_array((len(visits), self._count), dtype=np.float32)
        content = nothing if mode == "collaborative" else counts(window, self._count) @ self._similar
        votes = nothing if mode == "content" else self._votes(window)
        if mode != "hybrid":
            return content, votes
        seen = counts(visits, self._count)
        return _scaled(content, seen, 1 - share), _scaled(votes, seen, share)


def _sessions(data: Dataset) -> Interactions:
    return data.target.liked(data.interactions).by_session()


def _session_edges(
    start: int,
    stop: int,
    sessions: Interactions,
    layer: SessionLayer,
    similar: Matrix,
    settings: TwoLayerSettings,
) -> Edges:
    count, numbers = settings.session_neighbours, sessions.sessions[sessions.starts[:-1]]
    found = layer.neighbours(
        sessions.between(start, stop), 2 * count + 1, similar, settings.levenshtein_weight
    )
    weights = np.where(found.sources + start == found.targets, 0, found.properties["weight"])
    found = found.where((ranks_within(found.sources, weights) < count) & (weights > 0))
    return Edges(numbers[found.sources + start], numbers[found.targets], found.properties)


def _scaled(scores: Matrix, seen: Matrix, top: float) -> Matrix:
    """Scores scaled so that the best page outside the visit has `top`, whatever the filters are."""
    unseen = sparse.where(scores, sparse.at(seen, sparse.row_of_each(scores), scores.indices) == 0)
    return top * sparse.over(scores, sparse.ranking(unseen, 1).scores[:, 0])
