"""The chance that each customer takes an item soon: a logistic regression, fitted to the graph's own past.

The ranker's scores order one person's items, and say nothing of whether that person will come back. These compare.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from graphrec.compute.sparse import Matrix, holding, matrix
from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution

_HIDDEN = 0.12
"""The share of the rows that the regression learns to foresee. It is what "soon" means: six weeks of a year."""
_FADE = 0.15
"""The share of the data's span over which a row's weight falls to 1/e."""
_ITEMS, _PEOPLE = 100, 4000
"""At most this many of each are sampled to learn from, so that fitting takes as long on any large graph."""
_FEW_TAKERS = 5
"""An item with this many takers is judged half by them, and half by the takers of the items most like it."""
_PENALTY, _NEWTON_STEPS = 3.0, 12
"""An L2 penalty draws the weights towards the usual ones, which then serve a graph too small to learn from."""


class Input(NamedTuple):
    kind: str
    usual: float


_INPUTS = (
    Input("activity", 0.3),  # Rows, fading with age.
    Input("activity", 0.3),  # Distinct items.
    Input("activity", 0.2),  # Occasions, fading with age.
    Input("repeat", 1.5),  # Took it.
    Input("repeat", 0.5),  # How often.
    Input("repeat", 0.3),  # How lately.
    Input("repeat", 0.4),  # Took it, times how often anyone takes it again.
    Input("repeat", -0.1),  # Took it, times their distinct items.
    Input("repeat", 2.0),  # Other events on it, such as views and carts.
    Input("together", 0.4),  # The mean lift of their recent items towards it.
    Input("together", 0.3),  # The mean of its square.
    Input("together", 0.5),  # The mean of its logarithm, over all their items.
    Input("popularity", 1.0),  # Its rows, fading with age.
    Input("popularity", -0.3),  # Its takers.
    Input("popularity", -8.0),  # A constant.
)


class _Past:
    """Matrices of people by items, from rows that show interest."""

    def __init__(self, rows: Interactions, aimed: Mask, count: int) -> None:
        ages = np.nan_to_num(np.fmax.reduce(rows.times, initial=np.nan) - rows.times)
        if ages.any():
            # A few dates that were mistyped, in either direction, must not set the scale.
            ages = (ages - np.quantile(ages, 0.001)).clip(0)
            ages = np.where(np.isnan(rows.times), 1, ages / (np.quantile(ages, 0.95) or 1))
        fading, shape = np.exp(-ages / _FADE), (len(rows), count)
        self.counts, self.lately, self.glances = (
            matrix(rows.people[some], rows.items[some], values[some], shape).tocsc()
            for some, values in ((aimed, 1 + 0 * fading), (aimed, fading), (~aimed, np.sqrt(fading)))
        )
        recent = matrix(rows.people, rows.items, fading + 1e-9, shape)
        self.recent, self.known = holding(recent, np.sqrt(recent.data)), recent.sign()
        self.sizes = self.known.sum(axis=1)
        occasions = np.bincount(rows.people, rows.opens_step() * np.sqrt(fading), len(rows))
        self.activity = np.log([recent.sum(axis=1) + 0.1, self.sizes + 1, occasions + 0.05])
        self.takers = self.counts.sign().sum(axis=0)

    def lifts(self, item: int, seeds: Floats) -> Floats:
        """For each item, how many times likelier than anyone its people are to have taken the seeds."""
        votes = (self.sizes > 0) / np.sqrt(self.sizes + 1)
        theirs = (self.known @ seeds) * votes
        usual = theirs.sum() / max(votes.sum(), 1e-9) + 1e-12
        lifts = (self.known.T @ theirs + usual) / (self.known.T @ votes + 1) / usual
        lifts[item] = 1
        return np.asarray(lifts)

    def table(self, item: int, lifts: Floats) -> Floats:
        """People by `_INPUTS`."""
        counts, lately, glances = (_column(each, item) for each in (self.counts, self.lately, self.glances))
        took, takers, total = counts > 0, self.takers[item], self.recent.sum(axis=1) + 1
        again = np.log((counts.sum() - takers + 0.3) / (counts.sum() + 3))
        columns = (
            *self.activity,
            *(
                took,
                np.log1p(counts),
                np.sqrt(lately),
                took * again,
                took * self.activity[1],
                np.log1p(glances),
            ),
            *(np.log((self.recent @ lifts**power + 1) / total) for power in (1, 2)),
            self.known @ np.log(lifts + 0.05) / (self.sizes + 3),
            *(np.log(lately.sum() + 0.5), np.log(takers + 0.5), 1),
        )
        return np.column_stack(np.broadcast_arrays(*columns))


def _column(of: Matrix, item: int) -> Floats:
    return np.asarray(of[:, [item]].toarray().ravel())


class Audiences:
    def __init__(self, data: Dataset) -> None:
        self._count, self._target = len(data.catalogue), data.target
        self._rows = rows = data.target.liked(data.interactions)
        aimed = data.target.hit_by(rows)
        self._past, self._weights = _Past(rows, aimed, self._count), self._fitted(aimed)
        self.repeating = bool(self._past.counts.sum() > 1.01 * self._past.takers.sum())
        """Whether people take the same items again."""

    def _fitted(self, aimed: Mask) -> Floats:
        rows, random = self._rows, np.random.default_rng(0)
        hidden = rows.times > np.quantile(np.nan_to_num(rows.times), 1 - _HIDDEN) if len(aimed) else aimed
        if not hidden.any():
            hidden = aimed & (random.random(len(aimed)) < _HIDDEN)
        past = _Past(rows.where(~hidden), aimed[~hidden], self._count)
        usual, answers = (
            np.array([each.usual for each in _INPUTS]),
            np.flatnonzero(hidden & aimed & (past.sizes > 0)[rows.people]),
        )
        if not len(answers):
            return usual
        tables, outcomes, shares = [], [], []
        for item in np.unique(rows.items[random.choice(answers, _ITEMS)]).tolist():
            took = np.bincount(rows.people[answers[rows.items[answers] == item]], minlength=len(rows)) > 0
            # Takers are rare, so all of them are kept, and a sample of the others stands for the rest.
            chance = np.where(took, 1, min(1, _PEOPLE / len(rows)))
            some = (past.sizes > 0) & (random.random(len(rows)) < chance)
            tables.append(past.table(item, past.lifts(item, np.eye(1, self._count, item)[0]))[some])
            outcomes.append(took[some])
            shares.append(1 / chance[some])
        return _regression(np.vstack(tables), np.concatenate(outcomes), np.concatenate(shares), usual)

    def of(self, item: int, alike: tuple[Ints, Floats]) -> Audience:
        """`alike` are the items that could stand in for it, with their weights."""
        (others, weights), past = alike, self._past
        seeds = np.eye(1, self._count, item)[0]
        seeds[others] += (
            weights * _FEW_TAKERS / max(weights @ past.takers[others], 1e-9) * (past.takers[others] > 0)
        )
        lifts = past.lifts(item, seeds)
        return Audience(item, past.table(item, lifts) * self._weights, past.recent, lifts)


class Audience(NamedTuple):
    item: int
    terms: Floats
    """People by `_INPUTS`: the parts of each logit."""
    recent: Matrix
    lifts: Floats

    @property
    def chances(self) -> Floats:
        return np.asarray(expit(self.terms.sum(axis=1)))

    def explain(self, person: int, usual: Floats) -> list[Contribution]:
        """How far the person's terms lie above the `usual` ones."""
        amounts = dict.fromkeys((each.kind for each in _INPUTS), 0.0)
        for each, amount in zip(_INPUTS, (self.terms[person] - usual).tolist(), strict=True):
            amounts[each.kind] += amount
        own = self.recent[[person]]
        pulls = own.data * (self.lifts[own.indices] - 1).clip(0)
        shares = zip((pulls / (pulls.sum() or 1)).tolist(), own.indices.tolist(), strict=True)
        return [
            Contribution("repeat", amounts["repeat"], self.item),
            Contribution("activity", amounts["activity"]),
            *(Contribution("together", amounts["together"] * share, via) for share, via in shares),
        ]


def _regression(table: Floats, outcomes: Mask, shares: Floats, usual: Floats) -> Floats:
    """Newton's method, with steps that are halved until the loss falls."""
    penalties = np.append(np.full(len(usual) - 1, _PENALTY), _PENALTY / 100)

    def loss(weights: Floats) -> float:
        logits = table @ weights
        return float(
            shares @ (np.logaddexp(0, logits) - outcomes * logits) + penalties @ (weights - usual) ** 2 / 2
        )

    weights, lowest = usual, loss(usual)
    for _ in range(_NEWTON_STEPS):
        chances = expit(table @ weights)
        slope = table.T @ (shares * (chances - outcomes)) + penalties * (weights - usual)
        step = np.linalg.solve(
            (table.T * (shares * chances * (1 - chances))) @ table + np.diag(penalties), slope
        )
        if slope @ step < 1e-2:
            break
        while (tried := loss(weights - step)) > lowest:
            step /= 2
        weights, lowest = weights - step, tried
    return weights
