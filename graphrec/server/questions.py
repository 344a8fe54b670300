"""What each route answers. Pages come from the replica's catalogue, which holds the public ones alone."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphrec.errors import InputError, NotBuiltError
from graphrec.recommend.exports import ENCODERS
from graphrec.recommend.question import Asker, Wanted, user_ids
from graphrec.recommend.recommender import Recommender
from graphrec.recommend.results import Recommendations
from graphrec.server.replica import Replica

type Json = dict[str, Any]
_WHO = ("user", "history", "session", "basket", "time")
_SHORT_LIST = 50
_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


class Download(NamedTuple):
    parts: Iterator[bytes]
    media_type: str


def recommend(graph: Replica, reasons: bool = True, **arguments: Any) -> Json:
    """Items or pages for a user, a history, a live session and a basket, in any combination."""
    return _listed(graph.recommend(**arguments), reasons)


def similar(graph: Replica, reasons: bool = True, **arguments: Any) -> Json:
    """The items most like an item, or the pages most like a page."""
    _side(graph, "Page" if "page" in arguments else "Item")
    return _listed(graph.similar(**arguments), reasons)


def trending(graph: Replica, reasons: bool = True, **arguments: Any) -> Json:
    """What most people have taken lately."""
    if arguments.get("pages"):
        _side(graph, "Page")
    return _listed(graph.trending(**arguments), reasons)


def audience(graph: Replica, item: Any = None, reasons: bool = True, **arguments: Any) -> Json:
    """The users most likely to take an item soon: 100 unless n is given. `allow` and `deny` name users."""
    if item is None:
        raise InputError("Give an item.")
    _side(graph, "Item")
    arguments["deny"] = [*arguments.get("deny", ()), *graph.recent.forgotten]
    return _listed(graph.audience(item, **arguments), reasons)


def rules(graph: Replica) -> Json:
    """The rules in force. Of the denied ids, it shows those that could otherwise be recommended, and no patterns."""
    stored = graph.rules()
    known = (
        id for id in stored["deny"] if any(len(side.filters.places([id])) for side in graph.sides.values())
    )
    return {kind: own for kind, own in stored.items() if kind != "pages"} | {"deny": list(known)}


def recommend_many(graph: Replica, **arguments: Any) -> Download:
    """Every user's list, streamed, with titles, reasons and the build."""
    everyone = graph.users_of(None)
    ids = user_ids(everyone, arguments["users"], "users") if "users" in arguments else sorted(everyone.ids)
    arguments["users"] = (
        ids if "users" in arguments else [id for id in ids if id not in graph.recent.forgotten]
    )
    return _download(graph, "users", **arguments)


def similar_many(graph: Replica, **arguments: Any) -> Download:
    """Every item's neighbours, streamed, with titles, reasons and the build."""
    if arguments.get("pages"):
        _side(graph, "Page")
    return _download(graph, "items", **arguments)


def _download(
    graph: Replica, of: str, format: str = "jsonl", reasons: bool = True, **arguments: Any
) -> Download:
    return Download(ENCODERS[format](graph.tables(of, reasons, arguments)), _MEDIA_TYPES[format])


def predict(graph: Replica, user: Any = None, item: Any = None, **arguments: Any) -> Json:
    """The rating that a user, or someone with a history, would give an item."""
    if item is None or (user is None and "history" not in arguments):
        raise InputError("Give an item, and a user or a history.")
    _side(graph, "Item")
    rating = graph.predict(user, item, **arguments)
    return {"prediction": float(rating), "source": rating.source, "reasons": rating.reasons}


def search(graph: Replica, q: str = "") -> Json:
    """Users, items and pages that have these words in their title or id, the closest and most popular first."""
    return {
        kind: index.find(q, graph.recent.forgotten if kind == "users" else ())
        for kind, index in graph.indexes.items()
    }


def paths(graph: Replica, n: int = 10, repeats: Any = False, **arguments: Any) -> Json:
    """A list for someone to inspect: with the history behind it, the terms of its reasons, and what is unknown."""
    alike, asker = "item" in arguments or "page" in arguments, Asker.of(*map(arguments.get, _WHO))
    side = _side(graph, ("Page" if "page" in arguments else "Item") if alike else graph.side_for(asker))
    if not arguments or (alike and len(arguments) > 1):
        raise InputError("Give an item or a page, or else a user, a history, a session or a basket.")
    results = graph.similar(n=n, **arguments) if alike else graph.about(side, asker, Wanted.of(n, repeats))
    answer, history = _listed(results, reasons=True), graph.history(side, asker.user) if asker.user else None
    for row, result in zip(answer["results"], results, strict=True):
        row["terms"] = [
            {"kind": each.kind, "amount": each.amount, "via": each.via, "support": each.support}
            for each in result.reasons
        ]
    given = (
        [*arguments.values()]
        if alike
        else [*dict(asker.history or ()), *(asker.session or ()), *(asker.basket or ())]
    )
    known = {typed: id for typed in given if (id := side.filters.identify(typed)) in side.catalogue.place}
    named = [
        *known.values(),
        *(each.id for each in results),
        *(r.via for each in results for r in each.reasons if r.via),
    ]
    about = {"side": f"{side.side.lower()}s", "asked": list(map(known.get, given)), "history": history}
    return answer | about | {"entries": _described(side, named)}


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
    rows = []
    for rank, each in enumerate(results, 1):
        rows.append(
            row := {
                "rank": rank,
                "id": each.id,
                "title": each.title,
                "score": each.score,
                "source": each.source,
            }
        )
        if each.url:
            row["url"] = each.url
        if reasons:
            row["reasons"] = own = each.reasons
            row["support"] = [reason.support for reason in own]
    return {"results": rows}


@dataclass(frozen=True)
class Question:
    answer: Callable[..., Json | Download]
    parameters: tuple[str, ...]

    def is_brief(self, given: Json) -> bool:
        """Whether its answer takes a few milliseconds at most."""
        is_short = given.get("n", 0) <= _SHORT_LIST and not given.get("diversity")
        return is_short and self.answer in (recommend, similar, trending)


_LIST = ("n", "category", "allow", "deny", "where", "per_category", "reasons")
QUESTIONS = {
    "/recommend": Question(recommend, (*_WHO, *_LIST, "repeats", "diversity", "mode", "window")),
    "/similar": Question(similar, ("item", "page", *_LIST)),
    "/trending": Question(trending, (*_LIST, "pages", "diversity")),
    "/audience": Question(audience, ("item", "n", "repeats", "allow", "deny", "reasons")),
    "/rules": Question(rules, ()),
    "/recommend_many": Question(recommend_many, ("users", "time", *_LIST, "repeats", "diversity", "format")),
    "/similar_many": Question(similar_many, ("items", *_LIST, "together", "pages", "format")),
    "/predict": Question(predict, ("user", "history", "item", "time")),
    "/search": Question(search, ("q",)),
    "/paths": Question(paths, ("user", "history", "session", "basket", "item", "page", "n", "repeats")),
}
