"""Names the scorer's inputs, and lays the signals out for the kernels that work them out."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphrec.compute.lanes import LANES, padded, rounded
from graphrec.data.arrays import Floats, Ints, Mask, Places, owners
from graphrec.models.ranker.candidates import Network
from graphrec.models.ranker.history import OWN, SITUATION
from graphrec.models.ranker.sums import Bundles
from graphrec.models.ranker.table import Layout, Starts
from graphrec.routes.basket import ORDERS
from graphrec.routes.popularity import NEW, UNTAKEN
from graphrec.routes.repeats import CYCLE
from graphrec.routes.signals import Focus, Prior, Signal, Terms, Vectors, Walk

GAIN = 100
"""A sum over edges enters as log(1 + GAIN * sum): a hundredth of a strongest edge is where evidence begins."""
_USUAL_PER_PROMISE = 0.15
"""Turns a signal's usual weights, which suit a plain sum, into weights for those logarithms."""
_OWN_PULLS = {
    Focus.ALL: 0.1,
    Focus.LOVED: 0,
    Focus.LAST: 0,
    Focus.PREVIOUS: 0,
    Focus.RECENT: 0.1,
    Focus.FADING: 0,
    Focus.SITTING: 0,
    Focus.DISLIKED: -10,
}
_OWN_USUAL = {"target events on it": 1.0, "events on it": 0.5, "is due": 2.0}
_NO_FOCUS = LANES - 1
"""A lane in which nothing pulls."""


class Input(NamedTuple):
    name: str
    kind: str
    usual: float
    """Its weight before any learning."""
    is_fixed: bool = False
    """Whether the network's training leaves it at that weight."""
    is_dislike: bool = False


class Inputs:
    """The first `logged` columns enter as logarithms."""

    def __init__(self, signals: Sequence[Signal], trend: Floats, new: Mask) -> None:
        """`new` items have had little chance to be taken yet."""
        walks = [each for each in signals if isinstance(each, Walk) and each.edges.nnz]
        terms = [each for each in signals if isinstance(each, Terms) and each.vectors.nnz]
        vectors = [each for each in signals if isinstance(each, Vectors)]
        priors = [each for each in signals if isinstance(each, Prior)]
        self.columns: list[Input] = []
        by_walk, by_terms = self._placed(walks, _USUAL_PER_PROMISE), self._placed(terms, _USUAL_PER_PROMISE)
        seconds = self._span(
            Input(f"{each.name}, a second step", "walk", 0.1) for each in walks if each.onward
        )
        own_pulls = self._span(
            Input(_named("itself", focus), "repeat", usual, usual < 0, usual < 0)
            for focus, usual in _OWN_PULLS.items()
        )
        self.logged = len(self.columns)
        by_vectors = self._placed(vectors, 1)
        own = self._span(Input(name, "repeat", _OWN_USUAL.get(name, 0)) for name in OWN)
        self.priors = self._span(
            Input(each.name, each.kind, each.usual, each.name == UNTAKEN) for each in priors
        )
        self.situation = situation = self._span(Input(name, "situation", 0) for name in SITUATION)
        # The network judges text and categories beside behaviour. An item with none needs weights of its own.
        content = [
            (signal, k) for signal, own in enumerate(by_terms) for k in own if not self.columns[k].is_dislike
        ]
        self.untaken = self._span(
            self.columns[k]._replace(name=f"untaken, {when}: {self.columns[k].name}", is_fixed=True)
            for when in ("soon", "after a pause")
            for _, k in content
        )
        self.stride = rounded(max(len(self.columns), situation.start + LANES))
        """The width of a table's row, with room for the last lanes that are written."""
        summed: list[Walk | Terms | Vectors] = [*walks, *terms, *vectors]
        self.summed = [
            (each.kind, tuple(each.usual), own)
            for each, own in zip(summed, (*by_walk, *by_terms, *by_vectors), strict=True)
        ]
        """For each signal that is a sum over the history: its kind, its focuses and their columns."""

        self._term_starts = list(accumulate((each.vectors.shape[1] for each in terms), initial=0))
        self._content_signals, shape = [signal for signal, _ in content], (len(trend), self._term_starts[-1])
        apart = [
            csr_array((each.vectors.data, each.vectors.indices + start, each.vectors.indptr), shape)
            for each, start in zip(terms, self._term_starts, strict=False)
        ]
        self.network = Network.of(walks, apart, np.array([each.promise for each in terms], np.float32), trend)
        by_name, names = {each.name: each.values for each in priors}, [each.name for each in self.columns]
        self.traits, is_untaken = _traits(by_name), by_name["popularity with dislikes"] == 0
        # Dislikes enter about linearly. Those of a long history would otherwise count against all that it likes.
        gains = np.array([1 if each.is_dislike else GAIN for each in self.columns[: self.logged]])
        with_last = names.index(name) if (name := _named(ORDERS, Focus.LAST)) in names else -1
        starts = (each.start for each in (seconds, own_pulls, own, self.priors, situation, self.untaken))
        first_walks, walk_picks, edge_picks = _walk_picks(walks)
        self.layout = Layout(
            Bundles.of([each.edges for each in walks], len(trend)),
            first_walks,
            walk_picks,
            edge_picks,
            self.network.terms,
            np.array([each.start for each in by_terms], np.int64),
            _picks(each.usual for each in terms),
            *_dense(vectors, by_vectors, len(trend)),
            _picks([_OWN_PULLS]),
            padded(len(gains), holding=gains),
            padded(len(new), len(priors), holding=np.column_stack([each.values for each in priors])),
            padded(len(priors), holding=np.array([each.is_age for each in priors])),
            np.array([k for _, k in content], np.uint32),
            is_untaken,
            Starts(*starts, with_last),  # type: ignore[call-arg]
        )
        if new.any():
            # A new item gets the standing of a middling one, or whatever better its first rows have earned.
            standing = [k for k, each in enumerate(priors) if each.name not in (UNTAKEN, NEW)]
            own = self.layout.priors[cells := np.ix_(new, standing)]
            own[by_name["popularity"][new] == 0] = -np.inf
            self.layout.priors[cells] = np.maximum(own, self.middling()[standing])

    def middling(self) -> Floats:
        """Each prior's median among the taken items."""
        own = self.layout.priors[~self.layout.is_untaken, : len(self.priors)]
        return np.median(own, axis=0) if len(own) else np.zeros(len(self.priors))

    def _placed(self, signals: Sequence[Walk | Terms | Vectors], scale: float) -> list[range]:
        return [
            self._span(
                Input(_named(each.name, focus), each.kind, weight * usual, usual < 0, usual < 0)
                for focus, usual in each.usual.items()
            )
            for each in signals
            for weight in [scale * getattr(each, "trust", 1)]
        ]

    def _span(self, inputs: Iterable[Input]) -> range:
        first = len(self.columns)
        self.columns += list(inputs)
        return range(first, len(self.columns))

    def favour(self, direct: Floats) -> None:
        """Let each kind of content propose untaken items only as far as the scorer's weights trust it for those."""
        if self._content_signals:
            trust, holders = (
                np.bincount(self._content_signals * 2, direct[self.untaken]),
                self.network.holders,
            )
            signals = np.repeat(np.arange(len(trust)), np.diff(self._term_starts))
            shares = (trust.clip(1e-3) / max(trust.max(), 1e-3))[
                signals[owners(holders.starts[::2].astype(np.int64))]
            ]
            is_untaken = self.layout.is_untaken[holders.columns[: len(shares)]]
            holders.values[: len(shares)] *= np.where(is_untaken, shares**2, 1)


