"""The one rule that turns a value into an id, for files, DataFrames and queries alike; and ids' places."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np
lazy import pyarrow as pa

from graphrec import limits
from graphrec.data.arrays import Ints, Mask
from graphrec.errors import InputError

_WHOLE = re.compile(r"-?(0|[1-9][0-9]*)\.0")
_SCIENTIFIC = re.compile(r"-?[0-9](?:[.,]([0-9]+))?[eE]\+([0-9]+)")
_GUARDED = re.compile(r'="([\w-]*)"')
"""How an export keeps a spreadsheet from dropping an id's first zeros."""
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Ids:
    """Ids in a fixed order, each with its place in it."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = list(ids)
        self.place = {id: place for place, id in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self.ids)

    def of(self, ids: Iterable[str | None]) -> Ints:
        """The place of each id, or -1."""
        return np.array([self.place.get(id, -1) for id in ids], np.int32)  # type: ignore[arg-type]

    def mask(self, places: Ints) -> Mask:
        """True at these places."""
        mask = np.zeros(len(self.ids), bool)
        mask[places] = True
        return mask

    def of_column(self, column: pa.ChunkedArray) -> Ints:
        """The same for a long column, looking each distinct id up once."""
        if column.null_count == len(column):
            return np.full(len(column), -1, np.int32)
        coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        return self.of(coded.dictionary.to_pylist()).take(np.asarray(np.from_dlpack(coded.indices), np.intp))


def as_id(value: object) -> str:
    """The text that stands for a user, item, session or page.

    42, 42.0, "42" and "42.0" are one id. Other text keeps its spelling, so "007" and "NA" stay as they are.
    """
    if type(value) is str and value.isascii() and value.isalnum():
        text = value
    elif isinstance(value, str):
        text = as_text(value)
        if found := _GUARDED.fullmatch(text):
            text = found[1]
        elif _WHOLE.fullmatch(text):
            text = _number(float(text))
        elif found := _SCIENTIFIC.fullmatch(text):
            # numpy writes every digit, and a spreadsheet only the first few.
            if len(found[1] or "") < int(found[2][:9]):
                raise _inexact(text)
            text = _number(float(text.replace(",", ".")))
    elif isinstance(value, Real | Decimal) and not isinstance(value, bool):
        text = _number(value)
    elif isinstance(value, UUID):
        text = str(value)
    else:
        raise InputError(f"an id is text or a number, not {type(value).__name__}")
    if not text:
        raise InputError("an id cannot be empty")
    if len(text.encode()) > limits.ID_BYTES:
        raise InputError(f"{text[:20]!r}... is longer than the limit of {limits.ID_BYTES:,} bytes")
    return text


def category_id(path: Iterable[str]) -> str:
    """Names joined by slashes. A URL's folders start with an empty name, so their ids start with a slash."""
    return "/".join(name.replace("\\", "\\\\").replace("/", "\\/") for name in path)


def as_text(text: str) -> str:
    """Text without space around it, and with accents composed, however the system stored them."""
    if _NOT_TEXT.search(text):
        raise InputError("the text holds a NUL byte or a lone surrogate")
    return unicodedata.normalize("NFC", text.replace("\ufeff", "").strip())


def _number(value: Any) -> str:
    if isinstance(value, Integral):
        return str(Decimal(int(value)))  # Unlike str(int), this has no limit on digits.
    if value != value:
        raise InputError("an id cannot be NaN")
    # Where a float cannot hold the next whole number, two ids may already have become one.
    if abs(value) == float("inf") or (abs(value) // 1 + 1) - abs(value) // 1 != 1:
        raise _inexact(str(value))
    return str(int(value)) if value == int(value) else str(value)


def _inexact(text: str) -> InputError:
    return InputError(f"{text} is a rounded number and may have lost digits; keep ids as text or integers")
