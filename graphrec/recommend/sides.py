"""Chooses whether a question is about items or pages, and finds that side's recommender as it now stands."""

from graphrec.errors import NotBuiltError
from graphrec.models import METHODS
from graphrec.recommend.building import host_hint
from graphrec.recommend.question import Asker
from graphrec.recommend.recommender import Recommender
from graphrec.recommend.rules import Filters
from graphrec.store.builds import Build, current_builds
from graphrec.store.facts import Facts
from graphrec.store.schema import CATALOGUE_COUNTERS, FACT_COUNTERS, SIDES

_LOADS = {"Item": "ratings, events or items", "Page": "logs, pages or events"}
_MODEL_COUNTERS = tuple(f"{side}.Model" for side in SIDES)


def _builds(facts: Facts) -> dict[str, Build]:
    return facts.kept("builds", "", _MODEL_COUNTERS, lambda: current_builds(facts.store))


def recommender(facts: Facts, side: str) -> Recommender:
    def read() -> Recommender:
        name = facts.store.connection.name
        if build := _builds(facts).get(side):
            if build.name not in METHODS:
                raise NotBuiltError(
                    f"{name} was built with a model called {build.name!r}, which this program has not added. "
                    "Ask from the program that built it, or run build."
                )
            return Recommender(facts, build)
        if not facts.store.count(side):
            if side == "Item" and "Page" in _builds(facts):
                raise NotBuiltError(
                    f"{name} holds no items, but it has pages. Ask with page= or session= (--page, --session)."
                )
            raise NotBuiltError(
                f"{name} holds no {side.lower()}s. Load {_LOADS[side]}, then build.{host_hint(facts.store)}"
            )
        raise NotBuiltError(f"{name} has no model for its {side.lower()}s yet. Run build first.")

    return facts.kept("recommender", side, _counters(side, _builds(facts).get(side)), read)


def _counters(side: str, build: Build | None) -> tuple[str, ...]:
    """A model that walks the stored sessions must see new ones. The others answer from their weights."""
    method = METHODS.get(build.name) if build else None
    counters = FACT_COUNTERS if method and method.in_sessions else CATALOGUE_COUNTERS
    return *counters[side], f"{side}.Model"


def side_for(facts: Facts, asker: Asker) -> str:
    """The side that knows the latest id in the question. Otherwise pages for a session alone, or else items."""
    if len(builds := _builds(facts)) == 1:
        return next(iter(builds))
    sides = SIDES[::-1] if asker.user is None and asker.history is None and asker.basket is None else SIDES
    if not builds:
        return next((side for side in sides if facts.store.count(side)), sides[0])
    for given in reversed(
        [*(item for item, _ in asker.history or ()), *(asker.session or ()), *(asker.basket or ())]
    ):
        for side in sides:
            if Filters.of(facts, side).identify(given) in facts.catalogue(side).place:
                return side
    return sides[0]
