"""What each route answers. Pages come from the replica's catalogue, which holds the public ones alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from heapq import nsmallest
from typing import Any

import numpy as np

from graphrec.errors import InputError, NotBuiltError
from graphrec.recommend.question import Asker
from graphrec.recommend.recommender import Recommender
from graphrec.recommend.results import Recommendations
from graphrec.server.replica import Replica

type Json = dict[str, Any]
_FOUND = 8
_WHO = ("user", "history", "session", "time")


def recommend(graph: Replica, reasons: bool = True, **arguments: Any) -> Json:
    """Items or pages for a user, a history and a live session, in any combination."""
    return _listed(graph.recommend(**arguments), reasons)


def similar(graph: Replica, reasons: bool = True, **arguments: Any) -> Json:
    """The items most like an item, or the pages most like a page."""
    _side(graph, "Page" if "page" in arguments else "Item")
    return _listed(graph.similar(**arguments), reasons)


def predict(graph: Replica, user: Any = None, item: Any = None, **arguments: Any) -> Json:
    """The rating that a user, or someone with a history, would give an item."""
    if item is None or (user is None and "history" not in arguments):
        raise InputError("Give an item, and a user or a history.")
    _side(graph, "Item")
    rating = graph.predict(user, item, **arguments)
    return {"prediction": float(rating), "source": rating.source, "reasons": rating.reasons}


def search(graph: Replica, q: str = "") -> Json:
    """Users, items and pages whose id or title holds the text, the closest and most popular first."""
    text = q.strip().casefold()
    users = nsmallest(_FOUND, (id for id in graph.users if text in id.casefold()), key=len)
    found: Json = {"users": [{"id": id} for id in users], "items": [], "pages": []}
    for name, side in (("items", graph.sides.get("Item")), ("pages", graph.sides.get("Page"))):
        if side:
            entries = side.catalogue
            names = enumerate(zip(entries.ids, entries.titles, strict=True))
            matches = [
                k for k, (id, title) in names if text in id.casefold() or text in (title or "").casefold()
            ]
            order = np.lexsort((-side.fallback.popularity[matches], [entries.ids[k] != q for k in matches]))
            found[name] = [
                {"id": entries.ids[k], "title": entries.titles[k]} for k in np.take(matches, order[:_FOUND])
            ]
    return found


def paths(graph: Replica, **arguments: Any) -> Json:
    """A list, with the terms of its reasons and the categories of all that they name, for drawing."""
    alike, asker = "item" in arguments or "page" in arguments, Asker.of(*map(arguments.get, _WHO))
    side = _side(graph, ("Page" if "page" in arguments else "Item") if alike else graph.side_for(asker))
    if alike and arguments.keys() - {"item", "page", "n"}:
        raise InputError("Give an item or a page, or else a user, a history or a session.")
    results = graph.similar(**arguments) if alike else graph.recommend(**arguments)
    answer = _listed(results, reasons=True)
    for row, result in zip(answer["results"], results, strict=True):
        row["terms"] = [
            {"kind": each.kind, "amount": each.amount, "via": each.via, "support": each.support}
            for each in result.reasons
        ]
    named = [each.id for each in results] + [
        reason.via for each in results for reason in each.reasons if reason.via
    ]
    return answer | {"entries": _described(side, named)}


def _described(side: Recommender, ids: Iterable[str]) -> Json:
    entries, features = side.catalogue, side.catalogue.features

    def categories(entry: int) -> list[list[str]]:
        return [list(features.path(each)) for each in features.of(entry) if each < len(features.categories)]

    return {
        id: {"title": entries.titles[entries.place[id]], "categories": categories(entries.place[id])}
        for id in ids
    }


def _side(graph: Replica, label: str) -> Recommender:
    if side := graph.sides.get(label):
        return side
    raise NotBuiltError(f"This graph has no model for {label.lower()}s.")


def _listed(results: Recommendations, reasons: bool) -> Json:
    rows = [
        {"rank": rank, "id": each.id, "title": each.title, "score": each.score, "source": each.source}
        | (
            {"reasons": each.reasons, "support": [reason.support for reason in each.reasons]}
            if reasons
            else {}
        )
        for rank, each in enumerate(results, 1)
    ]
    return {"results": rows}


@dataclass(frozen=True)
class Question:
    answer: Callable[..., Json]
    parameters: tuple[str, ...]


_LIST = ("n", "category", "allow", "deny", "reasons")
QUESTIONS = {
    "/recommend": Question(recommend, (*_WHO, *_LIST, "repeats", "diversity", "mode", "window")),
    "/similar": Question(similar, ("item", "page", *_LIST)),
    "/predict": Question(predict, ("user", "history", "item", "time")),
    "/search": Question(search, ("q",)),
    "/paths": Question(paths, ("user", "history", "session", "item", "page", "n")),
}
