"""A folder of HTML, as pages with their titles, main text and links."""

import os
from collections import Counter
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from selectolax.lexbor import LexborHTMLParser

from graphrec import limits
from graphrec.compute.progress import track
from graphrec.data.urls import UrlRules, link_id, path_id
from graphrec.errors import InputError
from graphrec.readers.clean import Entries, Tally

_SUFFIXES = (".html", ".htm", ".xhtml", ".shtml")
_NOT_CONTENT = (
    "script, style, noscript, template, svg, nav, aside, footer, body > header, [hidden], "
    "[role=navigation], [role=banner], [role=contentinfo], [role=search], .nav, .navbar, .menu, .sidebar, #nav, #menu"
)
_BLOCKS = "p, div, li, td, th, dt, dd, br, h1, h2, h3, h4, h5, h6, section, article, header, pre, blockquote"


def read_site(folder: str | os.PathLike[str], rules: UrlRules) -> Entries:
    """A page that redirects, or asks not to be indexed, is left out."""
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise InputError(f"Cannot read {folder}: a site is a folder of HTML files, and this is not a folder.")
    files = sorted(
        path
        for path in root.rglob("*")
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part[0] == "." for part in path.relative_to(root).parts)
    )
    if not files:
        raise InputError(f"{folder} holds no HTML files.")
    pages, links, skipped = {}, {}, Counter[str]()
    for path in track(files, "Reading pages", len(files)):
        url, size = (
            "/" + quote(os.fsencode(path.relative_to(root).as_posix()), safe="/+;="),
            path.stat().st_size,
        )
        tree, id = _parsed(path, size), path_id(url, rules)
        if tree.css_matches(
            'meta[name="robots" i][content*="noindex" i], meta[http-equiv="refresh" i][content*="url" i]'
        ):
            skipped["not for indexing"] += 1
        elif id in pages or id in ("/404.html", "/500.html", "/50x.html"):
            skipped["another index file" if id in pages else "error page"] += 1
        else:
            links[id] = _links(tree, url, rules) - {id}
            pages[id] = id, *_words(tree), float(size)
    return Entries(
        pd.DataFrame(pages.values(), columns=["id", "title", "text", "size"]).astype(
            {"id": "str", "title": "str", "text": "str"}
        ),
        Tally(len(files), dict(skipped)),
        links=pd.DataFrame(
            [(id, to) for id, own in links.items() for to in sorted(own)],
            columns=["id", "target"],
            dtype="str",
        ),
    )


def _parsed(path: Path, size: int) -> LexborHTMLParser:
    if size > limits.DOCUMENT_BYTES:
        raise InputError(f"{path} is larger than the limit of {limits.DOCUMENT_BYTES:,} bytes.")
    try:
        return LexborHTMLParser(path.read_bytes(), encoding=True)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from None


def _links(tree: LexborHTMLParser, url: str, rules: UrlRules) -> set[str]:
    if (base := tree.css_first("base[href]")) and (href := base.attributes["href"]):
        url = (link_id(href, url, rules) or url).rstrip("/") + "/" * href.endswith("/")
    found = (link_id(each.attributes["href"] or "", url, rules) for each in tree.css("a[href], area[href]"))
    return {id for id in found if id and len(id) <= limits.ID_BYTES}


def _words(tree: LexborHTMLParser) -> tuple[str | None, str | None]:
    heading = tree.css_first("head > title") or tree.css_first("h1")
    title = heading.text() if heading else ""
    for each in reversed(tree.css(f"body :is({_NOT_CONTENT}):not(:has(main))")):
        each.decompose()
    for each in tree.css(_BLOCKS):
        each.insert_before(" ")
        each.insert_after(" ")
    main = tree.css_first("main, [role=main]") or tree.body
    return " ".join(title.split()) or None, " ".join(main.text().split() if main else ()) or None
