"""Chooses what to hold out: rows of ratings, or whole sessions."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.errors import InputError


@dataclass(frozen=True)
class Units:
    """What a split chooses among. Rows are grouped by user, oldest first; sessions have no `users`."""

    name: str
    positions: Floats
    """Their order in the input."""
    times: Floats
    users: Ints | None

    def where(self, keep: Mask) -> "Units":
        return Units(
            self.name,
            self.positions[keep],
            self.times[keep],
            None if self.users is None else self.users[keep],
        )


@dataclass(frozen=True)
class Split:
    kind: str
    folds: int = 5
    share: float = 0.1
    last: int = 5
    at: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in ("kfold", "random", "last", "time"):
            raise InputError(f"split is kfold, random, last or time, not {self.kind!r}.")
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
            "time": f"the latest {self.share:.0%}" if self.at is None else "all from the given time on",
        }[self.kind]

    def held_out(self, units: Units) -> list[Mask]:
        """For each fold, the units to test on. The others are for training."""
        count = len(units.positions)
        if self.kind == "last":
            return [self._last(units)]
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
            order = np.lexsort((units.positions, np.nan_to_num(units.times, nan=-np.inf)))
            parts = [order[int(count * (1 - self.share)) :]]
        else:
            order = np.argsort(units.positions, kind="stable")[
                np.random.default_rng(self.seed).permutation(count)
            ]
            parts = (
                np.array_split(order, self.folds)
                if self.kind == "kfold"
                else [order[: int(count * self.share + 1e-9)]]
            )
        return [np.bincount(part, minlength=count) > 0 for part in parts]

    def _last(self, units: Units) -> Mask:
        if units.users is None:
            raise InputError("Sessions are held out whole. Choose the split time, random or kfold.")
        sizes = np.bincount(units.users)
        if sizes.max(initial=0) < 3 * self.last:
            raise InputError(
                f"Holding out each user's last {self.last} needs a user with {3 * self.last} {units.name}, and the "
                f"most that one has is {sizes.max(initial=0)}. Choose a smaller last, or another split."
            )
        to_end = np.cumsum(sizes)[units.users] - np.arange(len(units.users))
        return np.asarray((sizes[units.users] >= 3 * self.last) & (to_end <= self.last))

    def _from(self, units: Units, at: float) -> Mask:
        if np.isnan(units.times).all():
            raise InputError(f"Splitting at a point in time needs times, and these {units.name} have none.")
        later = units.times >= at
        if later.all() or not later.any():
            raise InputError(f"There are no {units.name} {'before' if later.all() else 'from'} that time.")
        return later
