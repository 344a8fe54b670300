"""What the two sides of the graph, items and pages, do alike when they answer."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from graphrec.compute.kernels import empty_lists
from graphrec.data.arrays import Contribution, Floats, Ints, Mask, Ranking, Weights, best
from graphrec.data.ids import as_id
from graphrec.errors import Superseded
from graphrec.models import Method
from graphrec.recommend.fallback import MODEL, POPULARITY, Evidence, Fallback
from graphrec.recommend.question import Wanted, several
from graphrec.recommend.results import Reasons, Recommendation, Recommendations
from graphrec.store.builds import Build, current_builds, read_weights
from graphrec.store.catalogue import Catalogue
from graphrec.store.facts import Facts

_EXPLAINED_AT_ONCE = 50


class Side:
    def __init__(self, facts: Facts, build: Build, entries: Catalogue) -> None:
        self.facts, self.build, self.entries = facts, build, entries
        self._everything = np.ones(len(entries), bool)
        self.source_names = build.name, "fallback:category", "fallback:popularity"

    def identify(self, given: Any) -> str:
        return as_id(given)

    def places(self, given: Any, name: str) -> Ints:
        """The indexes of those of these ids that are known."""
        places = self.entries.of(map(self.identify, several(given, name)))
        return places[places >= 0]

    def weights(self, prefix: str, edges: tuple[str, ...] = (), leaving: Ints | None = None) -> Weights:
        store = self.facts.store
        weights = read_weights(store, self.build, self.entries, prefix, edges, leaving)
        if store.connection.shared and current_builds(store).get(self.build.id) != self.build:
            raise Superseded("The build kept being replaced while it was read. Try again.")
        return weights

    def settings(self, method: Method) -> Any:
        return method.settings(self.build.settings[method.name])

    def counts(self) -> Floats:
        """How often each entry was taken or viewed."""
        raise NotImplementedError

    @cached_property
    def fallback(self) -> Fallback:
        return Fallback(self.counts(), self.entries.memberships)

    def allowed(self, wanted: Wanted) -> Mask:
        allowed = self._everything
        if wanted.category is not None:
            allowed = self.entries.in_categories(map(str, several(wanted.category, "category")))
        for name, listed in (("allow", wanted.allow), ("deny", wanted.deny)):
            if listed is not None:
                named = np.bincount(self.places(listed, name), minlength=len(allowed)) > 0
                allowed = allowed & (named if name == "allow" else ~named)
        return allowed

    def ranked(
        self, rank: Callable[[Mask, int], Ranking], evidence: Evidence, allowed: Mask, n: int, repeats: bool
    ) -> tuple[Ranking, Ints]:
        """The model's lists, filled by the fallback, and where each pick came from."""
        n = min(int(n), len(allowed))
        ranking = rank(allowed, n) if n else Ranking(*empty_lists(len(evidence.starts) - 1, 0))
        return ranking, self.fallback.fill(ranking, evidence, allowed, repeats)

    def neighbours(
        self, edges: Callable[[int], tuple[Ints, Floats]], known: Ints, wanted: Wanted
    ) -> tuple[Ranking, Ints]:
        """The entries most like the one in `known`; with none there, the fallback's."""

        def rank(allowed: Mask, n: int) -> Ranking:
            picks, scores = empty_lists(1, n)
            for entry in known.tolist():
                weights = np.zeros(len(allowed), np.float32)
                np.put(weights, *edges(entry))
                weights[entry] = 0
                top = best(weights, np.flatnonzero(allowed & (weights > 0)), n)
                picks[0, : len(top)], scores[0, : len(top)] = top, weights[top]
            return Ranking(picks, scores)

        ranking, sources = self.ranked(rank, liked(known), self.allowed(wanted), wanted.n, repeats=False)
        if len(known):
            # Being popular does not make an entry similar.
            ranking.picks[sources == POPULARITY] = -1
        return ranking, sources

    def results(
        self,
        ranking: Ranking,
        sources: Ints,
        evidence: Evidence,
        explain: Callable[[Ints], Iterable[list[Contribution]]],
        words: Callable[[int, list[Contribution]], Reasons],
    ) -> Recommendations:
        """One query's list. Reasons are worked out when they are read, which may be after the graph is closed."""
        entries, _ = self.entries, self.entries.features
        picks, origins = ranking.picks[0].tolist(), sources[0].tolist()
        terms: dict[int, list[Contribution]] = {}

        def why(place: int) -> Reasons:
            if origins[place] != MODEL:
                terms[place] = self.fallback.explain(evidence.entries, evidence.likings(), picks[place])
            elif place not in terms:
                some = [
                    k
                    for k in range(place, min(place + _EXPLAINED_AT_ONCE, len(picks)))
                    if origins[k] == MODEL and picks[k] >= 0
                ]
                terms.update(zip(some, explain(ranking.picks[0, some]), strict=True))
            return words(picks[place], terms[place])

        return Recommendations(
            Recommendation(
                entries.ids[k], entries.titles[k], score, self.source_names[source], partial(why, place)
            )
            for place, (k, score, source) in enumerate(
                zip(picks, ranking.scores[0].tolist(), origins, strict=True)
            )
            if k >= 0
        )


def liked(entries: Ints) -> Evidence:
    """One query that holds these entries, all liked."""
    return Evidence(np.array([0, len(entries)]), entries, partial(np.ones, len(entries)))
