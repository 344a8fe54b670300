"""From the ids of nodes to the indexes that models use, and from Arrow columns to arrays."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from graphrec.data.arrays import Floats, Ints

if TYPE_CHECKING:
    import pyarrow as pa


class Ids:
    """Ids in a fixed order, each with its place in it."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = list(ids)
        self.place = {id: place for place, id in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self.ids)

    def of(self, ids: Iterable[str | None]) -> Ints:
        """The place of each id, or -1."""
        return np.array([self.place.get(id, -1) for id in ids], np.int32)  # type: ignore[arg-type]

    def of_column(self, column: "pa.ChunkedArray") -> Ints:
        """The same for a long column, looking each distinct id up once."""
        if column.null_count == len(column):
            return np.full(len(column), -1, np.int32)
        coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        return self.of(coded.dictionary.to_pylist()).take(np.asarray(np.from_dlpack(coded.indices), np.intp))


def floats(column: "pa.ChunkedArray") -> Floats:
    """A column of numbers or booleans as float64, with NaN for null.

    Arrow's own `to_numpy` imports pandas, which would double the time of a query from the shell.
    """
    array = column.cast("float64")
    array = array.combine_chunks() if hasattr(array, "chunks") else array
    values = np.full(len(array), np.nan)
    if array.null_count < len(array):
        present = (
            np.from_dlpack(array.is_valid().cast("uint8")).view(bool) if array.null_count else slice(None)
        )
        values[present] = np.from_dlpack(array.drop_null())
    return values
