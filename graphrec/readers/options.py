"""What a caller can say about a table that the table cannot say for itself."""

from collections.abc import Mapping
from dataclasses import dataclass

from graphrec.errors import InputError


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. What is left as None is worked out from the table, or is an error if unclear."""

    columns: Mapping[str, str | int | None] | None = None
    """Role to header name or position, counted from 1. None or "none" says that there is no such column."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None

    time_format: str | None = None
    """A strftime pattern, or the unit of numbers: "s", "ms", "us", "ns" or "excel"."""

    day_first: bool | None = None

    sheet: str | int | None = None
    """A workbook's sheet, by name or by position, counted from 1."""

    skip_bad_rows: bool = False

    unrated: object = ()
    """The values in a column of ratings that mean "not rated", such as -1, or "" for an empty cell."""

    user: str | int | None = None
    """Whose rows these all are, in one person's export."""

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping | None):
            raise InputError(f"{option('columns')} maps roles to columns, such as user to customer")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} is '.' or ',', not {self.decimal!r}")
        if self.delimiter is not None and (not self.delimiter or set(self.delimiter) & set('"\r\n\0')):
            raise InputError(f"{option('delimiter')} cannot be {self.delimiter!r}")
        check_encoding(self.encoding)


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except LookupError, ValueError:
        raise InputError(f"{option('encoding')} names no known encoding: {encoding!r}") from None


def option(name: str, shell: str = "") -> str:
    """An option as a message names it, for readers in Python and in the shell."""
    return f"the {name} option ({shell or '--' + name.replace('_', '-')})"
