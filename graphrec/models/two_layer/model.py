"""The two-layer graph of Doustdar et al., "A Bi-section Graph Approach for Hybrid Recommender System"."""

from copy import copy
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from graphrec.compute.blocks import map_blocks
from graphrec.data.arrays import Contribution, Edges, Floats, Ints, Mask, Ranking, Weights
from graphrec.errors import InputError
from graphrec.models.two_layer.page_layer import (
    PARTS,
    joined,
    page_edges,
    total_similarity,
    usable_weight,
    with_new_pages,
)
from graphrec.models.two_layer.session_layer import SessionLayer
from graphrec.web.data import Sessions, Site
from graphrec.web.rows import Rows, last_views, rank_by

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


def fit(sessions: Sessions, site: Site, settings: TwoLayerSettings) -> Weights:
    """Both layers' edges."""
    pages = page_edges(site, settings.page_neighbours, settings.content_weight, settings.link_limit)
    similar = Rows.along(pages, pages.properties["weight"], len(site))
    shared = sessions, SessionLayer(sessions, site, _STORED_POSTINGS), similar, settings
    blocks = map_blocks(_session_edges, len(sessions), 4096, *shared, label="Session similarity")
    return Weights(
        numbers={"page_sources": np.array([any(site.texts), any(site.places)], np.float64)},
        nodes={"page_views": np.bincount(sessions.pages, minlength=len(site)).astype(np.float32)},
        edges={"SIMILAR_TO": pages},
        session_edges=joined(list(blocks)),
    )


def _session_edges(
    start: int, stop: int, sessions: Sessions, layer: SessionLayer, similar: Rows, settings: TwoLayerSettings
) -> Edges:
    block, count = sessions.of(np.arange(start, stop)), settings.session_neighbours
    found = layer.neighbours(block, 2 * count + 1, similar, settings.levenshtein_weight)
    weights = np.where(found.sources + start == found.targets, 0, found.properties["weight"])
    best = Rows.of(found.sources, found.targets, weights, len(block), len(sessions)).strongest(count)
    keep = best.at(found.sources, found.targets) > 0
    properties = {name: column[keep] for name, column in found.properties.items()}
    return Edges(found.sources[keep] + start, found.targets[keep], properties)


class TwoLayer:
    """Section V's three walks."""

    def __init__(self, weights: Weights, sessions: Sessions, site: Site, settings: TwoLayerSettings) -> None:
        new = np.isnan(weights.nodes["page_views"])
        self.settings = settings
        self._edges = with_new_pages(weights.edges["SIMILAR_TO"], site, new, settings.page_neighbours)
        self._has_text, self._has_places = map(bool, weights.numbers["page_sources"])
        self._layer = SessionLayer(sessions, site, _VISIT_POSTINGS)
        self._similar = self._page_layer(settings.content_weight)

    def with_settings(self, settings: TwoLayerSettings) -> "TwoLayer":
        """The same graph under another mode, window or mixing weights."""
        other = copy(self)
        other.settings = settings
        if settings.content_weight != self.settings.content_weight:
            other._similar = self._page_layer(settings.content_weight)
        return other

    def rank(self, visits: Sessions, allowed: Mask, n: int, repeats: bool) -> Ranking:
        return rank_by(self._scores, visits, allowed, n, repeats)

    def explain(self, visit: Sessions, pages: Ints, most: int) -> list[list[Contribution]]:
        parts = self._parts(visit)
        return [
            self._terms(visit, page, *(float(part.values[part.columns == page].sum()) for part in parts))
            for page in pages.tolist()
        ]

    def _terms(self, visit: Sessions, page: int, content: float, collaborative: float) -> list[Contribution]:
        seen = self._window(visit)
        shares = seen.values * self._similar.at(seen.columns, np.full(len(seen.columns), page))
        terms = [
            Contribution("content", content * float(share / shares.sum()), int(via))
            for via, share in zip(seen.columns, shares, strict=True)
            if share
        ]
        return [term for term in (*terms, Contribution("sessions", collaborative)) if term.amount]

    def similar(self, page: int) -> tuple[Ints, Floats]:
        """The page's neighbours in the page layer, in no order, and their similarities."""
        row = self._similar.take(np.array([page]))
        keep = (row.columns != page) & (row.values > 0)
        return row.columns[keep], row.values[keep]

    def _page_layer(self, content_weight: float) -> Rows:
        """Eq. 4 from the stored parts, with every page's similarity of 1 to itself."""
        edges, pages = self._edges, np.arange(self._layer.vectors.width)
        content, topic, hops = (edges.properties.get(name, np.zeros(0)) for name in PARTS)
        weight = usable_weight(content_weight, self._has_text, self._has_places)
        similar = Rows.along(edges, total_similarity(content, topic, hops, weight), len(pages))
        return similar.plus(Rows.of(pages, pages, 1, len(pages), len(pages)))

    def _window(self, visits: Sessions) -> Rows:
        window = last_views(visits, self.settings.window)
        return Rows.of(window.sessions, window.pages, 1, len(visits), self._similar.width)

    def _votes(self, visits: Sessions) -> Rows:
        k, vectors = self.settings.k, self._layer.vectors
        window = last_views(visits, self.settings.window)
        found = self._layer.neighbours(window, 2 * k, self._similar, self.settings.levenshtein_weight)
        voters = Rows.of(
            found.sources, found.targets, found.properties["weight"], len(visits), vectors.height
        )
        return voters.strongest(k).times(vectors)

    def _parts(self, visits: Sessions) -> tuple[Rows, Rows]:
        """The content and collaborative terms of each score."""
        mode, share = self.settings.mode, self.settings.collaborative_weight
        nothing = Rows.of(visits.pages[:0], visits.pages[:0], 0, len(visits), self._similar.width)
        content = nothing if mode == "collaborative" else self._window(visits).times(self._similar)
        votes = nothing if mode == "content" else self._votes(visits)
        if mode != "hybrid":
            return content, votes
        return _scaled(content, visits, 1 - share), _scaled(votes, visits, share)

    def _scores(self, visits: Sessions) -> Rows:
        content, votes = self._parts(visits)
        return content.plus(votes)


def _scaled(scores: Rows, visits: Sessions, top: float) -> Rows:
    """Scores scaled so that the best page outside the visit has `top`, whatever the filters are."""
    seen = Rows.of(visits.sessions, visits.pages, 1, len(visits), scores.width)
    unseen = scores.where(seen.at(scores.rows, scores.columns) == 0)
    scaled = scores.over(unseen.ranking(1).scores[:, 0])
    return scaled.holding(top * scaled.values)
