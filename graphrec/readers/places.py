"""Where a folder of HTML is served, as far as its own links show."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from difflib import SequenceMatcher

from graphrec.data.urls import UrlRules, host_name, path_id
from graphrec.errors import InputError
from graphrec.readers.documents import Document
from graphrec.readers.options import option

PREVIEW_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0")
_MISSPELLED = 0.9
"""Two hosts this alike differ by a letter or two."""
ROOTED = re.compile(r"(?:(?:https?:)?//([^/?#]+))?(/[^?#]*)", re.I)
_ELSEWHERE = re.compile(r"//|[a-z][a-z0-9+.-]*:", re.I)
_DEEPEST_ROOT = 3


def linked_place(documents: Mapping[str, Document], mapped: list[str], rules: UrlRules) -> tuple[str, str]:
    """The host and the path that most links put before the folder's own pages. Each may be empty."""
    if not documents:
        return Counter(map(host_name, mapped)).most_common(1)[0][0], ""
    ids = {path_id(name, rules) for name in documents} - {"/"}

    def places(hrefs: Counter[str]) -> dict[tuple[str, str], int]:
        """Those that lead to a third of the pages or more, with how many of the links lead there."""
        reached, counts = defaultdict(set), Counter[tuple[str, str]]()
        for found in filter(None, map(ROOTED.match, sorted(hrefs))):
            path = path_id(found[2], rules)
            for cut in [k for k, mark in enumerate(path) if mark == "/"][: _DEEPEST_ROOT + 1]:
                if path[cut:] in ids or f"{path[cut:]}.html" in ids:
                    reached[place := (host_name(found[1] or ""), path[:cut])].add(path[cut:])
                    counts[place] += hrefs[found.string]
                    break
        return {place: counts[place] for place, own in reached.items() if len(own) >= max(2, len(ids) / 3)}

    hrefs = Counter(href for each in documents.values() for href in each.hrefs)
    linked, local = places(hrefs), sum(count for href, count in hrefs.items() if not _ELSEWHERE.match(href))
    # A link or so on each page may lead to a copy elsewhere, or to an old version. A site's own are its menus too.
    usual = {
        (host, path): count
        for (host, path), count in linked.items()
        if not (host and path) or ("", path) in linked or count > max(local, len(documents))
    } | places(Counter(each.canonical or "" for each in documents.values()))
    return max(usual, key=lambda place: (bool(place[0]), usual[place]), default=("", ""))


def inner_top(documents: Mapping[str, Document], rules: UrlRules) -> str:
    """The folder within, if any, whose pages the links from the top lead to, as with a project that holds its site."""
    ids = {path_id(name, rules) for name in documents}
    hrefs = {href or "" for each in documents.values() for href in (*each.hrefs, each.canonical)}
    paths = {path_id(found[2], rules) for found in map(ROOTED.match, hrefs) if found} - {"/"}
    homes = [name.rpartition("/")[0] for name in documents if re.search(r"./index\.html?$", name)]
    # A folder for each page has an index too, but only one that holds a third of the site can be its top.
    sizes = Counter(name[: found.start()] for name in documents for found in re.finditer("/", name))
    reached = {
        home: sum(path_id(home, rules) + path in ids for path in paths)
        for home in homes
        if sizes[home] >= len(documents) / 3
    }
    top = max(reached, key=reached.__getitem__, default="")
    return top if top and reached[top] >= max(2, sizes[top] / 3, 2 * len(paths & ids) + 1) else ""


def refuse_misspelled(typed: str, linked: str) -> None:
    related = typed.endswith(f".{linked}") or linked.endswith(f".{typed}")
    if not related and SequenceMatcher(None, typed, linked).ratio() >= _MISSPELLED:
        raise InputError(
            f"The site's links say {linked}, and {option('host')} says {typed}. "
            f"If that is no slip, give it as {typed}/."
        )
