"""Fits models to the stored facts, and stores what they learned."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from graphrec import models
from graphrec.data.dataset import Dataset
from graphrec.data.events import Event
from graphrec.data.target import Target
from graphrec.data.weights import Weights
from graphrec.errors import NotBuiltError
from graphrec.models.contract import Method, Model, check_settings
from graphrec.recommend.arrivals import WAITED, arrivals
from graphrec.recommend.mismatches import mismatches
from graphrec.recommend.rules import Filters
from graphrec.recommend.trending import trend
from graphrec.recommend.view_weights import refresh_view_weights
from graphrec.store.builds import Build, current_builds, write_build
from graphrec.store.facts import Facts
from graphrec.store.schema import SESSION_EVENTS
from graphrec.store.standing import tallied, told
from graphrec.store.store import Store
from graphrec.store.summary import counters, side_counts

_POPULARITY = {"Item": "popularity", "Page": "page_views"}
"""The property that counts an entry's target events, for people's own queries."""


@dataclass(frozen=True)
class BuildReport:
    model: str
    counts: dict[str, int]
    """How many items, ratings, events, pages and sessions it learned from, and how many edges it stored."""
    seconds: float
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {what}" for what, count in self.counts.items())
        return "\n  ".join([f"Built {self.model} in {self.seconds:.1f} s: {counts}", *self.notes])


def build(facts: Facts, typed: str, target: Sequence[str] | None, given: Mapping[str, Any]) -> BuildReport:
    """With no `target`, the last one that was named holds."""
    store, began = facts.store, time.perf_counter()
    name = models.chosen(typed, [name for name, method in models.METHODS.items() if method.sides], "to build")
    method = models.METHODS[name]
    sides = _sides(facts, name, method)
    check_settings(
        given, [each for kind in _parts(method, name).values() for each in method.setting_names(kind)]
    )
    for kind in _parts(method, name).values():
        method.settings(kind, given)
    if target:
        Target.check(target, [facts.people(side).rows for side in sides])
    counts = {"edges": 0}
    for side in sides:
        with store.writing(f"build for {side.lower()}s"):
            store.update(target=store.state.target if target is None else list(target))
            own, learned = _build_side(facts, side, name, given)
        facts.learned(side).update(learned)
        counts = {
            what: own.get(what, 0) + counts.get(what, 0) for what in sorted(counts | own, key=_PLACES.index)
        }
    notes = _why_no_pages(facts) if "Page" in sides else ()
    if notes:
        logging.getLogger("graphrec").warning("No page can be recommended. The build's report says why.")
    if "Item" in sides:
        items = facts.catalogue("Item")
        taken = np.flatnonzero(items.mask(facts.people("Item").rows.items)).tolist()
        notes += (*mismatches(store, {items.ids[item] for item in taken}),)
    return BuildReport(name, counts, time.perf_counter() - began, notes)


def _why_no_pages(facts: Facts) -> tuple[str, ...]:
    if Filters.of(facts, "Page").ruled.allowed.any():
        return ()
    if facts.catalogue("Page").offered.any():
        return ("No page can be recommended: the stored rules allow none.",)
    remedy = (
        "Load the site's HTML or sitemap, load more logs, or move pages with the rule `pages` (rules --page)."
    )
    return "No page can be recommended.", *told(tallied(facts.standings())), remedy


def last_builds(store: Store) -> list[tuple[str, dict[str, Any]]]:
    """The models and the settings that, built in turn, make each side's build again."""
    builds = sorted(current_builds(store).values(), key=lambda build: build.time)
    asked = {build.name: build.facts.get("given", {}) for build in builds}
    return list(asked.items()) or [("default", {})]


_PLACES = ["items", "ratings", "pages", "sessions", "events", "edges"]


