"""The default model's inputs: what each means, and the arrays that they are read from."""

from typing import NamedTuple

import numpy as np

from graphrec.data.arrays import Floats, Ints, Weights, offsets
from graphrec.models.two_layer.topic import Hierarchy
from graphrec.web.data import Sessions, Site
from graphrec.web.rows import Rows, sorting
from graphrec.web.usage import strongest_moves


class Input(NamedTuple):
    """One piece of evidence about a candidate. The scorer sees log(1 + scale * amount)."""

    name: str
    kind: str
    """What a reason calls it."""
    scale: float
    prior: float
    """Its weight before any learning."""
    promise: float = 0
    """Its weight in the rough sum that chooses the candidates."""


def _edge(name: str, kind: str, scale: float, prior: float, promise: float, fade: float) -> list[Input]:
    return [
        Input(f"{name} from the last page", kind, scale, prior, promise),
        Input(f"{name} from the page before", kind, scale, prior / 4, promise * fade),
        Input(f"{name} from earlier pages", kind, scale, prior / 8, promise * fade),
    ]


# The kernels in evidence.py and scorer.py compile this table in, and numba does not notice a change to it:
# delete __pycache__ after one.
INPUTS = (
    *_edge("move", "move", 100, 0.6, 1, 0.25),
    *_edge("skip", "skip", 100, 0.1, 0.5, 0.5),
    *_edge("walk", "together", 100, 0.2, 3, 0.7),
    *_edge("link", "link", 20, 0.4, 0.05, 0.15),
    *_edge("link back", "link", 20, 0.05, 0.003, 0.3),
    *_edge("text", "text", 20, 0.3, 0.02, 0.3),
    *_edge("topic", "topic", 20, 0.1, 0.03, 0.3),
    *_edge("next in the hierarchy", "topic", 20, 0.1, 0.02, 0.3),
    Input("recent moves from the last page", "move", 3, 0.2, 0.01),
    Input("moves after the last two pages", "context", 3, 0.5, 0.1),
    Input("votes of similar sessions", "sessions", 10, 0.2, 0.03),
    Input("views in this visit", "repeat", 3, 0, 10),
    Input("how lately this visit saw it", "repeat", 10, 0.1),
    Input("is the last page", "repeat", 2, 0),
    Input("is the page before", "repeat", 2, 0),
    Input("vector near the last page's", "together", 1, 0.2),
    Input("vector near the visit's", "together", 1, 0.2),
    Input("branch shared with the last page", "topic", 10, 0.2),
    Input("branch shared with the page before", "topic", 10, 0.05),
    Input("views", "popularity", 1, 0.1),
    Input("views in the latest sessions", "popularity", 3, 0.05),
    Input("views in recent sessions", "popularity", 1, 0.05),
    Input("views that were not entries", "popularity", 1, 0.05),
    Input("share of views that were returns", "popularity", 10, 0),
    Input("traffic of the pages that link to it", "popularity", 1, 0),
    Input("links to it", "popularity", 1, 0),
)
RELATIONS = 8
RECENT_MOVES, CONTEXT, VOTES, SEEN, LATELY, IS_LAST, _, VECTOR, _, BRANCH, _, TRAITS = range(24, 36)
PAGE_TRAITS = len(INPUTS) - TRAITS

SITUATION = 7
"""Numbers about the visit, which change how the inputs are weighed: its length, its repeats, how alike its
pages are, and the last page's views, returns, reloads and links."""

VECTOR_LENGTH = 127
"""Vectors are held as bytes, so that each is one read from memory."""

_LINKS = 500
_LINKS_BACK = 50
_DEPTH = 8


