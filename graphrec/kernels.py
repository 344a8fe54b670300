"""How hot loops are compiled, and the selection step that they share."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from graphrec.arrays import Floats, Ints


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first use, for use from threads. The machine code is cached on disk."""
    return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def summing_kernel[F: Callable[..., object]](function: F) -> F:
    """A `kernel` whose sums may be reordered, which lets dot products use vector instructions."""
    options = {"nogil": True, "cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    return cast(F, numba.njit(**options)(function))


@cache
def _announce() -> None:
    logging.getLogger("graphrec").warning("Compiling for this machine. Later runs reuse the result.")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("graphrec."):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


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
