"""Edges to the items that could stand in for each item: those of its kind that the same people take."""

from dataclasses import replace

import numpy as np
from scipy.sparse import hstack

from graphrec.compute.products import strongest_products
from graphrec.compute.sparse import along, are_strongest, dots, over, ranking, scaled, strongest, unit
from graphrec.data.arrays import Edges, Floats, Ints, best, distinct, pair_keys, pairs_of
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Past
from graphrec.routes.signals import Focus, Signal, Walk, in_units

KEPT, _KEPT_WITHOUT_CONTENT = 16, 10
_BY_AUDIENCE, _BY_CONTENT, _ASKED = 100, 30, 24
"""The pairs that each source of candidates proposes for an item, and those that Cypher is then asked about."""
_POSTINGS = 200
"""A word or a category proposes this many of its holders, so that the work does not grow with their number."""
_UNLIKE, _UNSHARED = 0.03, 0.12
"""What is left of the weight where nothing in the catalogue is alike, and where nobody took both."""
_BY_CATEGORY = 0.6
"""Categories say what a thing is, and attributes only which one, so they count by themselves for this share."""
_AUDIENCE_POWER = 2
"""Popular items all share much of their audience, so only the closest few should gain much from it."""
_BY_BUYERS = 0.4
"""People watch many films of a kind, but buy one of two rivals. So shared buyers count for less than shared viewers."""
_ACROSS_CATEGORIES = 0.25
"""What is left for goods with no category in common. A brand's toaster goes with its kettle, and cannot replace it."""


def likeness(text: Floats, kind: Floats, audience: Floats) -> Floats:
    """`audience` is the cosine of who took the two, over the source's largest."""
    return np.asarray((_UNLIKE + 1 - (1 - text) * (1 - kind)) * (_UNSHARED + audience**_AUDIENCE_POWER))


def learn(past: Past) -> Weights:
    """Past the budget, only the most popular items get edges."""
    content, popularity = past.content, past.total(past.strengths)
    count = _BY_AUDIENCE if content.described else _KEPT_WITHOUT_CONTENT
    items = np.sort(best(popularity, np.arange(past.count), past.edge_budget // min(count, KEPT)))
    audiences = unit(past.audiences.T.tocsr())
    shared = strongest_products(audiences[items], audiences.T.tocsr(), count, items, "Audiences")
    shared = replace(shared, sources=items[shared.sources].astype(np.int32))
    return Weights(edges={"SIMILAR_TO": _edges(content, items, popularity, shared, past.buying)})


def by_content(content: Content, items: Ints, popularity: Floats, buying: bool = False) -> Edges:
    """The edges that leave items which nobody has taken."""
    return _edges(content, items, popularity, Edges.none("weight"), buying)


def turned(leaving: Edges, others: Edges, count: int, buying: bool) -> Edges:
    """Edges that leave new items, as edges to them.

    A new item's audience is unknown, not empty. It is taken to overlap the source's as much as those of the
    source's `others` do on average.
    """
    cosines = along(others, others.properties.get("audience", 0), count)
    shares = over(cosines, ranking(cosines, 1).scores[:, 0]).sum(axis=1) / np.diff(cosines.indptr).clip(1)
    gains = 1 + ((_BY_BUYERS if buying else 1) * shares) ** _AUDIENCE_POWER / _UNSHARED
    weight = leaving.properties["weight"] * gains[leaving.targets]
    return Edges.of(leaving.targets, leaving.sources, **leaving.properties | {"weight": weight})


def _edges(content: Content, items: Ints, popularity: Floats, shared: Edges, buying: bool = False) -> Edges:
    shared = shared.where(content.catalogue.may_follow(shared.sources, shared.targets))
    a, b = _proposed(content, items, popularity, shared)
    cosine = np.zeros(len(a), np.float32)
    known = np.searchsorted(pair_keys(a, b), pair_keys(shared.sources, shared.targets))
    cosine[known] = shared.properties["weight"]
    closest = np.full(len(content), 1e-9, np.float32)
    np.maximum.at(closest, a, cosine)
    # One person in common makes a cosine of 1 between two rare items, and says little.
    audience = (
        (_BY_BUYERS if buying else 1) * cosine / closest[a] * (popularity / (popularity + 2))[b] ** 0.25
    )
    text = np.minimum(dots(content.subjects, a, content.subjects, b), 1)
    filed = np.minimum(dots(content.categories, a, content.categories, b), 1) ** 2
    features = np.minimum(dots(content.features, a, content.features, b), 1) ** 2
    has_category = np.diff(content.categories.indptr) > 0
    by_category, apart = _BY_CATEGORY * has_category[a], buying & has_category[a] & has_category[b]
    rivalry = 1 - apart * (1 - _ACROSS_CATEGORIES) * (1 - filed)
    rough = rivalry * likeness(
        text, content.trust_in_filing * (by_category * filed + (1 - by_category) * features), audience
    )
    asked = are_strongest(along(Edges(a, b), rough, len(content)), _ASKED)
    a, b, text, cosine, audience = a[asked], b[asked], text[asked], cosine[asked], audience[asked]
    parts = {"text": text, "audience": cosine}
    if content.features.nnz:
        parts["jaccard"] = content.catalogue.jaccard(a, b)
        # Being filed together says more, the fewer others the smallest category that holds both has.
        brothers = content.catalogue.edge_counts(a, b)[0][:, 1]
        parts["hierarchy"] = np.where(brothers > 0, 1 / np.log2(1 + brothers.clip(1)), 0)
    structure = np.maximum(parts.get("jaccard", 0), parts.get("hierarchy", 0))
    kind = (by_category * filed)[asked] + (1 - by_category[asked]) * structure
    weight = rivalry[asked] * likeness(text, content.trust_in_filing * kind, audience)
    kept = are_strongest(along(Edges(a, b), weight, len(content)), KEPT)
    return Edges.of(a, b, weight=weight, **{name: part for name, part in parts.items() if part.any()}).where(
        kept
    )


def _proposed(content: Content, items: Ints, popularity: Floats, shared: Edges) -> tuple[Ints, Ints]:
    terms = hstack((content.keywords, content.features * content.trust_in_filing), format="csr")
    postings = strongest(
        scaled(terms, content.catalogue.offered * (popularity + 1) ** 0.05).T.tocsr(), _POSTINGS
    )
    alike = strongest_products(terms[items], postings, _BY_CONTENT, items, "Content")
    alike = alike.where(content.catalogue.may_follow(items[alike.sources], alike.targets))
    keys = pair_keys(items[alike.sources], alike.targets), pair_keys(shared.sources, shared.targets)
    return pairs_of(distinct(np.concatenate(keys)))


def signals(weights: Weights, content: Content) -> list[Signal]:
    edges = weights.edges["SIMILAR_TO"]
    if edges.properties.keys() <= {"weight", "audience"}:
        return []
    # An untaken item is reached through its content itself, and these edges would count that twice.
    edges = edges.where(weights.nodes["ranker_seen"][edges.targets] > 0)
    usual = {"weight": {Focus.ALL: 0.2, Focus.LAST: 0.1, Focus.RECENT: 0.1, Focus.DISLIKED: -6}}
    usual |= {part: {Focus.ALL: 0, Focus.LAST: 0} for part in ("jaccard", "hierarchy")}
    return [
        Walk(f"similar: {part}", "similar", in_units(along(edges, edges.properties[part], len(content))), own)
        for part, own in usual.items()
        if part in edges.properties
    ]
