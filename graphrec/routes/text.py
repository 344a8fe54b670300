"""The cosine of titles and texts. It is worked out from the catalogue, so a new item has it at once."""

from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.past import Past
from graphrec.routes.signals import Focus, Signal, Terms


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
    return [Terms("text", "text", content.keywords, usual)]
