"""Walks from a history's items to the candidates that are worth scoring."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphrec.compute.instructions import prefetch_rows
from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, load, padded, total
from graphrec.compute.selecting import largest
from graphrec.compute.sparse import Matrix, Rows, scaled, strongest
from graphrec.compute.tally import Tally, append, clear, collect, spread
from graphrec.data.arrays import Floats, Ints, Mask, Places, Real, spans
from graphrec.models.ranker.history import LONGEST, Moment, Sources
from graphrec.routes.signals import Focus, Walk

OWN_CANDIDATES = 80
"""The history's own items that are scored, besides the new ones."""
_OUTLOOKS = {
    (Focus.ALL, Focus.RARE, Focus.LOVED): 48,
    (Focus.PREVIOUS, Focus.RECENT, Focus.FADING, Focus.SITTING): 48,
    (Focus.LAST,): 512,
}
"""The rough sum treats each group of focuses as one, and follows this many edges. A last step has few items."""
_FAINTEST = 0.003
"""A weaker pull would bring no item among the candidates."""
_ONWARD_FROM, _ONWARD_EDGES = 32, 32
"""The second step follows this many edges from each of this many of the best candidates of the first."""
_TERMS, _HOLDERS = 100, 30
"""This many of a history's heaviest words and categories each propose this many of their holders."""
_TERMS_FOR_TAKEN = 32
"""The other terms propose only items that nobody has taken, which can be reached in no other way."""
_ALWAYS_POPULAR = 12
"""This many of the items that are popular lately are candidates for everyone."""
_FLOOR = np.float32(1e-12)
"""The promise of a candidate that nothing leads to."""
_ALL, _RECENT = int(Focus.ALL), int(Focus.RECENT)


class Network(NamedTuple):
    """The signals as a rough, fixed sum."""

    edges: Rows
    """Each item has a row for each outlook, and then for each walk that takes a second step."""
    outlooks: Floats
    """Outlooks by focuses: each row adds up to 1."""
    onward: Floats
    """The weights of the second steps."""
    terms: Rows
    """Each item has a row for each sparse signal."""
    term_promises: Floats
    """For each of those, its weight in the rough sum."""
    holders: Rows
    """Each term has two rows: the few taken items in which it weighs most, and the few untaken ones."""
    terms_for_taken: int
    popular: Places
    """All items, the most popular lately first."""

    @classmethod
    def of(cls, walks: Sequence[Walk], terms: Sequence[Matrix], promises: Floats, trend: Floats) -> Network:
        """`terms` all have the same columns."""
        nothing, edges = csr_array((len(trend), len(trend)), dtype=np.float32), []
        usual = np.array([[walk.usual.get(focus, 0) for focus in Focus] for walk in walks]).clip(0)
        usual, outlooks = usual.reshape(-1, len(Focus)), padded(len(_OUTLOOKS), len(Focus))
        for outlook, (focuses, reach) in zip(outlooks, _OUTLOOKS.items(), strict=True):
            own = usual[:, focuses]
            outlook[list(focuses)] = own.sum(axis=0) / (own.sum() or 1)
            parts = (
                each * walk.edges for each, walk in zip(own.sum(axis=1).tolist(), walks, strict=True) if each
            )
            edges.append(strongest(sum(parts, nothing), reach))
        every = sum(terms[1:], terms[0]) if terms else nothing[:, :0]
        holders = [
            strongest(scaled(every, standing).T.tocsr(), _HOLDERS)
            for standing in ((trend > 0) * (trend + 1) ** 0.1, 1.0 * (trend == 0))
        ]
        return cls(
            Rows.interleaved(
                [*edges, *(strongest(walk.edges, _ONWARD_EDGES) for walk in walks if walk.onward)]
            ),
            outlooks,
            np.array([walk.onward for walk in walks if walk.onward], np.float32),
            Rows.interleaved(terms),
            promises,
            Rows.interleaved(holders),
            _TERMS_FOR_TAKEN,
            np.argsort(-trend, kind="stable").astype(np.uint32),
        )

    @property
    def term_count(self) -> int:
        return len(self.holders.starts) // 2

    def by_content_alone(self) -> Network:
        """For taken items that stand in for untaken ones."""
        return self._replace(outlooks=0 * self.outlooks, terms_for_taken=_TERMS)

    def holding_terms_of(self, item: int) -> tuple[Ints, Floats]:
        """The items that its terms propose, with the rough sum for each."""
        signals = len(self.term_promises)
        own, starts = spans(self.terms.starts.view(np.int64), item * signals + np.arange(signals))
        weights = self.terms.values[own] * self.term_promises.repeat(np.diff(starts))
        held, starts = spans(
            self.holders.starts[::2].view(np.int64), self.terms.columns[own].astype(np.int64)
        )
        items, places = np.unique(self.holders.columns[held].astype(np.int32), return_inverse=True)
        return items, np.bincount(
            places, self.holders.values[held] * weights.repeat(np.diff(starts)), len(items)
        )


