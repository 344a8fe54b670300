"""The default next-page model: a learned blend of the graph's edges."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from graphrec.compute.blocks import map_blocks
from graphrec.data.arrays import Contribution, Edges, Floats, Ints, Mask, Ranking, Weights, distinct, largest
from graphrec.errors import InputError
from graphrec.models.two_layer.page_layer import page_edges, with_new_pages
from graphrec.web.data import Sessions, Site
from graphrec.web.evidence import COLUMNS, MEMORY, Walker
from graphrec.web.rows import Rows, stacked
from graphrec.web.scorer import Scorer
from graphrec.web.signals import INPUTS, Signals, signals
from graphrec.web.training import Examples, train
from graphrec.web.usage import learn_usage, nearby

_SIMILAR_PAGES = 40
_QUESTIONS = 50_000
_SLICES = 6
_SLICE = 0.12
"""The scorer learns from up to this many next views, in up to so many slices, each this share of them."""
_BLOCK = 1024
_KINDS = sorted({input.kind for input in INPUTS})
_KIND_OF = np.array([_KINDS.index(input.kind) for input in INPUTS])


@dataclass(frozen=True)
class BlendSettings:
    """The switches show what each ingredient adds. Changing any setting needs a new build."""

    candidates: int = 64
    """How many pages are scored for a visit, unless a longer list is asked for."""
    hierarchy: bool = True
    text: bool = True
    links: bool = True
    time: bool = True
    """Whether recent sessions count for more."""

    def __post_init__(self) -> None:
        if not isinstance(self.candidates, Integral) or not 10 <= self.candidates <= 200:
            raise InputError(f"candidates must be a whole number from 10 to 200, not {self.candidates!r}.")
        for name in ("hierarchy", "text", "links", "time"):
            if not isinstance(value := getattr(self, name), bool):
                raise InputError(f"{name} must be true or false, not {value!r}.")

    def visible(self, site: Site) -> Site:
        """The site without the ingredients that are switched off."""
        return Site(
            site.texts if self.text else [""] * len(site),
            site.places if self.hierarchy else [()] * len(site),
            site.links if self.links else Edges(site.links.sources[:0], site.links.targets[:0]),
            site.sizes,
        )


def fit(sessions: Sessions, site: Site, settings: BlendSettings) -> Weights:
    """Learn the scorer on late sessions from the graph as it was before them, then build the whole graph."""
    site = settings.visible(site)
    # Links have inputs of their own, so no path is too long for two pages to count as similar.
    similar = page_edges(site, _SIMILAR_PAGES, link_limit=None)

    def built(known: Sessions) -> Weights:
        usage = learn_usage(known, len(site))
        return replace(usage, edges=usage.edges | {"SIMILAR_TO": similar})

    parts: list[Examples] = []
    for first, rows in _slices(sessions):
        past = sessions.of(np.arange(first))
        graph = signals(built(past), past, _as_of(site, past), settings.time)
        shared = graph, sessions, rows, settings.candidates
        parts += map_blocks(_examples, len(rows), _BLOCK, *shared, label="Next-page examples")
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    parts.clear()
    numbers = {f"page_{name}": part.astype(np.float64) for name, part in train(examples)._asdict().items()}
    return replace(built(sessions), numbers=numbers)


def _slices(sessions: Sessions) -> list[tuple[int, Ints]]:
    """Slices of whole sessions, oldest first: the first session of each, and the views to predict in it."""
    owners = sessions.sessions
    steps = np.arange(len(owners)) - sessions.starts[owners]
    rows = np.flatnonzero((steps > 0) & (steps < MEMORY))
    size = max(int(_SLICE * len(rows)), 1)
    cuts = len(rows) - np.minimum(size * np.arange(1, _SLICES + 1), _QUESTIONS)
    firsts = np.unique(owners[rows[cuts[cuts >= 0]]]) if len(rows) else np.zeros(1, np.int32)
    return list(zip(firsts.tolist(), np.split(rows, np.searchsorted(owners[rows], firsts))[1:], strict=True))


def _as_of(site: Site, past: Sessions) -> Site:
    """The site without the links that only later sessions' referrers revealed: they give the answer away."""
    sources, targets = site.links.sources, site.links.targets
    referred = site.links.properties.get("referred", np.zeros(0)) > 0
    if not referred.any():
        return site
    keep = ~referred | (nearby(past, len(site)).at(sources, targets) > 0)
    return replace(site, links=Edges(sources[keep], targets[keep]))


