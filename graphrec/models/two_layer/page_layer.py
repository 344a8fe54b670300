"""The page layer: `SIMILAR_TO` edges from text, hierarchy and links (Eq. 3 and 4)."""

import numpy as np

from graphrec.compute import sparse
from graphrec.compute.blocks import map_blocks
from graphrec.compute.sparse import Matrix
from graphrec.data.arrays import Edges, Floats, Ints, Mask, ranks_within
from graphrec.data.catalogue import Catalogue
from graphrec.models.two_layer.keywords import content_similarity, tf_idf
from graphrec.models.two_layer.paths import Links
from graphrec.models.two_layer.topic import Hierarchy

PARTS = ("content", "topic", "hops")
_KEYWORDS = 40
"""A page looks for others through this many of its heaviest words."""
_POSTINGS = 100
"""A word leads to this many pages: those in which it weighs most."""


def total_similarity(content: Floats, topic: Floats, hops: Floats, content_weight: float) -> Floats:
    """Eq. 3 and 4: the weighted mean of content and topic, over the length of the path (0 for none).

    Content is NaN for a page loaded since the build. Topic then stands alone, with a floor for bare links.
    """
    mean = np.where(
        np.isnan(content), topic.clip(0.1), content_weight * content + (1 - content_weight) * topic
    )
    return np.where(hops > 0, mean / hops.clip(1), 0)


def usable_weight(content_weight: float, has_text: bool, has_places: bool) -> float:
    """Eq. 3's weight of content: with no text, topic stands alone, and the other way round."""
    return content_weight if has_text and has_places else float(has_text)


class PageLayer:
    def __init__(
        self, pages: Catalogue, links: Edges, content_weight: float = 0.5, link_limit: int = 4
    ) -> None:
        texts = [" ".join(filter(None, parts)) for parts in zip(pages.titles, pages.texts, strict=True)]
        self.keywords = sparse.unit(tf_idf(texts))
        self.hierarchy, self.links, self.link_limit = (
            Hierarchy(pages.places),
            Links(links, len(pages)),
            link_limit,
        )
        self.has_text, self.has_places = any(texts), any(pages.places)
        self.content_weight = usable_weight(content_weight, self.has_text, self.has_places)

    def parts(self, a: Ints, b: Ints) -> tuple[Floats, Floats, Floats]:
        hops = self.links.hops(a, b, self.link_limit)
        return content_similarity(self.keywords, a, b), self.hierarchy.similarity(a, b), hops

    def similarity(self, a: Ints, b: Ints) -> Floats:
        """Eq. 1-4 for any pairs of pages."""
        return np.where(a == b, 1, total_similarity(*self.parts(a, b), self.content_weight))

    def edges(self, neighbours: int) -> Edges:
        """Edges to each page's most similar pages, with their `weight` and its parts."""
        index = sparse.strongest(self.keywords.T.tocsr(), _POSTINGS)
        blocks = map_blocks(
            _edges_block, self.keywords.shape[0], 1024, self, index, neighbours, label="Page similarity"
        )
        return Edges.joined(list(blocks))


def _edges_block(start: int, stop: int, layer: PageLayer, index: Matrix, neighbours: int) -> Edges:
    by_text = sparse.strongest(
        sparse.strongest(layer.keywords[start:stop], _KEYWORDS) @ index, neighbours + 1
    )
    a, b = layer.hierarchy.near(np.arange(start, stop), (neighbours + 1) // 2)
    pairs = sparse.as_edges(
        by_text + sparse.matrix(a - start, b, 1, by_text.shape) + layer.links.forward[start:stop]
    )
    pairs = pairs.where(pairs.sources + start != pairs.targets)
    parts = layer.parts(pairs.sources + start, pairs.targets)
    weight = total_similarity(*parts, layer.content_weight).astype(np.float32)
    edges = Edges.of(
        pairs.sources + start, pairs.targets, weight=weight, **dict(zip(PARTS, parts, strict=True))
    )
    return edges.where((ranks_within(pairs.sources, weight) < neighbours) & (weight > 0))


def with_new_pages(built: Edges, pages: Catalogue, links: Edges, new: Mask, neighbours: int) -> Edges:
    """The built edges, and edges to and from pages loaded since, by hierarchy and direct links alone.

    A page that is not linked directly counts as two links away.
    """
    if not new.any():
        return built
    hierarchy, direct = Hierarchy(pages.places), sparse.along(links, 1, len(pages))
    a, b = hierarchy.near(np.flatnonzero(new), (neighbours + 1) // 2)
    near = sparse.matrix(np.append(a, b), np.append(b, a), 1, direct.shape)
    pairs = sparse.as_edges(near + sparse.where(direct, new[links.sources] | new[links.targets]))
    a, b = pairs.sources, pairs.targets
    topic, linked = hierarchy.similarity(a, b), sparse.at(direct, a, b) > 0
    keep = (a != b) & (linked | (topic > 0))
    topic, hops = topic[keep], np.where(linked[keep] | (direct.nnz == 0), 1.0, 2.0)
    content = np.full(len(topic), np.nan)
    weight = total_similarity(content, topic, hops, 0)
    return Edges.joined(
        [built, Edges.of(a[keep], b[keep], weight=weight, content=content, topic=topic, hops=hops)]
    )
