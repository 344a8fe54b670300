"""DataFrames and files of each format, as cells."""

import codecs
import io
import json
import re
import zipfile
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from graphrec import limits
from graphrec.errors import InputError
from graphrec.readers.cells import Cells, Column, plain, to_column
from graphrec.readers.columns import SAMPLE_ROWS, Layout, find_header, recognition
from graphrec.readers.delimited import read_delimited
from graphrec.readers.options import TableOptions, option

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_ARRAY = rb"\s*\[\s*\{"
_ROWS_KEYS = ("data", "results", "records", "rows", "products")
_NOT_TABLES = {
    rb"version https://git-lfs": "this is a Git LFS pointer to the file. Fetch the file itself with git lfs pull",
    rb"(?i)\s*<(\?xml|!doctype|html|rss|feed)": "this is XML or HTML, not a table. Export it as CSV or JSON Lines",
    rb"%PDF|SQLite format": "this is a PDF or a database, not a table. Export it as CSV",
    rb"\s*\[\s*\[": "this JSON holds lists with no names. Save it as a list of objects, or as CSV",
    rb"\d+:\n\d": "a line such as '1:' heads each block here. Rewrite the file with that id in every row",
}


def _read_frame(frame: pd.DataFrame) -> Cells:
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


def read_object(source: Any) -> Cells:
    """A pandas DataFrame, any table that speaks Arrow, or a scipy matrix of users by items."""
    if hasattr(source, "tocoo"):
        (entries := source.tocoo(copy=True)).sum_duplicates()
        entries.eliminate_zeros()
        values = {} if (entries.data == 1).all() else {"rating": entries.data}
        source = pd.DataFrame({"user": entries.row, "item": entries.col} | values)
    if isinstance(source, pd.DataFrame):
        return _read_frame(source)
    if hasattr(source, "__arrow_c_stream__"):
        with suppress(pa.ArrowException, TypeError, ValueError):
            return _from_arrow(pa.table(source))
    raise InputError(f"a table is a path, a DataFrame or a sparse matrix, not {type(source).__name__}")


def read_folder(path: Path) -> Cells:
    """Parquet files, as Spark and warehouses write them."""
    try:
        if (table := pyarrow.parquet.read_table(path)).num_columns:
            return _from_arrow(table)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is a folder, and not one of Parquet files alone ({str(error)[:200]})") from None
    raise InputError("it is an empty folder")


def read_file(stream: IO[bytes], layout: Layout, options: TableOptions) -> Cells:
    """The format is told from the first bytes, so a file's name does not matter."""
    head = stream.read(4)
    if head == b"PAR1":
        return _read_parquet(head + stream.read())
    if head in _WORKBOOKS:
        return _read_workbook(head + stream.read(), layout, options)
    data = _decode(head, stream, options.encoding, layout.row_bytes)
    for start, cause in _NOT_TABLES.items():
        if re.match(start, data):
            raise InputError(cause)
    if re.match(_JSON_ARRAY + rb'|\s*\{\s*"', data):
        return _read_json(data)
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
        while len(data) - line_start > line_bytes and not re.match(rb"(?:\xef\xbb\xbf)?" + _JSON_ARRAY, data):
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
        return _from_arrow(table)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"not a readable Parquet file: {error}") from None


def _from_arrow(table: pa.Table) -> Cells:
    lines = np.arange(len(table)) + 1
    return Cells(table.column_names, table.num_columns, lambda index: plain(table[index]), lines, "row")


def _read_json(data: bytearray) -> Cells:
    """An array of objects, or an object on each line."""

    def parsed(text: bytes | bytearray) -> Any:
        with suppress(ValueError, RecursionError):
            return json.loads(text)

    # An API's answer has its rows under a key, beside others about the answer itself.
    if isinstance(answer := parsed(data), dict):
        answer = next((answer[key] for key in _ROWS_KEYS if isinstance(answer.get(key), list)), None)
    whole = isinstance(answer, list)
    found = (
        dict(enumerate(answer, 1))
        if whole
        else {k: parsed(line) for k, line in enumerate(io.BytesIO(data), 1) if line.strip()}
    )
    if not (records := {number: _flat(each) for number, each in found.items() if isinstance(each, dict)}):
        raise InputError(
            "this is neither a whole JSON array of objects, nor JSON Lines with one on each line"
        )
    malformed = [(number, "it is not one whole JSON object") for number in found if number not in records]
    names = list(dict.fromkeys(chain.from_iterable(records.values())))
    column = cache(lambda index: to_column([record.get(names[index]) for record in records.values()]))
    return Cells(
        names, len(names), column, np.fromiter(records, np.int64), "row" if whole else "line", malformed
    )


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """An object within a row gives columns such as `user.id`."""
    if dict not in map(type, record.values()):
        return record
    inner = {
        f"{name}.{key}": value
        for name, own in record.items()
        if isinstance(own, dict)
        for key, value in own.items()
    }
    return {name: value for name, value in record.items() if not isinstance(value, dict)} | inner


def _read_workbook(data: bytes, layout: Layout, options: TableOptions) -> Cells:
    try:
        if data.startswith(b"PK"):
            size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if size > min(limits.DECOMPRESSED_BYTES, max(limits.COMPRESSION_RATIO * len(data), 64 << 20)):
                raise InputError(f"the workbook unpacks to {size:,} bytes, which is past the limit")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        rows = _rows(book, _sheet(book, layout, options))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"not a readable workbook ({error}); if it is a zip archive, end its name in .zip"
        ) from None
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
