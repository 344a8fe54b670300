"""Item vectors for the top-N model, trained to pick out what each user took next.

They pool the evidence of similar items, which reaches pairs that are too rare to have an edge.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from graphrec.compute.blocks import one_blas_thread
from graphrec.compute.progress import track
from graphrec.data.arrays import Floats, Ints
from graphrec.ratings.data import Histories
from graphrec.ratings.taste_edges import most_taken
from graphrec.ratings.walk_score import HISTORY_ROWS, SPANS, approval, pulls, worth

HEAD = 8192
"""The most popular items, which have vectors. This bounds the work of a query."""

FEWEST_ROWS = 2000
"""With less data, vectors would hold little but their random start."""

_BATCH, _RECENT, _SAMPLED, _AHEAD, _SEEN = 256, 20, 20, 7, 200
_RATE, _DECAY = 0.15, 0.07
_STEPS = 700
_RECENT_BLEND = np.zeros((len(SPANS), 2, 1))
_RECENT_BLEND[2:, 0, 0] = 0.15, 0.12, 0.45
_LASTING = 2.2


class Vectors:
    """A softmax model, trained by Adagrad. `train` may be called again with more data."""

    def __init__(
        self, histories: Histories, item_count: int, dimensions: int, scale: Floats, ordered: bool
    ) -> None:
        head, self._scale, self._ordered = most_taken(histories, HEAD), scale, ordered
        self._slots = np.full(item_count, -1, np.int32)
        self._slots[head] = np.arange(len(head))
        self._random = np.random.default_rng(0)
        self._arrivals = 0.05 * self._random.standard_normal((len(head), dimensions), np.float32)
        self._departures = np.concatenate((self._arrivals, 0 * self._arrivals)[:: 1 if ordered else -1])
        self._biases = 0.7 * np.log(np.bincount(histories.items)[head, None], dtype=np.float32)
        self._squares = [np.full(size * len(head), 1e-3, np.float32) for size in (2, 1, 1)]

    def nodes(self) -> dict[str, Floats]:
        """The vectors as node properties, NaN for items outside the head."""
        tables = zip(
            ("arrival", "recent", "lasting"), (self._arrivals, *np.split(self._departures, 2)), strict=True
        )
        return {
            f"walk_{name}": np.where(self._slots[:, None] < 0, np.nan, table[self._slots])
            for name, table in tables
            if self._ordered or name != "recent"
        }

    def biases(self) -> Floats:
        """Each item's appeal apart from any history, counted from the lowest."""
        return np.where(self._slots < 0, 0, (self._biases[:, 0] - self._biases.min())[self._slots])

    def train(self, histories: Histories, effort: float) -> None:
        """Learn from histories without repeats. An effort of 1 is a whole training run."""
        known = histories.where(self._slots[histories.items] >= 0)
        known = replace(known, items=self._slots[known.items])
        users = known.users
        # Long histories count for less a row, since every user's list matters equally.
        chances = (np.arange(len(users)) > known.starts[users]) / np.sqrt(np.diff(known.starts)[users])
        if not chances.any():
            return
        chances /= chances.sum()
        expected = np.bincount(known.items, chances, len(self._arrivals)) * _BATCH * _AHEAD
        log_inclusion = np.log(-np.expm1(-np.maximum(expected, 1e-3)), dtype=np.float32)
        worths, steps = (
            worth(known.ratings, self._scale),
            int(effort * _STEPS * (len(users) / 1e5) ** 0.65) + 1,
        )
        decay = _DECAY * max(len(users) / 1e5, 0.5) ** -0.7 * (1 if self._ordered else 1.5)
        batches = self._random.choice(len(users), (steps, _BATCH), p=chances)
        with one_blas_thread():
            for step, cuts in enumerate(track(iter(batches), "Item vectors", steps)):
                rate = _RATE * min(effort**0.5, 1) * min(1, 2 * (1 - step / steps))
                self._step(known, users[cuts], cuts, worths, log_inclusion, rate, decay)

    def _inputs(
        self, histories: Histories, past: Callable[[Ints], Ints], behind: Ints
    ) -> tuple[Ints, sparse.csr_array]:
        """The departures that a batch uses, and each one's pull: a sample of all rows, and the latest."""
        count = _SAMPLED if self._ordered else 2 * _SAMPLED
        sampled = past(
            1 + ((np.arange(count) + self._random.random((_BATCH, count))) / count * behind).astype(int)
        )
        shares = (
            approval(histories.ratings[sampled], self._scale)[0] * behind / (behind + 3) * _LASTING / count
        )
        sources = histories.items[sampled] + len(self._arrivals)
        if self._ordered:
            latest = past(back := np.arange(_RECENT, 0, -1))
            window = histories.rows(latest.ravel(), np.arange(_BATCH + 1) * _RECENT)
            recent = pulls(window, self._scale, _RECENT_BLEND)
            shares = np.hstack((shares, recent.reshape(_BATCH, -1) * (back <= behind)))
            sources = np.hstack((sources, histories.items[latest]))
        used, places = _compact(sources, len(self._departures))
        matrix = (
            shares.astype(np.float32).ravel(),
            places[sources.ravel()],
            np.arange(_BATCH + 1) * shares.shape[1],
        )
        return used, sparse.csr_array(matrix, (_BATCH, len(used)))

    def _step(
        self,
        histories: Histories,
        users: Ints,
        cuts: Ints,
        worths: Floats,
        log_inclusion: Floats,
        rate: float,
        decay: float,
    ) -> None:
        """Predict the rows from each cut on, from those before it. The batch's answers are the choices."""
        first = histories.starts[users, None]
        length, place = histories.starts[users + 1, None] - first, cuts[:, None] - first
        # Where order says nothing, a history is a ring, and all the rest of it lies behind the cut.
        wanted = np.minimum(length - place if self._ordered else length // 2, _AHEAD)
        behind = np.minimum(place if self._ordered else length - wanted, HISTORY_ROWS)

        def past(steps: Ints) -> Ints:
            return np.asarray(first + (place - steps) % length)

        used, inputs = self._inputs(histories, past, behind)
        asked = np.arange(_AHEAD) < wanted
        askers, ahead = np.nonzero(asked)[0], past(-np.arange(_AHEAD))[asked]
        choices, places = _compact(histories.items[ahead], len(self._arrivals))
        departures, arrivals = self._departures[used], self._arrivals[choices]
        profiles = inputs @ departures
        logits = profiles @ arrivals.T
        logits += self._biases[choices, 0] - log_inclusion[choices]
        seen = places[histories.items[past(np.minimum(np.arange(1, _SEEN), behind))]]
        logits[np.nonzero(seen >= 0)[0], seen[seen >= 0]] = -30
        errors = np.exp(np.minimum(logits, 60, out=logits), out=logits)
        errors *= (np.bincount(askers, worths[ahead], _BATCH) / errors.sum(axis=1)).astype(np.float32)[
            :, None
        ]
        errors[askers, places[histories.items[ahead]]] -= worths[ahead]
        for table, squares, rows, values, gradient in zip(
            (self._departures, self._arrivals, self._biases),
            self._squares,
            (used, choices, choices),
            (departures, arrivals, self._biases[choices]),
            (
                inputs.T @ (errors @ arrivals) + np.float32(decay) * departures,
                errors.T @ profiles + np.float32(decay) * arrivals,
                errors.sum(axis=0)[:, None],
            ),
            strict=True,
        ):
            squares[rows] += np.einsum("rd,rd->r", gradient, gradient) / table.shape[1]
            gradient *= (np.float32(rate) / np.sqrt(squares[rows]))[:, None]
            table[rows] = values - gradient


def _compact(values: Ints, count: int) -> tuple[Ints, Ints]:
    """The distinct values, and for each number below `count`, its place among them or -1."""
    used, places = np.flatnonzero(np.bincount(values.ravel(), minlength=count)), np.full(count, -1, np.int32)
    places[used] = np.arange(len(used))
    return used, places
