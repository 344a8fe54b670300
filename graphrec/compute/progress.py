"""Progress bars on stderr, for work that lasts long enough to need one."""

import sys
import time
from collections.abc import Iterable, Iterator

lazy from rich.console import Console
lazy from rich.progress import Progress

_PATIENCE_SECONDS = 0.5


def track[T](steps: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the steps. On a terminal, a bar appears once they have taken half a second."""
    remaining = iter(steps)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for done, step in enumerate(remaining, 1):
        yield step
        if label and time.monotonic() > deadline and sys.stderr.isatty():
            with Progress(console=Console(stderr=True), transient=True) as bar:
                yield from bar.track(remaining, total=total, completed=done, description=label)
