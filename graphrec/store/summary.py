"""What a graph holds, and how far its builds lag behind it."""

from datetime import UTC, datetime
from typing import Any

from graphrec.store.builds import Build, current_builds
from graphrec.store.facts import DEPENDS_ON, Facts
from graphrec.store.schema import LINKS_TO, RATED, VISITED, Relation

_COUNTED: dict[str, str | Relation] = {
    "users": "User",
    "items": "Item",
    "ratings": RATED,
    "categories": "Category",
    "attributes": "Attribute",
    "pages": "Page",
    "links": LINKS_TO,
    "sessions": "Session",
    "views": VISITED,
}


def summary(facts: Facts) -> dict[str, Any]:
    store = facts.store
    counts = {name: store.count(what) for name, what in _COUNTED.items()}
    counts["private_pages"] = counts["pages"] - len(facts.pages) if counts["pages"] else 0
    models = {
        f"{side.lower()}s": _model(facts, build, counts)
        for side, build in sorted(current_builds(store).items())
    }
    about = {"models": models, "tuned": store.state.tuned, "exclude": store.state.exclude}
    place = {"database": store.connection.name, "format": store.state.format}
    return place | counts | about | {"unfinished": store.state.unfinished}


def _model(facts: Facts, build: Build, counts: dict[str, int]) -> dict[str, Any]:
    stale = build.facts["changes"] != list(facts.store.state.stamp(*DEPENDS_ON[build.id]))
    if stale and build.id == "Page":
        counts = {"pages": len(facts.pages), "sessions": len(facts.traffic.sessions)}
    return {
        "name": build.name,
        "built": datetime.fromtimestamp(build.time, UTC).isoformat(timespec="seconds"),
        "stale": stale,
        "since": {name: counts[name] - then if stale else 0 for name, then in build.facts["counts"].items()},
        "settings": build.settings,
    }