class Signals(NamedTuple):
    """Everything that a query reads, laid out so that one page's share is contiguous."""

    edges: Rows
    """Row `RELATIONS * page + relation`, in the order of `INPUTS`."""
    view_starts: Ints
    views: Ints
    """Each page's views, oldest first: the view's place in `trail`, the page before, and the page after."""
    trail: Ints
    """Every session's pages, with -1 before and after each session."""
    traits: Floats
    """For each page, its own inputs and then its four numbers of the situation."""
    vectors: Ints
    branches: Ints
    ageing: float
    """How fast a move's weight falls with each step back along `trail`."""


def signals(weights: Weights, sessions: Sessions, site: Site, time: bool) -> Signals:
    """Join what was built to the present sessions and links."""
    count, pages, owners = len(site), sessions.pages, sessions.sessions
    places = np.arange(len(pages)) + owners + 1
    trail = np.full(len(pages) + len(sessions) + 1, -1, np.int32)
    trail[places] = pages
    before, after, order = trail[places - 1], trail[places + 1], sorting(pages)

    def total(amounts: Floats, of: Ints = pages) -> Floats:
        return np.bincount(of, amounts, count).astype(np.float64)

    views, onward = np.bincount(pages, minlength=count), total(after >= 0)
    returns = total((np.diff(owners[order]) == 0) & (np.diff(pages[order]) == 0), pages[order][1:])
    age, links = 1 - places / len(trail), Rows.along(site.links, 1, count)
    own = [
        views,
        total(np.exp(-age / 0.03)) * time,
        total(np.exp(-age / 0.15)) * time,
        total(before >= 0),
        returns / (views + 3),
        total((onward / (links.sums() + 1))[links.rows], links.columns),
        total(links.values, links.columns),
    ]
    traits = [amounts * input.scale for amounts, input in zip(own, INPUTS[TRAITS:], strict=True)]
    traits += [views, traits[4], 10 * total(after == pages) / (onward + 3), links.sums()]
    hierarchy = Hierarchy(site.places)
    return Signals(
        _interleaved([*_relations(weights, sessions, links, views, onward), hierarchy.successors()]),
        offsets(pages, count),
        np.column_stack((places.astype(np.int32), before, after)).take(order, axis=0),
        trail,
        (1 + np.column_stack(traits)).astype(np.float32),
        np.ascontiguousarray(np.rint(VECTOR_LENGTH * np.nan_to_num(weights.nodes["page_vector"])), np.int8),
        hierarchy.branches(_DEPTH),
        20 * time / len(trail),
    )


def _relations(weights: Weights, sessions: Sessions, links: Rows, views: Ints, onward: Floats) -> list[Rows]:
    count, built_views = len(views), weights.nodes["page_views"]
    edges = weights.edges
    if not np.array_equal(np.nan_to_num(built_views), views):
        edges = edges | {"LEADS_TO": strongest_moves(sessions, count)}

    def along(kind: str, name: str) -> Rows:
        rows = Rows.along(edges[kind], edges[kind].properties.get(name, np.zeros(0)), count)
        return rows if (rows.values > 0).all() else rows.where(rows.values > 0)

    # Where a page has more links than there are candidates, those to popular or new pages come first.
    appeal = 1 + 0.1 * np.where(np.isnan(built_views), 1, np.log1p(views) / np.log1p(views.max(initial=1)))
    back = links.transposed()
    return [
        along("LEADS_TO", "weight").over(onward + 1),
        along("VISITED_WITH", "skip"),
        along("VISITED_WITH", "weight"),
        links.holding(appeal[links.columns]).strongest(_LINKS),
        back.holding(appeal[back.columns]).strongest(_LINKS_BACK),
        along("SIMILAR_TO", "content"),
        along("SIMILAR_TO", "topic"),
    ]


def _interleaved(relations: list[Rows]) -> Rows:
    lengths = np.concatenate([[0], *(np.diff(rows.starts) for rows in relations)])
    columns, values = (np.concatenate([rows[part] for rows in relations]) for part in (1, 2))
    stacked = Rows(np.cumsum(lengths), columns, values, relations[0].width)
    return stacked.take(np.arange(stacked.height).reshape(RELATIONS, -1).T.ravel())
