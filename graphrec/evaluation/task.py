"""What the tasks share: the rows that they cut, and making lists as a build would."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from graphrec.data.arrays import Ints, Mask
from graphrec.data.catalogue import Catalogue
from graphrec.data.dataset import Dataset
from graphrec.data.query import Query, Ranking
from graphrec.errors import InputError
from graphrec.evaluation.metrics import Measures, list_shares
from graphrec.evaluation.splits import Units
from graphrec.models.contract import Model, Ranker
from graphrec.recommend.fallback import MODEL, Fallback
from graphrec.recommend.question import Repeats, Wanted
from graphrec.recommend.rules import Scope
from graphrec.recommend.selection import Selection
from graphrec.recommend.trending import trend
from graphrec.store.facts import Facts


@dataclass(frozen=True)
class Lists:
    """The lists that are measured."""

    n: int = 10
    repeats: Repeats = False
    late: int = 0
    """This many of each user's rows, just before those held out, are in the query but not in the training."""
    target: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, least in (("n", 1), ("late", 0)):
            if not isinstance(value := getattr(self, name), Integral) or not least <= int(value) <= 1000:
                raise InputError(f"{name} must be a whole number from {least} to 1000.")

    def as_products(self, items: Ints, catalogue: Catalogue) -> Ints:
        """Each variant as its product's first. A list holds one variant of a product, so any of them is right."""
        if (products := catalogue.products) is None or self.repeats == "only":
            return items
        _, firsts, groups = np.unique(products, return_index=True, return_inverse=True)
        return np.where((items >= 0) & (products[items] >= 0), firsts[groups[items]], items)


class Task(ABC):
    side: str
    units: Units
    split: str
    """The usual one."""
    goal: str
    """The measure that tuning goes by."""
    usual: Sequence[str]
    """The models that are measured unless others are named."""
    kinds: dict[str, type[Model]]
    """The models that can be, each under its method's name."""
    about = ""
    at_the_cut = False
    """Whether everyone is asked at one moment, the end of the training data."""

    @abstractmethod
    def __init__(self, facts: Facts, lists: Lists) -> None: ...

    @abstractmethod
    def named_by(self, source: Any) -> Mask:
        """The units that a table names."""

    @abstractmethod
    def measure(self, model: str, grid: Sequence[Any], train: Mask, test: Mask) -> Iterator[Measures]:
        """The measures under each settings."""


def lists(
    kind: type[Model], data: Dataset, grid: Sequence[Any], query: Query, wanted: Lists
) -> Iterator[tuple[Ranking, Measures]]:
    """Under each settings, the lists `as_products`, with the fallback's share and the catalogue's coverage."""
    assert issubclass(kind, Ranker)
    scope, fallback = (
        Scope(np.ones(len(data.catalogue), bool), products=data.catalogue.products),
        Fallback(data, trend(data)),
    )
    for ranker in kind.fitted(data, grid):
        picks, scores, sources = Selection(
            data, ranker, lambda: fallback, scope, Wanted(wanted.n, repeats=wanted.repeats)
        ).lists(query)
        yield (
            Ranking(wanted.as_products(picks, data.catalogue), scores),
            list_shares(picks, sources != MODEL, len(scope.allowed)),
        )
