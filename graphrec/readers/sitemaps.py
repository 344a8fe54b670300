"""The URLs in a sitemap, or in the files beside it that a sitemap index names."""

from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from graphrec.errors import InputError
from graphrec.readers.streams import open_bytes

_LARGEST = 50 << 20
"""The protocol's own limit, at sitemaps.org."""


def read_sitemap(path: Path, indexed: bool = False) -> list[str]:
    with open_bytes(path) as stream:
        if len(data := stream.read(_LARGEST + 1)) > _LARGEST:
            raise InputError(f"{path} is larger than a sitemap's limit of {_LARGEST:,} bytes.")
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(
            f"A site is a folder of HTML files or an XML sitemap, and {path} is neither ({error})."
        ) from None
    kind = root.tag.rpartition("}")[2]
    urls = [each.text.strip() for each in root.iterfind("*/{*}loc") if each.text and each.text.strip()]
    if kind == "urlset":
        return urls
    if kind != "sitemapindex" or indexed:
        raise InputError(f"{path} is not a sitemap of pages: it starts with <{kind[:40]}>, not <urlset>.")
    return [page for url in urls for page in read_sitemap(_beside(path, url), indexed=True)]


def _beside(index: Path, url: str) -> Path:
    parts = [part for part in unquote(url).split("/")[3:] if part not in ("", "..") and len(part) < 200]
    paths = (index.parent.joinpath(*parts[k:]) for k in range(len(parts)))
    if found := next((path for path in paths if path != index and path.is_file()), None):
        return found
    raise InputError(f"{index} lists the sitemap {url[:200]}. Save that file beside it, and load again.")