def _examples(start: int, stop: int, graph: Signals, sessions: Sessions, rows: Ints, count: int) -> Examples:
    rows = rows[start:stop]
    walker, allowed = Walker(graph), np.ones(len(graph.traits), bool)
    tables = np.zeros((len(rows), count, COLUMNS), np.float16)
    candidates = np.full((len(rows), count), -1)
    firsts = sessions.starts[np.searchsorted(sessions.starts, rows, "right") - 1]
    for at, (first, row) in enumerate(zip(firsts, rows, strict=True)):
        pages, table = walker.tabulate(sessions.pages[first:row], allowed, True, count)
        candidates[at, : len(pages)], tables[at, : len(pages)] = pages, table
    hits, answers = np.nonzero(candidates == sessions.pages[rows, None])
    return Examples(tables[hits], (candidates[hits] >= 0).sum(axis=1), answers)


class Blend:
    """Scores are logits: a page that scores 1 more than another is e times as likely to come next."""

    def __init__(self, weights: Weights, sessions: Sessions, site: Site, settings: BlendSettings) -> None:
        site, new = settings.visible(site), np.isnan(weights.nodes["page_views"])
        similar = with_new_pages(weights.edges["SIMILAR_TO"], site, new, _SIMILAR_PAGES)
        weights = replace(weights, edges=weights.edges | {"SIMILAR_TO": similar})
        self._signals = signals(weights, sessions, site, settings.time)
        self._scorer = Scorer(
            *(np.array(weights.numbers[f"page_{name}"], np.float32) for name in Scorer._fields)
        )
        self._neighbours = similar, weights.edges["VISITED_WITH"]
        self._candidates = settings.candidates
        self._idle: list[Walker] = []

    def rank(self, visits: Sessions, allowed: Mask, n: int, repeats: bool) -> Ranking:
        count = len(visits)
        if count > _BLOCK:
            return stacked(map_blocks(_rank_block, count, _BLOCK, self, visits, allowed, n, repeats))
        picks, scores = np.empty((count, n), np.int32), np.empty((count, n), np.float32)
        starts, wanted = visits.starts.tolist(), max(self._candidates, 2 * n)
        walker = self._walker()
        for at in range(count):
            pages, table = walker.tabulate(
                visits.pages[starts[at] : starts[at + 1]], allowed, repeats, wanted
            )
            self._scorer.rank(pages, table, picks[at], scores[at])
        self._idle.append(walker)
        return Ranking(picks, scores)

    def explain(self, visit: Sessions, pages: Ints, most: int) -> list[list[Contribution]]:
        walker = self._walker()
        rows, sources, shares = walker.trace(visit.pages, pages)
        self._idle.append(walker)
        places, inputs, vias = sources.T
        seen = distinct(vias + 1)
        cells = (places * len(_KINDS) + _KIND_OF[inputs]) * len(seen) + np.searchsorted(seen, vias + 1)
        amounts = self._scorer.terms(rows)[places, inputs] * shares
        table = np.bincount(cells, amounts, len(pages) * len(_KINDS) * len(seen)).reshape(len(pages), -1)
        top = largest(table, most)
        columns = top // len(seen), table[np.arange(len(pages))[:, None], top], seen[top % len(seen)] - 1
        return [
            [
                Contribution(_KINDS[kind], amount, via)
                for kind, amount, via in zip(*own, strict=True)
                if amount
            ]
            for own in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def similar(self, page: int) -> tuple[Ints, Floats]:
        """Pages like this one, in no order: the mean of page similarity and of being visited together."""
        alike, together = (_row(edges, page, len(self._signals.traits)) for edges in self._neighbours)
        both = alike.plus(together.over(together.values.max(initial=0, keepdims=True)))
        return both.columns, both.values / 2

    def _walker(self) -> Walker:
        """One that no other thread is using. The caller puts it back."""
        try:
            return self._idle.pop()
        except IndexError:
            return Walker(self._signals)


def _rank_block(
    start: int, stop: int, model: Blend, visits: Sessions, allowed: Mask, n: int, repeats: bool
) -> Ranking:
    return model.rank(visits.of(np.arange(start, stop)), allowed, n, repeats)


def _row(edges: Edges, page: int, count: int) -> Rows:
    own = slice(*np.searchsorted(edges.sources, np.array([page, page + 1], np.int32)))
    weights = edges.properties.get("weight", np.zeros(0))[own]
    return Rows.of(edges.sources[own] - page, edges.targets[own], weights, 1, count)
