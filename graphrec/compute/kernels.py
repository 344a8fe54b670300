"""How hot loops are compiled, and the selection steps that they share."""

import hashlib
import logging
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from typing import Any, cast

import numpy as np

from graphrec.data.arrays import Floats, Ints, Places, Whole

_decorating = threading.Lock()


class _Kernel:
    def __init__(self, function: Callable[..., object], **options: object) -> None:
        self._function, self._options = function, options
        update_wrapper(self, function)

    @cached_property
    def _compiled(self) -> Any:
        numba, folder = _numba(), _cache_folder()
        with _decorating:
            # numba reads this setting as it decorates, and the program's own functions keep their place.
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
            try:
                return numba.njit(nogil=True, cache=bool(folder), error_model="numpy", **self._options)(
                    self._function
                )
            finally:
                numba.config.CACHE_DIR = usual

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: object) -> object:
        return self._compiled(*arguments)


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first use, for use from threads. The machine code is cached on disk."""
    return cast(F, _Kernel(function))


def summing_kernel[F: Callable[..., object]](function: F) -> F:
    """A `kernel` whose sums may be reordered, which lets dot products use vector instructions."""
    return cast(F, _Kernel(function, fastmath={"reassoc", "contract"}))


@cache
def _cache_folder() -> str:
    """Named after all the source that kernels can inline, since numba looks at each one's own file alone."""
    from platformdirs import user_cache_path

    package = Path(__file__).parent.parent
    sources = sorted(
        path for part in ("compute", "data", "models", "routes") for path in (package / part).rglob("*.py")
    )
    name = "kernels-" + hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
    homes = (
        os.environ.get("NUMBA_CACHE_DIR", ""),
        str(package / "__pycache__"),
        str(user_cache_path("graphrec")),
    )
    for home in filter(None, homes):
        with suppress(OSError):
            (folder := Path(home, name)).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return str(folder)
    return ""


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    announce = cache(logging.getLogger("graphrec").warning)

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"].py_func.__module__.startswith("graphrec."):
                later = (
                    "Later runs reuse the result."
                    if _cache_folder()
                    else "To keep the result, set NUMBA_CACHE_DIR."
                )
                announce(f"Compiling for this machine. {later}")

        def on_end(self, ended: event.Event) -> None:
            pass

    event.register("numba:compile", Notice())
    return numba


@kernel
def offer(picks: Ints, scores: Floats, pick: Any, score: Any) -> None:
    """Put a candidate into a list kept best first, if it belongs there. Equal scores go by index.

    The list starts as `Ranking.empty` makes it. Callers save the call when `score < scores[-1]`.
    """
    at = len(picks)
    while at and (score > scores[at - 1] or (score == scores[at - 1] and pick < picks[at - 1])):
        at -= 1
        if at + 1 < len(picks):
            picks[at + 1], scores[at + 1] = picks[at], scores[at]
    if at < len(picks):
        picks[at], scores[at] = pick, score


@kernel
def largest(values: Floats, keys: Places, count: Whole, k: int) -> Ints:
    """The places of the k largest of the first `count` values, in no order. Among equals, the lowest keys win."""
    if count <= k or k == 0:
        return np.arange(min(count, k))
    # Quickselect, written out because numba's own takes seconds to compile.
    places, low, high = np.arange(count), 0, count - 1
    while low < high:
        value, key, left, right = values[places[k]], keys[places[k]], low, high
        while left <= right:
            while values[places[left]] > value or (
                values[places[left]] == value and keys[places[left]] < key
            ):
                left += 1
            while values[places[right]] < value or (
                values[places[right]] == value and keys[places[right]] > key
            ):
                right -= 1
            if left <= right:
                places[left], places[right] = places[right], places[left]
                left, right = left + 1, right - 1
        low, high = (left if right < k else low), (right if k < left else high)
    return places[:k]
