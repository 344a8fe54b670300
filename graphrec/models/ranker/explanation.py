"""Traces a score back to the items of the history that brought it about."""

import numpy as np

from graphrec.data.arrays import Floats, taken
from graphrec.data.query import Contribution
from graphrec.models.ranker.candidates import Candidates, Scratch
from graphrec.models.ranker.history import Sources
from graphrec.models.ranker.inputs import Inputs
from graphrec.models.ranker.scorer import Scorer
from graphrec.routes.signals import Focus

_TRACED = 200
"""Only this many of a history's items are traced, those that pull hardest."""
_KEPT = 6
"""The most contributions from the history that are given for one item."""


def contributions(
    inputs: Inputs,
    scorer: Scorer,
    sources: Sources,
    found: Candidates,
    table: Floats,
    for_basket: Floats,
    scratch: Scratch,
) -> list[list[Contribution]]:
    """For each candidate of one query: what the history's items add, what its own past adds, and its popularity.

    Each is measured from a candidate of typical popularity that nothing in the history leads to.
    """
    rest = table.copy()
    rest[:, : inputs.priors.start], rest[:, inputs.priors] = 0, scorer.typical[inputs.priors]
    shares, kinds = scorer.shares(table, rest), np.array([each.kind for each in inputs.columns])
    shares[:, inputs.with_last] += for_basket[:, None]
    pulls = sources.pulls[: sources.starts[1], : Focus.DISLIKED].sum(axis=1)
    traced = np.argsort(-pulls, kind="stable")[: min(_TRACED, np.count_nonzero(pulls))]
    size, vias = len(found.items), sources.items[traced].astype(np.int64)

    # Sums are linear in the history, so asking with each of its items alone gives that item's part of them.
    alone = taken(sources, traced, starts=np.arange(len(traced) + 1))
    each = found._replace(
        starts=np.arange(len(traced) + 1) * size,
        items=np.tile(found.items, len(traced)),
        sources=np.full(len(traced) * size, -1, np.int32),
    )
    parts = inputs.sums(alone, each, scratch).reshape(len(traced), size, table.shape[1])[..., : inputs.summed]
    parts *= (vias[:, None] != found.items)[..., None]
    totals = parts.sum(axis=0)
    parts *= shares[:, : inputs.summed] / np.where(np.abs(totals) > 1e-9, totals, np.inf)
    names = sorted(set(kinds[: inputs.summed].tolist()))
    by_kind = parts @ (kinds[: inputs.summed, None] == np.array(names)).astype(np.float32)
    amounts = by_kind.sum(axis=2).T
    best = np.argsort(-amounts, axis=1, kind="stable")[:, :_KEPT]
    own, popular = shares[:, kinds == "repeat"].sum(axis=1), shares[:, inputs.priors].sum(axis=1)

    def of(row: int) -> list[Contribution]:
        terms = [
            Contribution(names[by_kind[via, row].argmax()], float(amounts[row, via]), int(vias[via]))
            for via in best[row]
        ]
        if found.sources[row] >= 0 and pulls[found.sources[row]]:
            terms.append(Contribution("repeat", float(own[row]), int(found.items[row])))
        return [*terms, Contribution("popularity", float(popular[row]))]

    return list(map(of, range(size)))
