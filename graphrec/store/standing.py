"""The one place that decides each page's state: recommended, evidence or private.

Models, lists, reasons and search are given the pages that are not private, and know of no others.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from graphrec.data.page_kinds import is_error_page, language_of, not_for_reading, not_for_the_public
from graphrec.data.urls import MOVED, host_and_path, looks_secret, site_of
from graphrec.store.batching import Rows
from graphrec.store.connection import query
from graphrec.store.privacy import covers
from graphrec.store.schema import SITE
from graphrec.store.state import State
from graphrec.store.store import Store

STATES = RECOMMENDED, EVIDENCE, PRIVATE = "recommended", "evidence", "private"
FEWEST_NETWORKS = 3

NOT_IN_SITE = "not in the site"
_READ = ("listed", "origins", "site", "moved_to", "url", "language", "logged", "seen", "public")
_SECRET, _FEW, _SIGNED_IN = (
    "like a token",
    f"fewer than {FEWEST_NETWORKS} networks",
    "read only when signed in, or with a key",
)
_EXAMPLES, _LONGEST_MOVE = 3, 10

type Node = dict[str, Any]


class Standing(NamedTuple):
    state: str
    why: str
    url: str | None = None
    host: str | None = None
    """None for a page that a table supplied, which may be listed beside any other. So too its language."""
    language: str | None = None
    moved_to: str | None = None


def standings(store: Store, ids: Collection[str] | None = None) -> dict[str, Standing]:
    """Of every stored page, or of these."""
    asked = None if ids is None else sorted({each for id in ids for each in (id, _twin(id), f"{id}.html")})
    pages = {page["id"]: page for page in store.nodes("Page", _READ, asked).to_pylist()}
    for id, page in pages.items():
        _join_twin(page, pages.get(_twin(id), page))
    urls = sorted({url for page in pages.values() for url in _urls(page)})
    failures = {
        each["id"]: each for each in store.nodes("Missing", ["time", "status", "moved_to"], urls).to_pylist()
    }
    unsure = [
        id
        for id, page in pages.items()
        if not (page["listed"] or page["public"]) or (page["seen"] is None and id in failures)
    ]
    counted = audiences(store, unsure)
    found = {id: _standing(page, failures, counted.get(id), store.state) for id, page in pages.items()}
    return found if ids is None else {id: found[id] for id in ids if id in found}


def audiences(store: Store, pages: list[str]) -> dict[str, Node]:
    found = (
        store.connection.table(query("page_audience"), Rows({"pages": pages})).to_pylist() if pages else []
    )
    return {row["page"]: row for row in found}


def too_narrow(audience: Node | None) -> str | None:
    """Why a page's readers do not make it public, if they do not."""
    if not audience or audience["networks"] < FEWEST_NETWORKS:
        return _FEW
    return None if audience["anonymous"] else _SIGNED_IN


def _twin(id: str) -> str:
    return id.removesuffix(".html")


def _join_twin(file: Node, twin: Node) -> None:
    """Many servers answer `/a` with the file `a.html`."""
    if twin is not file and file["site"] not in (None, "deleted") and twin["site"] in (None, "deleted"):
        twin.update(site="moved", moved_to=file["id"])
        if (twin["seen"] or 0) > (file["seen"] or 0):
            file.update(logged=twin["logged"], seen=twin["seen"])


def _urls(page: Node) -> list[str]:
    """The spellings that should answer: the site's, and the one that last did."""
    return [url for url in (page["url"], page["logged"]) if url] or [page["id"]]