class Trail(NamedTuple):
    """Working arrays."""

    tally: Tally
    places: Places
    reached: Floats
    """What the rough sum brings to each source."""
    middles: Places
    """Where the second step starts."""
    shares: Floats
    terms: Places
    term_weights: Floats

    @classmethod
    def of(cls, network: Network, leaders: int, room: int) -> Trail:
        terms = int(np.diff(network.terms.starts).max(initial=0)) * len(network.term_promises)
        later = _ONWARD_FROM * _ONWARD_EDGES * len(network.onward) + 2 * _TERMS * _HOLDERS + _ALWAYS_POPULAR
        width = max(len(network.popular), network.term_count)
        return cls(
            Tally.empty(leaders * max(sum(_OUTLOOKS.values()), terms) + later, width),
            places=np.empty(max(room, _ONWARD_FROM, _TERMS), np.uint32),
            reached=padded(LONGEST),
            middles=np.empty(_ONWARD_FROM, np.uint32),
            shares=padded(_ONWARD_FROM),
            terms=np.empty(_TERMS, np.uint32),
            term_weights=padded(_TERMS),
        )


class Candidates(NamedTuple):
    """Room for those of one query. The new ones come first."""

    items: Places
    sources: Ints
    """The candidate's place among the sources if it is in the history, or else -1."""
    promises: Floats
    seconds: Floats

    @classmethod
    def empty(cls, network: Network, room: int) -> Candidates:
        seconds = np.zeros((room, len(network.onward)), np.float32)
        return cls(np.zeros(room, np.uint32), np.zeros(room, np.int32), padded(room), seconds)


@bare_kernel
def _best(trail: Trail, count: int, columns: Places, amounts: Floats) -> int:
    """Copy out as many of the tally's largest as `columns` has room for."""
    found = largest(trail.tally.amounts[:count], trail.tally.columns, len(columns), trail.places)
    for rank, place in enumerate(trail.places[:found]):
        columns[rank], amounts[rank] = trail.tally.columns[place], trail.tally.amounts[place]
    return found


@bare_kernel
def _without_sources(sources: Sources, moment: Moment, trail: Trail, count: int) -> int:
    spread(trail.tally, count)
    for source, item in enumerate(sources.items[: moment.sources]):
        trail.reached[source], trail.tally.sums[item] = trail.reached[source] + trail.tally.sums[item], 0
    return collect(trail.tally, count)


@bare_kernel
def first_step(network: Network, sources: Sources, moment: Moment, trail: Trail) -> tuple[int, int]:
    """Answers with how many new items it has put in the tally, and how many of them are middles."""
    outlooks, ways, count = len(network.outlooks), len(network.outlooks) + len(network.onward), 0
    prefetch_rows(network.edges, sources.leaders[: moment.leaders], ways, 0, outlooks - 1)
    for leader, item in enumerate(sources.leaders[: moment.leaders]):
        for outlook in range(outlooks):
            weight = total(
                load(sources.leading_pulls, leader * LANES) * load(network.outlooks, outlook * LANES)
            )
            if weight > _FAINTEST:
                count = append(network.edges, item * ways + outlook, weight, trail.tally, count)
    trail.reached[: moment.sources] = 0
    count = _without_sources(sources, moment, trail, count)
    middles, whole = _best(trail, count, trail.middles, trail.shares), _FLOOR
    prefetch_rows(network.edges, trail.middles[:middles], ways, outlooks, ways)
    for middle in range(middles):
        whole += trail.shares[middle]
    for middle in range(middles):
        trail.shares[middle] /= whole
    return count, middles


@bare_kernel
def _second_step(network: Network, trail: Trail, middles: int, way: int, weight: Real, count: int) -> int:
    outlooks, ways = len(network.outlooks), len(network.outlooks) + len(network.onward)
    for middle in range(middles):
        row = trail.middles[middle] * ways + outlooks + way
        count = append(network.edges, row, np.float32(weight * trail.shares[middle]), trail.tally, count)
    return count