def _sides(facts: Facts, name: str, method: Method) -> list[str]:
    store = facts.store
    sides = [side for side in method.sides if store.count(side)]
    if method.in_sessions:
        sides = [side for side in sides if side == "Page" or store.count(SESSION_EVENTS[side])][:1]
    if not sides:
        needs = "logs, pages or sessions of events" if method.in_sessions else "ratings, events, items"
        needs += ", logs or pages" * (not method.in_sessions and "Page" in method.sides)
        needs += " (the logs so far had no person's page view: a load's report says why)" * bool(
            store.state.key
        )
        raise NotBuiltError(
            f"{store.connection.name} holds nothing for the {name} model. Load {needs} first.{host_hint(store)}"
        )
    return sides


def host_hint(store: Store) -> str:
    """For someone who expects graphrec to find the data that is already in their database."""
    if not (labels := store.host_labels()):
        return ""
    return (
        f" It has your own nodes ({', '.join(labels[:8])}), which graphrec reads through a query, as in: graphrec load "
        "events --query 'MATCH (u:Customer)-[:BOUGHT]->(p:Product) RETURN u.id AS user, p.id AS item'"
    )


def _parts(method: Method, name: str) -> dict[str, type[Model]]:
    """The models to fit, by the name that their settings are stored under."""
    return {kind.name or name: kind for kind in (method.predictor, method.ranker) if kind}


def tuned_name(kind: type[Model], name: str, side: str) -> str:
    """What `tune` stores a model's settings under. The ranker is tuned for items and for pages apart."""
    return f"{side.lower()} ranker" if kind.name == "ranker" else kind.name or name


def _build_side(
    facts: Facts, side: str, name: str, given: Mapping[str, Any]
) -> tuple[dict[str, int], dict[str, Weights]]:
    """Answers with its counts, and with what each model learned."""
    store, method, people = facts.store, models.METHODS[name], facts.people(side)
    data = Dataset.of(facts.catalogue(side), people.rows, Target.of(people.rows, store.state.target))
    weights, used, learned = Weights(), {}, {}
    if len(data.catalogue):
        taken = np.bincount(people.rows.items, data.target.hit_by(people.rows), len(data.catalogue))
        (votes, since), (newness, waited) = trend(data), arrivals(store, data, taken, _POPULARITY[side])
        numbers = {} if np.isnan(since) else {"trend_since": np.array(since)}
        weights = Weights(numbers, {_POPULARITY[side]: taken, "trend": votes})
        if newness.any():
            data, weights = replace(data, newness=newness), weights | Weights(nodes={WAITED: waited})
    for part, kind in _parts(method, name).items():
        if kind is method.ranker or not np.isnan(data.target.scale[0]):
            settings = method.settings(
                kind, store.state.tuned.get(tuned_name(kind, name, side), {}) | dict(given)
            )
            used[part] = asdict(settings)
            if len(data.catalogue):
                weights = (fitted := kind.fit(data, settings)) | weights
                learned[part] = fitted.as_stored()
    counts = side_counts(facts, side)
    about = {"counts": counts, "changes": counters(store, side), "target": asdict(data.target)}
    about["given"] = {name: value for own in used.values() for name, value in own.items() if name in given}
    write_build(store, Build(side, name, used, about, time.time()), weights, data.catalogue, people.sessions)
    latest = {side: float(np.nanmax(people.rows.times))} if not np.isnan(people.rows.times).all() else {}
    store.update(latest={other: when for other, when in store.state.latest.items() if other != side} | latest)
    if side == "Page":
        refresh_view_weights(store, data, people)
    edges = [*weights.edges.values(), *filter(None, [weights.session_edges])]
    return counts | {"edges": sum(len(each.sources) for each in edges)}, learned


def stored_target(build: Build) -> Target:
    """What the build aimed at. Format 1 knew only ratings on items and views of pages, and aimed at all."""
    if stored := build.facts.get("target"):
        names = {int(code): name for code, name in stored["names"].items()}
        return Target(
            tuple(stored["events"]), stored["main"], tuple(stored["scale"]), stored["good_rating"], names
        )
    scale = tuple(build.numbers.get("scale", [np.nan] * 3))
    main = Event.VIEW if build.id == "Page" else Event.CHOOSE if np.isnan(scale[0]) else Event.RATE
    return Target(tuple(Event)[: Event.DISLIKE], main, scale, min(np.floor(scale[1]) + 1, scale[2]), {})