def _standing(page: Node, failures: Mapping[str, Node], audience: Node | None, state: State) -> Standing:
    id, urls = page["id"], _urls(page)
    if any(covers(pattern, id) for pattern in state.exclude):
        return Standing(PRIVATE, "excluded")
    if page["site"] in ("deleted", "moved"):
        return Standing(PRIVATE, page["site"], moved_to=page["moved_to"])
    seen = page["seen"] or (audience and audience["latest"]) or 0
    for failure in (failures[url] for url in urls if url in failures):
        if failure["time"] >= seen and failure["moved_to"] not in (id, _twin(id)):
            moved_to = failure["moved_to"] if failure["status"] in MOVED else None
            return Standing(PRIVATE, f"answers {failure['status'] or 404}", moved_to=moved_to)

    (host, path), root = host_and_path(id), site_of(id, state.sites)
    path = id[len(root) :] if root else path
    tabled = bool(page["listed"]) and page["origins"] != SITE
    verdict, why, firm = _by_default(page, path, tabled, audience, state, root is not None)
    rules = state.rules.get("pages", {})
    rule = max(
        (each for each in rules if covers(each, id)), key=lambda p: (p[-1] == "$", len(p)), default=None
    )
    # Only a rule about this very page lifts what protects its readers or its author.
    if rule and (not firm or (rule[-1] == "$" and "*" not in rule)):
        verdict, why = rules[rule], "a rule"
    url = (urls[-1] if urls[0] in failures or urls[-1] == _twin(id) else urls[0]) if id[0] == "/" else None
    if tabled and not page["site"]:
        return Standing(verdict, why, url)
    return Standing(
        verdict, why, url, host or state.urls.get("host") or "", page["language"] or language_of(path)
    )


def _by_default(
    page: Node, path: str, tabled: bool, audience: Node | None, state: State, in_site: bool
) -> tuple[str, str, bool]:
    """A state, the reason for it, and whether it guards a secret."""
    if page["site"] not in (None, "page", "listing"):
        return PRIVATE, page["site"], True
    if tabled:
        return RECOMMENDED, "in a table", False
    kind = not_for_reading(path) or ("listing" if page["site"] == "listing" else None)
    if not page["listed"]:
        host = host_and_path(page["id"])[0]
        if host and state.urls.get("host") and host not in state.hosts:
            return PRIVATE, "on another host", True
        if looks_secret(page["id"]):
            return PRIVATE, _SECRET, True
        if narrow := None if page["public"] else too_narrow(audience):
            return PRIVATE, narrow, True
        if closed := None if kind else "error page" if is_error_page(path) else not_for_the_public(path):
            return PRIVATE, closed, False
        kind = kind or (NOT_IN_SITE if in_site else None)
    return (
        (EVIDENCE, kind, False)
        if kind
        else (RECOMMENDED, "in the site" if page["listed"] else "in the logs", False)
    )


def aliases(found: Mapping[str, Standing]) -> dict[str, str]:
    """The page that takes over each moved page's history. One that is sent to a listing has no heir."""
    heirs = {_twin(id): id for id, own in found.items() if own.state != PRIVATE and _twin(id) not in found}
    for id, own in found.items():
        heir = id
        for _ in range(_LONGEST_MOVE):
            if own.moved_to is None or own.moved_to not in found:
                break
            heir, own = own.moved_to, found[own.moved_to]
        if heir != id and (own.state == RECOMMENDED or (own.state == EVIDENCE and _twin(heir) == id)):
            heirs[id] = heir
    return heirs


def tallied(found: Mapping[str, Standing]) -> dict[str, dict[str, dict[str, Any]]]:
    """For each state and each reason, a `count` and some `examples`. A token is no example."""
    groups = defaultdict(list)
    for id, own in sorted(found.items(), key=lambda each: (len(each[0]), each[0])):
        groups[own.state, own.why].append(id)
    return {
        state: {
            why: {"count": len(ids), "examples": [id for id in ids[:20] if not looks_secret(id)][:_EXAMPLES]}
            for (own, why), ids in sorted(groups.items(), key=lambda each: -len(each[1]))
            if own == state
        }
        for state in STATES
    }


def told(tally: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> list[str]:
    """A line for each reason of a tally."""
    return [
        f"{state} {own['count']:,}: {why}" + f" ({', '.join(own['examples'])})" * bool(own["examples"])
        for state, reasons in tally.items()
        for why, own in reasons.items()
    ]
