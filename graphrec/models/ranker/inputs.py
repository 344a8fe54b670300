"""The table that the scorer reads: a row for each candidate, and a column for each input."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from graphrec.compute.kernels import summing_kernel
from graphrec.compute.sparse import Rows, scaled, strongest
from graphrec.data.arrays import Floats, Ints, Mask, Places, owners
from graphrec.models.ranker.candidates import Candidates, Network, Scratch
from graphrec.models.ranker.history import OWN, SITUATION, Sources, pause_seconds
from graphrec.routes.basket import ORDERS
from graphrec.routes.popularity import NEW, UNTAKEN
from graphrec.routes.repeats import CYCLE
from graphrec.routes.signals import Focus, Prior, Signal, Terms, Vectors, Walk

GAIN = 100
"""A sum over edges enters as log(1 + GAIN * sum): a hundredth of a strongest edge is where evidence begins."""
_USUAL_PER_PROMISE = 0.15
"""Turns a signal's usual weights, which suit a plain sum, into weights for those logarithms."""
_AGE_GAIN = 30
"""An age enters as asinh(AGE_GAIN * age), which tells days apart among new items, and years among old ones."""
_PAUSE_SECONDS = 7 * 86_400
"""After a week, an untaken item is judged half by the weights for a short pause and half by those for a long one."""
_HOLDERS = 30
_COMPLEMENTS, _BY_BASKET = 8, 0.8
"""What a strongest edge of orders adds for a basket of one. The other routes also lead to rivals and to staples.

A larger basket tells the scorer more, so it gets this over a power of its size.
"""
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
_FAINTEST = 1e-4
"""A weaker pull is not worth the reading of a vector."""
_FOCUSES, _ALL, _DISLIKED = len(Focus), int(Focus.ALL), int(Focus.DISLIKED)


class Input(NamedTuple):
    name: str
    kind: str
    usual: float
    """Its weight before any learning."""
    is_fixed: bool = False
    """Whether the network's training leaves it at that weight."""
    is_dislike: bool = False


