"""`:why`: where an item stands in a user's list, its reasons, and the stored paths that lead to it."""

import re
from dataclasses import dataclass
from typing import Any

from graphrec.cli.options import Format
from graphrec.cli.output import printable, show, show_record
from graphrec.cli.syntax import literal
from graphrec.errors import InputError, NotBuiltError
from graphrec.recommend.question import Asker, Wanted
from graphrec.recommend.results import Recommendation
from graphrec.store import ready
from graphrec.store.facts import Facts
from graphrec.store.schema import SIDES
from graphrec.store.store import Store
lazy from graphrec.recommend.recommender import Recommender
lazy from graphrec.recommend.rules import Filters
lazy from graphrec.recommend.sides import recommender

_LENGTHS = (10, 100, 1000)
"""A longer list scores more candidates, which can move the first ten. So the usual length is looked at first."""

type Path = dict[str, list[dict[str, Any]]]


@dataclass(frozen=True)
class Why:
    user: str
    item: str
    standing: str
    rank: int | None
    score: float | None
    source: str | None
    reasons: list[dict[str, Any]]
    paths: list[str]
    cypher: str


def why(facts: Facts, given_user: str, given_item: str) -> Why:
    store, user = facts.store, ready.stored_id(facts.store, given_user, "User")
    side, item, title = _find(store, given_item)
    try:
        standing, rank, result = _standing(facts, side, user, item)
    except NotBuiltError as error:
        standing, rank, result = f"is in no list. {error}", None, None
    standing = f"{title} ({item}) {standing}" if title else f"{item} {standing}"
    if not len(store.nodes("User", ids=[user])):
        standing = f"There is no user {user}, so their list is any stranger's. {standing}"
    reasons = [
        {"kind": each.kind, "via": each.via, "support": each.support, "reason": str(each)}
        for each in (result.reasons if result else ())
    ]
    via = list(dict.fromkeys(str(each["via"]) for each in reasons if each["via"] is not None))
    values: dict[str, str | list[str]] = {"user": user, "item": item, "side": side, "via": via}
    # The ids go in last and in one pass, so that nothing in them is taken for a name or a parameter.
    template = re.sub(r"(?m)^//.*\n", "", ready.text(store, "why_paths", side))
    cypher = re.sub(r"\$(\w+)", lambda found: literal(values[found[1]]), template).rstrip()
    paths = [_drawn(*row) for row in store.connection.ask(cypher, {}, write=False)[1]]
    score, source = (result.score, result.source) if result else (None, None)
    return Why(user, item, standing, rank, score, source, reasons, paths, cypher)


def _find(store: Store, given: str) -> tuple[str, str, str | None]:
    for side in SIDES:
        for row in store.nodes(side, ["title"], [ready.stored_id(store, given, side)]).to_pylist():
            return side, row["id"], row["title"]
    raise InputError(f"There is no item or page {given!r}. Give its id or a page's URL, not its title.")


def _standing(facts: Facts, side: str, user: str, item: str) -> tuple[str, int | None, Recommendation | None]:
    # `Graph.recommend` would answer with items wherever there are any.
    def listed(**wanted: Any) -> list[Recommendation]:
        return recommender(facts, side).recommend(Asker(user), Wanted(**wanted), {})

    filters, catalogue = Filters.of(facts, side), facts.catalogue(side)
    if not (alone := listed(allow=[item], repeats=True)):
        place = catalogue.place.get(filters.identify(item))
        causes = [cause for cause, barred in filters.bars.items() if place is not None and barred[place]]
        cause = ", and ".join(causes) or "it is private"
        cause += (
            f" ({facts.standings()[item].why})"
            if side == "Page" and (place is None or not catalogue.offered[place])
            else ""
        )
        return f"is kept out of every list: {cause}.", None, None
    if not listed(allow=[item]):
        return (
            f"is left out of user {user}'s list, as they have already taken or disliked it.",
            None,
            alone[0],
        )
    for n in _LENGTHS:
        results = listed(n=n)
        for rank, result in enumerate(results, 1):
            if result.id == item:
                return f"is number {rank} in user {user}'s list of {len(results)}.", rank, result
    cause = _instead(recommender(facts, side), user, item, results)
    return f"is not among the first {_LENGTHS[-1]:,} of user {user}'s list{cause}.", None, alone[0]


def _instead(side: Recommender, user: str, item: str, results: list[Recommendation]) -> str:
    """The other variant of its product that keeps it out, if one does."""
    entries = side.catalogue
    if entries.products is None or (product := entries.products[entries.place[item]]) < 0:
        return ""
    rows = side.histories([user])
    listed, taken = entries.of(each.id for each in results), rows.items[side.target.bars(rows)]
    for others, how in ((taken, "they have taken"), (listed, "it has")):
        for other in others[entries.products[others] == product][:1].tolist():
            return f", as {how} another variant, {entries.titles[other] or entries.ids[other]}"
    return ""


def caption(node: dict[str, Any]) -> str:
    """A node as people know it."""
    if "kind" in node and "value" in node:
        return f"({node['kind']} {node['value']})"
    return f"({node.get('title') or node.get('id') or node.get('name') or ''})"


def _drawn(mine: Path, onward: Path | None, back: Path | None, types: list[str]) -> str:
    """One row of the query, from the user to the item. Its `types` follow `mine`, `onward` and then `back`."""
    names = iter(types)

    def arrows(path: Path | None) -> list[tuple[dict[str, Any], str, dict[str, Any]]]:
        nodes, edges = (path["nodes"], path["edges"]) if path else ([], [])
        return [(nodes[k], _edge(next(names), edge), nodes[k + 1]) for k, edge in enumerate(edges)]

    forwards = [f"-{edge}->{caption(target)}" for _, edge, target in arrows(mine) + arrows(onward)]
    backwards = [f"<-{edge}-{caption(source)}" for source, edge, _ in reversed(arrows(back))]
    return "".join([caption(mine["nodes"][0]), *forwards, *backwards])


def _edge(type: str, properties: dict[str, Any]) -> str:
    # A view's weight is the two-layer model's, and says nothing of the path.
    names = ("weight", "soon") if "build" in properties else ("event", "rating")
    shown = [(name, properties[name]) for name in names if name in properties]
    shown += [("quantity", 0)] * (properties.get("quantity") == 0)
    details = ", ".join(f"{name}: {v:.3g}" if isinstance(v, float) else f"{name}: {v}" for name, v in shown)
    return f"[:{type} {{{details}}}]" if details else f"[:{type}]"


def show_why(answer: Why, form: Format) -> None:
    if form is not Format.table:
        show_record(vars(answer), form)
        return
    # The query is long, and would push the answer off the screen if it came after it.
    if answer.paths:
        print(f"// The Cypher that finds the paths below.\n{answer.cypher};\n")
    print(printable(answer.standing))
    if answer.reasons:
        print(f"Its score is {answer.score:.4g}, from {answer.source}.\n")
        rows = [list(each.values()) for each in answer.reasons]
        show(list(answer.reasons[0]), rows, form)
    if not answer.paths:
        print(f"\nNo stored path leads to it from what user {printable(answer.user)} did.")
        return
    print("\nThe stored paths, with those of the reasons first:")
    for path in answer.paths:
        print(" ", printable(path).replace("\n", " "))
