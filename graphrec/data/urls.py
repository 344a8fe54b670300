"""One id for each page, however its URL is spelled in a log, a site's files or a query.

Pages of the main host have ids like `/a`, and those of other known hosts `//shop.example/a`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import parse_qsl, quote, quote_from_bytes, unquote, unquote_to_bytes, urlencode

from graphrec.errors import InputError
from graphrec.limits import CATEGORY_DEPTH

MOVED = 301, 308
"""The statuses of a permanent redirect."""
_AUTHORITY = re.compile(r"(?:https?:)?//([^/?#\\]*)", re.I)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:", re.I)
_HOST = re.compile(r"(?:www\.)*+([\w-]+(?:\.[\w-]+)*|\[[0-9a-f:.]+\])\.?(?::\d*)?")
_CANONICAL = re.compile(r"(?:/[\w~-][\w.~-]*)+", re.A)
_BETWEEN_DELIMITERS = re.compile(rb"[^/+;=]+")
_SESSION_ID = re.compile(r";(?:jsessionid|phpsessid|sessionid|sid)=[^/]*", re.I)
_INDEX = re.compile(r"index\.(?:[sx]?html|htm|php|jsp|aspx?)|[Dd]efault\.(?:html?|aspx?)")


def host_name(text: str) -> str:
    """The host of a URL or authority: lower case, with no user, port or `www.`. Empty if there is none."""
    if authority := _AUTHORITY.match(text := text.strip()):
        text = authority[1]
    found = _HOST.fullmatch(text.partition("/")[0].rpartition("@")[2].lower())
    if not found or not found[1].strip("-_") or len(found[1]) > 253:
        return ""
    try:
        return found[1] if found[1].isascii() else host_name(found[1].encode("idna").decode())
    except UnicodeError:
        return ""


@dataclass(frozen=True)
class UrlRules:
    """The hosts that make up a site, and the query keys that tell its pages apart."""

    host: str | None = None
    other_hosts: tuple[str, ...] = ()
    keep_query: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        host = None if self.host is None else host_name(self.host)
        if host == "":
            raise InputError(f"{self.host!r} is not a host name. Give one such as example.com.")
        keys = [self.keep_query] if isinstance(self.keep_query, str) else self.keep_query
        object.__setattr__(self, "host", host)
        object.__setattr__(
            self, "other_hosts", tuple(sorted({*map(host_name, self.other_hosts)} - {host, ""}))
        )
        object.__setattr__(self, "keep_query", tuple(sorted(set(keys))))

    @cached_property
    def prefixes(self) -> dict[str, str]:
        """What the ids of each known host's pages start with."""
        return {host: "//" + host for host in self.other_hosts} | ({self.host: ""} if self.host else {})

    def learn(self, hosts: Iterable[str]) -> UrlRules:
        """The rules with these hosts known. A site's first host is its main one only if it comes alone."""
        new = set(map(host_name, hosts)) - {"", *self.prefixes}
        if len(new) == 1 and not self.prefixes:
            return replace(self, host=new.pop())
        return replace(self, other_hosts=(*self.other_hosts, *new))


def page_id(text: str, rules: UrlRules) -> str:
    """The canonical id of a URL, path or id. Other text, such as a product's id, is returned as it is."""
    url = text.strip()
    if authority := _AUTHORITY.match(url):
        prefix = rules.prefixes.get(host_name(authority[1]))
        if prefix is not None or url[0] != "/":
            return (prefix or "") + path_id(url[authority.end() :], rules)
    return path_id(url, rules) if url.startswith("/") else text


def path_id(target: str, rules: UrlRules) -> str:
    """The canonical form of a path and query. A leading `//` is a doubled slash here, never a host."""
    path, _, query = target.partition("#")[0].partition("?")
    if not _CANONICAL.fullmatch(path) or _INDEX.search(path):
        path = _canonical_path(path)
    if query and rules.keep_query:
        pairs = parse_qsl(quote(query, safe="%&=+", errors="replace"), errors="surrogateescape")
        if kept := sorted({pair for pair in pairs if pair[0] in rules.keep_query}):
            return f"{path}?{urlencode(kept, errors='surrogateescape')}"
    return path


def _canonical_path(path: str) -> str:
    # Servers may tell `/ + ; =` from their escaped forms, so those four stay as they were written.
    encoded = _BETWEEN_DELIMITERS.sub(
        lambda text: quote_from_bytes(unquote_to_bytes(text[0]), safe="@").encode(),
        path.encode(errors="replace"),
    )
    segments: list[str] = []
    for segment in _SESSION_ID.sub("", encoded.decode()).split("/"):
        if segment == "..":
            del segments[-1:]
        elif segment not in ("", "."):
            segments.append(segment)
    while segments and _INDEX.fullmatch(segments[-1]):
        segments.pop()
    return "/" + "/".join(segments)


