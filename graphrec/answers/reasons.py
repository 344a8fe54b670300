"""Puts the largest terms of a score into words."""

from collections.abc import Callable, Iterable

from graphrec.answers.results import Reason, Reasons
from graphrec.arrays import Contribution
from graphrec.store.catalogue import Catalogue

_SHOWN = 3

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
    groups: dict[int | str, list[Contribution]] = {}
    for term in terms:
        groups.setdefault(term.via if term.via >= 0 else term.kind, []).append(term)
    merged = [
        Contribution(
            max(group, key=lambda term: abs(term.amount)).kind, sum(t.amount for t in group), group[0].via
        )
        for group in groups.values()
    ]

    def words(term: Contribution) -> str:
        if term.via < 0:
            return _ALONE["Item"].get(term.kind, term.kind)
        if term.via == item:
            return f"{evidence(term.via)} before"
        shared, how = in_common(items, item, term.via), _BETWEEN_ITEMS.get(term.kind, "")
        # The paper's similarity is a blend, so what the two share is the plainer half to name.
        return "; ".join(
            filter(
                None,
                [evidence(term.via), "" if shared and term.kind in ("similar", "rated") else how, shared],
            )
        )

    return _largest(items, merged, words, signed)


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
    if not (shown := [term for term in terms[:_SHOWN] if signed or term.amount > 0]):
        return (Reason("nothing speaks for it; it fills the list", "filler"),)
    return tuple(
        Reason(words(t), t.kind, t.amount, entries.ids[t.via] if t.via >= 0 else None) for t in shown
    )


def shared_features(entries: Catalogue, a: int, b: int) -> list[int]:
    """The deepest categories that hold both entries, then the attributes of both."""
    features = entries.features
    mine, theirs = ({above for f in features.of(k).tolist() for above in features.upwards(f)} for k in (a, b))
    both = mine & theirs
    return sorted(both - {int(features.parents[feature]) for feature in both})


def in_common(entries: Catalogue, a: int, b: int) -> str:
    features, shared = entries.features, shared_features(entries, a, b)
    categories = [features.values[f] for f in shared if f < len(features.categories)]
    attributes = [f"{features.kinds[f]} {features.values[f]}" for f in shared[len(categories) :]]
    parts = [
        f"{verb} {', '.join(names[:_SHOWN])}"
        for verb, names in (("are", categories), ("have", attributes))
        if names
    ]
    return f"both {' and '.join(parts)}" if parts else ""
