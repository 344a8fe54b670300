"""What a graph holds, and how far its builds lag behind it."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from graphrec.store.builds import Build, current_builds
from graphrec.store.facts import Facts
from graphrec.store.schema import (
    EVENT_TYPES,
    FACT_COUNTERS,
    LINKS_TO,
    RATED,
    SESSION_EVENTS,
    USER_EVENTS,
    VISITED,
    Relation,
)
from graphrec.store.standing import tallied
from graphrec.store.store import Store

_COUNTED: dict[str, str | Relation] = {
    "users": "User",
    "items": "Item",
    "ratings": RATED,
    "categories": "Category",
    "attributes": "Attribute",
    "pages": "Page",
    "links": LINKS_TO,
    "sessions": "Session",
    "views": VISITED["Page"],
}
_EVENT_NAMES = {type: name for name, type in EVENT_TYPES.items()}


def summary(facts: Facts) -> dict[str, Any]:
    store = facts.store
    counts: dict[str, Any] = {name: store.count(what) for name, what in _COUNTED.items()}
    counts["orders"] = store.rows("order_count")[0]["orders"]
    counts["private_pages"] = counts["pages"] - len(facts.catalogue("Page")) if counts["pages"] else 0
    counts["page_states"] = tallied(facts.standings()) if counts["pages"] else {}
    counts["events"] = dict(sorted((_events(store, "Item") + _events(store, "Page")).items()))
    models = {
        f"{side.lower()}s": _model(facts, build) for side, build in sorted(current_builds(store).items())
    }
    about = {
        "models": models,
        "target": store.state.target,
        "rules": store.state.rules_shown,
        "queries": {each["name"]: each["query"] for each in store.state.queries},
        "published": store.state.published,
        "tuned": store.state.tuned,
        "exclude": store.state.exclude,
        "robots": store.state.robots,
        "keep_days": store.state.retention.get("days"),
    }
    place = {"database": store.connection.name, "format": store.state.format, "names": store.state.names}
    return place | counts | about | {"unfinished": store.state.unfinished}


def _events(store: Store, side: str) -> Counter[str]:
    """How many of each event there are, apart from those that are counted as ratings and as views."""
    counts = Counter[str]()
    for relation in (USER_EVENTS[side], SESSION_EVENTS[side]):
        if store.state.changes.get(relation.key):
            text = f"MATCH {relation.pattern()} RETURN type(e) AS type, e.event AS event, count(e) AS n"
            for row in store.connection.rows(text, {}):
                if relation.typed(row["type"]) not in (RATED, VISITED["Page"]):
                    counts[row["event"] or _EVENT_NAMES[row["type"]]] += row["n"]
    return counts


def side_counts(facts: Facts, side: str) -> dict[str, int]:
    """The size of one side, as a build reports it."""
    store = facts.store
    if side == "Item":
        counts = {"items": store.count("Item"), "ratings": store.count(RATED)}
    else:
        counts = {"pages": len(facts.catalogue(side)), "sessions": len(facts.people(side).sessions)}
    if events := _events(store, side).total():
        return {name: count for name, count in counts.items() if count} | {"events": events}
    return counts


def counters(store: Store, side: str) -> dict[str, int]:
    return {name: count for name in FACT_COUNTERS[side] if (count := store.state.changes.get(name))}


def is_stale(store: Store, build: Build) -> bool:
    """Visitors of pages start sessions too, which says nothing about items that are in no session."""
    now, was = counters(store, build.id), build.facts["changes"]
    ignored = set() if SESSION_EVENTS[build.id].key in now else {"User.STARTED"}
    return any(now.get(name, 0) != was.get(name, 0) for name in {*now, *was} - ignored)


def _model(facts: Facts, build: Build) -> dict[str, Any]:
    then, stale = build.facts["counts"], is_stale(facts.store, build)
    counts = side_counts(facts, build.id) if stale else then
    return {
        "name": build.name,
        "built": datetime.fromtimestamp(build.time, UTC).isoformat(timespec="seconds"),
        "stale": stale,
        "since": {name: counts.get(name, 0) - then.get(name, 0) for name in then | counts},
        "settings": build.settings,
    }
