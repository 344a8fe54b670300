"""How hot loops are compiled, and the selection step that they share."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, update_wrapper
from typing import Any, cast

import numpy as np

from graphrec.data.arrays import Floats, Ints

_interpreting = ContextVar("interpreting", default=False)


class _Kernel:
    def __init__(self, function: Callable[..., object], **options: object) -> None:
        self._function, self._options = function, options
        update_wrapper(self, function)

    @cached_property
    def _compiled(self) -> Any:
        return _numba().njit(nogil=True, cache=True, error_model="numpy", **self._options)(self._function)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: object) -> object:
        return (self._function if _interpreting.get() else self._compiled)(*arguments)


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first use, for use from threads. The machine code is cached on disk."""
    return cast(F, _Kernel(function))


def summing_kernel[F: Callable[..., object]](function: F) -> F:
    """A `kernel` whose sums may be reordered, which lets dot products use vector instructions."""
    return cast(F, _Kernel(function, fastmath={"reassoc", "contract"}))


@contextmanager
def interpreted(wanted: bool = True) -> Iterator[None]:
    """Run kernels as plain Python. For one short list, that is quicker than starting numba."""
    token = _interpreting.set(wanted)
    try:
        yield
    finally:
        _interpreting.reset(token)


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    announce = cache(logging.getLogger("graphrec").warning)

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"].py_func.__module__.startswith("graphrec."):
                announce("Compiling for this machine. Later runs reuse the result.")

        def on_end(self, ended: event.Event) -> None:
            pass

    event.register("numba:compile", Notice())
    return numba


@kernel
def offer(picks: Ints, scores: Floats, pick: Any, score: Any) -> None:
    """Put a candidate into a list kept best first, if it belongs there. Equal scores go by index.

    The list starts as `empty_lists` makes it. Callers save the call when `score < scores[-1]`.
    """
    at = len(picks)
    while at and (score > scores[at - 1] or (score == scores[at - 1] and pick < picks[at - 1])):
        at -= 1
        if at + 1 < len(picks):
            picks[at + 1], scores[at + 1] = picks[at], scores[at]
    if at < len(picks):
        picks[at], scores[at] = pick, score


def empty_lists(count: int, n: int) -> tuple[Ints, Floats]:
    """`count` lists of length `n` for `offer` to fill."""
    return np.full((count, n), -1, np.int32), np.full((count, n), -np.inf, np.float32)
