"""Item vectors for the top-N model, trained to pick out what each user took next.

They pool the evidence of similar items, which reaches pairs that are too rare to have an edge.
"""

import numpy as np
from scipy import sparse

from graphrec.arrays import Floats, Ints
from graphrec.kernels import kernel
from graphrec.progress import track
from graphrec.ratings.data import Histories
from graphrec.ratings.walk_edges import most_taken
from graphrec.ratings.walk_score import HISTORY_ROWS, SPANS, approval, pulls

HEAD = 8192
"""The most popular items, which have vectors. This bounds the work of a query."""

FEWEST_ROWS = 2000
"""With less data, vectors would hold little but their random start."""

_BATCH = 256
_RECENT = 16
_SAMPLED = 12
_AHEAD = 5
_RATE = 0.2
_DECAY = 0.1
_LOVE = 0.5
_RECENT_BLEND = np.zeros((len(SPANS), 2, 1))
_RECENT_BLEND[2:, 0, 0] = 0.15, 0.2, 0.35
_LASTING = 2.0


class Vectors:
    """A softmax model, trained by Adagrad. `train` may be called again with more data."""

    def __init__(self, histories: Histories, item_count: int, dimensions: int, ordered: bool) -> None:
        self._head = most_taken(histories, HEAD)
        self._slots = np.full(item_count, -1, np.int32)
        self._slots[self._head] = np.arange(len(self._head))
        self._ordered = ordered
        self._random = np.random.default_rng(0)
        start = 0.05 * self._random.standard_normal((len(self._head), dimensions), np.float32)
        self._arrivals = start
        self._departures = np.concatenate((start, 0 * start) if ordered else (0 * start, start))
        self._biases = 0.7 * np.log(np.bincount(histories.items)[self._head, None], dtype=np.float32)
        self._squares = [np.full(len(table), 1e-3, np.float32) for table in self._tables]

    @property
    def _tables(self) -> tuple[Floats, Floats, Floats]:
        return self._departures, self._arrivals, self._biases

    def nodes(self) -> dict[str, Floats]:
        """The vectors as node properties, NaN for items outside the head."""
        recent, lasting = np.split(self._departures, 2)
        tables = {"walk_arrival": self._arrivals, "walk_lasting": lasting}
        if self._ordered:
            tables["walk_recent"] = recent
        return {name: np.where(self._slots[:, None] < 0, np.nan, t[self._slots]) for name, t in tables.items()}

    def biases(self) -> Floats:
        """Each item's appeal apart from any history, counted from the lowest."""
        return np.where(self._slots < 0, 0, (self._biases[:, 0] - self._biases.min())[self._slots])

    def train(self, histories: Histories, scale: Floats, effort: float) -> None:
        """Learn from histories without repeats. An effort of 1 is a whole training run."""
        known = histories.where(self._slots[histories.items] >= 0)
        known = Histories(known.starts, self._slots[known.items], known.ratings, known.times)
        users = known.users
        # Long histories count for less a row, since every user's list matters equally.
        chances = (np.arange(len(users)) > known.starts[users]) / np.sqrt(np.diff(known.starts)[users])
        if not chances.any():
            return
        chances /= chances.sum()
        expected = np.bincount(known.items, chances, len(self._head)) * _BATCH * _AHEAD
        log_inclusion = np.log(-np.expm1(-np.maximum(expected, 1e-3)), dtype=np.float32)
        taken, loved = approval(known.ratings, scale)
        worth = 1 - _LOVE + _LOVE * loved / max(loved.mean(), 0.1)
        steps = int(effort * 500 * (len(users) / 1e5) ** 0.65) + 1
        decay = _DECAY * (len(users) / 1e5) ** -0.7
        batches = self._random.choice(len(users), (steps, _BATCH), p=chances)
        for step, cuts in enumerate(track(iter(batches), "Item vectors", steps)):
            rate = _RATE * min(effort**0.5, 1) * min(1, 2 * (1 - step / steps))
            self._step(known, users[cuts], cuts, scale, taken, worth, log_inclusion, rate, decay)

    def _step(self, histories, users, cuts, scale, taken, worth, log_inclusion, rate, decay) -> None:
        """Predict the rows from each cut on, from those before it. The batch's answers are the choices."""
        first, end = histories.starts[users], histories.starts[users + 1]
        ahead = np.minimum(_AHEAD, end - cuts if self._ordered else (end - first) // 2)
        behind = np.minimum(cuts - first if self._ordered else end - first - ahead, HISTORY_ROWS)

        def rows(steps: Ints) -> Ints:
            # Where order says nothing, a history is a ring and all the rest of it lies behind the cut.
            return first[:, None] + ((cuts - first)[:, None] + steps) % (end - first)[:, None]

        sampled = _SAMPLED if self._ordered else _SAMPLED + _RECENT
        spread = (np.arange(sampled) + self._random.random((_BATCH, sampled))) / sampled
        past = rows(-1 - (spread * behind[:, None]).astype(np.int64))
        sources = histories.items[past] + len(self._head)
        shares = taken[past] * (_LASTING / sampled * behind / (behind + 3))[:, None] * (1 if self._ordered else 2)
        if self._ordered:
            steps = np.arange(-_RECENT, 0)
            past = rows(steps).ravel()
            window = Histories(
                np.arange(_BATCH + 1) * _RECENT, histories.items[past], histories.ratings[past], histories.times[past]
            )
            recent = pulls(window, scale, _RECENT_BLEND).reshape(_BATCH, -1) * (-steps <= behind[:, None])
            sources = np.hstack((sources, window.items.reshape(_BATCH, -1)))
            shares = np.hstack((shares, recent))
        sources, columns = _compact(sources)
        inputs = sparse.csr_array(
            (shares.astype(np.float32).ravel(), columns[sources_all].ravel(), np.arange(_BATCH + 1) * shares.shape[1])
        )
