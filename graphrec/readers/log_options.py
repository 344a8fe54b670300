"""What a user can say about access logs."""

from dataclasses import dataclass

from graphrec.errors import InputError
from graphrec.readers.options import check_encoding


@dataclass(frozen=True)
class LogOptions:
    format: str | None = None
    """An Apache or nginx format string, or the name of a format. None detects it."""

    proxy: int | None = None
    """Whether the client is in X-Forwarded-For, or behind how many proxies.

    None refuses a log that seems to come through a proxy.
    """

    drop_query: bool = False
    """Accept a log in which most views differ only by a query key that is not kept."""

    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        if not isinstance(self.proxy or 0, int) or (self.proxy or 0) < 0:
            raise InputError("proxy is True, False, or the number of proxies in front of the site.")
