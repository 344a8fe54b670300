"""From Arrow columns to arrays."""

import numpy as np
lazy import pyarrow as pa

from graphrec.data.arrays import Floats


def floats(column: pa.ChunkedArray) -> Floats:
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
