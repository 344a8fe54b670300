"""Shared categories and attributes, and the order of a site's URLs."""

import numpy as np

from graphrec.compute.sparse import Matrix, matrix
from graphrec.data.catalogue import Catalogue
from graphrec.data.weights import Weights
from graphrec.routes.content import Content, completed
from graphrec.routes.past import Past
from graphrec.routes.signals import Focus, Signal, Terms, Walk

_PROMISES = {"Item": 0.3, "Page": 0.8}
"""Where traffic is thin, the rest of a page's folder is the likeliest to come next, so it must be proposed."""
_FOLLOWERS = 3


def learn(past: Past) -> Weights:
    return Weights()


def signals(weights: Weights, content: Content) -> list[Signal]:
    usual = {Focus.ALL: 0.6, Focus.RARE: 0, Focus.LOVED: 0.3, Focus.LAST: 0.2, Focus.PREVIOUS: 0}
    usual |= {Focus.RECENT: 0.3, Focus.SITTING: 0, Focus.DISLIKED: -10}
    usual = {focus: weight * content.trust_in_filing for focus, weight in usual.items()}
    features = completed(content.features, content.keywords, weights)
    promise = _PROMISES[content.catalogue.label] * content.trust_in_filing
    found: list[Signal] = [Terms("categories and attributes", "structure", features, usual, promise)]
    if content.hierarchy and content.catalogue.label == "Page":
        following = _next_by_url(content.catalogue)
        usual = {Focus.LAST: 0.2 * (not content.is_written), Focus.RECENT: 0.05 * (not content.is_written)}
        found.append(Walk("next by URL", "structure", following, usual))
    return found


def _next_by_url(pages: Catalogue) -> Matrix:
    """The pages that follow each page in its folder, as "part-2" follows "part-1"."""
    ordered = sorted((id.rpartition("/")[0], page) for page, id in enumerate(pages.ids) if id[0] == "/")
    pairs = [
        (page, other, gap**-2)
        for gap in range(1, _FOLLOWERS + 1)
        for (folder, page), (theirs, other) in zip(ordered, ordered[gap:], strict=False)
        if folder == theirs
    ]
    sources, targets, values = np.array(pairs).reshape(-1, 3).T
    return matrix(sources.astype(np.int32), targets.astype(np.int32), values, (len(pages), len(pages)))
