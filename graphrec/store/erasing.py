"""Deletes graphrec's own nodes and edges, and nobody else's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from graphrec.store.batching import TooLarge
from graphrec.store.builds import learned_properties
from graphrec.store.connection import deleting_edges, identifier, query
from graphrec.store.names import OURS
from graphrec.store.schema import FACTS, NODES, STARTED, Relation, marked
from graphrec.store.store import Store

_NODES_PER_DELETE = 200


def erase(store: Store, label: str, ids: list[str]) -> int:
    """Delete nodes with their edges. Answers with how many were kept, emptied, for other programs' edges."""
    kept = 0
    ways = [(way, ours) for each, ours in OURS.items() for way in each.seen_from(label)]
    found = f"UNWIND $ids AS id MATCH (n:{marked(label)} {{id: id}})"
    disown = [f"n.{identifier(name)}" for name in (*NODES[label], *learned_properties(store, label))]
    queries = [deleting_edges(way, [], ours)[0] for way, ours in ways]
    queries = [query("audience_forget")] * (label == "Session") + queries
    queries.append(deleting_bare(found))

    def delete(some: list[str], rows: slice) -> None:
        statements = [(text, {"ids": some[rows]}) for text in queries]
        try:
            store.connection.write(statements)
        except TooLarge:
            if len(some[rows]) > 1:
                raise
            store.connection.write(statements[: label == "Session"])
            # One node has too many edges. A session keeps its user, by whom an interrupted `forget` finds it.
            for way, ours in ways:
                if way != STARTED.reversed():
                    store.change_all(way.pattern(), "DELETE e", f"a.id = $id AND {ours}", id=some[rows][0])
            store.connection.write(statements)

    for start in range(0, len(ids), _NODES_PER_DELETE):
        some = ids[start : start + _NODES_PER_DELETE]
        store.touch(label, *(each.key for each in FACTS if label in (each.source, each.target)))
        store.fitter.parts(("erase", label), len(some), partial(delete, some))
        if left := len(store.nodes(label, ids=some)):
            # A plain label on a node that is no longer ours would pass for the host's.
            text = f"{found} REMOVE {', '.join(disown)}, n:{label}, n:{marked(label)}"
            store.connection.write([(text, {"ids": some})])
            kept += left
    return kept


def deleting_bare(found: str) -> str:
    """Deletes those of the nodes `n` that have no edge."""
    return f"{found} OPTIONAL MATCH (n)-[e]-() WITH n, count(e) AS edges WHERE edges = 0 DELETE n"


def erase_unused(store: Store) -> None:
    """Delete the attributes, categories and logged pages that nothing leads to any more."""
    while unused := store.rows("unused_nodes"):
        for label in ("Page", "Attribute", "Category"):
            erase(store, label, [row["id"] for row in unused if row["label"] == label])


def erase_unless(
    store: Store, label: str, where: str, relations: Sequence[Relation], **parameters: Any
) -> list[str]:
    """Erase the nodes `a` that meet the condition and have none of these edges. Answers with their ids."""
    ways = [way for relation in relations for way in relation.seen_from(label)]
    arrows = dict.fromkeys(f"<-[:{way.type}]-" if way.backwards else f"-[:{way.type}]->" for way in ways)
    bare = "".join(f" AND NOT EXISTS {{ MATCH (a){arrow}() }}" for arrow in arrows)
    found = store.connection.rows(
        f"MATCH (a:{marked(label)}) WHERE {where}{bare} RETURN a.id AS id", parameters
    )
    erase(store, label, ids := [row["id"] for row in found])
    return ids
