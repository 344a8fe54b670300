"""The cosine of titles and texts. It is worked out from the catalogue, so a new item has it at once."""

import numpy as np

from graphrec.compute.sparse import Matrix, over, scaled, strongest
from graphrec.data.weights import Weights
from graphrec.routes.content import Content, completed
from graphrec.routes.cooccurrence import companions
from graphrec.routes.past import Past
from graphrec.routes.signals import Focus, Signal, Terms

_PROMISE = 0.4
_COMPANIONS = 8
"""An item's strongest few say as much about its words as all of them do."""
_PRIOR_ITEMS = 3
"""A term's lift starts from this many items' worth of the median term's."""
_RAREST = 1e-4
"""Added to a term's share of the catalogue, which bounds its lift."""
_FLOOR = 1.2
"""Leaves some weight to a term that no companions share."""


def learn(past: Past) -> Weights:
    return Weights()


def signals(weights: Weights, content: Content) -> list[Signal]:
    usual = {
        Focus.ALL: 0.5,
        Focus.RARE: 0,
        Focus.LOVED: 0.2,
        Focus.LAST: 0.1,
        Focus.RECENT: 0.3,
        Focus.DISLIKED: -6,
    }
    keywords = completed(content.keywords, content.features, weights)
    return [Terms("text", "text", _telling(keywords, companions(weights, content)), usual, _PROMISE)]


def _telling(keywords: Matrix, together: Matrix) -> Matrix:
    """Each term times the log of its lift: how much likelier an item's companions are to share it than any item is.

    A brand that people stay with so gains on a word that is merely rare. A vector's length is only half evened
    out, so that an item with no telling word stays faint.
    """
    if not (keywords.nnz and together.nnz):
        return keywords
    together, holds = strongest(together, _COMPANIONS), keywords.sign()
    together = over(together, together.sum(axis=1))
    shared, chances = (together @ holds).multiply(holds).sum(axis=0), together.sum(axis=1) @ holds
    usual = np.median((shared / chances.clip(1e-9))[chances >= min(_PRIOR_ITEMS, chances.max())])
    anywhere = together.sum(axis=0) @ holds / together.sum() + _RAREST
    lifted = scaled(
        keywords,
        columns=np.log(_FLOOR + (shared + _PRIOR_ITEMS * usual) / (chances + _PRIOR_ITEMS) / anywhere),
    )
    lengths = np.sqrt((lifted * lifted).sum(axis=1))
    return over(lifted, np.sqrt(lengths * lengths[lengths > 0].mean()))
