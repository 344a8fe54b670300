"""DataFrames and files of each format, as cells."""

import codecs
import io
import json
import re
import zipfile
from functools import cache
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from graphrec import limits
from graphrec.errors import InputError
from graphrec.readers.cells import Cells, Column, plain, to_column
from graphrec.readers.columns import SAMPLE_ROWS, Layout, find_header, recognition
from graphrec.readers.delimited import read_delimited
from graphrec.readers.options import TableOptions, option

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_frame(frame: pd.DataFrame) -> Cells:
    unnamed = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    levels = (
        [] if unnamed else [name for name in frame.index.names if name and name not in list(frame.columns)]
    )
    names = [str(name) for name in (*frame.columns, *levels)]

    @cache
    def column(index: int) -> Column:
        if index < frame.shape[1]:
            return to_column(frame.iloc[:, index])
        return to_column(pd.Series(frame.index.to_frame()[levels[index - frame.shape[1]]]))

    return Cells(None if unnamed else names, len(names), column, np.arange(len(frame)) + 1, "row")


def read_file(stream: IO[bytes], layout: Layout, options: TableOptions) -> Cells:
    """The format is told from the first bytes, so a file's name does not matter."""
    head = stream.read(4)
    if head == b"PAR1":
        return _read_parquet(head + stream.read())
    if head in _WORKBOOKS:
        return _read_workbook(head + stream.read(), layout, options)
    data = _decode(head, stream, options.encoding, layout.row_bytes)
    if re.match(rb"\s*\[\s*[\[{]", data):
        raise InputError("this is a JSON array; save it as JSON Lines, with one object on each line")
    if re.match(rb'\s*\{\s*"', data):
        return _read_json_lines(data, layout.row_bytes)
    return read_delimited(data, layout, options)


def _decode(chunk: bytes, stream: IO[bytes], encoding: str, line_bytes: int) -> bytearray:
    """The text as UTF-8, with no byte-order mark, and a line feed at the end of every line."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    data, line_start = bytearray(), 0
    while True:
        try:
            data += decoder.decode(chunk, final=not chunk).encode()
        except UnicodeError as error:
            line = data.count(b"\n") + chunk.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"line {line} is not {encoding} text; set {option('encoding')}, for example to cp1252 or utf-16"
            ) from None
        while len(data) - line_start > line_bytes:
            end = data.rfind(b"\n", line_start, line_start + line_bytes + 1)
            if end < 0:
                line = data.count(b"\n", 0, line_start) + 1
                raise InputError(f"line {line} is longer than the limit of {line_bytes:,} bytes")
            line_start = end + 1
        if not chunk:
            break
        chunk = stream.read(1 << 20)
    if data.startswith(codecs.BOM_UTF8):
        del data[:3]
    if b"\0" in data[:4]:
        raise InputError(f"the file starts with NUL bytes; if it is text, set {option('encoding')}")
    if not data.endswith(b"\n"):
        data += b"\n"
    return data


def _read_parquet(data: bytes) -> Cells:
    try:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        table.validate(full=True)
        return _from_arrow(table, "row")
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"not a readable Parquet file: {error}") from None


def _from_arrow(table: pa.Table, unit: str) -> Cells:
    lines = np.arange(len(table)) + 1
    return Cells(table.column_names, table.num_columns, lambda index: plain(table[index]), lines, unit)


def _read_json_lines(data: bytearray, line_bytes: int) -> Cells:
    try:
        return _read_uniform_json(data, line_bytes)
    except (pa.ArrowException, ValueError, TypeError, OverflowError, RecursionError):
        pass
    records: dict[int, dict[str, Any]] = {}
    malformed = []
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            records[number] = record
        elif line.strip():
            malformed.append((number, "the line is not one whole JSON object"))
    if not records:
        raise InputError("no line is a whole JSON object; JSON Lines has one object on each line")
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    column = cache(lambda index: to_column([record.get(names[index]) for record in records.values()]))
    return Cells(names, len(names), column, np.fromiter(records, np.int64), "line", malformed)


def _read_uniform_json(data: bytearray, line_bytes: int) -> Cells:
    """The quick way, for lines that all have the fields and types of the first ones. Raises otherwise."""
    first = data[: data.rfind(b"\n", 0, line_bytes + 1)].splitlines()[:1000]
    schema = pa.schema(pa.array([json.loads(line) for line in first]).type)
    table = pyarrow.json.read_json(
        pa.BufferReader(pa.py_buffer(data)),
        pyarrow.json.ReadOptions(use_threads=False, block_size=line_bytes + 2),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    table.validate(full=True)
    if len(table) != data.count(b"\n"):
        raise ValueError("rows and lines differ")
    return _from_arrow(table, "line")


def _read_workbook(data: bytes, layout: Layout, options: TableOptions) -> Cells:
    try:
        if data.startswith(b"PK"):
            size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if size > min(limits.DECOMPRESSED_BYTES, max(limits.COMPRESSION_RATIO * len(data), 64 << 20)):
                raise InputError(f"the workbook unpacks to {size:,} bytes, which is past the limit")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        rows = _rows(book, _sheet(book, layout, options))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"not a readable workbook ({error}); if it is a zip archive, unpack it") from None
    first = _spelled(rows)
    at = find_header(first, layout, options)
    start = 0 if at is None else at + 1
    column = cache(
        lambda index: to_column([None if row[index] == "" else row[index] for row in rows[start:]])
    )
    above = sum(map(any, first[: at or 0]))
    lines = np.arange(start, len(rows)) + 1
    return Cells(None if at is None else first[at], len(rows[0]), column, lines, "row", above=above)


def _rows(book: CalamineWorkbook, sheet: str, most: int | None = None) -> list[list[Any]]:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False, nrows=most)


def _sheet(book: CalamineWorkbook, layout: Layout, options: TableOptions) -> str:
    """The sheet that was asked for, or else the only one that holds this kind of table."""
    names, asked = book.sheet_names, str(options.sheet)
    if options.sheet is None:
        firsts = {name: _spelled(_rows(book, name, SAMPLE_ROWS)) for name in names}
        scores = {n: max(recognition(r, layout, options) for r in rows) for n, rows in firsts.items() if rows}
        whole = [name for name, score in scores.items() if score >= max(layout.narrowest, 2)]
        found = whole or list(scores) or names[:1]
    else:
        found = [name for name in names if name == asked] or [
            n for i, n in enumerate(names, 1) if str(i) == asked
        ]
    if len(found) != 1:
        raise InputError(f"choose one of the sheets {', '.join(map(repr, names))} with {option('sheet')}")
    return found[0]


def _spelled(rows: list[list[Any]]) -> list[list[str]]:
    return [[str(cell).strip() for cell in row] for row in rows[:SAMPLE_ROWS]]
