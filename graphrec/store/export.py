"""The graph, or a part of it, for other tools."""

import re
from pathlib import Path
from typing import Any

import networkx as nx
from networkx.readwrite.graphml import GraphMLWriter

from graphrec.errors import GraphrecError, InputError
from graphrec.store.builds import current_builds
from graphrec.store.files import replacing
from graphrec.store.schema import NODES, Relation
from graphrec.store.store import Store
from graphrec.store.transfer import edge_tables, learned, node_table, relations

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def to_networkx(store: Store, centre: tuple[str, str] | None, hops: int) -> nx.MultiDiGraph[str]:
    """Nodes are called `Label:id`. They have `label` and their properties; edges have `type` and theirs."""
    builds = current_builds(store).values()
    kinds = relations(builds)
    within = _around(store, kinds, centre, hops) if centre else {}
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    ids = {}
    for label in NODES:
        numbers = {name: vector for name, vector in learned(builds, label).items() if not vector}
        rows = node_table(store, label, numbers, within.get(label)).to_pylist()
        ids[label] = [row["id"] for row in rows]
        graph.add_nodes_from((f"{label}:{row['id']}", {"label": label} | _present(row)) for row in rows)
    for relation, build in kinds.items():
        for table in edge_tables(store, relation, ids[relation.source], build):
            for row in table.to_pylist():
                source, target = (
                    f"{relation.source}:{row.pop('source')}",
                    f"{relation.target}:{row.pop('target')}",
                )
                if target in graph:
                    graph.add_edge(source, target, **{"type": relation.type} | _present(row))
    return graph


def _present(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if value is not None}


def _around(
    store: Store, kinds: dict[Relation, int | None], centre: tuple[str, str], hops: int
) -> dict[str, list[str]]:
    """The ids, by label, of the nodes that are at most `hops` edges away in either direction."""
    if not len(store.nodes(centre[0], ids=[centre[1]])):
        raise InputError(f"There is no {centre[0].lower()} {centre[1]!r} in the graph.")
    found, frontier = {centre}, {centre}
    while frontier and (hops := hops - 1) >= 0:
        reached = {
            (way.target, id)
            for label in {label for label, _ in frontier}
            for relation, build in kinds.items()
            for way in relation.only().seen_from(label)
            for table in edge_tables(store, way, [id for own, id in frontier if own == label], build)
            for id in table["target"].to_pylist()
        }
        found, frontier = found | reached, reached - found
    return {label: [id for own, id in found if own == label] for label in NODES}


def write_graphml(graph: nx.MultiDiGraph[str], path: Path) -> None:
    """XML cannot hold control characters, so those are written as U+FFFD."""

    def clean(value: Any) -> Any:
        return _NOT_XML.sub("\ufffd", value) if isinstance(value, str) else value

    plain: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    plain.add_nodes_from(
        (clean(node), {k: clean(v) for k, v in own.items()}) for node, own in graph.nodes.items()
    )
    for number, (source, target, own) in enumerate(graph.edges(data=True)):
        plain.add_edge(clean(source), clean(target), number, **{k: clean(v) for k, v in own.items()})
    writer = GraphMLWriter(plain)
    # networkx writes Python's True, which XML Schema, and so Gephi, does not take for a boolean.
    booleans = {key.get("id") for key in writer.xml.iter("key") if key.get("attr.type") == "boolean"}
    for data in (each for each in writer.xml.iter("data") if each.get("key") in booleans):
        data.text = data.text.lower()
    with replacing(path) as file:
        writer.dump(file)


def to_py2neo(graph: nx.MultiDiGraph[str]) -> Any:
    try:
        from py2neo import Node, Relationship, Subgraph
    except ImportError:
        raise GraphrecError("This needs the `py2neo` extra: pip install '.[py2neo]'") from None

    def rest(own: dict[str, Any], taken: str) -> dict[str, Any]:
        return {name: value for name, value in own.items() if name != taken}

    nodes = {key: Node(own["label"], **rest(own, "label")) for key, own in graph.nodes.items()}
    edges = [
        Relationship(nodes[a], own["type"], nodes[b], **rest(own, "type"))
        for a, b, own in graph.edges(data=True)
    ]
    return Subgraph(nodes.values(), edges)