def spelling(url: str, id: str) -> str:
    """The id with the final slash or the index file that this URL of it has. A server may answer only one of them."""
    last = url.partition("#")[0].partition("?")[0].rpartition("/")[2]
    path, mark, query = id.partition("?")
    return path.removesuffix("/") + f"/{last}" + mark + query if not last or _INDEX.fullmatch(last) else id


def link_id(href: str, base_id: str, rules: UrlRules) -> str | None:
    """The page that a link leads to, or None if it leaves the known hosts or is not HTTP.

    An id has no final slash, so for a folder's index page pass the base as `/docs/`.
    """
    href = re.sub(r"[\t\r\n]", "", href.strip()).replace("\\", "/")
    if authority := _AUTHORITY.match(href):
        prefix = rules.prefixes.get(host_name(authority[1]))
        return None if prefix is None else prefix + path_id(href[authority.end() :], rules)
    if _SCHEME.match(href):
        return None
    prefix, base = "", base_id
    if authority := _AUTHORITY.match(base_id):
        prefix, base = rules.prefixes.get(host_name(authority[1]), ""), base_id[authority.end() :]
    path = base.partition("#")[0].partition("?")[0]
    start = {"/": "", "?": path, "#": base, "": base}.get(href[:1], path.rpartition("/")[0] + "/")
    return prefix + path_id(start + href, rules)


def host_and_path(id: str) -> tuple[str, str]:
    """The host is empty for the main one."""
    found = _AUTHORITY.match(id)
    return (found[1], id[found.end() :]) if found else ("", id)


def site_of(id: str, roots: Iterable[str]) -> str | None:
    """The longest of these starts of ids that the page is under. The main host's is empty."""
    under = (root for root in roots if f"{id}/".startswith(f"{root}/") and (root or not id.startswith("//")))
    return max(under, key=len, default=None)


def url_path(id: str) -> tuple[str, ...]:
    """A page's place in the hierarchy: its host if not the main one, its decoded segments, any kept query."""
    if not id.startswith("/"):
        return ()
    path, mark, query = id.partition("?")
    names = [unquote(segment) for segment in (*path.split("/"), mark + query) if segment]
    if len(names) > CATEGORY_DEPTH:
        names[CATEGORY_DEPTH - 1 :] = ["/".join(names[CATEGORY_DEPTH - 1 :])]
    return tuple(names)


_SECRET = re.compile(
    r"""
    [\w+-]@[a-z][\w-]*+(?:\.[\w-]++)*?\.[a-z]{2}                        # an e-mail address
    | [\w+-]@\d[\w-]*+\.(?:com|net|org)\b
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}                      # a UUID
    | (?<![0-9a-f])(?=\d*+[a-f])(?=[a-f]*+\d)[0-9a-f]{16}                # hex, but not a plain number
    | (?-i:\beyJ)[\w-]{10}                                               # JSON in base64, as in a JWT
    | [?&;][\w-]{0,20}(?:token|key|secret|password|signature|auth|session(?:_?id)?)=
    | (?<![a-z])(?:reset|unsubscribe|verify|verification|confirm(?:ation)?|activat(?:e|ion)|invit(?:e|ation)
        |token|magic[-_]?link|opt[-_]?out)(?:[-_]?(?:password|email|account))?
      [/=](?:\w{1,8}/)?(?:(?=[a-z]*+\d)[a-z0-9]{6}|[a-z]{16})            # a key after a telling word
    """,
    re.I | re.X | re.A,
)
_LONG_RUN = re.compile(r"[\w+-]{16,}", re.A)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(r"(?=.*[AEIOUaeiouy])[A-Za-z][a-z]{2,}|A[nst]?|I[fnst]?|O[fnr]|[DGNT]o|[BM]y|Up|\d{4}")


def looks_secret(id: str) -> bool:
    """Whether the id holds something like a token, a key or an e-mail address."""
    text = unquote(id)
    return bool(_SECRET.search(text)) or any(map(_looks_random, _LONG_RUN.findall(text)))


def _looks_random(run: str) -> bool:
    """Random text keeps changing between digits and cases; a slug does so only where a word starts."""
    parts = [_PIECE.findall(part) for part in re.split(r"[_+-]", run)]
    scraps = sum(not _WORD.fullmatch(piece) for pieces in parts if len(pieces) > 3 for piece in pieces)
    return scraps >= 7 or scraps >= max(5, len(run) / 5)
