"""Prints results as a table, JSON or CSV, with users' text kept as text."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

lazy import pandas as pd
lazy from rich.box import SIMPLE_HEAD
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from graphrec.cli.options import Format
from graphrec.data.cells import as_cell, as_line, finite

_FITTED_ROWS = 500
"""Up to this many rows are fitted to the width of a terminal. More, or a pipe, get a line each."""
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def show(columns: Sequence[str], rows: Iterable[Sequence[Any]], form: Format) -> None:
    if form is Format.json:
        _print_json([dict(zip(columns, row, strict=True)) for row in rows])
    elif form is Format.csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(as_cell, columns))
        writer.writerows([as_cell(value) for value in row] for row in rows)
    else:
        _print_table(columns, list(rows))


def show_frame(frame: pd.DataFrame, form: Format) -> None:
    show(
        list(map(str, frame.columns)),
        zip(*(column.tolist() for _, column in frame.items()), strict=True),
        form,
    )


def show_record(record: Mapping[str, Any], form: Format) -> None:
    """One nested result, as it is in JSON and otherwise as a row for each value."""
    if form is Format.json:
        _print_json(record)
    else:
        show(("name", "value"), _flattened(record), form)


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value not in ([], ()):
            yield prefix + name, value


def _print_json(result: Any) -> None:
    print(json.dumps(finite(result), default=str, indent=2 if sys.stdout.isatty() else None))


def _print_table(columns: Sequence[str], rows: list[Sequence[Any]]) -> None:
    kept = [
        k for k, name in enumerate(columns) if name not in ("title", "url") or any(row[k] for row in rows)
    ]
    fitted = sys.stdout.isatty() and len(rows) <= _FITTED_ROWS
    cells = [[_shown(row[k], "\n" if fitted else " | ") for k in kept] for row in (columns, *rows)]
    numeric = [all(isinstance(row[k], int | float) for row in rows) for k in kept]
    if not fitted:
        widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)]
        for line in cells:
            parts = zip(line, numeric, widths, strict=True)
            print("  ".join(cell.rjust(n) if right else cell.ljust(n) for cell, right, n in parts).rstrip())
        return
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, right in zip(cells[0], numeric, strict=True):
        table.add_column(Text(name), justify="right" if right else "left", overflow="fold")
    for line in cells[1:]:
        table.add_row(*map(Text, line))
    Console().print(table)


def _shown(value: Any, separator: str) -> str:
    short = isinstance(value, float) and abs(value) < 1e4
    return printable(f"{value:.4g}" if short else as_line(value, separator)).replace("\n", separator)
