"""Cells that hold text, or several values, or paths of categories."""

import ast
import csv
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np
import pyarrow.compute as pc

from graphrec import limits
from graphrec.data.ids import as_text, category_id
from graphrec.errors import InputError
from graphrec.readers.cells import NO_VALUE, is_text
from graphrec.readers.options import option
from graphrec.readers.tables import Table

type CategoryPath = tuple[str, ...]

_ARROW = " > "
"""Shops and product feeds write paths with this, and may then have a slash within a name."""


def each_cell[T](table: Table, index: int, name: str, convert: Callable[[object], T]) -> list[T | None]:
    """Convert every cell of a column, and reject the rows where that fails."""
    values: list[T | None] = []
    causes = {}
    for row, cell in enumerate(table.cells.column(index).to_pylist()):
        try:
            values.append(convert(cell))
        except InputError as error:
            values.append(None)
            causes[row] = f"bad {name}: {error}"
    table.reject(np.isin(np.arange(len(values)), list(causes)), f"bad {name}", causes.__getitem__)
    return values


def cell_text(cell: object) -> str | None:
    if isinstance(cell, list | tuple | dict):
        raise InputError(f"expected text, found a {type(cell).__name__}")
    if cell is None or cell != cell:
        return None
    # A date reaches here as its midnight.
    text = as_text(str(cell).removesuffix({float: ".0", datetime: " 00:00:00"}.get(type(cell), "")))
    if len(text.encode()) > limits.TEXT_BYTES:
        raise InputError(f"it is longer than the limit of {limits.TEXT_BYTES:,} bytes")
    return None if text in (*NO_VALUE, "NULL", "") else text


def _parts(cell: object, separator: str | None) -> list[Any]:
    """The values in a list, in a list that was saved as text, or between separators. An object gives its name."""
    if isinstance(cell, str) and re.fullmatch(r"""\s*\[(\s*(['"{\[\d]|null|NaN).*)?\]\s*""", cell, re.DOTALL):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return _parts(list(parse(cell.strip())), separator)
    if isinstance(cell, str) and re.fullmatch(r"\{[^{}\n\r]{0,4096}\}", cell):  # An array of PostgreSQL's.
        cell = next(csv.reader([cell[1:-1]]), [])
    parts = (
        cell
        if isinstance(cell, list)
        else cell.split(separator)
        if isinstance(cell, str) and separator
        else [cell]
    )
    return [part.get("name", part) if isinstance(part, dict) else part for part in parts]


def several(cell: object, separator: str | None) -> list[str]:
    return list(filter(None, map(cell_text, _parts(cell, separator))))


def _label(text: str) -> str:
    """A category's name or an attribute's value. As with ids, 1995.0 is 1995."""
    if len(text.encode()) > limits.ID_BYTES:
        raise InputError(f"{text[:20]!r}... is longer than the limit of {limits.ID_BYTES:,} bytes")
    return text[:-2] if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal() else text


def _separator(table: Table, index: int, given: str | None) -> str | None:
    """RecBole's headers say that values are between spaces. Commas may part values, or be within names."""
    name, column = (
        table.cells.header[index] if table.cells.header else f"column {index + 1}",
        table.cells.column(index),
    )
    if (
        given != "|"
        or not is_text(column)
        or pc.any(pc.match_substring_regex(column, r"\||^\s*[\[{]")).as_py()
    ):
        return given
    cells = [[part.strip() for part in cell.split(",")] for cell in pc.unique(column).drop_null().to_pylist()]
    if {parts[0] for parts in cells} & {
        part for parts in cells for part in parts[1:] if not part.isdecimal()
    } - {""}:
        raise InputError(
            f"{table.name}: {name!r} seems to list several values between commas. To split them, set "
            f"{option('separator', '--separator ,')} to ','. To keep them whole, set it to None (--separator '')"
        )
    return " " if name.endswith(":token_seq") else given


def labels(table: Table, index: int, kind: str, separator: str | None) -> list[list[str] | None]:
    separator = _separator(table, index, separator)
    return each_cell(table, index, kind, lambda cell: list(map(_label, several(cell, separator))))


def category_paths(
    table: Table, index: int, separator: str | None, path_separator: str | None, parents: Mapping[str, str]
) -> list[list[CategoryPath] | None]:
    """A list within a list is a path too."""
    separator = _separator(table, index, separator)

    def names(part: object) -> tuple[str, ...]:
        if isinstance(part, list):
            return tuple(several(part, None))
        text = cell_text(part) or ""
        mark = _ARROW if path_separator == "/" and _ARROW in text else path_separator
        return tuple(text.split(mark)) if mark and text not in parents else (text,)

    @cache
    def path(typed: tuple[str, ...]) -> CategoryPath:
        found = [_label(name.strip()) for name in typed if name.strip()]
        while found and found[0] in parents and len(found) <= limits.CATEGORY_DEPTH:
            found.insert(0, parents[found[0]])
        if len(found) > limits.CATEGORY_DEPTH:
            raise InputError(
                f"{'/'.join(found)[:60]!r} is deeper than the limit of {limits.CATEGORY_DEPTH} levels"
            )
        _label(category_id(found))
        return tuple(found)

    def paths(cell: object) -> list[CategoryPath]:
        return list(filter(None, (path(names(part)) for part in _parts(cell, separator))))

    return each_cell(table, index, "categories", paths)
