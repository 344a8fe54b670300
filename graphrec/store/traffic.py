"""Reads the sessions and the site that next-page models work on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from graphrec.data.arrays import Edges, Floats, Ints, Mask, offsets
from graphrec.data.urls import url_path
from graphrec.store.builds import read_edges
from graphrec.store.catalogue import Catalogue
from graphrec.store.ids import Ids, floats
from graphrec.store.schema import LINKS_TO, VISITED
from graphrec.store.store import Store
from graphrec.web.data import Sessions, Site


@dataclass(frozen=True)
class Traffic:
    """The stored sessions, oldest first, with their views of the catalogue's pages."""

    ids: Ids
    sessions: Sessions
    steps: Floats
    sizes: Floats
    referrers: Ints
    weights: Floats
    published: Site
    """The site as its own files and tables describe it."""

    def site(self, views: Mask | slice = slice(None)) -> Site:
        """The site, with the links and sizes that these views add."""
        pages, referrers, links = self.sessions.pages[views], self.referrers[views], self.published.links
        followed = (referrers >= 0) & (referrers != pages)
        own = links.sources.astype(np.int64) << 32 | links.targets
        keys = np.union1d(own, referrers[followed].astype(np.int64) << 32 | pages[followed])
        links = Edges.of(keys >> 32, keys & 0xFFFFFFFF, referred=(~np.isin(keys, own)).astype(np.float32))
        logged = np.full(len(self.published), np.nan)
        np.fmax.at(logged, pages, self.sizes[views])
        sizes = np.where(np.isnan(self.published.sizes), logged, self.published.sizes)
        return replace(self.published, links=links, sizes=sizes)


def read_traffic(store: Store, pages: Catalogue) -> Traffic:
    nodes = store.nodes("Session", ["position"])
    ids = nodes["id"].to_pylist()
    numbers = ("step", "time", "size", "weight")
    ends, values = [np.zeros((3, 0), np.int32)], [np.zeros((len(numbers), 0))]
    for sources, table in store.edges(VISITED.only(*numbers, "referrer"), ids):
        ends.append(np.stack((sources, pages.of_column(table["target"]), pages.of_column(table["referrer"]))))
        values.append(np.stack([floats(table[name]) for name in numbers]))
    sessions, viewed, referrers = np.concatenate(ends, axis=1)
    steps, times, sizes, weights = np.concatenate(values, axis=1)
    starts = np.full(len(ids), np.nan)
    np.fmin.at(starts, sessions, times)
    # A logged session's id depends on the hashing key, so those that start together are ordered by content.
    content = np.bincount(
        sessions, (viewed + 1) * np.sqrt(np.nan_to_num(steps) + 1).round(3) * 1000, len(ids)
    )
    order = np.lexsort((content.round(), floats(nodes["position"]), starts))
    order = order[np.bincount(sessions[viewed >= 0], minlength=len(ids))[order] > 0]
    places = np.zeros(len(ids), np.int32)
    places[order] = np.arange(len(order))
    rows = np.flatnonzero(viewed >= 0)
    rows = rows[np.lexsort((steps[rows], places[sessions[rows]]))]
    return Traffic(
        Ids(ids[session] for session in order.tolist()),
        Sessions(offsets(places[sessions[rows]], len(order)), viewed[rows], times[rows]),
        steps[rows],
        sizes[rows],
        referrers[rows],
        weights[rows],
        read_site(store, pages),
    )


def read_site(store: Store, pages: Catalogue) -> Site:
    table = store.nodes("Page", ["size"])
    sizes = np.full(len(pages) + 1, np.nan)
    sizes[pages.of_column(table["id"])] = floats(table["size"])
    return Site(_Texts(pages), _places(pages), read_edges(store, LINKS_TO, pages), sizes[:-1])


def _places(pages: Catalogue) -> list[tuple[tuple[str, ...], ...]]:
    features = pages.features
    paths = {
        category: tuple(features.names[above] for above in reversed(features.upwards(category)))
        for category, id in enumerate(features.categories.ids)
        if not id.startswith("/")
    }

    def of(page: int, id: str) -> tuple[tuple[str, ...], ...]:
        url = url_path(id)
        own = (
            [paths[category] for category in features.of(page).tolist() if category in paths] if paths else []
        )
        return tuple((*path, url[-1] if url else id) for path in own) or ((url,) if url else ())

    return [of(page, id) for page, id in enumerate(pages.ids)]


class _Texts(Sequence[str]):
    """Read on first use: a build needs the text, and most queries do not."""

    def __init__(self, pages: Catalogue) -> None:
        self._pages = pages

    @cached_property
    def _texts(self) -> list[str]:
        table = self._pages.store.nodes("Page", ["text"])
        texts = dict(zip(table["id"].to_pylist(), table["text"].to_pylist(), strict=True))
        titled = zip(self._pages.titles, map(texts.get, self._pages.ids), strict=True)
        return [" ".join(filter(None, parts)) for parts in titled]

    def __len__(self) -> int:
        return len(self._pages)

    def __getitem__(self, page: Any) -> Any:
        return self._texts[page]

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._texts,)
