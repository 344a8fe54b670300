"""Stores what a model learned, all at once, and reads it back.

A build's edges are written first, under a new number. One transaction then sets the node properties and
points the `Model` node at that number. Readers follow the pointer, so they see the old build or the new one.

Where one transaction cannot hold all the properties, they are written in batches under staged names, and the
pointer moves to those. The same steps then give them their own names, which no reader is following by then.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
lazy import pyarrow as pa

from graphrec.data.arrays import Edges, Floats
from graphrec.data.catalogue import Catalogue
from graphrec.data.ids import Ids
from graphrec.data.weights import Few, Weights
from graphrec.store.batching import TooLarge
from graphrec.store.columns import floats
from graphrec.store.connection import Statement, identifier, query, setting
from graphrec.store.migration import upgraded_build
from graphrec.store.schema import BUILT, SIMILAR_SESSIONS, Relation, marked
from graphrec.store.store import Store, batches, listed

_AS_JSON = ("settings", "facts", "numbers", "nodes", "features", "edges")
_STAGED = "staged_"
_MOST_AT_ONCE = 20_000_000
"""The numbers in one transaction. Each takes some 60 bytes on its way to the database."""


@dataclass(frozen=True)
class Build:
    """The properties of a `Model` node."""

    id: str
    """The label of the side that it covers: Item or Page."""
    name: str
    settings: dict[str, Any]
    facts: dict[str, Any]
    """Counts and change counters of the facts that it learned from."""
    time: float
    build: int = 0
    numbers: dict[str, Any] = field(default_factory=dict)
    nodes: dict[str, list[int]] = field(default_factory=dict)
    """The shape of each property that it set on items or pages."""
    features: dict[str, list[int]] = field(default_factory=dict)
    edges: dict[str, list[str]] = field(default_factory=dict)
    """The properties of the edges that it wrote, by `Label.TYPE`."""

    @classmethod
    def parse(cls, properties: dict[str, Any]) -> Build:
        return cls(
            **upgraded_build({k: json.loads(v) if k in _AS_JSON else v for k, v in properties.items()})
        )

    def properties(self) -> dict[str, Any]:
        return {name: json.dumps(v) if name in _AS_JSON else v for name, v in vars(self).items()}

    @property
    def staged(self) -> bool:
        return any(name.startswith(_STAGED) for name in self.nodes | self.features)

    def relations(self) -> list[Relation]:
        return [kind.only(*self.edges[kind.key]) for kind in BUILT[self.id] if kind.key in self.edges]

    def properties_of(self, label: str) -> list[str]:
        return list(self.nodes if label == self.id else self.features if label in _FEATURES else ())


_FEATURES = ("Category", "Attribute")


def current_builds(store: Store) -> dict[str, Build]:
    return {row["model"]["id"]: Build.parse(row["model"]) for row in store.rows("model_read")}


def learned_properties(store: Store, label: str) -> set[str]:
    """What builds have set on nodes of this label, whether they ended or not."""
    return _current_properties(store, label) | {name for own, name in _spare(store) if own == label}


def _current_properties(store: Store, label: str) -> set[str]:
    return {name for build in current_builds(store).values() for name in build.properties_of(label)}


def write_build(store: Store, build: Build, weights: Weights, entries: Catalogue, sessions: Ids) -> None:
    side, old = build.id, current_builds(store).get(build.id)
    ids = {side: entries.ids, "Session": sessions.ids}
    edges = {Relation(side, kind, side): each for kind, each in weights.edges.items()}
    if weights.session_edges is not None and SIMILAR_SESSIONS in BUILT[side]:
        edges[SIMILAR_SESSIONS] = weights.session_edges
    on_nodes = weights.nodes | {name: each.values for name, each in weights.vectors.items()}
    layout: dict[str, Any] = {
        "build": old.build + 1 if old else 1,
        "numbers": {name: np.asarray(each, np.float64).tolist() for name, each in weights.numbers.items()},
        "nodes": {name: list(each.shape[1:]) for name, each in on_nodes.items()},
        "features": {name: list(each.shape[1:]) for name, each in weights.features.items()},
        "edges": {relation.key: list(each.properties) for relation, each in edges.items()},
    }
    build = replace(build, **layout)
    _remove_spare(store)
    if store.resuming:
        _delete_other_builds(store, side, build.build - 1)
    store.touch(f"{side}.Model")
    for relation, each in edges.items():
        assert relation in BUILT[side], relation
        handles = store.handles(relation.source, ids[relation.source])
        columns = each.properties | {"build": np.broadcast_to(build.build, len(each.sources))}
        store.add_edges(relation, handles[each.sources], handles[each.targets], columns)
    swapped = False
    if sum(each.size for each in on_nodes.values()) <= _MOST_AT_ONCE:
        with suppress(TooLarge):
            _point(store, build, *_clearing(old), *_setting(weights, entries))
            swapped = True
    if not swapped:
        # An interrupted build may have left the staged names in use, and so the others free.
        for prefix in ("",) if not old or old.staged else (_STAGED, ""):
            old = _swap_in_batches(store, old, build, weights, entries, prefix)
    if build.build > 1:
        _delete_other_builds(store, side, build.build)


def _point(store: Store, build: Build, *along_with: Statement) -> None:
    store.update(*along_with, pointing_at(build), changes=store.advanced({f"{build.id}.Model"}))


def _swap_in_batches(
    store: Store, old: Build | None, build: Build, weights: Weights, entries: Catalogue, prefix: str
) -> Build:
    def renamed[T](named: dict[str, T]) -> dict[str, T]:
        return {prefix + name: value for name, value in named.items()}

    build = replace(build, nodes=renamed(build.nodes), features=renamed(build.features))
    weights = Weights(
        nodes=renamed(weights.nodes), features=renamed(weights.features), vectors=renamed(weights.vectors)
    )
    labels, builds = (build.id, *_FEATURES), filter(None, (old, build))
    _note_spare(
        store, [(label, name) for each in builds for label in labels for name in each.properties_of(label)]
    )
    for statement in _setting(weights, entries):
        store.connection.write([statement])
    _point(store, build)
    _remove_spare(store)
    return build


def _spare(store: Store) -> list[tuple[str, str]]:
    """The labels and names of properties that an interrupted swap in batches may have left behind."""
    return [(label, name) for label, name in json.loads(store.stored.get("spare") or "[]")]


def _note_spare(store: Store, spare: list[tuple[str, str]]) -> None:
    store.connection.write(
        [setting("Graph", ["graphrec"], {"spare": [json.dumps(spare) if spare else None]})]
    )
    store.refresh()


def _remove_spare(store: Store) -> None:
    if spare := _spare(store):
        for label in {label for label, _ in spare}:
            if names := {name for own, name in spare if own == label} - _current_properties(store, label):
                ids = store.ids(label).ids
                for rows in batches(len(ids)):
                    nothing = dict.fromkeys(sorted(names), [None] * len(ids[rows]))
                    store.connection.write([setting(label, ids[rows], nothing)])
        _note_spare(store, [])


def pointing_at(build: Build) -> Statement:
    return query("model_write"), {"side": build.id, "model": build.properties()}


def _delete_other_builds(store: Store, side: str, kept: int) -> None:
    for relation in BUILT[side]:
        if store.state.changes.get(relation.key):
            store.delete_edges(relation, store.ids(relation.source).ids, "e.build <> $kept", kept=kept)


def _clearing(old: Build | None) -> list[Statement]:
    return [
        (f"MATCH (n:{marked(label)}) REMOVE {', '.join(f'n.{identifier(name)}' for name in names)}", {})
        for label in ((old.id, *_FEATURES) if old else ())
        if old and (names := old.properties_of(label))
    ]


def _setting(weights: Weights, entries: Catalogue) -> Iterator[Statement]:
    parts = [(entries.label, entries.ids, weights.nodes)]
    for name, (places, values) in weights.vectors.items():
        parts.append((entries.label, [entries.ids[place] for place in places.tolist()], {name: values}))
    if weights.features:
        categories, attributes = entries.features.categories.ids, entries.features.attributes.ids
        parts.append(("Category", categories, {k: v[: len(categories)] for k, v in weights.features.items()}))
        parts.append(
            ("Attribute", attributes, {k: v[len(categories) :] for k, v in weights.features.items()})
        )
    for label, ids, arrays in parts:
        if arrays := {name: np.asarray(each, np.float32) for name, each in arrays.items() if each.size}:
            yield from (setting(label, ids[rows], listed(arrays, rows)) for rows in batches(len(ids)))


def read_weights(
    store: Store,
    build: Build,
    entries: Catalogue,
    prefix: str | tuple[str, ...],
    kinds: tuple[str, ...],
    few: tuple[str, ...] = (),
) -> Weights:
    """The numbers and properties that start with `prefix`, and the edges of these types, as now indexed."""

    def wanted[T](named: dict[str, T]) -> dict[str, T]:
        return {name: value for name, value in named.items() if name.removeprefix(_STAGED).startswith(prefix)}

    features = {}
    if shapes := wanted(build.features):
        categories = _properties(store, "Category", entries.features.categories, shapes)
        attributes = _properties(store, "Attribute", entries.features.attributes, shapes)
        features = {name: np.concatenate((categories[name], attributes[name])) for name in categories}
    shapes = wanted(build.nodes)
    sparse = [name for name in shapes if name.removeprefix(_STAGED) in few]
    return Weights(
        numbers={name: np.array(value, np.float64) for name, value in wanted(build.numbers).items()},
        nodes=_properties(
            store, entries.label, entries, {k: v for k, v in shapes.items() if k not in sparse}
        ),
        vectors={name.removeprefix(_STAGED): _few(store, entries, name, shapes[name]) for name in sparse},
        features=features,
        edges={
            relation.type: read_edges(store, relation, entries, "e.build = $build", build=build.build)
            for relation in build.relations()
            if relation.source == entries.label and relation.type in kinds
        },
    )


def read_edges(store: Store, relation: Relation, ids: Ids, where: str = "true", **parameters: Any) -> Edges:
    """The edges among these nodes."""
    ends = [np.zeros((2, 0), np.int32)]
    columns = [np.zeros((len(relation.properties), 0), np.float32)]
    for sources, table in store.edges(relation, ids.ids, where, **parameters):
        ends.append(np.stack((sources, ids.of_column(table["target"]))))
        values = [floats(table[name]) for name in relation.properties]
        columns.append(np.array(values, np.float32).reshape(-1, len(table)))
    sources, targets = np.concatenate(ends, axis=1)
    known = targets >= 0
    properties = dict(zip(relation.properties, np.concatenate(columns, axis=1)[:, known], strict=True))
    return Edges.of(sources[known], targets[known], **properties)


def _properties(store: Store, label: str, ids: Ids, shapes: dict[str, list[int]]) -> dict[str, Floats]:
    if not shapes:
        return {}
    table = store.nodes(label, list(shapes))
    places = ids.of_column(table["id"])
    return {
        name.removeprefix(_STAGED): _array(table[name], places, len(ids), shape)
        for name, shape in shapes.items()
    }


def _few(store: Store, entries: Catalogue, name: str, shape: list[int]) -> Few:
    table = store.nodes(entries.label, [name], having=name)
    places = entries.of_column(table["id"])
    order = np.argsort(places)[np.count_nonzero(places < 0) :]
    return Few(places[order], _array(table[name], np.arange(len(places)), len(places), shape)[order])


def _array(column: pa.ChunkedArray, places: Any, count: int, shape: list[int]) -> Floats:
    # The extra last row takes the nodes that are not among the ids.
    array = np.full((count + 1, *shape), np.nan, np.float32)
    if not shape:
        array[places] = floats(column)
    elif column.null_count < len(column):
        vectors = column.combine_chunks()
        array[places[floats(vectors.is_valid()) > 0]] = floats(vectors.flatten()).reshape(-1, *shape)
    return array[:-1]
