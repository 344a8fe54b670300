"""Chooses what to hold out: rows of ratings, or whole sessions."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.errors import InputError

_PAUSE_SECONDS = 86_400
"""A longer pause ends a visit, for the split of that name."""


@dataclass(frozen=True)
class Units:
    """What a split chooses among: sessions from the oldest, or the rows of people, each one's oldest first."""

    name: str
    times: Floats
    people: Ints | None = None
    answers: Mask | None = None
    """The rows that can be asked for: those of users, whose event is a target."""
    orders: Ints | None = None
    """The order that each row is a line of, or -1."""

    def where(self, keep: Mask) -> Units:
        columns = self.times, self.people, self.answers, self.orders
        return Units(self.name, *(None if column is None else column[keep] for column in columns))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Split:
    kind: str
    folds: int = 5
    share: float = 0.1
    last: int = 5
    at: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in ("kfold", "random", "last", "visit", "order", "time"):
            raise InputError(f"split is time, last, visit, order, random or kfold, not {self.kind!r}.")
        for name, least in (("folds", 2), ("last", 1), ("seed", 0)):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < least:
                raise InputError(f"{name} must be a whole number, at least {least}.")
        if not isinstance(self.share, Real) or not 0 < self.share < 1:
            raise InputError("share must lie between 0 and 1.")

    def __str__(self) -> str:
        return {
            "kfold": f"{self.folds} random folds",
            "random": f"a random {self.share:.0%}",
            "last": f"the last {self.last} of each user who has {3 * self.last} or more",
            "visit": "all that each user took after their last pause of over a day",
            "order": "each user's last order, where they have an earlier one",
            "time": f"the latest {self.share:.0%}" if self.at is None else "all from the given time on",
        }[self.kind]

    def held_out(self, units: Units) -> list[Mask]:
        """For each fold, the units to test on. The others are for training."""
        count = len(units.times)
        if self.kind in ("last", "visit", "order"):
            return [self._ends(units)]
        if self.kind == "time" and self.at is not None:
            return [self._from(units, self.at)]
        needed = (
            self.folds if self.kind == "kfold" else int(np.ceil(1 / min(self.share, 1 - self.share) - 1e-9))
        )
        if count < needed:
            raise InputError(
                f"Holding out {self} needs at least {needed} {units.name}, and there are {count}."
            )
        if self.kind == "time":
            return [self._latest(units)]
        order = np.random.default_rng(self.seed).permutation(count)
        parts = (
            np.array_split(order, self.folds)
            if self.kind == "kfold"
            else [order[: int(count * self.share + 1e-9)]]
        )
        return [np.bincount(part, minlength=count) > 0 for part in parts]

    def _latest(self, units: Units) -> Mask:
        first = int(len(units.times) * (1 - self.share))
        if units.people is None:
            return np.arange(len(units.times)) >= first
        return self._from(units, np.sort(np.nan_to_num(units.times, nan=-np.inf))[first])

    def _ends(self, units: Units) -> Mask:
        """Each user's rows from some point on."""
        people, answers, orders = units.people, units.answers, units.orders
        if people is None or answers is None or orders is None:
            raise InputError("Sessions are held out whole. Choose the split time, random or kfold.")
        sizes, within = np.bincount(people, answers), np.diff(people, prepend=-1) == 0
        if self.kind == "last":
            if sizes.max(initial=0) < 3 * self.last:
                raise InputError(
                    f"Holding out each user's last {self.last} needs a user with {3 * self.last} {units.name}, and "
                    f"the most that one has is {sizes.max(initial=0):.0f}. Choose a smaller last, or another split."
                )
            cuts = (
                answers
                & (np.cumsum(sizes)[people] - np.cumsum(answers) == self.last - 1)
                & (sizes[people] >= 3 * self.last)
            )
        elif self.kind == "visit":
            cuts = within & (np.diff(units.times, prepend=0) > _PAUSE_SECONDS)
        else:
            cuts = within & (orders >= 0) & (np.diff(orders, prepend=-1) != 0)
        if not (cuts := cuts & (sizes[people] > 0)).any():
            needs = "a pause of over a day" if self.kind == "visit" else "a second order"
            raise InputError(f"The split {self.kind} needs users with {needs}, and there are none.")
        firsts = np.full(len(sizes), -1)
        np.maximum.at(firsts, people[cuts], np.flatnonzero(cuts))
        return np.asarray((firsts[people] >= 0) & (np.arange(len(people)) >= firsts[people]))

    def _from(self, units: Units, at: float) -> Mask:
        if np.isnan(units.times).all():
            raise InputError(f"Splitting at a point in time needs times, and these {units.name} have none.")
        later = units.times >= at
        if later.all() or not later.any():
            raise InputError(f"There are no {units.name} {'before' if later.all() else 'from'} that time.")
        return later
