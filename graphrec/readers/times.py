"""Times, however they are written, as seconds since 1970 UTC. A time with no offset is taken as UTC."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec.errors import InputError
from graphrec.readers.cells import Column, Floats, is_text, matches, to_numbers
from graphrec.readers.options import TableOptions, option

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_EXCEL_1970 = 25_569
_YEAR_1, _YEAR_10000 = -62_135_596_800, 253_402_300_800
_YEAR_1973 = 1e8
_ROUNDED = r"^\d[.,]\d{1,5}E\+(09|1\d)$"
_YEARS = np.arange(1900, 2100)
_COMPACT = {"%Y%m%d": 1, "%Y%m%d%H%M": 1e4, "%Y%m%d%H%M%S": 1e6}

_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d),?(?P<clock>[ T].*|)$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = rf"(?i)\b\d\d?[-./ ]+{_MONTH}[-/, ]+\d\d|{_MONTH} +\d\d?\D.*\d{{4}}"
DATE = rf"^\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}($|[ T,])|{_MONTH_NAMED}"


def to_seconds(column: Column, options: TableOptions) -> Floats:
    """NaN where a value is no time. Raises if the column as a whole can be read in two ways."""
    if pa.types.is_nested(column.type) or pa.types.is_boolean(column.type):
        return np.full(len(column), np.nan)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        seconds = _from_stamps(column)
    elif options.time_format in (*_PER_SECOND, "excel"):
        seconds = _from_numbers(to_numbers(column, options.decimal), options.time_format)
    elif options.time_format:
        text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
        seconds = _parsed(text, options.time_format)
        # A workbook's date cells reach here as ISO text, whatever pattern they are shown in.
        if np.isnan(seconds).all() and matches(text, r"^\d{4}-\d\d-\d\d").any():
            seconds = _parsed(text, "ISO8601")
    elif is_text(column) and (iso := _from_iso(column)) is not None:
        seconds = iso
    else:
        seconds = _from_numbers(to_numbers(column, options.decimal), None)
        if is_text(column) and (rest := np.isnan(seconds)).any():
            seconds[rest] = _from_dates(pc.utf8_trim_whitespace(column.filter(rest)), options.day_first)
            if not np.isnan(seconds[rest]).all():
                # Among dates, a small number is a year or a spreadsheet's day, and hardly a moment of 1970.
                seconds[~rest & (seconds < _YEAR_1973)] = np.nan
    return np.where((seconds >= _YEAR_1) & (seconds < _YEAR_10000), seconds, np.nan)


def doubts(sample: Column, options: TableOptions) -> list[str]:
    """Notes on times that can be read, but may not be what their owner thinks."""
    if is_text(sample) and matches(sample, _ROUNDED).any():
        return ["a spreadsheet has rounded the times, by up to hours; its source has them exact"]
    if len(sample) and not options.time_format and np.isin(to_numbers(sample), _YEARS).all():
        return [f"the times are read as seconds; if they are years, set {option('time_format')} to %Y"]
    return []


def _from_stamps(column: Column) -> Floats:
    micros = pc.cast(column, pa.timestamp("us"), safe=False).cast(pa.int64())
    return np.asarray(micros, dtype=np.float64) / 1e6


def _from_iso(text: Column) -> Floats | None:
    """The quick way, for a column that is ISO 8601 throughout."""
    for zone in (None, "UTC"):
        try:
            text[:100].cast(pa.timestamp("us", zone))  # A cast that fails still visits every value.
            return _from_stamps(text.cast(pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            continue
    return None


def _from_numbers(numbers: Floats, unit: str | None) -> Floats:
    if unit == "excel":
        return np.round((numbers - _EXCEL_1970) * 86_400, 3)
    if unit:
        return numbers / _PER_SECOND[unit]
    low, high = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)
    if 30_000 <= low <= high <= 60_000:
        raise InputError(
            f"times such as {low:g} may be a spreadsheet's day numbers or seconds; "
            f"set {option('time_format')} to 'excel' or 's'"
        )
    for pattern, scale in _COMPACT.items():
        if 1900_01_01 * scale <= low <= high < 2100_00_00 * scale:
            digits = pa.array(np.floor(numbers), pa.int64(), from_pandas=True).cast(pa.string())
            dates = _parsed(digits, pattern)
            if np.isnan(dates).sum() - digits.null_count <= (len(digits) - digits.null_count) / 10:
                return dates
    seconds = numbers.copy()
    # 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973, so size tells the units apart.
    for per_second in (1e3, 1e6, 1e9):
        np.divide(numbers, per_second, out=seconds, where=numbers >= 1e8 * per_second)
    return seconds


def _from_dates(text: Column, day_first: bool | None) -> Floats:
    text = pc.coalesce(_year_first(text.cast(pa.string()), day_first), text.cast(pa.string()))
    text = pc.replace_substring_regex(text, _YEAR_FIRST, r"\1-\2-\3")
    # Java and Neo4j write the zone's name after the offset.
    text = pc.replace_substring_regex(text, r"(Z|[-+]\d\d:\d\d)\[[-+\w/]+\]$", r"\1")
    # "GMT+2" is two hours ahead to everyone but the general parser, which follows POSIX.
    text = pc.replace_substring_regex(text, r" ?(?:UTC|GMT)([-+]\d|$)", r"\1")
    seconds = np.full(len(text), np.nan)
    # The general parser would fill in a missing year, month or day, so only whole dates reach it.
    whole = matches(text, rf"{_YEAR_FIRST}|^\d{{8}}T|{_MONTH_NAMED}") & ~matches(text, "^.{65}")
    for pattern in ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "%d/%b/%Y:%H:%M:%S %z", "mixed"):
        rest = whole & np.isnan(seconds)
        seconds[rest] = _parsed(text.filter(rest), pattern)
    return seconds


def _year_first(text: Column, day_first: bool | None) -> Column:
    """Dates such as 31/01/2024 as 2024-01-31, and null for other text."""
    parts = pc.extract_regex(text, _YEAR_LAST)
    first, second, year, clock = (pc.struct_field(parts, index) for index in range(4))
    if day_first is None:
        left, right = to_numbers(first), to_numbers(second)
        day_first, unclear = bool((left > 12).any()), np.flatnonzero(np.abs(left - right) > 0)
        if day_first == (right > 12).any() and len(unclear):
            raise InputError(
                f"day and month cannot be told apart in dates such as {text[int(unclear[0])].as_py()!r}; "
                f"set {option('day_first', '--day-first or --month-first')}"
            )
    year = pc.replace_substring_regex(year, r"^([7-9]\d)$", r"19\1")
    year = pc.replace_substring_regex(year, r"^(\d\d)$", r"20\1")
    day, month = (first, second) if day_first else (second, first)
    date = pc.binary_join_element_wise(year, month, day, "-")
    return pc.binary_join_element_wise(date, clock, "")


def _parsed(text: Column, pattern: str) -> Floats:
    try:
        stamps = pd.to_datetime(text.to_pandas(), format=pattern, utc=True, errors="coerce").dt.as_unit("us")
    except (ValueError, re.error) as error:
        raise InputError(f"{option('time_format')} cannot be {pattern!r}: {error}") from None
    return _from_stamps(pa.array(stamps))
