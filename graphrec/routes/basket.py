"""Edges between the items that are bought in one order."""

from graphrec.compute.sparse import along
from graphrec.data.events import Event
from graphrec.data.weights import Weights
from graphrec.routes.content import Content
from graphrec.routes.cooccurrence import together
from graphrec.routes.past import Past
from graphrec.routes.signals import Focus, Signal, Walk, in_units

ORDERS = "orders"


def learn(past: Past) -> Weights:
    lines = past.rows.in_order & (past.rows.events == Event.PURCHASE)
    if not lines.any():
        return Weights()
    orders = past.grouped(past.rows.sessions, lines)
    return Weights(edges={"BOUGHT_WITH": together(past, orders, "Orders")})


def signals(weights: Weights, content: Content) -> list[Signal]:
    if not (edges := weights.edges.get("BOUGHT_WITH")):
        return []
    usual = {Focus.ALL: 0.3, Focus.RARE: 0, Focus.LAST: 0.3, Focus.RECENT: 0.2, Focus.SITTING: 0.5}
    return [Walk(ORDERS, "basket", in_units(along(edges, edges.properties["weight"], len(content))), usual)]