@bare_kernel
def note_seconds(network: Network, trail: Trail, middles: int, found: Candidates, size: int) -> None:
    for way in range(len(network.onward)):
        count = _second_step(network, trail, middles, way, np.float32(1), 0)
        spread(trail.tally, count)
        for place in range(size):
            found.seconds[place, way] = trail.tally.sums[found.items[place]]
        clear(trail.tally, count)


@bare_kernel
def _heaviest_terms(network: Network, sources: Sources, moment: Moment, trail: Trail) -> int:
    signals, count = len(network.term_promises), 0
    for leader, item in enumerate(sources.leaders[: moment.leaders]):
        pull = sources.leading_pulls[leader, _ALL] + sources.leading_pulls[leader, _RECENT]
        for signal, promise in enumerate(network.term_promises):
            count = append(network.terms, item * signals + signal, pull * promise, trail.tally, count)
    spread(trail.tally, count)
    terms = _best(trail, collect(trail.tally, count), trail.terms, trail.term_weights)
    prefetch_rows(network.holders, trail.terms[:terms], 2, 0, 2)
    return terms


@bare_kernel
def _holders(network: Network, trail: Trail, terms: int, count: int) -> int:
    weights, holders = trail.term_weights[:terms], network.holders
    for place in trail.places[: largest(weights, trail.terms, network.terms_for_taken, trail.places)]:
        count = append(holders, trail.terms[place] * 2, weights[place], trail.tally, count)
    for term in range(terms):
        count = append(holders, trail.terms[term] * 2 + 1, weights[term], trail.tally, count)
    return count


@bare_kernel
def find(
    network: Network,
    sources: Sources,
    moment: Moment,
    allowed: Mask,
    wanted: int,
    marks: Ints,
    trail: Trail,
    out: Candidates,
) -> int:
    """Up to `wanted` new items, and some of the history's own. Answers with how many; with no history, none."""
    if not moment.sources:
        return 0
    (columns, amounts, sums), terms = trail.tally, _heaviest_terms(network, sources, moment, trail)
    count, middles = first_step(network, sources, moment, trail)
    count = _holders(network, trail, terms, count)
    for way, weight in enumerate(network.onward):
        count = _second_step(network, trail, middles, way, weight, count)
    popular, enough = network.popular, count + min(wanted, _ALWAYS_POPULAR)
    while len(popular) and count < enough:
        item, popular = popular[0], popular[1:]
        if allowed[item] and not marks[item]:
            columns[count], amounts[count], count = item, 100, count + 1
    count = _without_sources(sources, moment, trail, count)
    for place in range(count):
        amounts[place] *= np.float32(allowed[columns[place]] & (marks[columns[place]] == 0))
    size = 0
    for place in range(_best(trail, count, out.items[:wanted], out.promises)):
        if out.promises[place] > 0:
            out.items[size], out.promises[size], size = out.items[place], out.promises[place], size + 1
    # The popular also make up the number, so that a narrow filter is filled by the scorer too.
    if size < wanted:
        for item in out.items[:size]:
            sums[item] = 1
        for item in popular:
            if allowed[item] and not marks[item] and not sums[item]:
                out.items[size], out.promises[size], size = item, _FLOOR / (size + 1), size + 1
                if size == wanted:
                    break
        for item in out.items[:size]:
            sums[item] = 0
    out.sources[:size] = -1
    size = _with_own(sources, moment, allowed, max(OWN_CANDIDATES, wanted // 2), trail, out, size)
    note_seconds(network, trail, middles, out, size)
    return size


@bare_kernel
def _with_own(
    sources: Sources, moment: Moment, allowed: Mask, wanted: int, trail: Trail, out: Candidates, size: int
) -> int:
    merits, free = trail.reached[: moment.sources], 0
    for source, item in enumerate(sources.items[: moment.sources]):
        if sources.barred[source] or not allowed[item]:
            merits[source] = 0
        else:
            pull, free = sources.pulls[source, _ALL] + sources.pulls[source, _RECENT], free + 1
            merits[source] = (pull + 0.1 * merits[source] + _FLOOR) * np.exp(sources.own[source, 0])
    for place in trail.places[: largest(merits, sources.items, min(free, wanted), trail.places)]:
        out.items[size], out.promises[size], out.sources[size] = sources.items[place], merits[place], place
        size += 1
    return size
