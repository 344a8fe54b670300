"""What queries answer with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

lazy import pandas as pd


class Reason(str):
    """A sentence, with the part of the score that it stands for."""

    __slots__ = ("amount", "kind", "support", "via")

    kind: str
    amount: float
    via: str | None
    """The id of the item in the history, or the page in the visit, that it comes from."""
    support: int | None
    """How many people, orders or visits show it; None where it is inferred, or rests on the catalogue."""

    def __new__(
        cls, text: str, kind: str = "", amount: float = 0, via: str | None = None, support: int | None = None
    ) -> Self:
        reason = str.__new__(cls, text)
        reason.kind, reason.amount, reason.via, reason.support = kind, amount, via, support
        return reason


type Reasons = tuple[Reason, ...]


class _WhenAsked:
    """Reads `_why`, which is replaced by its answer if it is a function of the id."""

    def __get__(self, instance: Any, owner: type | None = None) -> Reasons:
        if instance is None:
            return ()
        if callable(instance._why):
            instance._why = instance._why(instance.id)
        reasons: Reasons = instance._why
        return reasons


@dataclass(init=False, unsafe_hash=True)
class Recommendation:
    __slots__ = ("_why", "id", "score", "source", "title", "url")

    id: str
    title: str | None
    score: float
    source: str
    """The model's name, or `fallback:category` or `fallback:popularity` where the model had no evidence."""
    url: str | None
    """Of a page, the spelling that its server answers. Of an item, the one that was loaded."""
    reasons: Reasons = cast(Reasons, _WhenAsked())  # noqa: RUF009
    """What adds most to the score, with the person's own items first."""

    def __init__(
        self,
        id: str,
        title: str | None,
        score: float,
        source: str,
        reasons: Reasons | Callable[[str], Reasons] = (),
        url: str | None = None,
    ) -> None:
        self.id, self.title, self.score = id, title, score
        self.source, self._why, self.url = source, reasons, url

    def __reduce__(self) -> tuple[Any, ...]:
        return Recommendation, (self.id, self.title, self.score, self.source, self.reasons, self.url)


class Recommendations(list[Recommendation]):
    """A list, best first, that shows as a table in a notebook."""

    COLUMNS = ("rank", "id", "title", "score", "source", "reasons", "url")

    def rows(self) -> list[Sequence[Any]]:
        """The values of `COLUMNS`, as plain Python."""
        return [
            (rank, each.id, each.title, each.score, each.source, [*map(str.__str__, each.reasons)], each.url)
            for rank, each in enumerate(self, 1)
        ]

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows(), columns=self.COLUMNS)

    def _repr_html_(self) -> str:
        table = self.to_pandas().drop(columns="url")
        table["reasons"] = table["reasons"].map(" · ".join)
        return table.to_html(index=False, na_rep="", float_format="{:.3g}".format)


class Prediction(float):
    """A predicted rating, which also says where it came from."""

    source: str
    reasons: Reasons

    def __new__(cls, rating: float, source: str = "", reasons: Reasons = ()) -> Self:
        prediction = super().__new__(cls, rating)
        prediction.source, prediction.reasons = source, reasons
        return prediction

    def __reduce__(self) -> tuple[Any, ...]:
        return Prediction, (float(self), self.source, self.reasons)
