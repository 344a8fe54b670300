"""A site's folder of HTML, or its sitemap: its pages, what each is, and their titles, main text and links."""

import os
import re
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pandas as pd
from protego import Protego

from graphrec import limits
from graphrec.compute.progress import track
from graphrec.data.frames import TEXT
from graphrec.data.page_kinds import is_error_page, language_of, not_for_reading
from graphrec.data.urls import UrlRules, host_and_path, host_name, link_id, looks_secret, path_id, spelling
from graphrec.errors import InputError
from graphrec.readers.clean import Entries, Tally
from graphrec.readers.contents import Contents, read_contents, without_site_name
from graphrec.readers.documents import Document, read_document
from graphrec.readers.options import option
from graphrec.readers.places import PREVIEW_HOSTS, ROOTED, inner_top, linked_place, refuse_misspelled
from graphrec.readers.sitemaps import read_sitemap

_SUFFIXES = (".html", ".htm", ".xhtml", ".shtml")
_FEWEST_TO_JUDGE, _WELL_LINKED = 10, 0.8
_TEXTS = ("id", "site", "moved_to", "url", "language", "title", "text")


@dataclass(frozen=True)
class Site:
    root: str
    """What the ids of its pages start with: empty, or as in `/docs` or `//shop.example`."""
    entries: Entries
    """`site` says what each is: page, listing, moved, noindex, disallowed, unlisted or error page."""
    linked_host: str
    """The host that its links put before its own pages, or nothing."""


def read_site(
    sources: Sequence[str | os.PathLike[str]],
    rules: UrlRules,
    host: str | None = None,
    unlisted: Container[str] = (),
) -> Site:
    """`host` may go on with the path at which the folder is served. Otherwise its links to that host show it.

    Pages that were `unlisted` stay so, until a link or a sitemap names them.
    """
    if not sources or not all(isinstance(each, str | os.PathLike) for each in sources):
        raise InputError("Give the folder of a site's HTML, or its sitemap.")
    paths = [Path(each).expanduser() for each in sources]
    folders = [path for path in paths if path.is_dir()]
    mapped = [url for path in paths if path not in folders for url in read_sitemap(path)]
    files = {name: path for folder in folders for name, path in _files(folder)}
    if not files and not mapped:
        raise InputError(f"{paths[0]} lists no pages.")
    documents = {
        name: read_document(path) for name, path in track(files.items(), "Reading pages", len(files))
    }

    own, served_at = linked_place(documents, mapped, rules)
    typed = "".join(re.sub(r"^(\w+:)?//", "", (host or "").strip()).partition("/")[1:])
    if not typed and (top := inner_top(documents, rules)):
        raise InputError(
            f"The links in {folders[0]} show that the site is the folder {folders[0] / unquote(top[1:])} within it. "
            f"Load that one or, if this one is what is served, give {option('host')} as in example.com/."
        )
    folder = path_id(typed, rules).removesuffix("/") if typed else served_at
    if not typed and host and own not in ("", host_name(host)):
        refuse_misspelled(host_name(host), own)
        folder = ""
    root = rules.prefixes.get(host_name(host or own), "") + folder
    notes = [
        f"its links show that it is served at {own}{folder}/; if not, name the place with {option('host')}"
    ]
    notes *= bool(folder and not typed)
    notes += [f"its links lead to {own}, as a preview's do, so it may hold drafts"] * (own in PREVIEW_HOSTS)

    @cache
    def resolved(href: str, base: str) -> str | None:
        if (found := ROOTED.match(href)) and host_name(found[1] or own) == own and (own or not found[1]):
            rest = href[found.start(2) :]
            if rest.startswith(f"{served_at}/") and (documents or not typed):
                return root + path_id(rest[len(served_at) :], rules)
            href = rest
        return link_id(href, base, rules)

    def resolve(href: str, base: str) -> str | None:
        id = resolved(href, base if href[:1] in "?#" else base.rpartition("/")[0] + "/")
        return _whole(id) if id and len(id) <= limits.ID_BYTES else None

    def within(urls: list[str]) -> dict[str, str]:
        ids = ((resolve(url, f"{root}/"), url) for url in urls)
        return {id: spelling(url, id) for id, url in ids if id and f"{id}/".startswith(f"{root}/")}

    public = set(listed := within(mapped))
    with suppress(InputError):
        public.update(*(within(read_sitemap(each / "sitemap.xml")) for each in folders))
    pages, links = _pages(
        {root + name: each for name, each in documents.items()}, root, rules, resolve, public, unlisted
    )
    repeated = len(documents) - len(pages)
    pages = {id: {"id": id, "site": "page", "url": url} for id, url in listed.items()} | pages
    allowed = _robots(folders[0] / "robots.txt") if folders and not folder else lambda _: True
    for id, page in pages.items():
        if page["site"] in ("page", "listing") and not allowed(host_and_path(page["url"])[1]):
            pages[id], links[id] = {"id": id, "site": "disallowed"}, set()

    names = (*_TEXTS, "size") if documents else ("id", "site", "moved_to", "url")
    table = pd.DataFrame(pages.values(), columns=names).astype(
        {name: TEXT for name in names if name in _TEXTS}
    )
    edges = [(id, to) for id, targets in links.items() for to in sorted(targets)]
    return Site(
        root,
        Entries(
            table,
            Tally(len(pages) + repeated, {"another index file": repeated}, notes=tuple(notes)),
            links=pd.DataFrame(edges, columns=["id", "target"], dtype=TEXT) if documents else None,
        ),
        own,
    )