class Inputs:
    """The first `summed` columns are sums over a history, and the first `logged` of those enter as logarithms."""

    def __init__(self, signals: Sequence[Signal], trend: Floats, new: Mask) -> None:
        """`new` items were loaded after the build."""
        count = len(trend)
        walks = [each for each in signals if isinstance(each, Walk) and each.edges.nnz]
        terms = [each for each in signals if isinstance(each, Terms) and each.vectors.nnz]
        vectors = [each for each in signals if isinstance(each, Vectors)]
        priors = [each for each in signals if isinstance(each, Prior)]
        self.columns: list[Input] = []
        self._by_walk, self._by_terms = (
            self._placed(walks, _USUAL_PER_PROMISE),
            self._placed(terms, _USUAL_PER_PROMISE),
        )
        # The network judges text and categories beside behaviour. An item with none needs weights of its own.
        self._content = [
            k for k in self._by_terms.ravel().tolist() if k >= 0 and not self.columns[k].is_dislike
        ]
        self.untaken = self._span(
            [
                self.columns[k]._replace(name=f"untaken, {when}: {self.columns[k].name}", is_fixed=True)
                for when in ("soon", "after a pause")
                for k in self._content
            ]
        )
        self._seconds = self._span(
            [Input(f"{w.name}, a second step", "walk", 0.1) for w in walks if w.onward]
        )
        self._own_pulls = self._span(
            [
                Input(_named("itself", focus), "repeat", usual, usual < 0, usual < 0)
                for focus, usual in _OWN_PULLS.items()
            ]
        )
        self.logged = len(self.columns)
        self.with_last = [k for k, each in enumerate(self.columns) if each.name == _named(ORDERS, Focus.LAST)]
        """The column, if there are orders, for those that held both the candidate and the last step's items."""
        # Dislikes enter about linearly. Those of a long history would otherwise count against all that it likes.
        self._gains = np.array([1 if each.is_dislike else GAIN for each in self.columns], np.float32)
        by_vectors = self._placed(vectors, 1)
        self.summed = len(self.columns)
        self._own = self._span([Input(name, "repeat", _OWN_USUAL.get(name, 0)) for name in OWN])
        self.priors = self._span(
            [Input(each.name, each.kind, each.usual, each.name == UNTAKEN) for each in priors]
        )
        self._situation = self._span(
            [Input(name, "situation", 0) for name in (*SITUATION, "age of the query")]
        )

        distinct = {id(table): table for each in vectors for table in (each.sources, each.targets)}
        self._vectors = np.hstack([np.zeros((count, 0), np.float32), *distinct.values()], dtype=np.float32)
        starts = dict(
            zip(
                distinct, accumulate((table.shape[1] for table in distinct.values()), initial=0), strict=False
            )
        )
        uses = [
            (columns[focus], focus, starts[id(each.sources)], starts[id(each.targets)], each.sources.shape[1])
            for each, columns in zip(vectors, by_vectors, strict=True)
            for focus in each.usual
        ]
        self._uses = np.array(uses, np.uint64).reshape(-1, 5)
        self._prior_values = np.column_stack([each.values for each in priors]).astype(np.float32)
        self._ages = self.priors.start + np.flatnonzero([each.is_age for each in priors])
        by_name = {each.name: each.values for each in priors}
        cycles = 86_400 * np.expm1(by_name.get(CYCLE, np.zeros(count)))
        self.traits = np.stack(
            (by_name["popularity"], by_name["share of repeats"], cycles), 1, dtype=np.float32
        )
        self._is_untaken = by_name["popularity with dislikes"] == 0
        if new.any() and not self._is_untaken.all():
            # An item that is new has had no chance yet, so it gets the standing of a middling one.
            standing = [k for k, each in enumerate(priors) if each.name not in (UNTAKEN, NEW)]
            middling = np.median(self._prior_values[~self._is_untaken], axis=0)
            self._prior_values[np.ix_(new, standing)] = middling[standing]
        self.network = _network(walks, terms, trend)

    def _placed(self, signals: Sequence[Walk | Terms | Vectors], scale: float) -> Ints:
        """Add the signals' inputs. Answers with their columns by focus, and -1 for a focus that one does not name."""
        places = np.full((len(signals), _FOCUSES), -1)
        for own, signal in zip(places, signals, strict=True):
            for focus, usual in signal.usual.items():
                own[focus] = len(self.columns)
                self.columns.append(
                    Input(
                        _named(signal.name, focus),
                        signal.kind,
                        scale * usual * getattr(signal, "trust", 1),
                        usual < 0,
                        usual < 0,
                    )
                )
        return places

    def _span(self, inputs: list[Input]) -> slice:
        self.columns += inputs
        return slice(len(self.columns) - len(inputs), len(self.columns))

    def favour(self, direct: Floats) -> None:
        """Let each kind of content propose untaken items only as far as the scorer's weights trust it for those."""
        if self._content:
            signals, holders = np.nonzero(np.isin(self._by_terms, self._content))[0], self.network.holders
            trust = np.bincount(np.tile(signals, 2), direct[self.untaken]).clip(1e-3)
            terms = owners(holders.starts.astype(np.int64))
            shares = (trust / trust.max())[self.network.term_signals[terms]] ** 2
            holders.values[:] *= np.where(self._is_untaken[holders.columns], shares, 1)

    def sums(
        self, sources: Sources, candidates: Candidates, scratch: Scratch, untaken: Mask | None = None
    ) -> Floats:
        """The table with what the signals bring from each history to its candidates, and zeros elsewhere.

        `untaken` names the items to treat as untaken, in place of those that are.
        """
        untaken = self._is_untaken if untaken is None else untaken
        table = np.zeros((len(candidates.items), len(self.columns)), np.float32)
        _along_edges(self.network.edges, self._by_walk, sources, candidates, scratch.marks, table)
        if len(self._by_terms):
            _through_terms(self.network, self._by_terms, sources, candidates, scratch.profile, table)
            if len(rows := np.flatnonzero(untaken[candidates.items])):
                cells = np.ix_(rows, self._content)
                table[rows, self.untaken], table[cells] = np.tile(table[cells], 2), 0
        if len(self._uses):
            _through_vectors(self._vectors, self._uses, sources, candidates, table)
        return table

    def table(
        self,
        sources: Sources,
        candidates: Candidates,
        situations: Floats,
        ages: Floats,
        scratch: Scratch,
        untaken: Mask | None = None,
    ) -> Floats:
        """`ages` says how long before the build's latest row each list is wanted."""
        table, queries = self.sums(sources, candidates, scratch, untaken), owners(candidates.starts)
        table[:, self._seconds] = candidates.seconds
        if len(own := np.flatnonzero(candidates.sources >= 0)):
            table[own, self._own_pulls] = sources.pulls[candidates.sources[own]][:, list(_OWN_PULLS)]
            table[own, self._own] = sources.own[candidates.sources[own]]
        table[:, : self.logged] = np.log1p(self._gains * table[:, : self.logged])
        if self._content and table[:, self.untaken].any():
            soon = _PAUSE_SECONDS / (_PAUSE_SECONDS + pause_seconds(situations))
            table[:, self.untaken] *= np.column_stack((soon, 1 - soon)).repeat(len(self._content), axis=1)[
                queries
            ]
        table[:, self.priors] = self._prior_values[candidates.items]
        if len(self._ages):
            table[:, self._ages] = np.arcsinh(_AGE_GAIN * (table[:, self._ages] - ages[queries, None]))
        table[:, self._situation] = np.column_stack((situations, np.arcsinh(_AGE_GAIN * ages)))[queries]
        return table

    def for_baskets(self, sizes: Ints, candidates: Candidates, table: Floats) -> Floats:
        """What each candidate's score gains from the orders that held it with the items of its query's basket."""
        if not sizes.any():
            return np.zeros(len(table), np.float32)
        weights = _COMPLEMENTS * (sizes > 0) / sizes.clip(1) ** _BY_BASKET
        edges = np.expm1(table[:, self.with_last].sum(axis=1)) / GAIN
        return np.asarray(weights[owners(candidates.starts)] * edges, np.float32)


