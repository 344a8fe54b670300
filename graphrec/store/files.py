"""Writes a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from graphrec.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft beside the path, which takes its place, and its permissions, once it is complete and on disk."""
    # A link must go on leading to the file.
    real = path.resolve()
    draft = real.with_name(f".{real.name}.{secrets.token_hex(4)}.draft")
    try:
        if real.exists() and not real.is_file():
            raise InputError(f"Cannot write {path}: it is not a plain file.")
        with draft.open("xb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
        sync_folder(real.parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def sync_folder(folder: Path) -> None:
    """A file's new name is on disk only once its folder is. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
