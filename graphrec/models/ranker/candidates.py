"""Walks from a history's items to the candidates that are worth scoring."""

from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import largest, summing_kernel
from graphrec.compute.sparse import Rows
from graphrec.data.arrays import Floats, Ints, Mask, Real, Whole, taken
from graphrec.models.ranker.history import Sources
from graphrec.routes.signals import Focus

OWN_CANDIDATES = 80
"""The history's own items that are scored, besides the new ones."""
_ONWARD_FROM = 40
"""The second step starts from this many of the best candidates of the first."""
_TERMS = 100
"""This many of a history's heaviest words and categories propose their holders."""
_ALWAYS_POPULAR = 12
"""This many of the items that are popular lately are candidates for everyone."""
_FLOOR = np.float32(1e-12)
"""Added to every sum, so that a sum of zero means "not reached"."""
_ALL, _RECENT = int(Focus.ALL), int(Focus.RECENT)


class Network(NamedTuple):
    """The signals, laid out for kernels."""

    edges: Rows
    """Row `item * walks + walk`."""
    promises: Floats
    """Walks by focuses: the weights in the rough sum that picks candidates."""
    onward: Floats
    """For each walk, the weight of a second step."""
    terms: Rows
    """Items by the terms of all sparse signals."""
    term_signals: Ints
    term_promises: Floats
    """For each sparse signal, its weight in the rough sum."""
    holders: Rows
    """Terms by the few items in which each weighs most."""
    popular: Ints
    """All items, the most popular lately first."""


class Scratch(NamedTuple):
    """One thread's working arrays, all zeros between calls, so that no query pays for the catalogue's size."""

    marks: Ints
    sums: Floats
    seconds: Floats
    """Items by walks: what the second step brought."""
    touched: Ints
    values: Floats
    profile: Floats
    """Terms by focuses."""

    @classmethod
    def of(cls, network: Network) -> "Scratch":
        items, terms = len(network.popular), len(network.term_signals)
        return cls(
            np.zeros(items, np.int32),
            np.zeros(items, np.float32),
            np.zeros((items, np.count_nonzero(network.onward)), np.float32),
            np.empty(max(items, terms) + 1, np.uint32),
            np.empty(max(items, terms), np.float32),
            np.zeros((terms, len(Focus)), np.float32),
        )


class Candidates(NamedTuple):
    """Those of query q are `starts[q]:starts[q + 1]`."""

    starts: Ints
    items: Ints
    sources: Ints
    """The candidate's place among the sources if it is in the history, or else -1."""
    promises: Floats
    seconds: Floats


def find(network: Network, sources: Sources, allowed: Mask, count: int, scratch: Scratch) -> Candidates:
    """Up to `count` new items for each history, and some of its own. A history with no item gets none."""
    own = max(OWN_CANDIDATES, count // 2)
    room = (len(sources.starts) - 1) * min(count + own, len(allowed))
    found = Candidates(
        np.zeros_like(sources.starts),
        np.empty(room, np.uint32),
        np.full(room, -1, np.int32),
        np.empty(room, np.float32),
        np.empty((room, scratch.seconds.shape[1]), np.float32),
    )
    _find(network, sources, allowed, count, own, scratch, found)
    return taken(found, slice(found.starts[-1]), starts=found.starts)


@summing_kernel
def _find(
    network: Network,
    sources: Sources,
    allowed: Mask,
    wanted: int,
    own_wanted: int,
    scratch: Scratch,
    out: Candidates,
) -> None:
    marks, sums, seconds, touched, values, profile = scratch
    edges, walks = network.edges, len(network.onward)

    def spread(rows: Rows, row: Whole, weight: Real, count: int) -> int:
        for edge in range(rows.starts[row], rows.starts[row + 1]):
            touched[count] = item = rows.columns[edge]
            count += sums[item] == 0
            sums[item] += np.float32(weight) * rows.values[edge] + _FLOOR
        return count

    size = 0
    for query in range(len(sources.starts) - 1):
        first, end = sources.starts[query], sources.starts[query + 1]
        count = 0
        for source in range(first, end):
            item, pull = sources.items[source], sources.pulls[source, _ALL] + sources.pulls[source, _RECENT]
            marks[item] = 1
            for entry in range(network.terms.starts[item], network.terms.starts[item + 1]):
                touched[count] = term = network.terms.columns[entry]
                count += profile[term, 0] == 0
                profile[term, 0] += pull * network.terms.values[entry] + _FLOOR
        for place in range(count):
            term = touched[place]
            values[place] = profile[term, 0] * network.term_promises[network.term_signals[term]]
            profile[term, 0] = 0
        heaviest = largest(values, touched, count, _TERMS)
        terms, term_weights = touched[heaviest], values[heaviest]

        count = 0
        for source in range(first, end):
            for walk in range(walks):
                weight = np.float32(0)
                for focus in range(network.promises.shape[1]):
                    weight += sources.pulls[source, focus] * network.promises[walk, focus]
                if weight > 0:
                    count = spread(edges, np.int64(sources.items[source]) * walks + walk, weight, count)
        for place in range(count):
            values[place] = sums[touched[place]] * (marks[touched[place]] == 0)
        best = largest(values, touched, count, _ONWARD_FROM)
        middles, shares = touched[best], values[best] / (values[best].sum() + _FLOOR)
        for column, onward in enumerate(np.flatnonzero(network.onward)):
            for place in range(len(middles)):
                row = np.int64(middles[place]) * walks + onward
                count = spread(edges, row, shares[place] * network.onward[onward], count)
                for edge in range(edges.starts[row], edges.starts[row + 1]):
                    seconds[edges.columns[edge], column] += shares[place] * edges.values[edge]
        for place in range(len(terms)):
            count = spread(network.holders, np.int64(terms[place]), term_weights[place], count)

        # The popular also make up the number, so that a narrow filter is filled by the scorer too.
        added = 0
        for item in network.popular[: len(network.popular) * (end > first)]:
            if allowed[item] and not marks[item]:
                touched[count] = item
                count += sums[item] == 0
                added += 1
                sums[item] += np.float32(100 if added <= _ALWAYS_POPULAR else 1e-6 / added)
                if added == wanted:
                    break
        for place in range(count):
            values[place] = sums[touched[place]] * (allowed[touched[place]] and not marks[touched[place]])
        start = size
        for place in largest(values, touched, count, wanted):
            if values[place] > 0:
                out.items[size], out.promises[size], size = touched[place], values[place], size + 1
        for source in range(first, end):
            item, pulls = sources.items[source], sources.pulls[source]
            merit = (pulls[_ALL] + pulls[_RECENT] + 0.1 * sums[item] + _FLOOR) * np.exp(
                sources.own[source, 0]
            )
            values[source - first], marks[item] = merit * (allowed[item] and not sources.barred[source]), 0
        for place in largest(values, sources.items[first:end], end - first, own_wanted):
            if values[place] > 0:
                out.items[size], out.promises[size] = sources.items[first + place], values[place]
                out.sources[size], size = first + place, size + 1
        for place in range(start, size):
            for column in range(seconds.shape[1]):
                out.seconds[place, column] = seconds[out.items[place], column]
        for place in range(count):
            sums[touched[place]] = 0
            for column in range(seconds.shape[1]):
                seconds[touched[place], column] = 0
        out.starts[query + 1] = size