def _whole(id: str) -> str:
    """A folder's id has no final slash, unless it is a host's."""
    return id if host_and_path(id)[1] == "/" else id.removesuffix("/")


def _files(folder: Path) -> list[tuple[str, Path]]:
    """Each file's URL within the folder."""
    names = (
        path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.suffix.lower() in _SUFFIXES
    )
    found = [
        ("/" + quote(os.fsencode(name.as_posix()), safe="/+;=@"), folder / name)
        for name in names
        if not any(part[0] == "." for part in name.parts) and (folder / name).is_file()
    ]
    if not found:
        raise InputError(f"{folder} holds no HTML files. Name the folder that your site's generator writes.")
    return found


def _pages(
    documents: Mapping[str, Document],
    root: str,
    rules: UrlRules,
    resolve: Callable[[str, str], str | None],
    mapped: set[str],
    earlier: Container[str],
) -> tuple[dict[str, dict[str, Any]], dict[str, set[str]]]:
    """Each page's properties and links, by id. `documents` are by URL, and a sitemap has those `mapped`."""
    urls = {_whole(root + path_id(url[len(root) :], rules)): url for url in reversed(list(documents))}
    found, bases = {id: documents[url] for id, url in sorted(urls.items())}, dict(urls)
    for id, each in found.items():
        if each.base and (base := resolve(each.base, urls[id])):
            bases[id] = spelling(each.base, base)

    def target(id: str, href: str | None) -> str | None:
        to = resolve(href, bases[id]) if href else None
        return f"{to}.html" if to not in found and f"{to}.html" in found else to

    canonicals = {id: target(id, each.canonical) for id, each in found.items()}
    # A theme may name one page as canonical on all of them.
    named = Counter(canonicals.values())
    moves: dict[str, str | None] = {
        id: to for id, to in canonicals.items() if to in found and named[to] <= max(2, len(found) / 2)
    }
    moves |= {id: target(id, each.refresh) for id, each in found.items() if each.refresh}
    unlisted = (
        _unlisted(
            {
                id: {target(id, href) or "" for href in (*each.hrefs, each.refresh)} - {id}
                for id, each in found.items()
            },
            root,
            earlier,
            {
                id
                for id, each in found.items()
                if not (each.refresh or each.noindex or is_error_page(id[len(root) :] or "/"))
            },
        )
        - mapped
    )

    def withheld(id: str) -> str | None:
        path = id[len(root) :] or "/"
        if moves.get(id, id) != id and (found[id].refresh or moves[id] != _whole(f"{root}/")):
            return "moved"
        if is_error_page(path):
            return "error page"
        if found[id].noindex and not not_for_reading(path):
            return "noindex"
        return "unlisted" if id in unlisted else None

    verdicts = {id: withheld(id) for id in found}
    shown = {id: each for id, each in found.items() if not verdicts[id]}
    declared = len({each.language for each in shown.values()} - {None}) > 1
    languages = {
        id: each.language if declared else language_of(id[len(root) :]) or each.language
        for id, each in shown.items()
    }
    titles = without_site_name(shown, languages)
    contents = read_contents(
        shown, languages, lambda id, href: moves.get(to := target(id, href) or "") or to, set(found)
    )

    def described(id: str, content: Contents) -> dict[str, Any]:
        url, canonical = spelling(re.sub(r"/index\.html?$", "/", urls[id]), id), found[id].canonical
        if canonical and canonicals[id] == id and resolve(canonical, bases[id]) != id:
            url = id.removesuffix(".html")
        if any(len((text or "").encode()) > limits.TEXT_BYTES for text in (titles[id], content.text)):
            raise InputError(
                f"The text of {urls[id]} is longer than the limit of {limits.TEXT_BYTES:,} bytes."
            )
        kind, size = "listing" if content.is_listing else "page", float(found[id].size)
        return dict(
            zip(_TEXTS, (id, kind, None, url, languages[id], titles[id], content.text), strict=True),
            size=size,
        )

    pages = {
        id: described(id, contents[id])
        if id in shown
        else {"id": id, "site": verdicts[id], "moved_to": moves[id] if verdicts[id] == "moved" else None}
        for id in found
    }
    return pages, {id: content.links for id, content in contents.items()}


def _unlisted(links: Mapping[str, set[str]], root: str, earlier: Container[str], meant: set[str]) -> set[str]:
    """The pages that no chain of links from the home page reaches, as drafts and hidden posts are.

    Where links reach few of the pages that are `meant` to be read, as with menus that scripts make, only those
    that look like drafts or tokens, and those that an `earlier` load found.
    """
    reached = frontier = {id for id in links if not_for_reading(id[len(root) :] or "/") == "home"}
    while frontier := {to for id in frontier for to in links[id] if to in links} - reached:
        reached = reached | frontier
    if len(links) >= _FEWEST_TO_JUDGE and len(reached & meant) >= _WELL_LINKED * len(meant):
        return links.keys() - reached
    linked = set[str]().union(*links.values())
    return {
        id
        for id in links.keys() - linked
        if id in earlier or looks_secret(id) or re.search(r"/_?drafts?/", id)
    }


def _robots(path: Path) -> Callable[[str], bool]:
    """What robots.txt allows all robots or, where it bars them altogether, Google's."""
    rules = Protego.parse(path.read_text("utf-8-sig", "replace") if path.is_file() else "")
    agent = "*" if rules.can_fetch("/", "*") else "Googlebot"
    return lambda url: rules.can_fetch(url, agent)
