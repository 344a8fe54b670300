"""What a user can say about access logs."""

from dataclasses import dataclass

from graphrec.readers.options import check_encoding


@dataclass(frozen=True)
class LogOptions:
    format: str | None = None
    """An Apache or nginx format string, or common, combined, vhost, w3c or json. None detects it."""

    proxy: bool | None = None
    """Whether the client is in X-Forwarded-For. None refuses a log that seems to come through a proxy."""

    drop_query: bool = False
    """Accept a log in which most views differ only by a query key that is not kept."""

    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
