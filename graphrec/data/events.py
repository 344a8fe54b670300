"""The kinds of event: their usual spellings, their codes in arrays, and the verbs that tell of them."""

import re
import zlib
from enum import IntEnum


class Event(IntEnum):
    """The events that are understood. Any other has a `code` above these."""

    CHOOSE = 0
    """A row that says nothing but who took what."""
    RATE = 1
    VIEW = 2
    CART = 3
    PURCHASE = 4
    LIKE = 5
    DISLIKE = 6
    RETURN = 7
    CANCEL = 8

    @property
    def word(self) -> str:
        return self.name.lower()


_OBJECT = "(an?|the)?(item|product|page|content|order)?s?"
_SPELLINGS = {
    Event.RATE: "rat(e|ed|ing)",
    Event.VIEW: "view(ed)?|click(ed)?|visit(ed)?|details?(page)?(view)?|pv|seen|brows(e|ed)|select",
    Event.CART: "(add(ed)?(item|product)?(to)?)?(cart|basket|bag)(add)?|carted"
    "|(item|product)added(to(cart|basket))?|atc",
    Event.PURCHASE: "purchas(e|ed)|buy|bought|order(ed|placed|completed?)?|placedorder|transaction|sale|sold|paid"
    "|checkoutcompleted?|completedcheckout",
    Event.LIKE: "lik(e|ed)|fav(ou?rited?)?|lov(e|ed)|thumbs?up|upvoted?",
    Event.DISLIKE: "dislik(e|ed)|thumbs?down|downvoted?|notinterested|hated?",
    Event.RETURN: "return(ed)?|refund(ed)?",
    Event.CANCEL: "cancel(l?ed|l?ation)?|void(ed)?",
}
_PATTERNS = {event: re.compile(f"{_OBJECT}({words}){_OBJECT}") for event, words in _SPELLINGS.items()}
_CODES = {event.word: int(event) for event in Event}
_VERBS = {
    "choose": "chose",
    "rate": "rated",
    "view": "viewed",
    "cart": "added {} to a cart",
    "purchase": "bought",
    "like": "liked",
    "dislike": "disliked",
    "read": "read",
    "listen": "listened to",
    **{
        word: f"{word}ed"
        for word in ("play", "watch", "stream", "download", "bookmark", "wishlist", "follow")
    },
    **{
        word: f"{word}ed"
        for word in ("review", "install", "book", "borrow", "rent", "open", "attend", "order")
    },
    **{word: f"{word}d" for word in ("share", "save", "complete", "reserve")},
}


def event_name(typed: str) -> str:
    """The name that an event is stored under: an `Event`'s word, or the text in lower case."""
    key = re.sub(r"[\W_]", "", typed[:100].casefold())
    found = (event.word for event, pattern in _PATTERNS.items() if pattern.fullmatch(key))
    return next(found, " ".join(typed.casefold().split()))


def code(name: str) -> int:
    """The same number in every process, so that a build can store what it learned about an event."""
    return _CODES.get(name, zlib.crc32(name.encode()) >> 2 | 1 << 30)


def did(name: str, what: str) -> str:
    """An event in the past tense, with its object: "bought the teacup"."""
    verb = _VERBS.get(name) or (name if name in _VERBS.values() else "interacted with")
    return verb.format(what) if "{}" in verb else f"{verb} {what}"
