"""The stored items or pages, each part read when it is first needed."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from graphrec.data.arrays import Edges, Floats, Ints
from graphrec.data.catalogue import Catalogue, Features
from graphrec.data.ids import Ids
from graphrec.data.page_kinds import language_of
from graphrec.data.urls import host_and_path
from graphrec.errors import InputError
from graphrec.store.builds import read_edges
from graphrec.store.columns import floats
from graphrec.store.schema import (
    HAS_ATTRIBUTE,
    IN_CATEGORY,
    LINKS_TO,
    OFFER_PROPERTIES,
    SUBCATEGORY_OF,
    Relation,
)
from graphrec.store.standing import PRIVATE, RECOMMENDED, Standing, aliases
from graphrec.store.store import Store
from graphrec.store.structure import CypherStructure


class StoredCatalogue(Catalogue):
    def __init__(self, store: Store, label: str, pages: Mapping[str, Standing] | None = None) -> None:
        """With the standings of `pages`, it has none that is private."""
        self._store = store
        nodes = store.nodes(label, ["title", "url", *["variant_of"] * (label == "Item")]).to_pydict()
        titles, urls = (dict(zip(nodes["id"], nodes[name], strict=True)) for name in ("title", "url"))
        ids = sorted(titles if pages is None else (id for id, own in pages.items() if own.state != PRIVATE))
        super().__init__(label, ids, list(map(titles.get, ids)))
        self._structure, self.urls = CypherStructure(store, self), list(map(urls.get, ids))
        if any(products := nodes.get("variant_of", ())):
            named = dict(zip(nodes["id"], products, strict=True))
            several = Ids({name for name, count in Counter(products).items() if name and count > 1})
            self.products = several.of(map(named.get, ids)) if len(several) else None
            self.product_names = several
        if pages is not None:
            shown = [pages[id] for id in ids]
            self.urls, self.aliases = [own.url for own in shown], aliases(pages)
            self.offered = np.array([own.state == RECOMMENDED for own in shown], bool)
            # Where no page states its language, those with no code in their URL are in the site's first.
            stated = any(own.language and not language_of(host_and_path(id)[1]) for id, own in pages.items())
            languages = [own.language or (None if stated or own.host is None else "") for own in shown]
            self.editions = {"host": [own.host for own in shown], "language": languages}

    def _property(self, label: str, name: str) -> dict[str, str]:
        nodes = self._store.nodes(label, [name])
        return dict(zip(nodes["id"].to_pylist(), nodes[name].to_pylist(), strict=True))

    def _pairs(self, relation: Relation, sources: list[str]) -> tuple[list[int], list[str]]:
        places: list[int] = []
        targets: list[str] = []
        for some, table in self._store.edges(relation, sources):
            places += some.tolist()
            targets += table["target"].to_pylist()
        return places, targets

    @cached_property
    def features(self) -> Features:
        members, own = self._pairs(IN_CATEGORY[self.label], self.ids)
        holders, held = self._pairs(HAS_ATTRIBUTE, self.ids if self.label == HAS_ATTRIBUTE.source else [])
        parent = self._parents(set(own))
        categories, attributes = Ids(sorted({*own, *parent.values()})), Ids(sorted(set(held)))
        names = self._property("Category", "name")
        kinds, values = self._property("Attribute", "kind"), self._property("Attribute", "value")
        return Features(
            categories,
            attributes,
            kinds=["category"] * len(categories) + [kinds[id] for id in attributes.ids],
            values=[names[id] for id in categories.ids] + [values[id] for id in attributes.ids],
            parents=categories.of([*map(parent.get, categories.ids), *[None] * len(attributes)]),
            edges=Edges.of(
                np.array(members + holders, np.int32),
                np.concatenate((categories.of(own), attributes.of(held) + len(categories))),
            ),
        )

    def _parents(self, categories: set[str]) -> dict[str, str]:
        """The parent of each of these categories, and of each one above them."""
        everything = self._store.ids("Category").ids
        places, targets = self._pairs(SUBCATEGORY_OF, everything)
        stored = {everything[place]: target for place, target in zip(places, targets, strict=True)}
        parents: dict[str, str] = {}
        for category in sorted(categories):
            line = [category]
            while line[-1] in stored and line[-1] not in parents:
                if (above := stored[line[-1]]) in line:
                    raise InputError(f"The categories form a cycle: {' -> '.join([*line, above])}.")
                parents[line[-1]] = above
                line.append(above)
        return parents

    @property
    def texts(self) -> list[str | None]:
        """Not kept: models want the words alone, and a site's text can be large."""
        return list(map(self._property(self.label, "text").get, self.ids))

    @cached_property
    def links(self) -> Edges:
        return read_edges(self._store, LINKS_TO, self) if self.label == LINKS_TO.source else Edges.none()

    @cached_property
    def sizes(self) -> Floats:
        if self.label != "Page":
            return np.full(len(self), np.nan)
        table = self._store.table("page_sizes")
        return _placed(floats(table["size"]), self.of_column(table["page"]), len(self))

    def jaccard(self, a: Ints, b: Ints) -> Floats:
        return self._structure.jaccard(a, b)

    def edge_counts(self, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        return self._structure.edge_counts(a, b)


def read_offers(store: Store, entries: Catalogue) -> dict[str, Floats]:
    """Each item's price, its stock, and 1 if it is hidden or withdrawn; or NaN. Pages have none of them."""
    if entries.label != "Item":
        return {}
    table = store.nodes("Item", OFFER_PROPERTIES)
    places = entries.of_column(table["id"])
    return {name: _placed(floats(table[name]), places, len(entries)) for name in OFFER_PROPERTIES}


def _placed(values: Floats, places: Ints, count: int) -> Floats:
    # The extra last place takes the nodes that are not among the entries.
    placed = np.full(count + 1, np.nan)
    placed[places] = values
    return placed[:-1]
