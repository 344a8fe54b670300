"""How hot loops are compiled."""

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

lazy import numba
lazy from numba.core import event
lazy from platformdirs import user_cache_path

_decorating = threading.Lock()


class _Kernel:
    def __init__(self, function: Callable[..., object], **options: object) -> None:
        self._function, self._options = function, options
        update_wrapper(self, function)

    def _dispatcher(self, part: str, **options: object) -> Any:
        numba, folder = _numba(), _cache_folder()
        options |= self._options | {"error_model": "numpy", "no_cfunc_wrapper": True, "cache": bool(folder)}
        with _decorating:
            # numba reads this setting as it decorates, and the program's own functions keep their place.
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(Path(folder, part))
            try:
                return numba.jit(nopython=True, nogil=True, **options)(self._function)
            finally:
                numba.config.CACHE_DIR = usual

    @cached_property
    def _compiled(self) -> Any:
        return self._dispatcher("outer")

    @cached_property
    def _inner(self) -> Any:
        """Without the code that unpacks Python's arguments, which can take longer to compile than the rest."""
        return self._dispatcher("inner", no_cpython_wrapper=True)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._inner._numba_type_

    def __call__(self, *arguments: object) -> object:
        return self._compiled(*arguments)


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first use, for use from threads. The machine code is cached on disk."""
    return cast(F, _Kernel(function))


def summing_kernel[F: Callable[..., object]](function: F) -> F:
    """A `kernel` whose sums may be reordered, which lets dot products use vector instructions."""
    return cast(F, _Kernel(function, fastmath={"reassoc", "contract"}))


def bare_kernel[F: Callable[..., object]](function: F) -> F:
    """A `kernel` that makes no array. It counts no references, so slices and calls to others cost nothing.

    numba cannot type `:=` on a name that is assigned twice, so kernels do without it.
    """
    return cast(F, _Kernel(function, _nrt=False))


@cache
def _cache_folder() -> str:
    """Named after all the source that kernels can inline, since numba looks at each one's own file alone."""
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
