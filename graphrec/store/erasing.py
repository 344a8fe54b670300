"""Deletes graphrec's own nodes and edges, and nobody else's."""

from graphrec.store.builds import current_builds
from graphrec.store.connection import deleting_edges, identifier
from graphrec.store.schema import BUILT, FACTS, NODES, marked
from graphrec.store.store import Store

_NODES_PER_DELETE = 200


def erase(store: Store, label: str, ids: list[str]) -> int:
    """Delete nodes with their edges. Answers with how many were kept, emptied, for other programs' edges."""
    kept = 0
    learned = [name for build in current_builds(store).values() for name in build.properties_of(label)]
    relations = [(each, "true") for each in FACTS]
    relations += [(each, "e.build IS NOT NULL") for side in BUILT.values() for each in side]
    found = f"UNWIND $ids AS id MATCH (n:{marked(label)} {{id: id}})"
    queries = [
        deleting_edges(way, [], where)[0] for each, where in relations for way in each.seen_from(label)
    ]
    queries.append(f"{found} OPTIONAL MATCH (n)-[e]-() WITH n, count(e) AS edges WHERE edges = 0 DELETE n")
    disown = ", ".join(
        [*(f"n.{identifier(name)}" for name in (*NODES[label], *learned)), f"n:{marked(label)}"]
    )
    for start in range(0, len(ids), _NODES_PER_DELETE):
        some = {"ids": ids[start : start + _NODES_PER_DELETE]}
        store.touch(label, *(each.key for each in FACTS if label in (each.source, each.target)))
        store.connection.write([(text, some) for text in queries])
        if left := len(store.nodes(label, ids=some["ids"])):
            store.connection.write([(f"{found} REMOVE {disown}", some)])
            kept += left
    return kept


def erase_unused(store: Store) -> None:
    """Delete the attributes, categories and logged pages that nothing leads to any more."""
    while unused := store.rows("unused_nodes"):
        for label in ("Page", "Attribute", "Category"):
            erase(store, label, [row["id"] for row in unused if row["label"] == label])
