"""The parameters of requests, as pydantic models."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    model_validator,
)

from graphrec.recommend.question import typed_history

MOST_RESULTS = 1000
MOST_ENTRIES = 10_000
"""In all the lists of one request."""


def _as_list(given: Any) -> Any:
    """One value may stand for a list of it, and `session=` for an empty one."""
    return (
        [each for each in ([given] if isinstance(given, str) else given) if each != ""]
        if isinstance(given, str | list)
        else given
    )


_Texts = Annotated[list[str] | None, BeforeValidator(_as_list)]
_PARAMETERS: dict[str, tuple[Any, str]] = {
    "user": (str | None, "A stored user's id."),
    "history": (
        Annotated[_Texts, AfterValidator(lambda typed: typed and typed_history(typed))],
        "Liked items, or ITEM=RATING, oldest first. In a body, a list of items or a map to ratings.",
    ),
    "session": (_Texts, "The pages or items of a live visit, oldest first."),
    "basket": (_Texts, "The items in a basket, or the one in view, to get what is bought with them."),
    "item": (str | None, "An item's id."),
    "page": (str | None, "A page's URL or id."),
    "time": (str | None, "When the list is wanted, or the rating given: seconds since 1970, or ISO 8601."),
    "n": (Annotated[int, Field(ge=0, le=MOST_RESULTS)] | None, "The length of the list: 10 unless given."),
    "category": (_Texts, "Only what is in or under one of these categories."),
    "allow": (_Texts, "Only these ids."),
    "deny": (_Texts, "Never these ids."),
    "where": (_Texts, "Only what meets each of these conditions, such as price<20 or brand=Acme."),
    "per_category": (int | None, "At most this many from any one category."),
    "repeats": (
        bool | Literal["only"] | None,
        "true lets in what was already taken, and `only` nothing else.",
    ),
    "pages": (bool | None, "List pages, in a graph that has items too."),
    "users": (_Texts, "Only these users' lists."),
    "items": (_Texts, "Only these items' lists."),
    "together": (bool | None, "List what is bought with each item, in place of what is like it."),
    "format": (Literal["jsonl", "csv", "parquet"] | None, "It is jsonl unless given."),
    "diversity": (float | None, "From 0 to 1: trade score for variety."),
    "mode": (str | None, "For the two-layer model: content, collaborative or hybrid."),
    "window": (int | None, "For the two-layer model: how many of the last pages count."),
    "reasons": (bool | None, "False leaves the reasons out, which is quicker."),
    "q": (Annotated[str, Field(max_length=200)] | None, "Words of a title, in any order, or part of an id."),
}
_POSTED_HISTORY = Annotated[list[str] | dict[str, float | None] | None, BeforeValidator(_as_list)]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="after")
    def _bounded(self) -> Parameters:
        if (
            sum([len(value) for value in self.given.values() if isinstance(value, (list, dict))])
            > MOST_ENTRIES
        ):
            raise ValueError(f"A request's lists may hold {MOST_ENTRIES:,} entries in all")
        return self

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def model(title: str, names: Sequence[str], posted: bool) -> type[Parameters]:
    fields: dict[str, Any] = {
        name: (_POSTED_HISTORY if posted and name == "history" else kind, Field(None, description=about))
        for name in names
        for kind, about in [_PARAMETERS[name]]
    }
    return create_model(title, __base__=Parameters, **fields)


def is_list(name: str) -> bool:
    return name == "history" or _PARAMETERS.get(name, (None,))[0] is _Texts


def explained(errors: Sequence[Any]) -> str:
    """The first thing that pydantic found wrong, as a sentence."""
    error = errors[0]
    name = str(error["loc"][1])[:40] if len(error["loc"]) > 1 else ""
    if error["type"] == "extra_forbidden":
        return f"{name!r} is not a parameter here. /docs lists them."
    if error["type"] == "json_invalid" or not (name or error["type"] == "value_error"):
        return "The body must be JSON of the shape that /docs shows: a JSON object of parameters, or a list of rows."
    return f"{name}: ".removeprefix(": ") + str(error["msg"]).removeprefix("Value error, ") + "."
