"""The owner's patterns of pages."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache
from urllib.parse import unquote

from graphrec.data.urls import UrlRules, host_and_path, path_id
from graphrec.errors import InputError
from graphrec.store.store import Store


def amended(stored: Sequence[str], given: Sequence[str], usage: str) -> list[str]:
    """With those that are given. One that starts with `!` takes a stored one away."""
    if not all(isinstance(each, str) and each.strip("! ") and each.isprintable() for each in given):
        raise InputError(usage)
    dropped = {each[1:] for each in given if each.startswith("!")}
    return sorted({*stored, *(each for each in given if not each.startswith("!"))} - dropped)


def keep_patterns(store: Store, given: Sequence[str]) -> None:
    patterns = amended(
        store.state.exclude, given, "exclude takes patterns of pages, such as '/admin' or '/orders/*'."
    )
    if patterns != store.state.exclude:
        store.update(exclude=patterns, changes=store.advanced({"exclude"}))


def covers(pattern: str, page: str) -> bool:
    """A pattern covers the pages that it matches and, unless it ends in `$`, those under them, in any case."""
    page = unquote(page).casefold()
    return any(map(_compiled(pattern).match, {page, host_and_path(page)[1]}))


@lru_cache(1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    typed = re.sub(r"^https?://[^/]*", "", pattern.removesuffix("$"))
    if typed.startswith("/") and not typed.startswith("//") and "?" not in typed:
        typed = path_id(typed, UrlRules())
    typed, exact = unquote(typed).casefold(), pattern.endswith("$")
    roots = {lead + (typed if exact else typed.removesuffix("/*")).rstrip("/") for lead in ("", "/")}
    tails = ("",) if exact else ("", "/*", "[?]*")
    return re.compile("|".join(translate(root + tail) for root in sorted(roots) for tail in tails))
