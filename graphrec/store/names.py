"""Puts the labels and edge types that are in use into our own queries, which are written with the documented ones.

`names` maps a documented name to the one that replaces it, or to `OLD|NEW` until the last node or edge has changed.
Strings, comments and names in backticks are left alone, so a query names the host's labels and types in backticks.
"""

import re
from collections.abc import Iterable, Mapping

from graphrec.store.schema import BUILT, FACTS, LABELS, marked

OURS = dict.fromkeys(FACTS, "true") | {
    each: "e.build IS NOT NULL" for side in BUILT.values() for each in side
}
"""Every kind of edge, with what makes such an edge `e` between our nodes ours."""
EDGE_TYPES = sorted({type for relation in OURS for type in relation.type.split("|")})
PLAIN_LABELS = [label for label in LABELS if label != "Lock"]

_PREFIX = "GRAPHREC_"
_PARTS = re.compile(
    r"""//.*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`"""
    r"|\b(?P<clause>MATCH|WHERE|CREATE|MERGE)\b"
    r"|:(?P<names>\w+(?:\|\w+)*)"
    r"|(?P<call>\btype\(\w+\))"
)


def apart(name: str) -> str:
    """What replaces a label or an edge type that the host uses."""
    return marked(name) if name in LABELS else _PREFIX + name


def changing(taken: Iterable[str]) -> dict[str, str]:
    return {name: f"{name}|{apart(name)}" for name in taken}


def translated(query: str, names: Mapping[str, str], wary: bool = False) -> str:
    """A `wary` query also finds edges whose type another process changes after `names` was read."""
    creating, retyped = False, wary or not names.keys().isdisjoint(EDGE_TYPES)

    def in_use(name: str) -> str:
        if name in names:
            return apart(name) if creating or name in LABELS else names[name]
        return f"{name}|{apart(name)}" if wary and not creating and name in EDGE_TYPES else name

    def part(found: re.Match[str]) -> str:
        nonlocal creating
        if found["clause"]:
            creating = found["clause"] in ("CREATE", "MERGE")
        elif found["names"]:
            return ":" + "|".join(map(in_use, found["names"].split("|")))
        elif found["call"] and retyped:
            return f"replace({found[0]}, '{_PREFIX}', '')"
        return found[0]

    return _PARTS.sub(part, query)
