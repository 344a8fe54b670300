"""What is a page's own, once what the site repeats on its other pages is taken away."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from graphrec.readers.documents import Block, Document

_REPEATED_SHARE, _REPEATED_PAGES = 0.4, 4
"""Text on this share of one language's pages, and on at least this many, belongs to the theme."""
_SUMMARY_CHARACTERS = 400
"""What a folder's index may say about each of its pages and still be a mere list of them."""
_SEPARATOR = re.compile(r"(\s+(?:[-–—|·•»«›/~]|::)\s+|\s*｜\s*)")


class Contents(NamedTuple):
    text: str | None
    links: set[str]
    is_listing: bool


def without_site_name(
    documents: Mapping[str, Document], languages: Mapping[str, str | None]
) -> dict[str, str | None]:
    """Each title, less the parts at either end that most titles in its language have, and its section's ending."""
    parts = {id: _SEPARATOR.split(each.title) for id, each in documents.items()}
    sizes = Counter(languages.values())
    counts = Counter((languages[id], part) for id, own in parts.items() for part in set(own[::2]))
    sections = {id: (languages[id], *id.split("/")[1:2]) for id in parts}
    siblings = Counter(sections.values())
    endings = Counter((sections[id], part) for id, own in parts.items() for part in set(own[2::2]))

    def title(id: str, own: list[str]) -> str | None:
        def is_name(part: str) -> bool:
            return counts[languages[id], part] > max(1, sizes[languages[id]] / 2)

        def ends_in_name() -> bool:
            shared = endings[sections[id], own[-1]]
            return is_name(own[-1]) or shared > max(_REPEATED_PAGES, siblings[sections[id]] / 2)

        while len(own) > 1 and (ends_in_name() or is_name(own[0])):
            own = own[:-2] if ends_in_name() else own[2:]
        return (
            (documents[id].heading if is_name(own[0]) else "")
            or "".join(own)
            or documents[id].heading
            or None
        )

    return {id: title(id, own) for id, own in parts.items()}


def read_contents(
    documents: Mapping[str, Document],
    languages: Mapping[str, str | None],
    target: Callable[[str, str], str],
    pages: Collection[str],
) -> dict[str, Contents]:
    """`target` gives the id that an href on a page leads to, or "". `pages` are all that the site has."""
    sizes = Counter(languages.values())
    counts = Counter(
        (languages[id], text) for id, each in documents.items() for text in {b.text for b in each.blocks}
    )
    below = Counter(id.rpartition("/")[0] for id in documents)

    def contents(id: str, document: Document) -> Contents:
        most = max(_REPEATED_PAGES, _REPEATED_SHARE * sizes[languages[id]])
        blocks = [
            block for block in document.blocks if counts[languages[id], block.text] < most or not block.text
        ]
        prose, links, pointers, pointed = list[Block](), set[str](), list[Block](), set[str]()
        for block in blocks:
            own = [(to, length) for href, length in block.links if (to := target(id, href)) not in ("", id)]
            # A line that is little but links is a menu, or the way to the next post, unless it is in a list.
            mere = 2 * sum(length for to, length in own if to in pages) > len(block.text)
            (pointers if mere else prose).append(block)
            (pointed if mere and not block.is_item else links).update(to for to, _ in own)
        written, everything = sum(len(block.text) for block in prose), links | pointed
        headings = [sum(block.is_heading for block in some) for some in (pointers, prose)]
        children = sum(to.rpartition("/")[0] == id for to in everything)
        is_listing = (
            (len(everything) > 2 and sum(len(block.text) for block in pointers) > written)
            or (
                headings[0] > 1
                and headings[0] >= headings[1]
                and written < 2 * _SUMMARY_CHARACTERS * headings[0]
            )
            or (
                2 * children > below[id]
                and (pointers or children > 1)
                and written < _SUMMARY_CHARACTERS * min(children, headings[0] + 1)
            )
        )
        text = None if is_listing else " ".join(block.text for block in prose if block.text) or None
        return Contents(text, everything if is_listing else links, bool(is_listing))

    return {id: contents(id, document) for id, document in documents.items()}
