"""Keeps a forked child from using its parent's files, locks and sockets as its own."""

import ctypes
import os
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from weakref import WeakSet

lazy from graphrec.store.store import Store

_stores: WeakSet[Store] = WeakSet()
_forking, _paused = threading.RLock(), ExitStack()


def follow(store: Store) -> None:
    with _forking:
        _stores.add(store)


def abandon(inherited: object) -> None:
    """Never finalise it, not even at exit, since closing it would act on what the parent is still using."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


def let_go(paths: list[Path]) -> None:
    """Point this process's descriptors of these files at nothing, so that their locks end when the parent does."""
    files, nothing = [path.stat() for path in paths if path.exists()], os.open(os.devnull, os.O_RDWR)
    for descriptor in (int(each.name) for each in Path("/dev/fd").glob("*")):
        with suppress(OSError):
            if any(os.path.samestat(os.fstat(descriptor), file) for file in files):
                os.dup2(nothing, descriptor, inheritable=False)
    os.close(nothing)


def _pause() -> None:
    """Wait for other threads' queries and writes, whose locks nobody would free in the child."""
    _forking.acquire()
    for store in list(_stores):
        _paused.enter_context(store.guard)


def _resume() -> None:
    _paused.close()
    _forking.release()


def _resume_in_child() -> None:
    for store in list(_stores):
        store.connection.forked()
    _resume()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_resume_in_child)
