"""Keeps our labels and edge types out of the way of a host's: the other data in the same Neo4j database."""

import logging

from graphrec.store.names import EDGE_TYPES, OURS, PLAIN_LABELS, apart, changing
from graphrec.store.schema import LABELS, marked
lazy from graphrec.store.store import Store


def host_labels(store: Store) -> list[str]:
    """The labels that someone else's nodes have, from the server's counts. An embedded file has no host."""
    if not store.connection.shared:
        return []
    used = {row["label"] for row in store.connection.rows("CALL db.labels()", {})}
    return sorted(used - {*PLAIN_LABELS, *map(marked, LABELS)} | _labels_in_use(store))


def taken_names(store: Store) -> set[str]:
    return _labels_in_use(store) | _types_in_use(store) | _in_schema(store)


def keep_apart(store: Store) -> None:
    """Give up each name that the host has begun to use. One that is given up stays so, for queries that rely on it."""
    names = store.state.names
    if taken := taken_names(store) - names.keys():
        store.update(names=names | changing(taken))
    unsettled = sorted(name for name, used in store.state.names.items() if used != apart(name))
    for name in unsettled:
        if _unlabel(store, name) if name in LABELS else _retype(store, name):
            logging.getLogger("graphrec").warning(
                "Other data in this database uses %s, so graphrec's own is now %s.", name, apart(name)
            )
    store.update(names=store.state.names | {name: apart(name) for name in unsettled})


def _counts(store: Store, patterns: list[str]) -> list[int]:
    """Neo4j keeps a count for each label, and for each type with a label at one end, so these read no data."""
    text = " UNION ALL ".join(
        f"MATCH {pattern} WITH count(*) AS n RETURN {k} AS k, n" for k, pattern in enumerate(patterns)
    )
    return [row["n"] for row in sorted(store.connection.rows(text, {}), key=lambda row: row["k"])]


def _labels_in_use(store: Store) -> set[str]:
    counts = _counts(store, [f"(:`{each}`)" for label in PLAIN_LABELS for each in (label, marked(label))])
    return {
        label
        for label, plain, ours in zip(PLAIN_LABELS, counts[::2], counts[1::2], strict=True)
        if plain > (0 if store.state.names.get(label) == marked(label) else ours)
    }


def _types_in_use(store: Store) -> set[str]:
    """Those of which some edge starts or ends where none of ours does."""
    used = {row["relationshipType"] for row in store.connection.rows("CALL db.relationshipTypes()", {})}
    taken = set()
    for type in used.intersection(EDGE_TYPES) - store.state.names.keys():
        edge, kinds = f"-[:`{type}`]->", [each for each in OURS if type in each.type.split("|")]
        starts = sorted({f"(:{marked(each.source)}){edge}()" for each in kinds})
        ends = sorted({f"(){edge}(:{marked(each.target)})" for each in kinds})
        total, *ours = _counts(store, [f"(){edge}()", *starts, *ends])
        if total > min(sum(ours[: len(starts)]), sum(ours[len(starts) :])):
            taken.add(type)
    return taken


def _in_schema(store: Store) -> set[str]:
    """Our own constraints name the marked labels alone."""
    constraints, indexes = (
        store.connection.rows(f"SHOW {what} YIELD entityType, labelsOrTypes", {})
        for what in ("CONSTRAINTS", "INDEXES")
    )
    return {
        name
        for row in constraints + [each for each in indexes if each["entityType"] == "NODE"]
        for name in row["labelsOrTypes"] or ()
        if name in (PLAIN_LABELS if row["entityType"] == "NODE" else EDGE_TYPES)
    }


def _unlabel(store: Store, label: str) -> int:
    return store.change_all(f"(e:{marked(label)})", f"REMOVE e:`{label}`", f"e:`{label}`")


def _retype(store: Store, type: str) -> int:
    """An edge cannot change its type, so each is copied and deleted in one transaction."""
    copy = f"CREATE (a)-[new:`{apart(type)}`]->(b) SET new = properties(e) DELETE e"
    return sum(
        store.change_all(each.typed(f"`{type}`").pattern(), copy, ours)
        for each, ours in OURS.items()
        if type in each.type.split("|")
    )
