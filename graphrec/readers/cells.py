"""A table as it was saved, and its columns as ids and numbers. What cannot be converted becomes null."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphrec.data.ids import as_id
from graphrec.errors import InputError

type Column = pa.ChunkedArray
type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]

_PLAIN_ID = r"^[0-9A-Za-z_/:@%-]{1,100}$"
NO_VALUE = ("\\N", "#N/A", "<NA>", "(not set)")
"""What databases, spreadsheets and analytics write for nothing."""
ABSENT = ("na", "n/a", "null", "(null)", "none", "nan", "nil", "undefined", "-", "guest", "anonymous")
"""In lower case: what exports may write for nothing or nobody, though each could be a name."""
YES = ("true", "yes", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "sant", "prawda")
NO = ("false", "no", "0", "falsch", "faux", "falso", "onwaar", "falskt", "usant", "fałsz")
"""In lower case. Excel saves a truth value in the language of its menus."""
_SAVED_LIST = r"""[\[{]\s*(["'{\[].*|\d+\s*,.*)[\]}]$"""
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_POINTED = r"^\s*-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?\s*$"
_SPACED = r"^-?[1-9]\d{0,2}(\p{Zs}\d{3})+([.,]\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"


@dataclass(frozen=True)
class Cells:
    """The rows below a table's header. A column is fetched only when it is asked for."""

    header: Sequence[str] | None
    width: int
    column: Callable[[int], Column]

    lines: NDArray[np.int64]
    """Where each row starts in its source, counted from 1."""

    unit: str = "line"

    malformed: Sequence[tuple[int, str]] = ()
    """The line and cause of each row that could not be split into cells."""

    above: int = 0
    """The number of rows of text above the header."""

    queried: bool = False
    """Whether a query returned them, so that a header may be an expression such as `c.customerID`."""


def to_column(values: pd.Series | list[object]) -> Column:
    """Values as Arrow holds them. Mixed types become text, since Arrow would coerce one into another."""
    series = values if isinstance(values, pd.Series) else pd.Series(values, dtype=object)
    try:
        if series.dtype != object or pd.api.types.infer_dtype(series) in ("string", "integer", "floating"):
            return plain(pa.table([pa.array(series, from_pandas=True)], ["values"])[0])
        if all(isinstance(value, list) for value in series.dropna()):
            return plain(pa.chunked_array([pa.array(series, from_pandas=True)]))
    except pa.ArrowException, OverflowError, UnicodeError:
        pass
    texts = [None if gap else _spelled(value) for value, gap in zip(series, series.isna(), strict=True)]
    return pa.chunked_array([pa.array(texts, pa.large_string())])


def _spelled(value: object) -> str:
    if isinstance(value, dict):
        return json.dumps([value], default=_listed)
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return json.dumps(
            sorted(value, key=str) if isinstance(value, set | frozenset) else list(value), default=_listed
        )
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if (
        isinstance(value, bytes)
        and not "".join((text := value.decode(errors="surrogateescape")).split()).isprintable()
    ):
        return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
    text = text if isinstance(value, bytes) else str(value)
    return re.sub("[\ud800-\udfff]", "\0", text)  # Arrow cannot hold a surrogate; a NUL is refused alike.


def _listed(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def plain(column: Column) -> Column:
    """The column in one of the types that Arrow's kernels all accept."""
    if pa.types.is_dictionary(column.type):
        parts = [plain(pa.chunked_array([chunk.dictionary])).take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array(
            [part.combine_chunks() for part in parts] or [pa.array([], pa.large_string())]
        )
    if pa.types.is_list(column.type):
        return column.cast(pa.large_list(column.type.value_type))
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if "binary" in str(column.type).partition("<")[0] or isinstance(column.type, pa.BaseExtensionType):
        return to_column([v if v is None else _spelled(v) for v in column.to_pylist()])
    return column


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def matches(text: Column, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def blank(column: Column) -> Mask:
    if is_text(column):
        return np.asarray(
            pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column)).fill_null(True)
        )
    return np.asarray(pc.is_null(column, nan_is_null=True))


def to_ids(column: Column) -> Column:
    """`as_id` of each value. Only distinct values that it might change or refuse pass through Python."""
    if pa.types.is_integer(column.type):
        return column.cast(pa.large_string())
    if pa.types.is_nested(column.type):
        return pa.chunked_array([pa.nulls(len(column), pa.large_string())])
    distinct = pc.unique(column)
    odd = ~matches(distinct, _PLAIN_ID) if is_text(column) else np.ones(len(distinct), bool)
    if not odd.any() and is_text(column):
        return column.cast(pa.large_string())
    values = distinct.filter(odd)
    # numpy's scalars keep their width, on which the largest exact id depends.
    scalars = np.asarray(values) if pa.types.is_floating(column.type) else values.to_pylist()
    ids = pa.array(map(_id_or_none, scalars), pa.large_string())
    if is_text(column):
        ids = pc.replace_with_mask(distinct.cast(pa.large_string()), odd, ids)
    return ids.take(pc.index_in(column, distinct))


def _id_or_none(value: object) -> str | None:
    try:
        return None if re.match(_SAVED_LIST, id := as_id(value)) else id
    except InputError:
        return None


def to_numbers(column: Column, decimal: str | None = None) -> Floats:
    """Finite numbers. Unless `decimal` decides, a comma is a decimal mark where it cannot mark thousands."""
    try:
        if decimal == "," and is_text(column):
            column = pc.if_else(matches(column, _POINTED), pc.replace_substring(column, ".", ""), column)
            column = pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
        values = np.asarray(pc.cast(column, pa.float64(), safe=False))
    except pa.ArrowException:
        if not is_text(column):
            return np.full(len(column), np.nan)
        text = pc.replace_substring(pc.utf8_trim_whitespace(column), "\N{MINUS SIGN}", "-")
        text = pc.if_else(matches(text, _SPACED), pc.replace_substring_regex(text, r"\p{Zs}", ""), text)
        if decimal == ".":
            text = pc.if_else(matches(text, _THOUSANDS), pc.replace_substring(text, ",", ""), text)
        elif pc.any(pc.match_substring(text, ",")).as_py():
            text = pc.if_else(matches(text, _THOUSANDS), None, pc.replace_substring(text, ",", "."))
        values = np.asarray(pc.if_else(matches(text, _NUMBER), text, None).cast(pa.float64()))
    return np.where(np.isfinite(values), values, np.nan)


def to_counts(column: Column, decimal: str | None = None) -> Floats:
    """As `to_numbers`. But "1.200" among whole numbers may be 1200, and is left unread unless `decimal` decides."""
    values = to_numbers(column, decimal)
    if decimal or not is_text(column):
        return values
    doubtful = matches(column, _POINTED)
    others = ~doubtful & ~np.isnan(values)
    whole = others.any() and not (others & matches(column, "[.,]")).any()
    return np.where(doubtful & whole, np.nan, values)
