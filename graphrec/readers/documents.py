"""One HTML file: what it says about itself, and its main text in blocks."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from graphrec import limits
from graphrec.errors import InputError

_MAIN = "main, [role=main]"
_NEVER_CONTENT = (
    "script, style, noscript, template, svg, button, select, [hidden], .headerlink, [rel~=prev], [rel~=next]"
)
_AROUND_CONTENT = (
    "nav, aside, footer, body > header, [role=navigation], [role=banner], [role=contentinfo], [role=search], .nav, "
    ".navbar, .menu, .sidebar, #nav, #menu, #sidebar, #footer, .footer, .navheader, .navfooter, .pager, .prev, .next, "
    ".previous, .related, .comments, div#comments, [class*=pagina], [class*=breadcrumb], [class*=post-nav]"
)
_BLOCKS = "p, div, td, th, dt, dd, br, section, article, header, pre, blockquote"
# Noncharacters, which no text holds, mark the structure in the parser's plain text.
_BREAK, _HEADING, _ITEM, _OPEN, _CLOSE = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_LINK = re.compile(rf"{_OPEN}(\d{{1,9}}) ([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_MARKS = re.compile(rf"{_OPEN}\d* ?|[\ufdd0-\ufdd4\0]")


class Block(NamedTuple):
    text: str
    links: list[tuple[str, int]]
    """Each link's href, and the length of its text."""
    is_heading: bool
    is_item: bool


@dataclass(frozen=True)
class Document:
    title: str
    heading: str
    language: str | None
    base: str | None
    canonical: str | None
    refresh: str | None
    """Where it sends the browser at once."""
    noindex: bool
    hrefs: list[str]
    """Of all its links, the menus' too."""
    blocks: list[Block]
    size: int


def read_document(path: Path) -> Document:
    try:
        if (size := path.stat().st_size) > limits.DOCUMENT_BYTES:
            raise InputError(f"{path} is larger than the limit of {limits.DOCUMENT_BYTES:,} bytes.")
        tree = LexborHTMLParser(path.read_bytes(), encoding=True)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from None

    def attribute(selector: str, name: str) -> str | None:
        found = tree.css_first(selector)
        return (found.attributes.get(name) or "").strip() or None if found else None

    def text(selector: str) -> str:
        return _plain(found.text()) if (found := tree.css_first(selector)) else ""

    refresh = attribute('meta[http-equiv="refresh" i]:not(noscript *)', "content") or ""
    target = re.fullmatch(r"""(?is)\d?(?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?['"]?(.+?)['"]?""", refresh)
    language = re.match(r"[a-zA-Z]{2,3}\b", (attribute("html", "lang") or "").replace("_", "-"))
    robots = 'meta:is([name="robots" i], [name="googlebot" i]):is([content*="noindex" i], [content="none" i])'
    return Document(
        title=text("head > title"),
        language=language[0].lower() if language else None,
        base=attribute("base[href]", "href"),
        canonical=attribute('link[rel~="canonical" i]', "href"),
        refresh=target[1] if target else None,
        noindex=tree.css_matches(robots),
        hrefs=list(
            {(each.attributes.get("href") or "").partition("#")[0] for each in tree.css("a, area")} - {""}
        ),
        blocks=_blocks(tree),
        heading=text("h1"),
        size=size,
    )


def _blocks(tree: LexborHTMLParser) -> list[Block]:
    """This takes the menus out of the tree."""
    unwanted = f"body :is({_NEVER_CONTENT}), body :is({_AROUND_CONTENT}):not(:has({_MAIN}, article h1))"
    for each in reversed(tree.css(unwanted)):
        each.remove()
    if (main := tree.css_first(_MAIN) or tree.body) is None:
        return []
    hrefs: list[str] = []
    for each in main.css("a[href], area[href]"):
        if href := (each.attributes.get("href") or "").partition("#")[0]:
            each.insert_before(f"{_OPEN}{len(hrefs)} ")
            each.insert_after(_CLOSE)
            hrefs.append(href)
    for selector, mark in ((_BLOCKS, ""), ("h1, h2, h3, h4, h5, h6", _HEADING), ("li", _ITEM)):
        for each in main.css(selector):
            each.insert_before(_BREAK + mark)
            each.insert_after(_BREAK)
    blocks, carried = [], ""
    for piece in _LINK.sub(lambda link: link[0].replace(_BREAK, " "), main.text()).split(_BREAK):
        piece = carried + piece
        links = [(hrefs[int(k)], len(_plain(own))) for k, own in _LINK.findall(piece) if int(k) < len(hrefs)]
        if (text := _plain(piece)) or links:
            blocks.append(Block(text, links, _HEADING in piece, _ITEM in piece))
        carried = "" if text or links else _ITEM * (_ITEM in piece)
    return blocks


def _plain(text: str) -> str:
    return " ".join(_MARKS.sub("", text).split())
