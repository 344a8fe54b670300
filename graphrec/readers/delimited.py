"""Text in which a delimiter separates the cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphrec.errors import InputError
from graphrec.readers.cells import Cells
from graphrec.readers.columns import SAMPLE_ROWS, Layout, find_header, recognition
from graphrec.readers.options import TableOptions, option

_DELIMITERS = ("::", "\t", ";", ",", "|")
_SAMPLE_BYTES = 100_000
_STAND_IN = "\x1f"  # The parsers take one ASCII character, so this replaces any other delimiter.
_QUOTED = rb'"(?:[^"]++|"")*+"'


def read_delimited(data: bytearray, layout: Layout, options: TableOptions) -> Cells:
    """Split UTF-8 text whose lines end in a line feed."""
    delimiter = (options.delimiter or _delimiter(_sample(data), layout, options)).replace("\\t", "\t")
    if delimiter == " ":
        if any(gap in data for gap in (b"  ", b"\t", b" \n", b"\n ")) or data.startswith(b" "):
            data[:] = re.sub(rb"(%b)|(?m:^ +| ++$)|( ) +" % _QUOTED, rb"\1\2", data.replace(b"\t", b" "))
    elif len(delimiter) == 1 and delimiter.isascii() and b'\\"' in data:
        # MySQL and PHP escape a quote with a backslash, where the standard doubles it.
        doubled = bytearray(
            re.sub(rb'\\(["\\])', lambda found: b'""' if found[1] == b'"' else found[1], data)
        )
        data[:] = min(data, doubled, key=lambda each: len(_stray_quotes(each, delimiter)))
    rows, ends = _first_rows(sample := _sample(data), delimiter)
    at = find_header(rows, layout, options)
    header, skipped = (None, 0) if at is None else (rows[at], ends[at])
    if header is None and len({len(row) for row in rows if row}) > max(2, len(rows) / 10):
        raise InputError(
            "its lines differ in length, as in a list of each user's items. Rewrite it with one user and one item on "
            f"each line or, if it is so already, set {option('delimiter')}"
        )
    width = _width(header, rows if at is None else rows[at + 1 :])
    del data[: sum(len(line.encode()) + 1 for line in sample.split("\n")[:skipped])]

    quoted = b'"' in data and len(delimiter) == 1
    if _single(delimiter) != delimiter:
        data[:] = data.replace(delimiter.encode(), _STAND_IN.encode())
    mark = _single(delimiter)
    if quoted and f'{mark} "'.encode() in data:
        data[:] = re.sub(
            rb'((?<![^%b\n])%b)|(?<=%b) +(?=")' % (_escaped(mark), _QUOTED, _escaped(mark)), rb"\1", data
        )
    if quoted and mark in "\t|" and any(line.count(b'"') % 2 for line in data.splitlines()):
        # Where every line is a whole row, no quote joins two of them.
        quoted = len({line.count(mark.encode()) for line in data.splitlines() if line.strip()}) > 1
    malformed = []
    if quoted and (strays := _stray_quotes(data, mark)):
        # Programs that write tabs or pipes seldom quote, so there a stray quote is part of the text.
        quoted = mark not in "\t|"
        line, seen = skipped + 1, 0
        for start, end in strays if quoted else ():
            line, seen = line + data.count(b"\n", seen, start), start
            malformed.append((line, "a quote is not closed, or is followed by more text"))
            data[start:end] = b" " * (end - start)

    table, ragged = _parse(data, mark, width, quoted, layout.row_bytes)
    kept = np.ones(len(table) + len(ragged), bool)
    kept[[number for number, _, _ in ragged]] = False
    heights = np.ones(len(kept), np.int64)
    heights[~kept] = [height for _, height, _ in ragged]
    if quoted and heights.sum() != data.count(b"\n"):
        heights[kept] += sum(np.asarray(pc.count_substring(column, "\n")) for column in table.columns)
    lines = np.cumsum(heights) - heights + (skipped + 1)
    malformed += [
        (int(lines[row]), f"expected {width} fields, found {found}") for row, _, found in ragged if found
    ]
    names = None if header is None else [name.strip() for name in [*header, *[""] * width][:width]]
    above = sum(any(map(str.strip, row)) for row in rows[: at or 0])
    return Cells(names, width, table.column, lines[kept], "line", malformed, above)


def _sample(data: bytearray) -> str:
    return data[: data.rfind(b"\n", 0, _SAMPLE_BYTES) + 1 or _SAMPLE_BYTES].decode(errors="ignore")


def _delimiter(sample: str, layout: Layout, options: TableOptions) -> str:
    """The delimiter that reveals a header, or else the one that splits the most rows alike."""

    def merit(delimiter: str) -> tuple[int, int]:
        rows, _ = _first_rows(sample, delimiter)
        named = max((recognition(row, layout, options) for row in rows), default=0)
        alike = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        return (named if named > 1 else 0), alike

    if (
        layout.narrowest > 1
        and re.fullmatch(r"[-\d.\s]*", sample)
        and re.search(r"\d +\d", sample)
        and not re.search(r"\t\s", sample)
    ):
        return " "
    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS if delimiter in sample}
    lines = sample.strip().split("\n")
    if layout.narrowest == 1 and recognition(lines[:1], layout, options) and re.fullmatch(r"\w+ *", lines[0]):
        return ","  # One column, whose values may hold any of the others.
    return max(merits, key=merits.__getitem__, default=" " if layout.narrowest > 1 else ",")


def _first_rows(sample: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(
        io.StringIO(sample.replace(delimiter, _single(delimiter))),
        delimiter=_single(delimiter),
        skipinitialspace=delimiter != " ",
        quoting=csv.QUOTE_MINIMAL if len(delimiter) == 1 else csv.QUOTE_NONE,
    )
    found = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    return [row for row, _ in found], [end for _, end in found]


def _width(header: list[str] | None, rows: list[list[str]]) -> int:
    """The usual number of fields, which may differ from the header's by empty ones at the end."""
    filled = [row for row in rows if any(map(str.strip, row))]
    usual = Counter(map(len, filled)).most_common(1)[0][0] if filled else len(header or ())
    if header is None:
        return usual
    alike = [header, *(row for row in filled if len(row) == usual)]
    return len(header) if any("".join(row[min(usual, len(header)) :]).strip() for row in alike) else usual