def _named(signal: str, focus: Focus) -> str:
    return f"{signal}, {focus.name.lower()}"


def _picks(rows: Iterable[Iterable[int]], rest: int = _NO_FOCUS) -> Ints:
    return np.array([[*row, *[rest] * LANES][:LANES] for row in rows], np.int32).reshape(-1, LANES)


def _walk_picks(walks: Sequence[Walk]) -> tuple[Ints, Ints, Ints]:
    columns = [(walk, focus) for walk, each in enumerate(walks) for focus in each.usual]
    blocks = [np.array(columns[first : first + LANES]) for first in range(0, len(columns), LANES)]
    return (
        np.array([block[0, 0] for block in blocks], np.int64),
        _picks((block[:, 0] - block[0, 0] for block in blocks), 0),
        _picks(block[:, 1] for block in blocks),
    )


def _dense(
    signals: Sequence[Vectors], columns: Sequence[range], count: int
) -> tuple[Places, Floats, int, Ints, Ints]:
    """Neighbouring signals with the same targets share one product with them."""
    targets = {id(each.targets): each.targets for each in signals}
    tables = targets | {id(each.sources): each.sources for each in signals}
    bounds, rows = (
        list(accumulate((each.values.shape[1] for each in tables.values()), initial=0)),
        np.zeros(count, np.uint32),
    )
    for table in tables.values():
        rows[table.places] = 1
    rows *= rows.cumsum(dtype=np.uint32)
    vectors, starts = (
        padded(int(rows.max(initial=0)) + 1, bounds[-1]),
        dict(zip(tables, bounds, strict=False)),
    )
    for key, (places, values) in tables.items():
        vectors[rows[places], starts[key] : starts[key] + values.shape[1]] = values
    uses, picks = list[list[int]](), []
    for each, own in zip(signals, columns, strict=True):
        first = own.start
        if uses and uses[-1][2] == starts[id(each.targets)] and own.stop - uses[-1][0] <= LANES:
            first, uses[-1][4] = uses[-1][0], 0
        uses.append(
            [first, starts[id(each.sources)], starts[id(each.targets)], each.sources.values.shape[1], 1]
        )
        picks.append([*[_NO_FOCUS] * (own.start - first), *each.usual])
    return rows, vectors, bounds[len(targets)], np.array(uses, np.int64).reshape(-1, 5), _picks(picks)


def _traits(priors: dict[str, Floats]) -> Floats:
    popularity = priors["popularity"]
    cycles, rarity = 86_400 * np.expm1(priors.get(CYCLE, 0 * popularity)), 3 * np.exp(-0.6 * popularity)
    return np.stack((popularity, priors["share of repeats"], cycles, rarity.clip(max=1)), 1, dtype=np.float32)
