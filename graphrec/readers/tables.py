"""A table being read: its columns by role, and an account of its bad rows."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec.data.frames import TEXT
from graphrec.data.ids import as_id, as_text
from graphrec.errors import InputError
from graphrec.readers.answers import Answer, read_answer, unwound
from graphrec.readers.cells import (
    NO_VALUE,
    Cells,
    Column,
    Floats,
    Mask,
    blank,
    is_text,
    to_counts,
    to_ids,
    to_numbers,
)
from graphrec.readers.clean import Tally
from graphrec.readers.columns import SAMPLE_ROWS, Layout, find_roles, names_role
from graphrec.readers.formats import read_file, read_folder, read_object
from graphrec.readers.options import TableOptions, option
from graphrec.readers.streams import open_bytes
from graphrec.readers.times import doubts, to_seconds

type Source = str | os.PathLike[str] | pd.DataFrame | Answer | Any
"""Or any other table that speaks Arrow, or a scipy sparse matrix."""
type Placing = Callable[[Cells, Layout, TableOptions], dict[str, int]]

_EXAMPLES = 5
_UNITS, _TOTALS = r"[-–—_=?*]+|[(\[].*[)\]]", "(?i)((grand |sub)?totals?|sum):?"
_IF_EMPTY = {"rating": "; if an empty cell means not rated, say so with unrated='' (--unrated '')"}


class Table:
    """Convert the columns that are wanted, then call `finish` to learn which rows are good."""

    def __init__(
        self, source: Source, layout: Layout, options: TableOptions, place: Placing = find_roles
    ) -> None:
        self.name = source.name if isinstance(source, Answer) else "DataFrame"
        if isinstance(source, str | os.PathLike):
            self.name = os.fspath(source)
        self.options = options
        self.cells = self._read(source, layout)
        with self.naming_errors():
            if options.user is not None:
                self.cells, options = _with_user(self.cells, options)
            self.roles = place(self.cells, layout, options)
            if layout.unwinds:
                leading = self.roles["item" if "item" in self.roles else "page"]
                self.cells = unwound(self.cells, leading, list(self.roles.values()))
        self.notes: list[str] = []
        self.named: dict[str, int] = {}
        """Columns that the caller uses under names of its own."""
        self._is_data = ~self._filler()
        self._good = self._is_data.copy()
        self._faults = sorted(self.cells.malformed)[:_EXAMPLES]
        self._skipped = Counter({"malformed row": len(self.cells.malformed)})
        self._passed = Counter({"above the header": self.cells.above})

    def _read(self, source: Source, layout: Layout) -> Cells:
        if isinstance(source, Answer):
            return read_answer(source)
        if not isinstance(source, str | os.PathLike):
            return read_object(source)
        if os.path.isdir(folder := os.path.expanduser(source)):  # noqa: PTH111, PTH112
            with self.naming_errors():
                return read_folder(Path(folder))
        with open_bytes(source) as stream, self.naming_errors():
            return read_file(stream, layout, self.options)

    def _filler(self) -> Mask:
        """Blank rows, and the header again where files were joined."""
        empty, header = np.ones(len(self.cells.lines), bool), np.ones(len(self.cells.lines), bool)
        for index in (k for role, k in self.roles.items() if role != "user" or self.options.user is None):
            column = self.cells.column(index)
            if empty.any():
                empty &= blank(column)
            if header.any() and self.cells.header and is_text(column) and len(self.roles) > 1:
                header &= np.asarray(pc.equal(column, self.cells.header[index]).fill_null(False))
            else:
                header[:] = False
        return empty | header

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(
                str(error) if self.name in str(error)[: len(self.name)] else f"{self.name}: {error}"
            ) from None

    def ids(self, role: str, *, required: bool = True) -> Column:
        column = self.cells.column(self.roles[role])
        ids = to_ids(column)
        self._reject_unread(role, np.asarray(ids.is_null()), required, _not_an_id)
        if required and (absent := np.asarray(pc.is_in(ids, pa.array(NO_VALUE)))).any():
            self.reject(absent, f"no {role}", lambda row: f"no {role}, but {ids[row].as_py()}")
        # A spreadsheet may have units under its header, and totals at its foot.
        for row, pattern in ((0, _UNITS), (len(ids) - 1, _TOTALS)) if required and len(ids) > 1 else ():
            if (
                re.fullmatch(pattern, id := ids[row].as_py() or "?0")
                and pc.sum(pc.equal(ids, id)).as_py() == 1
            ):
                cause = f"{id!r} looks like a row of units or totals, and no {role}"
                self.reject(np.arange(len(ids)) == row, "units or totals", lambda _, cause=cause: cause)  # type: ignore[misc]
        return ids

    def numbers(self, role: str, *, required: bool | Mask, unless: Mask | bool = False) -> Floats:
        """The rows in `unless` may hold anything, and are NaN."""
        convert = partial(to_counts if role == "quantity" else to_numbers, decimal=self.options.decimal)
        return self._floats(role, required, convert, _not_a_number, unless)

    def texts(self, role: str, most: int) -> pd.Series:
        """A column of few distinct values as clean text. Those longer than `most` characters are cut there."""
        column = self.cells.column(self.roles[role]) if role in self.roles else None
        if column is None or pa.types.is_nested(column.type):
            return pd.Series(pa.nulls(len(self.cells.lines), pa.large_string()), dtype=TEXT)
        distinct = pc.unique(column)
        texts = (None if v is None or v != v else str(v).replace("\0", "") for v in distinct.to_pylist())
        clean = pa.array([(text and as_text(text)[:most]) or None for text in texts], pa.large_string())
        return pd.Series(clean.take(pc.index_in(column, distinct)), dtype=TEXT)

    def times(self, *, required: bool) -> Floats:
        if "time" in self.roles:
            self.notes += doubts(self.cells.column(self.roles["time"])[:SAMPLE_ROWS], self.options)
        cause = f"is not a time, or needs {option('time_format')}"
        return self._floats(
            "time", required, lambda c: to_seconds(c, self.options), lambda v: f"{_shown(v)} {cause}"
        )

    def _floats(
        self,
        role: str,
        required: bool | Mask,
        convert: Callable[[Column], Floats],
        explain: Callable[[object], str],
        unless: Mask | bool = False,
    ) -> Floats:
        """A column that is empty throughout counts as absent."""
        if role not in self.roles or blank(column := self.cells.column(self.roles[role])).all():
            return np.full(len(self._good), np.nan)
        with self.naming_errors():
            values = convert(column)
        self._reject_unread(role, np.isnan(values) & np.logical_not(unless), required, explain)
        return np.where(unless, np.nan, values)

    def _reject_unread(
        self, role: str, unread: Mask, required: bool | Mask, explain: Callable[[object], str]
    ) -> None:
        if not unread.any():
            return
        column = self.cells.column(self.roles[role])
        empty = blank(column)
        if pa.types.is_temporal(column.type):
            # Python's own dates end with the year 9999.
            column = column.cast(pa.string())
        self.reject(
            unread & empty & required, f"no {role}", lambda row: f"no {role}{_IF_EMPTY.get(role, '')}"
        )
        self.reject(unread & ~empty, f"bad {role}", lambda row: f"bad {role}: {explain(column[row].as_py())}")

    def reject(self, rows: Mask, reason: str, cause: Callable[[int], str]) -> None:
        """Mark rows as bad. A row counts under the first reason that is found for it."""
        found = np.flatnonzero(rows & self._good)
        self._good[found] = False
        self._skipped[reason] += len(found)
        self._faults += [(int(self.cells.lines[row]), cause(int(row))) for row in found[:_EXAMPLES]]

    def leave_out(self, rows: Mask, reason: str) -> None:
        """Mark rows that are in order, but hold nothing to load."""
        self._passed[reason] += int((rows & self._good).sum())
        self._good &= ~rows

    def finish(self) -> tuple[Mask, Tally]:
        """The good rows. A bad one is an error, unless the caller asked to skip them and some are good."""
        examples = [f"{self.name}, {self.cells.unit} {line}: {cause}" for line, cause in sorted(self._faults)]
        bad, read = self._skipped.total(), int(self._is_data.sum()) + len(self.cells.malformed)
        if bad and bad == read:
            raise InputError(f"{examples[0]}. No row can be read")
        if bad and not self.options.skip_bad_rows:
            raise InputError(
                f"{examples[0]}. Bad rows: {bad:,} of {read:,}; {option('skip_bad_rows')} leaves them out"
            )
        skipped = self._skipped + self._passed
        header = self.cells.header or [""] * self.cells.width
        names, used = (
            [name[:60] or f"column {k}" for k, name in enumerate(header, 1)],
            self.roles | self.named,
        )
        return self._good, Tally(
            read + self.cells.above,
            dict(skipped),
            tuple(examples[:_EXAMPLES]),
            {role: names[index] for role, index in used.items()},
            tuple(name for index, name in enumerate(names) if index not in used.values()),
            tuple(self.notes),
        )


def _with_user(cells: Cells, options: TableOptions) -> tuple[Cells, TableOptions]:
    """One person's export, with a first column that names them."""
    for k, name in enumerate(cells.header or ()):
        if names_role(name, "user") and len(pc.unique(to_ids(cells.column(k)).drop_null())) > 1:
            raise InputError(
                f"{name!r} names several users, so leave out {option('user')}, which is for one person's rows"
            )
    user = pa.chunked_array([pa.repeat(as_id(options.user), len(cells.lines))])
    columns = {
        role: int(name) + 1 if str(name).isdecimal() and name not in (cells.header or ()) else name  # type: ignore[arg-type]
        for role, name in (options.columns or {}).items()
    }
    return replace(
        cells,
        header=cells.header and ["(user)", *cells.header],
        width=cells.width + 1,
        column=lambda k: cells.column(k - 1) if k else user,
    ), replace(options, columns=columns | {"user": 1} if columns or cells.header else None)


def _not_an_id(value: object) -> str:
    try:
        if as_id(value)[0] in "[{":
            return f"{_shown(value)} is a list or an object. Give each id a row of its own"
    except InputError as error:
        return str(error)
    return f"{_shown(value)} is too large for its column's type to hold exactly"


def _not_a_number(value: object) -> str:
    hint = f", or needs {option('decimal')}" if isinstance(value, str) and set(value) & set(".,") else ""
    return f"{_shown(value)} is not a number{hint}"


def _shown(value: object) -> str:
    return repr(str(value)[:60])
