"""Opens files for every reader: decompressed, bounded, and with errors that name the file."""

import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from graphrec import limits
from graphrec.errors import InputError

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_RATIO_APPLIES_FROM = 64 << 20
_DAMAGED = OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error


@contextmanager
def open_bytes(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed if its name ends in `.zip` or one of `CODECS`. `-` is the standard input."""
    if os.fspath(path) == "-":
        yield sys.stdin.buffer
        return
    path = Path(path)
    try:
        file = path.expanduser().open("rb")
    except (OSError, ValueError, RuntimeError) as error:
        cause = "it is a folder" if os.path.isdir(path) else getattr(error, "strerror", error)  # noqa: PTH112
        raise InputError(f"Cannot read {path}: {cause}") from None
    with file:
        if (suffix := path.suffix.lower()) in (*CODECS, ".zip"):
            source = (
                pa.CompressedInputStream(file, CODECS[suffix]) if suffix in CODECS else _member(path, file)
            )
            with io.BufferedReader(_Decompressed(path, file, source), 1 << 16) as stream:
                yield stream
        else:
            yield file


def _member(path: Path, file: BinaryIO) -> Any:
    try:
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
        if len(names) == 1:
            return archive.open(names[0])
    except (*_DAMAGED, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a zip archive: {error}") from None
    raise InputError(
        f"{path} holds {len(names)} files ({', '.join(names[:5])}). Unpack it, and load one of them."
    )


class _Decompressed(io.RawIOBase):
    def __init__(self, path: Path, file: BinaryIO, source: Any) -> None:
        self._path, self._produced, self._source = path, 0, source
        plausible = max(_RATIO_APPLIES_FROM, limits.COMPRESSION_RATIO * os.fstat(file.fileno()).st_size)
        self._limit = min(limits.DECOMPRESSED_BYTES, plausible)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        try:
            count = int(self._source.readinto(buffer))
        except _DAMAGED as error:
            raise InputError(
                f"Cannot read {self._path}: it is cut short, damaged or not a {self._path.suffix} file "
                f"({error})"
            ) from None
        self._produced += count
        if self._produced > self._limit:
            raise InputError(
                f"{self._path} expands past the limit of {limits.DECOMPRESSED_BYTES >> 30} GiB, or "
                f"{limits.COMPRESSION_RATIO} times its size. If you trust it, decompress it first."
            )
        return count
