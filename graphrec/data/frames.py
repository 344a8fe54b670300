"""The type of text in DataFrames."""

from typing import Any

import numpy as np
import pandas as pd

TEXT: Any = pd.StringDtype("pyarrow", np.nan)
"""Arrow strings with NaN for what is missing, whatever the program has set as pandas's default."""
