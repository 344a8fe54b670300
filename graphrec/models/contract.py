"""What every model promises. Models take arrays and return arrays, and never see a database."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.data.query import Contribution, Query, Ranking, Terms
from graphrec.data.weights import Weights
from graphrec.errors import InputError


@dataclass(frozen=True)
class NoSettings:
    pass


class Model(ABC):
    """Made from what `fit` learned, whether that is fresh or was read back from the graph."""

    Settings: ClassVar[type[Any]] = NoSettings
    """A frozen dataclass whose fields all have defaults."""
    name: ClassVar[str] = ""
    """What its settings are stored under, if not its method's name. A method's models of one name share one `fit`."""
    prefix: ClassVar[str] = ""
    """What the names of its numbers and node properties start with."""
    edge_types: ClassVar[tuple[str, ...]] = ()
    """The built edges that it reads."""
    few: ClassVar[tuple[str, ...]] = ()
    """The node properties that it keeps in `Weights.vectors`."""

    @classmethod
    def fit(cls, data: Dataset, settings: Any) -> Weights:
        """A model that works from the facts alone learns nothing."""
        return Weights()

    @abstractmethod
    def __init__(self, weights: Weights, data: Dataset, settings: Any) -> None: ...

    @classmethod
    def fitted(cls, data: Dataset, grid: Sequence[Any]) -> Iterator[Self]:
        """The model under each of several settings. One whose settings share work may do it once."""
        for settings in grid:
            yield cls(cls.fit(data, settings), data, settings)


class Ranker(Model):
    """A model of what to take next."""

    in_logits: ClassVar[bool] = False
    """Whether its scores are logarithms, so that a boost adds to them and does not multiply them."""

    @abstractmethod
    def rank(self, query: Query, allowed: Mask, n: int) -> Ranking:
        """Each person's best n of the allowed items that are not barred.

        Items for which the model has no evidence may be left out: the caller fills the list.
        """

    def explain(self, query: Query, items: Ints) -> Sequence[Terms]:
        """The `leading` parts of each item's score for one person. A disliked item adds to none."""
        return [[] for _ in items]

    def similar(self, item: int) -> tuple[Ints, Floats]:
        """The items that could stand in for this one, in no order, with weights above 0."""
        return np.zeros(0, np.int32), np.zeros(0, np.float32)

    def likeness(self, item: int, other: int) -> str:
        """The kind of evidence that most makes two items similar."""
        return "similar"

    def steered(self, settings: Mapping[str, Any]) -> Self:
        """The same model under settings that need no build."""
        raise InputError(
            f"{next(iter(settings))} belongs to the two-layer model, which is not the one that is built. "
            "Leave it out, or build with model='two-layer' (--model two-layer)."
        )


class Predictor(Model):
    """A model of rating values."""

    @abstractmethod
    def predict(
        self, histories: Interactions, users: Ints, items: Ints, times: Floats
    ) -> tuple[Floats, Mask]:
        """The rating of `items[k]` by person `users[k]` of `histories` at `times[k]` (NaN if not given).

        An item of -1 is unknown. Also says, for each pair, whether the answer is a fallback.
        """

    def explain_rating(self, history: Interactions, item: int, time: float) -> list[Contribution]:
        """The terms of one person's predicted rating, before it is clipped to the scale."""
        return []

    @classmethod
    def predictions(
        cls, data: Dataset, grid: Sequence[Any], users: Ints, items: Ints, times: Floats
    ) -> Iterator[tuple[Floats, Mask]]:
        """`predict` for the data's own people, under each of several settings."""
        for model in cls.fitted(data, grid):
            yield model.predict(data.interactions, users, items, times)


@dataclass(frozen=True)
class Method:
    """What a name such as `htcf` stands for: a model for lists, one for ratings, or both."""

    ranker: type[Ranker] | None = None
    predictor: type[Predictor] | None = None
    fixed: tuple[tuple[str, Any], ...] = ()
    """Settings that define the method, and so cannot be chosen."""
    sides: tuple[str, ...] = ()
    """What it can be built for. With none, it is only there to be evaluated."""
    in_sessions: bool = False
    """Whether it learns from sessions alone. It is then built for the first of its sides that holds anything."""

    def setting_names(self, model: type[Model]) -> list[str]:
        return [each.name for each in fields(model.Settings) if each.name not in dict(self.fixed)]

    def settings(self, model: type[Model], given: Mapping[str, Any]) -> Any:
        """The model's defaults, with those of the given settings that it has."""
        defaults = model.Settings()
        own = {
            name: _typed(name, given[name], getattr(defaults, name))
            for name in self.setting_names(model)
            if name in given
        }
        return model.Settings(**own, **dict(self.fixed))


def check_settings(given: Mapping[str, Any], known: Sequence[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise InputError(
            f"{unknown[0]!r} is not a setting here. The settings are: {', '.join(sorted(set(known))) or 'none'}."
        )


def _typed(name: str, value: Any, default: Any) -> Any:
    for kind, accepted, words in (
        (bool, bool, "true or false"),
        (int, Integral, "a whole number"),
        (float, Real, "a number"),
        (str, str, "text"),
    ):
        if type(default) is kind:
            if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
                raise InputError(f"{name} must be {words}, not {value!r}.")
            return kind(value)
    return value
