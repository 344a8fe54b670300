"""The page layer: `SIMILAR_TO` edges from text, hierarchy and links (Eq. 3 and 4)."""

import numpy as np

from graphrec.compute.blocks import map_blocks
from graphrec.data.arrays import Edges, Floats, Ints, Mask
from graphrec.models.two_layer.paths import Links
from graphrec.models.two_layer.topic import Hierarchy
from graphrec.web.content import content_similarity, tf_idf
from graphrec.web.data import Site
from graphrec.web.rows import Rows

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


def page_similarity(site: Site, a: Ints, b: Ints, content_weight: float = 0.5, link_limit: int = 4) -> Floats:
    """Eq. 1-4 for any pairs of pages."""
    layer = _Layer(site, content_weight, link_limit)
    return np.where(a == b, 1, total_similarity(*layer.parts(a, b), layer.content_weight))


def page_edges(site: Site, neighbours: int, content_weight: float = 0.5, link_limit: int | None = 4) -> Edges:
    """Edges to each page's most similar pages, with their `weight` and its parts.

    With no `link_limit`, a page that is not linked directly counts as two links away.
    """
    layer = _Layer(site, content_weight, link_limit)
    index = layer.keywords.transposed().strongest(_POSTINGS)
    blocks = map_blocks(_edges_block, len(site), 1024, layer, index, neighbours, label="Page similarity")
    return joined(list(blocks))


def with_new_pages(built: Edges, site: Site, new: Mask, neighbours: int) -> Edges:
    """The built edges, and edges to and from pages loaded since, by hierarchy and direct links alone.

    A page that is not linked directly counts as two links away.
    """
    if not new.any():
        return built
    hierarchy, links = Hierarchy(site.places), Rows.along(site.links, 1, len(site))
    a, b = hierarchy.near(np.flatnonzero(new), (neighbours + 1) // 2)
    near = Rows.of(np.append(a, b), np.append(b, a), 1, len(site), len(site))
    pairs = near.plus(links.where(new[links.rows] | new[links.columns]))
    a, b = pairs.rows, pairs.columns
    topic, linked = hierarchy.similarity(a, b), links.at(a, b) > 0
    keep = (a != b) & (linked | (topic > 0))
    topic, hops = topic[keep], np.where(linked[keep] | (len(links.columns) == 0), 1.0, 2.0)
    content = np.full(len(topic), np.nan)
    weight = total_similarity(content, topic, hops, 0)
    fresh = Edges.of(a[keep], b[keep], weight=weight, content=content, topic=topic, hops=hops)
    return joined([built, fresh])


def joined(parts: list[Edges]) -> Edges:
    """All the edges of several sets, with the properties of the last."""
    names = parts[-1].properties
    parts = [part for part in parts if len(part.sources)] or parts[-1:]
    return Edges.of(
        np.concatenate([part.sources for part in parts]),
        np.concatenate([part.targets for part in parts]),
        **{name: np.concatenate([part.properties[name] for part in parts]) for name in names},
    )


def usable_weight(content_weight: float, has_text: bool, has_places: bool) -> float:
    """Eq. 3's weight of content: with no text, topic stands alone, and the other way round."""
    return content_weight if has_text and has_places else float(has_text)


class _Layer:
    def __init__(self, site: Site, content_weight: float, link_limit: int | None) -> None:
        self.keywords = tf_idf(site.texts).unit()
        self.hierarchy = Hierarchy(site.places)
        self.links = Links(site.links, len(site))
        self.link_limit = link_limit
        self.content_weight = usable_weight(content_weight, any(site.texts), any(site.places))

    def parts(self, a: Ints, b: Ints) -> tuple[Floats, Floats, Floats]:
        hops = self.links.hops(a, b, self.link_limit or 1)
        if self.link_limit is None:
            hops[hops == 0] = 2
        return content_similarity(self.keywords, a, b), self.hierarchy.similarity(a, b), hops


def _edges_block(start: int, stop: int, layer: _Layer, index: Rows, neighbours: int) -> Edges:
    pages = np.arange(start, stop)
    by_text = layer.keywords.take(pages).strongest(_KEYWORDS).times(index).strongest(neighbours + 1)
    a, b = layer.hierarchy.near(pages, (neighbours + 1) // 2)
    by_place = Rows.of(a - start, b, 1, len(pages), index.width)
    pairs = by_text.plus(by_place).plus(layer.links.forward.take(pages))
    pairs = pairs.where(pairs.rows + start != pairs.columns)
    parts = layer.parts(pairs.rows + start, pairs.columns)
    pairs = pairs.holding(total_similarity(*parts, layer.content_weight))
    keep = pairs.strongest(neighbours).at(pairs.rows, pairs.columns) > 0
    properties = {name: part[keep] for name, part in zip(PARTS, parts, strict=True)}
    return Edges.of(pairs.rows[keep] + start, pairs.columns[keep], weight=pairs.values[keep], **properties)
