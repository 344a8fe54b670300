"""Sets returns and cancellations against the purchases that they undo."""

from typing import Any

import numpy as np

from graphrec.compute.kernels import kernel
from graphrec.data.arrays import Floats, Ints, Mask, pair_keys
from graphrec.data.events import Event
from graphrec.data.interactions import Interactions

_LASTING = Event.CHOOSE, Event.RATE, Event.LIKE, Event.DISLIKE
"""What a return does not take back by itself."""


def kept_purchases(rows: Interactions, quantities: Floats) -> Mask:
    """The rows that are left once returns, cancellations and all that they wholly undo are taken out.

    A return undoes the person's purchases of that item: those of its own order first, and then the latest that
    are not after it. With no quantity, it undoes one whole line, or all of its own order's. A cancellation
    in an order undoes all that order's lines of the item, and reaches no other. Nor does a return beside it, which
    is the same refund told twice.
    """
    undoes = (rows.events == Event.RETURN) | (rows.events == Event.CANCEL)
    bought = (rows.events == Event.PURCHASE) | (rows.events == Event.CHOOSE)
    left = np.where(bought, np.nan_to_num(quantities, nan=1), 1)
    if undoes.any():
        pairs = rows.pairs
        some = np.flatnonzero((undoes | bought) & np.isin(pairs, pairs[undoes]))
        # Lines that are otherwise alike go by quantity, so that the order in which they were stored is no matter.
        some = some[np.lexsort((quantities[some], rows.steps[some], pairs[some]))]
        orders = np.where(rows.in_order, rows.sessions, -1)[some]
        lines = pair_keys(orders + 1, rows.items[some])
        confined = undoes[some] & (orders >= 0) & np.isin(lines, lines[rows.events[some] == Event.CANCEL])
        amounts = np.where(confined, np.nan, np.where(undoes[some], -quantities[some], left[some]))
        starts = np.append(np.flatnonzero(np.diff(pairs[some], prepend=-1)), len(some))
        _undo(starts, undoes[some], confined, orders, rows.times[some], amounts)
        left[some] = amounts
    # Weighed goods come in fractions, whose sums are not exact.
    return np.asarray(~undoes & (left > 1e-9))


def spent_interest(rows: Interactions, kept: Mask) -> Mask | None:
    """Among the `kept` rows, those that led up to a purchase of which nothing is left, if there are any.

    By themselves they would pass for the views of someone who has yet to buy.
    """
    undoes = (rows.events == Event.RETURN) | (rows.events == Event.CANCEL)
    if not undoes.any():
        return None
    pairs, lasting = rows.pairs, np.isin(rows.events, _LASTING)
    own = np.flatnonzero(undoes & ~np.isin(pairs, pairs[kept & (rows.events == Event.PURCHASE)]))
    latest = dict(zip(pairs[own].tolist(), rows.steps[own].tolist(), strict=True))
    spent = kept & ~lasting & np.isin(pairs, pairs[own])
    spent[spent] = rows.steps[spent] <= np.array([latest[pair] for pair in pairs[spent].tolist()])
    return spent[kept] if spent.any() else None


@kernel
def _undo(starts: Ints, undoes: Mask, confined: Mask, orders: Ints, times: Floats, amounts: Any) -> None:
    for pair in range(len(starts) - 1):
        for own_order in (True, False):
            for row in range(starts[pair], starts[pair + 1]):
                if not undoes[row] or (orders[row] < 0 if own_order else confined[row]):
                    continue
                whole = np.isnan(amounts[row])
                for line in range(starts[pair + 1] - 1, starts[pair] - 1, -1):
                    if amounts[row] == 0 and not (whole and own_order):
                        break
                    within = orders[line] == orders[row] if own_order else not times[line] > times[row]
                    if within and not undoes[line] and amounts[line] > 0:
                        taken = amounts[line] if whole else min(amounts[line], -amounts[row])
                        amounts[line] -= taken
                        amounts[row] = 0 if whole else amounts[row] + taken