def _stray_quotes(data: bytearray, mark: str) -> list[tuple[int, int]]:
    """The spans of lines with a quote that would swallow the rows after it, or vanish from its cell."""
    edge = _escaped(mark)
    sound = re.compile(rb'(?:[^"]++|(?<=[^%b\n])"|%b(?= *[%b\n]))*+' % (edge, _QUOTED, edge))
    spans, position = [], 0
    while (match := sound.match(data, position)) and match.end() < len(data):
        position = data.index(b"\n", match.end())
        spans.append((data.rfind(b"\n", 0, match.end()) + 1, position))
    return spans


def _parse(
    data: bytearray, mark: str, width: int, quoted: bool, row_bytes: int
) -> tuple[pa.Table, list[tuple[int, int, int]]]:
    """The rows of the right width, as text; and of each other row its index, lines and fields, 0 if blank."""
    ragged = []

    def note(row: pyarrow.csv.InvalidRow) -> str:
        filled = row.text.replace(mark, "").strip().strip('"\x1a')
        ragged.append((row.number - 1, row.text.count("\n") + 1, row.actual_columns if filled else 0))
        return "skip"

    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data or b"\n")),
            # Arrow numbers the rows only when it reads on one thread.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=row_bytes + 2),
            pyarrow.csv.ParseOptions(
                delimiter=mark,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        raise InputError(f"a row is longer than the limit of {row_bytes:,} bytes") from None
    return table, ragged


def _single(delimiter: str) -> str:
    return delimiter if len(delimiter.encode()) == 1 else _STAND_IN


def _escaped(mark: str) -> bytes:
    return re.escape(mark.encode())
