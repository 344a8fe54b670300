"""Writes every user's list and every item's neighbours as edges among the host's own nodes."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from graphrec.compute.progress import track
from graphrec.data.ids import as_id
from graphrec.errors import InputError
from graphrec.recommend.batches import Batch
from graphrec.recommend.question import Wanted, condition_texts, several
from graphrec.recommend.recommender import Recommender
from graphrec.store.published import (
    PUBLISHED,
    TYPES,
    HostNodes,
    Listed,
    Node,
    replace_lists,
    sweep,
    type_in_use,
)
from graphrec.store.store import Store

_EDGES_PER_WRITE = 1000
"""A transaction locks the host's nodes that it links, so it is kept short. It also fits the smallest server."""
_PROPERTIES = ("rank", "score", "reasons", "source")


@dataclass(frozen=True)
class PublishReport:
    edges: dict[str, int]
    """How many were written, by type."""
    notes: tuple[str, ...]

    def __str__(self) -> str:
        counts = " and ".join(f"{count:,} {type}" for type, count in self.edges.items())
        return "\n  ".join([f"Published {counts} edges.", *self.notes])


def remembered(given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `publish` as plain values, which `sync` uses again."""
    plain = {name: value for name, value in given.items() if value is not None}
    for name in plain.keys() & {"category", "allow", "deny"}:
        plain[name] = list(map(as_id, several(plain[name], name)))
    plain["where"] = condition_texts(plain.get("where"))
    ends = {of: str(HostNodes.parse(plain.pop(of))) for of in TYPES if of in plain}
    if "items" not in ends:
        raise InputError("Name your items' label and key, as in items='Product.productID' (--items).")
    wanted = Wanted.of(**{"n": 10} | plain)
    return plain | ends | {"n": wanted.n, "per_category": wanted.per_category, "repeats": wanted.repeats}


def publish(side: Recommender, arguments: Mapping[str, Any]) -> PublishReport:
    store, options = side.facts.store, {name: value for name, value in arguments.items() if name not in TYPES}
    ends = {of: HostNodes.parse(arguments[of]) for of in TYPES if of in arguments}
    ours = {
        of: side.catalogue.ids if of == "items" else side.facts.people(side.side).users.ids for of in ends
    }
    nodes = {of: _matched(store, ends[of], ours[of], of) for of in ends}
    wanted, present = Wanted.of(**options), side.catalogue.mask(side.catalogue.of(nodes["items"]))
    batches = {"items": Batch.for_items(side, list(nodes["items"]), False, wanted._replace(repeats=False))}
    if "users" in ends:
        batches = {"users": Batch.for_users(side, list(nodes["users"]), np.nan, wanted)} | batches

    if not (batches["items"].selection.scope.allowed & present).any():
        causes = [
            f" For each item, {cause}."
            for cause, barred in side.filters.bars.items()
            if barred[present].all()
        ]
        raise InputError(
            f"The rules and filters allow no item, so the last published edges were kept.{''.join(causes)} See `rules`."
        )
    before = store.state.published
    types = {of: type_in_use(store, TYPES[of], of in before) for of in ends}
    if any(before.get(of) != arguments.get(of) for of in TYPES):
        # Edges among other nodes could no longer be found for `forget`.
        sweep(store)
    store.touch(PUBLISHED)
    store.update(published=dict(arguments))
    stamp, edges = time.time_ns() // 1_000_000, dict.fromkeys(types.values(), 0)
    for of, batch in batches.items():
        tables = batch.within(present).tables(True, _EDGES_PER_WRITE)
        for table in track(
            tables, f"Publishing {types[of]}", 1 + len(nodes[of]) * wanted.n // _EDGES_PER_WRITE
        ):
            lists: list[tuple[Node, Listed]] = [
                (
                    nodes[of][id],
                    [
                        (nodes["items"][row[batch.listed]], {name: row[name] for name in _PROPERTIES})
                        for row in rows
                    ],
                )
                for id, rows in groupby(table.to_pylist(), itemgetter(table.column_names[0]))
            ]
            replace_lists(store, TYPES[of], (ends[of], ends["items"]), lists, stamp)
            edges[types[of]] += len(table)
    sweep(store, kept=stamp)

    notes = [
        f"Your own edges use {TYPES[of]}, so these are {types[of]}." for of in ends if types[of] != TYPES[of]
    ]
    notes += ["No users were named, so their earlier lists were deleted."] * ("users" in before.keys() - ends)
    for of in ends:
        if absent := [id for id in ours[of] if id not in nodes[of]]:
            notes.append(
                f"{len(absent):,} {of}, such as {absent[0]!r}, match no {ends[of]} and were left out."
            )
    return PublishReport(edges, tuple(notes))


def _matched(store: Store, ends: HostNodes, ours: Collection[str], of: str) -> dict[str, Node]:
    """The host's node for each of our ids that has one. A mistake here must not wipe the last good lists."""
    if not (theirs := ends.by_id(store)):
        if properties := ends.properties(store):
            raise InputError(
                f"No {ends.label} has an id in {ends.key!r}. Their properties are: {', '.join(properties)}."
            )
        labels = ", ".join(store.host_labels()) or "none but graphrec's"
        raise InputError(f"No node has the label {ends.label!r}. The labels are: {labels}.")
    if not (matched := {id: theirs[id] for id in sorted(ours) if id in theirs}):
        loaded = f"ids such as {min(ours)!r}" if ours else "none"
        raise InputError(
            f"No {ends}, such as {min(theirs)!r}, is the id of one of the {of}: the loads gave {loaded}. "
            "Name the property that they returned."
        )
    if shared := next((id for id, own in matched.items() if len(own) > 1), None):
        raise InputError(
            f"{len(matched[shared])} nodes have the {ends} {shared!r}. Name a key that is unique."
        )
    return {id: node for id, [node] in matched.items()}
