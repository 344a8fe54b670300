"""The one filter that decides which pages may be shown.

Models, recommendations, reasons and search are all given the pages that pass it, and know of no others.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote

from graphrec.data.urls import looks_secret
from graphrec.errors import InputError
from graphrec.store.batching import Rows
from graphrec.store.connection import query
from graphrec.store.store import Store

MIN_VISITORS = 3


def public_pages(store: Store) -> list[str]:
    """Pages that still exist, that the owner does not exclude, and that are not known from a few visits alone."""
    pages = store.nodes("Page", ["listed"])
    listed = dict(zip(pages["id"].to_pylist(), pages["listed"].to_pylist(), strict=True))
    failed = {row["id"]: row["time"] for row in store.nodes("Missing", ["time"]).to_pylist()}
    asked = [page for page, known in listed.items() if not known or page in failed]
    audiences = store.connection.table(query("page_audience"), Rows({"pages": asked})) if asked else None
    seen = {row["page"]: row for row in audiences.to_pylist()} if audiences else {}

    def is_public(page: str) -> bool:
        audience = seen.get(page)
        if page in failed and not (audience and (audience["latest"] or 0) > failed[page]):
            return False
        if not listed[page] and (
            not audience
            or audience["visitors"] < MIN_VISITORS
            or not audience["anonymous"]
            or looks_secret(page)
        ):
            return False
        return not excluded(page, store.state.exclude)

    return sorted(filter(is_public, listed))


def keep_patterns(store: Store, given: Sequence[str]) -> None:
    """Add to the owner's patterns. One that starts with `!` takes a stored pattern away."""
    if not all(isinstance(pattern, str) and pattern.strip("! ") for pattern in given):
        raise InputError("exclude takes patterns of pages, such as '/admin' or '/orders/*'.")
    dropped = {pattern[1:] for pattern in given if pattern.startswith("!")}
    patterns = sorted({*store.state.exclude, *(each for each in given if not each.startswith("!"))} - dropped)
    if patterns != store.state.exclude:
        store.update(exclude=patterns, changes=store.advanced({"exclude"}))


def excluded(page: str, patterns: Sequence[str]) -> bool:
    """A pattern covers the pages that it matches and those under them, in any case and on any of the hosts."""
    if not patterns:
        return False
    page = unquote(page).casefold()
    paths = [page, "/" + page[2:].partition("/")[2]] if page.startswith("//") else [page]
    typed = [re.sub(r"^https?://[^/]*", "", unquote(pattern).casefold()) for pattern in patterns]
    roots = {lead + pattern.removesuffix("/*").rstrip("/") for pattern in typed for lead in ("", "/")}
    globs = [root + tail for root in roots for tail in ("", "/*", "[?]*")]
    return any(fnmatchcase(path, glob) for path in paths for glob in globs)
