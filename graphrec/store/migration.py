"""Brings a graph of format 1 up to date.

Format 2 keeps every node and edge of format 1. It renames some change counters and the parts of a default build,
and gives attributes their type. The renaming is done on reading, so a handle that only reads leaves an old graph
as it is. The first write stores it, in one transaction with the new format number.
"""

from typing import Any

RENAMED_RELATIONS = {"User.RATED": "User.events.Item", "Session.VISITED": "Session.events.Page"}
"""Their change counters, and their files in a backup."""

_PARTS = {"joint": "ratings"}
_TUNED = _PARTS | {"walk": "item ranker", "blend": "page ranker"}
_FORMAT_1_COUNTERS = {
    "Item": ("Item", "Item.IN_CATEGORY", "Item.HAS_ATTRIBUTE", "User.events.Item"),
    "Page": (
        "Page",
        "Page.IN_CATEGORY",
        "Page.LINKS_TO",
        "Missing",
        "User.STARTED",
        "Session.events.Page",
        "exclude",
    ),
}


def upgraded_state(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of format 1's `State`, under their present names."""
    changes = {RENAMED_RELATIONS.get(name, name): count for name, count in fields.get("changes", {}).items()}
    tuned = {_TUNED.get(name, name): settings for name, settings in fields.get("tuned", {}).items()}
    return fields | {"changes": changes, "tuned": tuned}


def upgraded_build(fields: dict[str, Any]) -> dict[str, Any]:
    """The same for a `Build`. Its default rankers keep their old names, under which no model is known."""
    facts = fields["facts"]
    if isinstance(facts["changes"], dict):
        return fields
    return fields | {
        "facts": facts
        | {"changes": dict(zip(_FORMAT_1_COUNTERS[fields["id"]], facts["changes"], strict=True))},
        "settings": {_PARTS.get(name, name): settings for name, settings in fields["settings"].items()},
    }
