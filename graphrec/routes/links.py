"""The links between pages: those in the pages themselves, and those that referrers show people to follow."""

import numpy as np

from graphrec.compute.sparse import along, as_edges, matrix, over, scaled, strongest
from graphrec.data.arrays import Ints, pair_keys, pairs_of
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Past, Stretch
from graphrec.routes.signals import Focus, Prior, Signal, Walk

_MOST_LINKS, _MOST_LINKS_BACK = 500, 50
"""Bounds on a query's work. A site's home page has a link from every other."""


def _followed(stretch: Stretch) -> tuple[Ints, Ints]:
    """Pairs of a referrer and a page, and how often each was followed."""
    rows = stretch.rows.where(stretch.rows.followed)
    return np.unique(pair_keys(rows.referrers, rows.items), return_counts=True)


def learn(past: Past) -> Weights:
    if not (past.content.links and past.rows.followed.any()):
        return Weights()
    pairs, times = map(np.concatenate, zip(*past.in_parts(_followed), strict=True))
    counts = matrix(*pairs_of(pairs), times, (past.count, past.count))
    return Weights(edges={"REFERS_TO": as_edges(strongest(counts, _MOST_LINKS))})


def signals(weights: Weights, content: Content) -> list[Signal]:
    found: list[Signal] = []
    views = weights.nodes["ranker_popularity"]
    if referred := weights.edges.get("REFERS_TO"):
        shares = over(along(referred, referred.properties["weight"], len(content)), np.sqrt(views + 1))
        found.append(
            Walk("referrals", "sequence", shares, {Focus.LAST: 0.5, Focus.PREVIOUS: 0, Focus.RECENT: 0.1})
        )
    if content.links and len(content.catalogue.links.sources):
        links = along(content.catalogue.links, 1, len(content))
        # Where a page has more links than there are candidates, those to popular pages come first.
        appeal = 1 + 0.1 * np.log1p(views) / np.log1p(views.max(initial=1))
        out, back = (scaled(each, columns=appeal) for each in (links, links.T.tocsr()))
        if content.is_written:
            # A link to what every page links to, or one among hundreds, says little of the subject.
            out = scaled(out, links.sum(axis=1).clip(1) ** -0.5, links.sum(axis=0).clip(1) ** -1.0)
        traffic = (views / (links.sum(axis=1) + 1)) @ links
        found += [
            Walk(
                "links",
                "link",
                strongest(out, _MOST_LINKS),
                {Focus.LAST: 0.6, Focus.PREVIOUS: 0, Focus.RECENT: 0.05},
                trust=1 if content.is_written else 5,
            ),
            Walk(
                "links back", "link", strongest(back, _MOST_LINKS_BACK), {Focus.LAST: 0.03, Focus.RECENT: 0}
            ),
            Prior("links to it", "popularity", np.log1p(links.sum(axis=0))),
            Prior("traffic of the pages that link to it", "popularity", np.log1p(traffic)),
        ]
    return found
