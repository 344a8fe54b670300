"""The graph as plain tables, out of one store and into another."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from graphrec.data.ids import Ids
from graphrec.store.builds import Build
from graphrec.store.columns import floats
from graphrec.store.schema import FACTS, NODES, TYPES, Relation
from graphrec.store.store import Store


def relations(builds: Iterable[Build]) -> dict[Relation, int | None]:
    """Every kind of edge in the graph, with the number of its build if it has one."""
    built = {
        each.only(*each.properties, "build"): build.build for build in builds for each in build.relations()
    }
    return {**dict.fromkeys(FACTS), **built}


def learned(builds: Iterable[Build], label: str) -> dict[str, bool]:
    """The properties that builds set on nodes of this label, and whether each is a vector."""
    return {name: bool((b.nodes | b.features)[name]) for b in builds for name in b.properties_of(label)}


def node_table(
    store: Store, label: str, vectors: Mapping[str, bool], ids: list[str] | None = None
) -> pa.Table:
    """`id`, the label's properties and those in `vectors`, in order of id."""
    names = [*NODES[label], *vectors]
    table = store.nodes(label, names, ids).select(["id", *names])
    types = [
        pa.list_(pa.float32()) if vectors.get(name) else TYPES.get(name, "float64")
        for name in table.column_names
    ]
    return table.cast(pa.schema(zip(table.column_names, types, strict=True))).sort_by("id")


def edge_schema(relation: Relation) -> pa.Schema:
    return pa.schema((name, TYPES.get(name, "float64")) for name in relation.columns)


def edge_tables(
    store: Store, relation: Relation, sources: list[str], build: int | None
) -> Iterator[pa.Table]:
    """Batches of `source`, `target` and the properties, for the edges that leave these nodes."""
    ids, where = pa.array(sources, pa.string()), "true" if build is None else "e.build = $build"
    for places, table in store.edges(relation, sources, where, build=build):
        yield table.set_column(0, "source", ids.take(places)).cast(edge_schema(relation))


def add_node_table(store: Store, label: str, table: pa.Table) -> tuple[Ids, np.ndarray]:
    """Create the nodes. Answers with their ids and handles."""
    ids = table["id"].to_pylist()
    columns = {
        name: np.fromiter(table[name].to_pylist(), object, len(ids)) for name in table.column_names[1:]
    }
    return Ids(ids), store.add_nodes(label, ids, **columns)[0]


def add_edge_table(
    store: Store, relation: Relation, table: pa.Table, nodes: Mapping[str, tuple[Ids, np.ndarray]]
) -> None:
    ends = []
    for label, column in ((relation.source, table["source"]), (relation.target, table["target"])):
        ids, handles = nodes[label]
        ends.append(np.append(handles, -1)[ids.of_column(column)])
    known = (ends[0] >= 0) & (ends[1] >= 0)
    columns = {
        name: (np.array(table[name].to_pylist(), object) if name in TYPES else floats(table[name]))[known]
        for name in table.column_names[2:]
        if table[name].null_count < len(table)
    }
    store.add_edges(relation, ends[0][known], ends[1][known], columns)
