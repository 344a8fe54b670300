"""Fits models to the stored facts, and stores what they learned."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from graphrec.data.arrays import Weights
from graphrec.errors import InputError, NotBuiltError
from graphrec.models import JOINT, METHODS, Method, check_settings
from graphrec.ratings.scale import rating_scale
from graphrec.store.builds import Build, write_build
from graphrec.store.connection import query
from graphrec.store.facts import DEPENDS_ON, Facts
from graphrec.store.ids import Ids
from graphrec.store.store import batches

_TASKS = {"Item": ("ratings", "ranking"), "Page": ("sessions",)}


@dataclass(frozen=True)
class BuildReport:
    model: str
    counts: dict[str, int]
    """How many items, ratings, pages and sessions it learned from, and how many edges it stored."""
    seconds: float

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {what}" for what, count in self.counts.items())
        return f"Built {self.model} in {self.seconds:.1f} s: {counts}"


def build(facts: Facts, model: str, given: Mapping[str, Any]) -> BuildReport:
    store, began = facts.store, time.perf_counter()
    if model not in (names := {name: None for task in METHODS.values() for name in task}):
        raise InputError(f"There is no model called {model!r} to build. Choose from {', '.join(names)}.")
    wanted = {
        side: [METHODS[t][model] for t in tasks if model in METHODS[t]] for side, tasks in _TASKS.items()
    }
    wanted = {side: list(dict.fromkeys(methods)) for side, methods in wanted.items() if methods}
    sides = {side: methods for side, methods in wanted.items() if store.count(side)}
    if not sides:
        needs = " or ".join(
            {"Item": "ratings, items", "Page": "logs, pages, events"}[side] for side in wanted
        )
        raise NotBuiltError(
            f"{store.connection.name} holds nothing for the {model} model. Load {needs} first."
        )
    check_settings(given, [method for methods in sides.values() for method in methods])
    for methods in sides.values():
        for method in methods:
            method.settings(given)
    counts = {"edges": 0}
    for side, methods in sides.items():
        with store.writing(f"build for {side.lower()}s"):
            settings = {m: m.settings(store.state.tuned.get(m.name, {}) | dict(given)) for m in methods}
            weights, learned_from = (
                _fit_items(facts, settings) if side == "Item" else _fit_pages(facts, settings)
            )
            about = learned_from | {"changes": store.state.stamp(*DEPENDS_ON[side])}
            record = Build(side, model, {m.name: asdict(s) for m, s in settings.items()}, about, time.time())
            if side == "Item":
                write_build(store, record, weights, facts.items, Ids(()))
            else:
                write_build(store, record, weights, facts.pages, facts.traffic.ids)
                _refresh_view_weights(facts)
        edges = [*weights.edges.values(), *filter(None, [weights.session_edges])]
        counts = (
            learned_from["counts"] | counts | {"edges": counts["edges"] + sum(len(e.sources) for e in edges)}
        )
    return BuildReport(model, counts, time.perf_counter() - began)


def _fit_items(facts: Facts, settings: dict[Method, Any]) -> tuple[Weights, dict[str, Any]]:
    _, histories, _ = facts.ratings
    scale = rating_scale(histories.ratings)
    has_ratings = not np.isnan(scale[0])
    popularity = np.bincount(histories.items, minlength=len(facts.items)).astype(np.float32)
    weights = Weights(numbers={"scale": scale}, nodes={"popularity": popularity})
    for method, own in settings.items():
        if has_ratings or method is not JOINT:
            part = method.fit(histories, facts.structure, own)
            kinds = ("numbers", "nodes", "features", "edges")
            weights = replace(
                weights, **{kind: getattr(weights, kind) | getattr(part, kind) for kind in kinds}
            )
    return weights, {"counts": {"items": len(facts.items), "ratings": len(histories.items)}}


def _fit_pages(facts: Facts, settings: dict[Method, Any]) -> tuple[Weights, dict[str, Any]]:
    [(method, own)] = settings.items()
    traffic = facts.traffic
    weights = method.fit(traffic.sessions, traffic.site(), own) if len(facts.pages) else Weights()
    return weights, {"counts": {"pages": len(facts.pages), "sessions": len(traffic.sessions)}}


def _refresh_view_weights(facts: Facts) -> None:
    """Bring links and page sizes, which a load cannot know, into the weights between the two layers.

    Models work the same weights out from their arrays, so no query waits on this or sees it half done.
    """
    from graphrec.models.two_layer.page_weights import view_weights

    traffic, site = facts.traffic, facts.traffic.site()
    pages, sessions = traffic.sessions.pages, traffic.sessions.sessions
    in_degrees = np.bincount(site.links.targets, minlength=len(site))
    weights = view_weights(traffic.sessions, site.sizes[pages], in_degrees[pages])
    stale = np.unique(sessions[~np.isclose(weights, traffic.weights)])
    for part in batches(len(stale)):
        changes = []
        for session in stale[part].tolist():
            rows = slice(*traffic.sessions.starts[session : session + 2])
            # A step that is a private page's has no weight here, and keeps the one that it has.
            by_step: list[float | None] = [None] * (int(traffic.steps[rows][-1]) + 1)
            for step, weight in zip(traffic.steps[rows].tolist(), weights[rows].tolist(), strict=True):
                by_step[int(step)] = weight
            changes.append({"session": traffic.ids.ids[session], "weights": by_step})
        facts.store.connection.write([(query("view_weights_update"), {"changes": changes})])
    traffic.weights[:] = weights
