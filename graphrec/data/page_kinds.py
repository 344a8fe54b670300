"""What a page's path says about it. Each pattern is matched against the whole path, without its language."""

import re

_LANGUAGE = (
    "(ar|bg|bn|ca|cs|da|de|el|en|es|et|eu|fa|fi|fr|he|hi|hu|it|ja|ko|lt|lv|nb|nl|pl|pt|ro|ru|sk|sl|sr|sv|th|tr|uk|vi|zh)"
    r"(?:[-_](?:[a-z]{2}|han[st]))?"
)
"""Codes such as `hr`, `id` and `no` are more often a section's name."""
_IN_PATH = re.compile(rf"^/{_LANGUAGE}(?=/|$)|\.{_LANGUAGE}(?=\.html?$)", re.I)
_SUFFIX = re.compile(r"(/index)?\.([sx]?html?|php|aspx?|jsp)$")
_AREA = "(/(about|legal|pages|policies|site|shop|store|users?|accounts?|auth|customer))?"

_NOT_FOR_READING = {
    "home": "",
    "paging": r".*(/page/\d+|[?&](page|paged)=\d+.*)|(/\w+)?/page\d+",
    "listing": r"(/[\w-]+)?/(tags?|categor(y|ies)|authors?|labels?|product-(tag|category))(/.*)?"
    r"|(/(blog|news|posts?|articles))?(/archives?)?(/(19|20)\d\d(/\d\d?){0,2})?"
    r"|/(search(/.*)?|sitemap|site-map)|.*/(genindex(-.*)?|py-modindex)|\?(cat|tag|author|m)=.*",
    "legal": rf"{_AREA}/(legal([-_]notice)?|privacy|terms|tos|cookies?|impressum|imprint|datenschutz(erklaerung)?|agb"
    r"|mentions-legales|disclaimer|copyright|licen[cs]e|(privacy|cookies?|refund)[-_](policy|notice)"
    r"|terms[-_](of[-_](use|service)|(and[-_])?conditions))",
    "sign-in": rf"{_AREA}/((log|sign)[-_]?(in|out|up|off)|register|(forgot|lost|reset)[-_]password)"
    "|.*/wp-(login|signup)",
    "copy": r".+/(amp|print|attachment/[^/]+|comment-page-\d+)",
    "confirmation": r".*/(confirm(ed|ation)?|unsubscribed?|subscribed)",
    "cart": rf"{_AREA}/(cart|basket|checkout|wishlist|thank[-_]?you)",
}
_NOT_FOR_THE_PUBLIC = {
    "machinery": r".*/(xmlrpc|wp-(json|admin|cron|includes|content|config|comments-post)|graphql|\.[^/]+)(/.*)?"
    r"|/phpmyadmin.*|/(readme|wp-(activate|links-opml|mail|trackback|load|settings))"
    r"|/(api|ajax|rest|oauth2?|admin|administrator|actuator|cdn-cgi)(/.*)?|.*/(trackback|embed)",
    "personal": r"/(my-?account|accounts?|orders?|checkout|dashboard|settings|inbox|billing)(/.*)?",
}
_ERROR_PAGE = re.compile(r"/(40[134]|410|50[0-4x])")


def language_of(path: str) -> str | None:
    found = _IN_PATH.search(path)
    return (found[1] or found[2]).lower() if found else None


def _bare(path: str) -> str:
    return _SUFFIX.sub("", _IN_PATH.sub("", path).lower()).replace("/?", "?").removesuffix("/")


def _kind(kinds: dict[str, str], path: str) -> str | None:
    bare = _bare(path)
    return next((kind for kind, pattern in kinds.items() if re.fullmatch(pattern, bare)), None)


def not_for_reading(path: str) -> str | None:
    """The kind of a page that people pass through."""
    return _kind(_NOT_FOR_READING, path)


def not_for_the_public(path: str) -> str | None:
    """The kind of a URL that is for programs, or for one person."""
    return _kind(_NOT_FOR_THE_PUBLIC, path)


def is_error_page(path: str) -> bool:
    return bool(_ERROR_PAGE.fullmatch(_bare(path)))
