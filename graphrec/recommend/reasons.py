"""Puts the largest terms of a score into words."""

from collections.abc import Callable, Iterable

from graphrec.data.arrays import Contribution
from graphrec.recommend.results import Reason, Reasons
from graphrec.store.catalogue import Catalogue

SHOWN = 3
_PHRASES_KEPT = 50_000

_ALONE = {
    "Item": {
        "popularity": "it is popular",
        "average": "the average rating",
        "own mean": "your average rating",
        "generosity": "how you rate in general",
        "mood": "how you were rating around that time",
        "item": "how others rated it",
        "attributes": "its categories and attributes",
    },
    "Page": {
        "popularity": "it is often visited",
        "sessions": "similar visits went there",
        "repeat": "you have already seen it",
        "together": "it is often seen along with this visit's pages",
    },
}
_BETWEEN_ITEMS = {
    "sequence": "people often take this one soon after",
    "taste": "the same people take both",
    "similar": "people rate the two alike",
    "rated": "people rate the two alike",
}
_FROM_PAGE = {
    "move": "visitors go there from {}",
    "skip": "visitors reach it a few steps from {}",
    "context": "visitors who came the same way to {} went there",
    "together": "it is often seen along with {}",
    "sessions": "similar visits went there after {}",
    "repeat": "you have already seen it",
    "link": "it is linked with {}",
    "text": "its text is like that of {}",
    "topic": "it is filed near {}",
    "content": "it is similar to {}",
    "category": "it is filed with {}",
}


def item_reasons(
    items: Catalogue,
    item: int,
    terms: Iterable[Contribution],
    evidence: Callable[[int], str],
    signed: bool = False,
) -> Reasons:
    """One reason for each item of the history, which `evidence` words. `signed` keeps those that count against."""
    merged: dict[int | str, Contribution] = {}
    for term in terms:
        other = merged.get(key := term.via if term.via >= 0 else term.kind)
        merged[key] = Contribution(other.kind, other.amount + term.amount, term.via) if other else term

    def words(term: Contribution) -> str:
        if term.via < 0:
            return _ALONE["Item"].get(term.kind, term.kind)
        if term.via == item:
            return f"{evidence(term.via)} before"
        shared, how = in_common(items, item, term.via), _BETWEEN_ITEMS.get(term.kind, "")
        # The paper's similarity is a blend, so what the two share is the plainer half to name.
        how = "" if shared and term.kind in ("similar", "rated") else how
        return "; ".join(filter(None, (evidence(term.via), how, shared)))

    return _largest(items, list(merged.values()), words, signed)


def page_reasons(pages: Catalogue, terms: Iterable[Contribution]) -> Reasons:
    def words(term: Contribution) -> str:
        if term.via >= 0 and term.kind in _FROM_PAGE:
            return _FROM_PAGE[term.kind].format(pages.name(term.via))
        return _ALONE["Page"].get(term.kind, term.kind)

    return _largest(pages, list(terms), words, signed=False)


def _largest(
    entries: Catalogue, terms: list[Contribution], words: Callable[[Contribution], str], signed: bool
) -> Reasons:
    terms.sort(key=lambda term: -abs(term.amount) if signed else -term.amount)
    if not (shown := [term for term in terms[:SHOWN] if signed or term.amount > 0]):
        return (Reason("nothing speaks for it; it fills the list", "filler"),)
    return tuple(
        Reason(words(t), t.kind, t.amount, entries.ids[t.via] if t.via >= 0 else None) for t in shown
    )


def in_common(entries: Catalogue, a: int, b: int) -> str:
    """The deepest categories that hold both entries, then the attributes of both."""
    features = entries.features
    both = features.held(a) & features.held(b)
    if both not in features.phrases:
        shared = sorted(both - {int(features.parents[feature]) for feature in both})
        categories = [features.values[f] for f in shared if f < len(features.categories)]
        attributes = [f"{features.kinds[f]} {features.values[f]}" for f in shared[len(categories) :]]
        parts = [
            f"{verb} {', '.join(names[:SHOWN])}"
            for verb, names in (("are", categories), ("have", attributes))
            if names
        ]
        if len(features.phrases) > _PHRASES_KEPT:
            features.phrases.clear()
        features.phrases[both] = f"both {' and '.join(parts)}" if parts else ""
    return features.phrases[both]