def _named(signal: str, focus: Focus) -> str:
    return f"{signal}, {focus.name.lower()}"


def _network(walks: Sequence[Walk], terms: Sequence[Terms], trend: Floats) -> Network:
    count = len(trend)
    stacked = vstack([csr_array((0, count), dtype=np.float32), *(walk.edges for walk in walks)], format="csr")
    vectors = hstack(
        [csr_array((count, 0), dtype=np.float32), *(each.vectors for each in terms)], format="csr"
    )
    promises = [[max(walk.usual.get(focus, 0), 0) for focus in Focus] for walk in walks]
    return Network(
        Rows.of(stacked[np.arange(len(walks) * count).reshape(-1, count).T.ravel()]),
        np.array(promises, np.float32).reshape(-1, _FOCUSES),
        np.array([walk.onward for walk in walks], np.float32),
        Rows.of(vectors),
        np.repeat(np.arange(len(terms)), [each.vectors.shape[1] for each in terms]),
        np.array([each.promise for each in terms], np.float32),
        # Items that nobody has taken can be reached in no other way, so they have places of their own.
        Rows.of(
            strongest(scaled(vectors, (trend > 0) * (trend + 1) ** 0.1).T.tocsr(), _HOLDERS)
            + strongest(scaled(vectors, 1.0 * (trend == 0)).T.tocsr(), _HOLDERS)
        ),
        np.argsort(-trend, kind="stable").astype(np.uint32),
    )


@summing_kernel
def _along_edges(
    edges: Rows, columns: Ints, sources: Sources, found: Candidates, marks: Ints, table: Floats
) -> None:
    for query in range(len(sources.starts) - 1):
        for row in range(found.starts[query], found.starts[query + 1]):
            marks[found.items[row]] = row + 1
        for source in range(sources.starts[query], sources.starts[query + 1]):
            for walk in range(len(columns)):
                own = np.int64(sources.items[source]) * len(columns) + walk
                for edge in range(edges.starts[own], edges.starts[own + 1]):
                    mark = np.uint32(marks[edges.columns[edge]])
                    if mark:
                        for focus in range(_FOCUSES):
                            if columns[walk, focus] >= 0:
                                amount = edges.values[edge] * sources.pulls[source, focus]
                                table[mark - np.uint32(1), np.uint32(columns[walk, focus])] += amount
        for row in range(found.starts[query], found.starts[query + 1]):
            marks[found.items[row]] = 0


@summing_kernel
def _through_terms(
    network: Network, columns: Ints, sources: Sources, found: Candidates, profile: Floats, table: Floats
) -> None:
    terms, cosines = network.terms, np.empty((len(columns), _FOCUSES), np.float32)
    for query in range(len(sources.starts) - 1):
        for source in range(sources.starts[query], sources.starts[query + 1]):
            for entry in range(terms.starts[sources.items[source]], terms.starts[sources.items[source] + 1]):
                for focus in range(_FOCUSES):
                    profile[terms.columns[entry], focus] += terms.values[entry] * sources.pulls[source, focus]
        for row in range(found.starts[query], found.starts[query + 1]):
            cosines[:] = 0
            for entry in range(terms.starts[found.items[row]], terms.starts[found.items[row] + 1]):
                term, value = terms.columns[entry], terms.values[entry]
                if profile[term, _ALL] or profile[term, _DISLIKED]:
                    # An item's likeness to itself is no evidence.
                    signal, own, itself = (
                        network.term_signals[term],
                        max(found.sources[row], 0),
                        value * (found.sources[row] >= 0),
                    )
                    for focus in range(_FOCUSES):
                        cosines[signal, focus] += (
                            profile[term, focus] - sources.pulls[own, focus] * itself
                        ) * value
            for signal in range(len(columns)):
                for focus in range(_FOCUSES):
                    if columns[signal, focus] >= 0:
                        table[row, columns[signal, focus]] = max(cosines[signal, focus], 0)
        for source in range(sources.starts[query], sources.starts[query + 1]):
            for entry in range(terms.starts[sources.items[source]], terms.starts[sources.items[source] + 1]):
                for focus in range(_FOCUSES):
                    profile[terms.columns[entry], focus] = 0


@summing_kernel
def _through_vectors(
    vectors: Floats, uses: Places, sources: Sources, found: Candidates, table: Floats
) -> None:
    """Each of `uses` is a column of the table, a focus, where a source and a target vector start, and their length."""
    state = np.empty(vectors.shape[1], np.float32)
    for query in range(len(sources.starts) - 1):
        for use in range(len(uses)):
            column, focus, leaving, arriving, length = uses[use]
            state[:length], pulling = 0, 0
            for source in range(sources.starts[query], sources.starts[query + 1]):
                pull, item = sources.pulls[source, focus], sources.items[source]
                if pull > _FAINTEST:
                    pulling += 1
                    for axis in range(length):
                        state[axis] += pull * vectors[item, leaving + axis]
            if pulling:
                for row in range(found.starts[query], found.starts[query + 1]):
                    item, product = found.items[row], np.float32(0)
                    for axis in range(length):
                        product += state[axis] * vectors[item, arriving + axis]
                    table[row, column] = product
