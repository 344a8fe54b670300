"""The edges that `publish` writes among the host's own nodes.

Each has the property `graphrec`, the time at which it was published, which is what makes it ours to replace.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from graphrec.data.ids import as_id
from graphrec.errors import InputError
from graphrec.store.batching import Rows
from graphrec.store.names import apart
from graphrec.store.store import NODES_PER_READ, Store

TYPES = {"users": "RECOMMENDED", "items": "RELATED"}
"""By the nodes that they leave."""
PUBLISHED = "published"
"""Their change counter."""
# Cypher reads \\u0060 as a backtick, so a name may hold no backslash either.
_KEY = re.compile(r"\s*:?`?([^.`\\\0]+?)`?\.`?([^`\\\0]+?)`?\s*")

type Node = tuple[int, Any]
"""The database's own id of a node, and its key as it is stored."""
type Listed = list[tuple[Node, dict[str, Any]]]
"""The targets of one node's edges, with the properties of each."""


@dataclass(frozen=True)
class HostNodes:
    """The nodes with a label, each known by one property."""

    label: str
    key: str

    @classmethod
    def parse(cls, typed: Any) -> HostNodes:
        if not isinstance(typed, str) or not (found := _KEY.fullmatch(typed)):
            raise InputError(f"{str(typed)[:100]!r} is not a label and a key, such as Product.productID.")
        return cls(found[1], found[2])

    def __str__(self) -> str:
        return f"{self.label}.{self.key}"

    def by_id(self, store: Store) -> dict[str, list[Node]]:
        """Keys are made ids as a load makes them, so a number matches its text."""
        text = f"MATCH (n:`{self.label}`) RETURN id(n) AS node, n.`{self.key}` AS key"
        nodes: dict[str, list[Node]] = {}
        for row in store.connection.rows(text, {}):
            with suppress(InputError):
                nodes.setdefault(as_id(row["key"]), []).append((row["node"], row["key"]))
        return nodes

    def properties(self, store: Store) -> list[str]:
        found = store.connection.rows(f"MATCH (n:`{self.label}`) RETURN keys(n) AS keys LIMIT 20", {})
        return sorted({key for row in found for key in row["keys"]})

    def found(self, variable: str, node: str, key: str) -> str:
        """The id of a deleted node may be given to another, so the label and the key are checked again."""
        return f"MATCH ({variable}:`{self.label}`) WHERE id({variable}) = {node} AND {variable}.`{self.key}` = {key}"


def _either(*types: str) -> str:
    return "|".join(f"`{name}`" for type in types for name in (type, apart(type)))


def type_in_use(store: Store, type: str, published: bool) -> str:
    """The host keeps a type that it used first. Once ours are there its queries rely on them, and it may add more."""

    def any_edge(where: str) -> bool:
        return bool(
            store.connection.rows(f"MATCH ()-[e:`{type}`]->() WHERE {where} RETURN 1 AS found LIMIT 1", {})
        )

    if type not in store.state.names and not published and not any_edge("e.graphrec IS NOT NULL"):
        constraints = (
            store.connection.rows("SHOW CONSTRAINTS YIELD labelsOrTypes", {})
            if store.connection.shared
            else []
        )
        if any_edge("true") or any(type in row["labelsOrTypes"] for row in constraints):
            store.update(names=store.state.names | {type: apart(type)})
    return store.state.names.get(type, type)


def replace_lists(
    store: Store, type: str, ends: tuple[HostNodes, HostNodes], lists: list[tuple[Node, Listed]], stamp: int
) -> None:
    """A node's old edges go in the transaction that makes its new ones."""
    each = f"UNWIND range(0, size($nodes) - 1) AS k {ends[0].found('a', '$nodes[k]', '$keys[k]')}"
    deleting = f"{each} MATCH (a)-[e:{_either(type)}]->() WHERE e.graphrec IS NOT NULL DELETE e"
    creating = (
        f"{each} UNWIND $lists[k] AS row {ends[1].found('b', 'row.node', 'row.key')} "
        f"CREATE (a)-[:`{store.state.names.get(type, type)}` {{rank: row.rank, score: row.score, "
        "reasons: row.reasons, source: row.source, graphrec: $stamp}]->(b)"
    )
    columns: dict[str, Any] = {
        "nodes": [node for (node, _), _ in lists],
        "keys": [key for (_, key), _ in lists],
        "lists": [[{"node": node, "key": key} | own for (node, key), own in listed] for _, listed in lists],
    }
    store.connection.write([(deleting, columns), (creating, columns | {"stamp": stamp})])


def sweep(store: Store, kept: int = 0) -> None:
    """Delete our edges, but for those with this stamp."""
    ours = f"[e:{_either(*TYPES.values())}]->() WHERE e.graphrec <> $kept"
    found = store.connection.rows(f"MATCH (a)-{ours} RETURN DISTINCT id(a) AS node", {"kept": kept})
    _delete(store, [row["node"] for row in found], f"(a)-{ours}", kept=kept)


def withdraw(store: Store, of: str, ids: list[str]) -> int:
    """Delete the lists of these users, or the edges to and from these items. Answers with how many there were."""
    if not ids or not (typed := store.state.published.get(of)):
        return 0
    known = HostNodes.parse(typed).by_id(store)
    nodes = [node for id in ids for node, _ in known.get(id, ())]
    edge = f"[e:{_either(*TYPES.values())}]-" if of == "items" else f"[e:{_either(TYPES[of])}]->"
    pattern = f"(a)-{edge}() WHERE e.graphrec IS NOT NULL"
    text = f"UNWIND $nodes AS node MATCH (a) WHERE id(a) = node MATCH {pattern} RETURN count(e) AS edges"
    count = int(store.connection.rows(text, {"nodes": nodes})[0]["edges"]) if nodes else 0
    _delete(store, nodes, pattern)
    return count


def _delete(store: Store, nodes: list[int], pattern: str, **parameters: Any) -> None:
    text = f"UNWIND $nodes AS node MATCH (a) WHERE id(a) = node MATCH {pattern} DELETE e"
    for start in range(0, len(nodes), NODES_PER_READ):
        store.touch(PUBLISHED)
        store.connection.write([(text, Rows({"nodes": nodes[start : start + NODES_PER_READ]}, **parameters))])
