"""The type of text in DataFrames."""

from typing import Any

import numpy as np
import pandas as pd

TEXT: Any = (
    "string[pyarrow_numpy]" if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", np.nan)
)
"""Arrow strings with NaN for what is missing. pandas 3 calls it "str", which in pandas 2 turns NaN into "nan"."""
