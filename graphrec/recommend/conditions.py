"""Conditions such as `price<20`: how they are read, and which entries meet them. None becomes part of a query."""

import logging
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from graphrec import limits
from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.catalogue import Catalogue
from graphrec.data.ids import as_text
from graphrec.errors import InputError
from graphrec.store.schema import typed_values

_FORM = re.compile(r"([^<>=!]+)([<>=!]+)(.+)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_HINTS_AMONG = 500
"""Comparing spellings is slow, and a server may be sent many unknown values."""
_MASKS_KEPT = 64
"""A shop's pages ask with the same few filters again and again."""


@dataclass(frozen=True)
class Condition:
    name: str
    comparison: str
    value: str

    @classmethod
    def parse(cls, typed: Any) -> Condition:
        if not isinstance(typed, str):
            raise InputError(f"A condition is text, such as 'price<20', not {type(typed).__name__}.")
        if len(typed) > limits.ID_BYTES:
            raise InputError(f"{typed[:40]!r}... is over the limit of {limits.ID_BYTES:,} characters.")
        found = _FORM.fullmatch(as_text(typed).replace("≤", "<=").replace("≥", ">=").replace("≠", "!="))
        if not found or found[2] not in ("=", "==", "!=", *_ORDERINGS) or found[3][0] in "<>=!~":
            raise InputError(
                f"{typed[:200]!r} is not a condition. Write an attribute, one of = != < <= > >=, and a value, "
                "as in 'price<20'."
            )
        value = found[3].strip()
        quoted = len(value) > 1 and value[0] in "'\"‘“" and value[-1] in "'\"’”"
        return cls(found[1].strip(), found[2].replace("==", "="), value[1:-1] if quoted else value)

    def __str__(self) -> str:
        return f"{self.name}{self.comparison}{self.value}"


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.casefold())


def _magnitude(text: str) -> tuple[str, float] | None:
    """What puts a value in order, if it is a number or a date."""
    if (number := typed_values([re.sub(r"^(-?)\.", r"\g<1>0.", text)])["number"][0]) is not None:
        return "number", number
    with suppress(ValueError):
        if _DATE.match(text):
            date = datetime.fromisoformat(text)
            return "date", date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return None


def _meaning(text: str) -> object:
    """Equal for values that say the same: 4 and 4.0; Acme and ACME; true, yes and 1."""
    folded = text.casefold()
    return ("number", _TRUTHS[folded]) if folded in _TRUTHS else _magnitude(text) or folded


class _Values:
    """One attribute. Entry `holders[k]` has the value `values[held[k]]`."""

    def __init__(self, holders: Ints, held: Ints, values: list[str]) -> None:
        self.holders, self.held, self._values = holders, held, values

    @cached_property
    def places(self) -> dict[object, list[int]]:
        places: dict[object, list[int]] = {}
        for place, value in enumerate(self._values):
            places.setdefault(_meaning(value), []).append(place)
        return places

    @cached_property
    def magnitudes(self) -> dict[str, Floats]:
        """The values as numbers and as dates, where any is one. The others are NaN."""
        found = list(map(_magnitude, self._values))
        return {
            scale: np.array([each[1] if each and each[0] == scale else np.nan for each in found])
            for scale in {each[0] for each in found if each}
        }

    def hint(self, value: str) -> str:
        close = get_close_matches(value[:100], self._values[:_HINTS_AMONG], n=3, cutoff=0.4)
        return f" The closest are {', '.join(repr(each[:100]) for each in close)}." if close else ""

    def equal_to(self, values: list[str]) -> Mask:
        chosen = np.zeros(len(self._values), bool)
        chosen[[place for value in values for place in self.places.get(_meaning(value), ())]] = True
        return chosen


