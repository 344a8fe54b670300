"""Values as the cells of a table that is written out, with users' text kept as text."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

_FORMULA = re.compile(r"[\t\r]|\s*[=@]|\s*[+-](?!\d+(\.\d+)?\Z)")


def finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: finite(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_line(value: Any, separator: str) -> str:
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        return separator.join(value)
    if isinstance(value, list | tuple | Mapping):
        return json.dumps(finite(value), default=str, ensure_ascii=False)
    return "" if finite(value) is None else str(value)


def as_cell(value: Any) -> str:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    text = as_line(value, " | ")
    return "'" + text if not isinstance(value, int | float) and _FORMULA.match(text) else text
