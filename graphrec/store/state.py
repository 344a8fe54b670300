"""The settings and bookkeeping on the graph's one `Graph` node."""

import json
from dataclasses import dataclass, field, fields
from typing import Any

from graphrec.errors import DatabaseError
from graphrec.store.migration import upgraded_state
from graphrec.store.schema import FORMAT


@dataclass(frozen=True)
class State:
    format: int = FORMAT

    changes: dict[str, int] = field(default_factory=dict)
    """A counter for each label and relationship type, which moves whenever those are written."""

    position: int = 0
    """The next free place in the order of input. Ratings record theirs, and no model reads it."""

    latest: dict[str, float] = field(default_factory=dict)
    """The latest time that was loaded on each side, which is when a list is wanted unless its query says."""

    unfinished: list[str] = field(default_factory=list)
    """Loads and other writes that began and did not end."""

    urls: dict[str, Any] = field(default_factory=dict)
    """The fields of `UrlRules`."""

    exclude: list[str] = field(default_factory=list)
    """Patterns of pages that the owner keeps private."""

    sites: list[str] = field(default_factory=list)
    """What the ids start with in each site whose files or sitemap were loaded."""

    linked_hosts: dict[str, str] = field(default_factory=dict)
    """For each of those, the host that its links named at its last load."""

    hosts: list[str] = field(default_factory=list)
    """The hosts that the owner has named. Logs do not make the pages of any other public, but for the main one."""

    robots: list[str] = field(default_factory=list)
    """Parts of the user agents that the owner counts as robots."""

    retention: dict[str, float] = field(default_factory=dict)
    """How many `days` events are kept, and the time before which they were last `erased`."""

    journals: dict[str, int] = field(default_factory=dict)
    """For each server's journal of live changes, the number of the last one that is stored."""

    key: str = ""
    """The fingerprint of the key that visitors are hashed with."""

    names: dict[str, str] = field(default_factory=dict)
    """What replaces each label and edge type that other data in this database uses. No backup holds it."""

    target: list[str] = field(default_factory=list)
    """The events that builds aim at, where the owner has named them."""

    tuned: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Settings for later builds, by model."""

    rules: dict[str, Any] = field(default_factory=dict)
    """The owner's rules, which bind every list."""

    queries: list[dict[str, Any]] = field(default_factory=list)
    """The loads that read from a query, which `sync` runs again."""

    published: dict[str, Any] = field(default_factory=dict)
    """The arguments of the last `publish`."""

    @classmethod
    def parse(cls, properties: dict[str, Any], where: str) -> State:
        if properties.get("format") not in range(1, FORMAT + 1):
            raise DatabaseError(
                f"{where} has format {properties.get('format')}, and this graphrec reads up to {FORMAT}. "
                "It was left untouched. Upgrade graphrec to open it."
            )
        stored = [(f.name, f.type, properties[f.name]) for f in fields(cls) if f.name in properties]
        parsed = {name: value if kind in (int, str) else json.loads(value) for name, kind, value in stored}
        return cls(**upgraded_state(parsed) if parsed["format"] == 1 else parsed)

    def properties(self) -> dict[str, int | str]:
        return {
            k: v if isinstance(v, int | str) else json.dumps(v, sort_keys=True) for k, v in vars(self).items()
        }

    @property
    def rules_shown(self) -> dict[str, Any]:
        """The rules as the arguments that would set them."""
        return {
            "where": list(self.rules.get("where", ())),
            "deny": list(self.rules.get("deny", ())),
            "per_category": self.rules.get("per_category"),
            "boost": dict(self.rules.get("boost", ())),
            "pages": dict(self.rules.get("pages", ())),
        }

    def stamp(self, *names: str) -> tuple[int, ...]:
        return tuple(self.changes.get(name, 0) for name in names)
