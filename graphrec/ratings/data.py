"""What rating models are given, and what they answer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from graphrec.data.arrays import Contribution, Edges, Floats, Ints, Mask, Ranking, offsets, owners, spans


@dataclass(frozen=True)
class Histories:
    """What each user took, oldest first: the training data, or the people in a query.

    User u's rows are `starts[u]:starts[u + 1]`, and there may be none. A user rates an item once, but may
    take it any number of times without a rating.
    """

    starts: Ints
    """int64"""
    items: Ints
    """int32"""
    ratings: Floats
    """float32; NaN for a purchase or play, and for a liked item in a query."""
    times: Floats
    """float64 seconds since 1970; NaN where unknown."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def users(self) -> Ints:
        """The user of each row."""
        return owners(self.starts)

    def rows(self, rows: Ints | Mask | slice, starts: Ints) -> "Histories":
        """These rows, in this order, as the histories that `starts` marks out."""
        return Histories(starts, self.items[rows], self.ratings[rows], self.times[rows])

    def where(self, keep: Mask) -> "Histories":
        """The same users, with only these rows."""
        return self.rows(keep, offsets(self.users[keep], len(self)))

    def of(self, users: Ints) -> "Histories":
        """Only these users, in this order."""
        if len(users) == 1 and users[0] >= 0:
            return self.between(int(users[0]), int(users[0]) + 1)
        return self.rows(*spans(self.starts, users))

    def between(self, start: int, stop: int) -> "Histories":
        """Only this run of users, without copying their rows."""
        rows = slice(self.starts[start], self.starts[stop])
        return self.rows(rows, self.starts[start : stop + 1] - rows.start)

    def rated(self) -> "Histories":
        """Only the rows that have a rating."""
        return self.where(~np.isnan(self.ratings))


class Structure(Protocol):
    """The catalogue's attributes and categories, and Cypher's answers about them."""

    @property
    def item_count(self) -> int: ...

    @property
    def features(self) -> Edges:
        """From each item to its attributes and categories, which share one index."""

    @property
    def feature_kinds(self) -> list[str]:
        """For each feature, `category` or the attribute's kind."""

    @property
    def feature_values(self) -> list[str]:
        """For each feature, the category's path or the attribute's value."""

    @property
    def feature_parents(self) -> Ints:
        """For each feature, the category above it, or -1."""

    @property
    def signatures(self) -> Ints:
        """For each item, a number that it shares with the items that have exactly its features."""

    def jaccard(self, a: Ints, b: Ints) -> Floats:
        """Eq. 5 for each pair of items `a[k]`, `b[k]`. Each distinct pair of signatures is asked once."""

    def edge_counts(self, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        """Each pair's direct, brother and other edges in the smallest category that holds both.

        Two arrays, pairs by 3: the counts of `a[k]` and those of `b[k]`. Zeros where no category does.
        """


class Predictor(Protocol):
    """A model of rating values."""

    def predict(self, histories: Histories, users: Ints, items: Ints, times: Floats) -> tuple[Floats, Mask]:
        """The rating of `items[k]` by row `users[k]` of `histories` at `times[k]` (NaN if not given).

        An item of -1 is unknown. Also says, for each pair, whether the answer is a fallback.
        """

    def explain_rating(self, history: Histories, item: int, time: float) -> list[Contribution]:
        """The terms of one user's predicted rating, before it is clipped to the scale."""


class Ranker(Protocol):
    """A model of what to take next."""

    def rank(self, histories: Histories, allowed: Mask, n: int, repeats: bool) -> Ranking:
        """Each user's best n allowed items, without their own unless `repeats`.

        Items for which the model has no evidence may be left out: the caller fills the list.
        """

    def explain(self, history: Histories, items: Ints, most: int) -> list[list[Contribution]]:
        """The terms of each item's score for one user. Of those from the history, the `most` largest suffice."""
