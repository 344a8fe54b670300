"""Opens files for every reader: decompressed, bounded, and with errors that name the file."""

import io
import os
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from graphrec import limits
from graphrec.errors import InputError

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_RATIO_APPLIES_FROM = 64 << 20


@contextmanager
def open_bytes(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed if its name ends in one of `CODECS`. Only plain files can seek."""
    path = Path(path)
    try:
        file = path.expanduser().open("rb")
    except (OSError, ValueError, RuntimeError) as error:
        cause = "it is a folder" if os.path.isdir(path) else getattr(error, "strerror", error)  # noqa: PTH112
        raise InputError(f"Cannot read {path}: {cause}") from None
    with file:
        codec = CODECS.get(path.suffix.lower())
        if codec is None:
            yield file
        else:
            with io.BufferedReader(_Decompressed(path, file, codec), 1 << 16) as stream:
                yield stream


class _Decompressed(io.RawIOBase):
    def __init__(self, path: Path, file: BinaryIO, codec: str) -> None:
        self._path, self._produced = path, 0
        self._source = pa.CompressedInputStream(file, codec)
        plausible = max(_RATIO_APPLIES_FROM, limits.COMPRESSION_RATIO * os.fstat(file.fileno()).st_size)
        self._limit = min(limits.DECOMPRESSED_BYTES, plausible)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        try:
            count = int(self._source.readinto(buffer))
        except (OSError, pa.ArrowException) as error:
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