class Attributes:
    """All that conditions can ask about a catalogue: its ids, titles, categories, attributes, prices and stock."""

    def __init__(
        self, catalogue: Catalogue, amounts: Mapping[str, Floats], places: Callable[[Any], Ints]
    ) -> None:
        self._catalogue, self._places, self._noun = catalogue, places, catalogue.label.lower()
        self._amounts = {name: values for name, values in amounts.items() if not np.isnan(values).all()}
        self._read: dict[str, _Values] = {}
        self.meeting = lru_cache(_MASKS_KEPT)(self._meeting)
        """The entries that meet a condition. One that lacks the attribute meets only `!=`."""

    @cached_property
    def _kinds(self) -> dict[str, list[int]]:
        features, kinds = self._catalogue.features, dict[str, list[int]]()
        for feature in range(len(features.categories), len(features.kinds)):
            kinds.setdefault(_key(features.kinds[feature]), []).append(feature)
        return kinds

    @cached_property
    def _names(self) -> list[str]:
        filed = ["category"] * bool(self._catalogue.features.categories)
        return sorted({"id", "title", *filed, *self._amounts, *self._kinds, *self._catalogue.editions})

    def _meeting(self, condition: Condition) -> Mask:
        if (name := _key(condition.name)) not in self._names:
            raise InputError(
                f"No {self._noun} has an attribute called {condition.name[:100]!r}. They have: "
                f"{', '.join(self._names[:50])}. A load stores another column if attributes (--attributes) names it."
            )
        try:
            self._refuse_several(condition.value)
            if name in self._amounts:
                met = self._by_amount(self._amounts[name], condition)
            elif name in self._kinds or name in ("title", *self._catalogue.editions):
                met = self._by_value(self._values(name), condition)
            else:
                met = self._by_name(name, condition)
        except InputError as error:
            raise InputError(f"In the condition {str(condition)[:200]!r}: {error}") from None
        return ~met if condition.comparison == "!=" else met

    def _refuse_several(self, value: str) -> None:
        """Two conditions in one text would be read as a value that nothing has."""
        for name in re.findall(r"(?i)(?:[,;&]|\s(?:and|or)\s)\s*(\w{1,60})\s*(?:[<>=]|!=)", value):
            if _key(name) in self._names:
                raise InputError(
                    "give each condition by itself, and write alternatives as in 'brand=Acme|Bolt'."
                )

    def _values(self, name: str) -> _Values:
        if name not in self._read:
            features = self._catalogue.features
            if own := self._kinds.get(name):
                edges = features.edges.where(np.isin(features.edges.targets, own))
                values = _Values(
                    edges.sources, np.searchsorted(own, edges.targets), [features.values[k] for k in own]
                )
            else:
                entries = np.arange(len(self._catalogue))
                values = _Values(
                    entries,
                    entries,
                    [text or "" for text in self._catalogue.editions.get(name, self._catalogue.titles)],
                )
            self._read[name] = values
        return self._read[name]

    def _by_amount(self, amounts: Floats, condition: Condition) -> Mask:
        ordering = _ORDERINGS.get(condition.comparison)
        given = list(map(_magnitude, [condition.value] if ordering else alternatives(condition.value)))
        if len(numbers := [each[1] for each in given if each and each[0] == "number"]) < len(given):
            raise InputError(f"{condition.name} is compared with a plain number, such as 20 or 19.99.")
        return np.asarray(ordering(amounts, numbers[0]) if ordering else np.isin(amounts, numbers))

    def _by_value(self, values: _Values, condition: Condition) -> Mask:
        if ordering := _ORDERINGS.get(condition.comparison):
            if not values.magnitudes:
                raise InputError(f"{condition.name} holds text, which takes only = and !=.")
            if not (bound := _magnitude(condition.value)) or bound[0] not in values.magnitudes:
                example = (
                    "number, such as 20" if "number" in values.magnitudes else "date, such as 2025-12-31"
                )
                raise InputError(f"{condition.name} is compared with a plain {example}.")
            chosen = ordering(values.magnitudes[bound[0]], bound[1])
        else:
            whole = _meaning(condition.value) in values.places
            given = [condition.value] if whole else alternatives(condition.value)
            chosen = values.equal_to(given)
            for value in (
                each
                for each in given
                if isinstance(meant := _meaning(each), str) and meant not in values.places
            ):
                logging.getLogger("graphrec").warning(
                    "No %s has the %s %r.%s", self._noun, condition.name, value[:100], values.hint(value)
                )
        return self._catalogue.mask(values.holders[chosen[values.held]])

    def _by_name(self, name: str, condition: Condition) -> Mask:
        if condition.comparison in _ORDERINGS:
            raise InputError(f"{name} takes only = and !=.")
        if name == "id":
            return self._catalogue.mask(self._places([condition.value, *alternatives(condition.value)]))
        with suppress(InputError):
            return self._catalogue.in_categories([condition.value])
        return self._catalogue.in_categories(alternatives(condition.value))


def alternatives(value: str) -> list[str]:
    return [each.strip() for each in value.split("|") if each.strip()] or [value]
