"""The owner's stored rules, and what they and a query's own filters leave of one side's catalogue."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from graphrec import limits
from graphrec.data.arrays import Floats, Ints, Mask
from graphrec.data.ids import as_id
from graphrec.data.urls import UrlRules, page_id
from graphrec.errors import InputError
from graphrec.recommend.conditions import Attributes, Condition, alternatives
from graphrec.recommend.question import Wanted, cap_of, condition_texts, refuse_joined, several
from graphrec.store.facts import Facts
from graphrec.store.schema import CATALOGUE_COUNTERS, OFFERS, SIDES
from graphrec.store.standing import STATES

STRONGEST_BOOST = 1000
"""A factor lies between this and its inverse. More would mean "only" or "never", which conditions say better."""
_CATEGORY_SETS_KEPT = 64
_COUNTERS = {side: (*CATALOGUE_COUNTERS[side], OFFERS, "rules") for side in SIDES}

log = logging.getLogger("graphrec")


class Scope(NamedTuple):
    """What a list may hold."""

    allowed: Mask
    per_category: int | None = None
    boosts: Floats | None = None
    """A factor for each entry, unless all would be 1."""
    bands: tuple[Mask, ...] = ()
    """The entries in groups whose boosts differ by less than a factor of 2, with those of 1 by themselves."""
    editions: tuple[tuple[Ints, int], ...] = ()
    """Codes in which a list keeps to its history's, each with the one for a history that has none, or -1 for any."""
    products: Ints | None = None
    """The catalogue's, where a list holds one variant of each."""

    def for_history(self, items: Ints) -> Mask:
        allowed = self.allowed
        for codes, usual in self.editions:
            if (own := next((code for code in codes[items[::-1]].tolist() if code >= 0), usual)) >= 0:
                allowed = allowed & ((codes == own) | (codes < 0))
        return allowed


class Filters:
    def __init__(self, facts: Facts, side: str) -> None:
        self._side, self._catalogue = side, facts.catalogue(side)
        self._urls, self._rules = UrlRules(**facts.store.state.urls), facts.store.state.rules
        amounts = dict(facts.offers(side))
        withdrawn, hidden = (
            amounts.pop(name, np.zeros(len(self._catalogue))) > 0 for name in ("withdrawn", "hidden")
        )
        self.meeting = Attributes(self._catalogue, amounts, self.places).meeting
        self._in_categories = lru_cache(_CATEGORY_SETS_KEPT)(self._catalogue.in_categories)
        self.denied = self._catalogue.mask(self.places(self._rules.get("deny", ())))
        self._named_by_rules = {
            Condition.parse(text).name.casefold() for text in self._rules.get("where", ())
        }
        unmet = {
            text: ~met for text in self._rules.get("where", ()) if (met := self._by_rule(text)) is not None
        }
        self.bars = {
            "it is only evidence": ~self._catalogue.offered,
            "its catalogue no longer lists it": withdrawn,
            "its catalogue hides it": hidden,
            "the rules deny it": self.denied,
        } | {f"it does not meet the rule {text}": mask for text, mask in unmet.items()}
        """The entries that are in no list, under each cause."""
        ruled = self._boosted(~np.any(list(self.bars.values()), axis=0))
        self.ruled = ruled._replace(editions=self._editions(()), products=self._catalogue.products)

    @classmethod
    def of(cls, facts: Facts, side: str) -> Filters:
        return facts.kept("filters", side, _COUNTERS[side], lambda: cls(facts, side))

    def identify(self, given: Any) -> str:
        if isinstance(given, str) and given in self._catalogue.place:
            return given
        id = page_id(as_id(given), self._urls) if self._side == "Page" else as_id(given)
        return self._catalogue.aliases.get(id, id)

    def places(self, given: Any) -> Ints:
        """The indexes of those of these ids that are known."""
        places = self._catalogue.of(map(self.identify, given))
        return places[places >= 0]

    def listed(self, given: Any, name: str) -> Ints:
        """The index of each id of a caller's list, or -1."""
        return np.array(self._looked_up(several(given, name), name), np.int32)

    def known(self, given: list[Any], name: str) -> list[int]:
        return [place for place in self._looked_up(given, name) if place >= 0]

    def in_basket(self, given: list[Any]) -> list[int]:
        """Orders name variants, so a product stands for all of its own."""
        places, entries = self.known(given, "basket"), self._catalogue
        if entries.products is not None:
            numbers = entries.product_names.of(map(as_id, given))
            if len(named := numbers[numbers >= 0]):
                places += np.flatnonzero(np.isin(entries.products, named)).tolist()
        return sorted(set(places))

    def _looked_up(self, given: list[Any], name: str) -> list[int]:
        """Ids between commas would silently match nothing."""
        place = self._catalogue.place.get
        if -1 in (places := [place(self.identify(each), -1) for each in given]):
            # A URL may hold a comma by right.
            some = all if self._side == "Page" else any
            unknown = (each for each, own in zip(given, places, strict=True) if own < 0)
            refuse_joined(unknown, name, lambda ids: some(len(self.places([id])) for id in ids))
        return places

    def _by_rule(self, text: str) -> Mask | None:
        """None where the rule is about the other side, as stock is for pages."""
        condition, parts = Condition.parse(text), []
        with suppress(InputError):
            return self.meeting(condition)
        # What the rule named has since left the catalogue, which is no reason to let everything in.
        for value in alternatives(condition.value) if condition.comparison in ("=", "!=") else ():
            with suppress(InputError):
                parts.append(self.meeting(Condition(condition.name, "=", value)))
        if not parts and self._side not in self._rules["sides"][text]:
            return None
        met = np.any([np.zeros(len(self._catalogue), bool), *parts], axis=0)
        return np.asarray(~met if condition.comparison == "!=" else met)

    def _boosted(self, allowed: Mask) -> Scope:
        boosts = np.ones(len(allowed))
        for text, factor in self._rules.get("boost", {}).items():
            if (met := self._by_rule(text)) is not None:
                boosts[met] = (boosts[met] * factor).clip(1 / STRONGEST_BOOST, STRONGEST_BOOST)
        if (boosts == 1).all():
            return Scope(allowed, self._rules.get("per_category"))
        levels = np.sign(boosts - 1) * np.ceil(np.abs(np.log2(boosts)))
        bands = tuple(levels == level for level in np.unique(levels))
        return Scope(allowed, self._rules.get("per_category"), boosts.astype(np.float32), bands)

    def scope(self, wanted: Wanted) -> Scope:
        """A query can narrow what the rules allow, and never widen it."""
        if wanted.allow is wanted.deny is wanted.category is wanted.per_category is None and not wanted.where:
            return self.ruled
        masks = list(map(self.meeting, wanted.where))
        if wanted.category is not None:
            masks.append(self._in_categories(tuple(map(str, several(wanted.category, "category")))))
        for name, given in (("allow", wanted.allow), ("deny", wanted.deny)):
            if given is not None:
                named = self._catalogue.mask((places := self.listed(given, name))[places >= 0])
                masks.append(named if name == "allow" else ~named)
        allowed = self.ruled.allowed
        for mask in masks:
            allowed = allowed & mask
        cap = min(filter(None, (self.ruled.per_category, wanted.per_category)), default=None)
        scope = self.ruled._replace(allowed=allowed, per_category=cap)
        if wanted.allow is None:
            return scope._replace(editions=self._editions(wanted.where))
        return scope._replace(editions=(), products=None)

    def _editions(self, where: tuple[Condition, ...]) -> tuple[tuple[Ints, int], ...]:
        """A list stays on one host and in one language, unless the query names its pages, or a condition does."""
        if not (codes := self._catalogue.edition_codes):
            return ()
        named = {each.name.casefold() for each in where} | self._named_by_rules
        return tuple(
            (own, self._usual_editions.get(name, -1)) for name, own in codes.items() if name not in named
        )

    @cached_property
    def _usual_editions(self) -> dict[str, int]:
        codes, hosts, main = (
            self._catalogue.edition_codes,
            self._catalogue.editions["host"],
            self._urls.host or "",
        )
        return {"host": int(codes["host"][hosts.index(main)])} if "host" in codes and main in hosts else {}


def change_rules(facts: Facts, given: Mapping[str, Any]) -> None:
    """Replace the kinds of rule that are given. Nothing is stored unless all of them can be applied."""
    store, old = facts.store, facts.store.state.rules_shown
    new = old | {kind: _CHECKS[kind](value) for kind, value in given.items()}
    if given.get("pages"):
        # Replacing them would make a private page public again.
        new["pages"] = {pattern: state for pattern, state in (old["pages"] | new["pages"]).items() if state}
    filters = {side: Filters.of(facts, side) for side in SIDES if len(facts.catalogue(side))}
    added, known = sorted(set(new["deny"]) - set(old["deny"])), store.state.rules.get("sides", {})
    found = np.any(
        [np.zeros(len(added), bool), *(each.listed(added, "deny") >= 0 for each in filters.values())], axis=0
    )
    sides = {text: known.get(text) or _sides_of(text, filters) for text in (*new["where"], *new["boost"])}
    store.update(
        rules=new | {"sides": sides},
        changes=store.advanced({"rules", *["exclude"] * (new["pages"] != old["pages"])}),
    )

    for kind in ("where", "deny", "boost", "pages"):
        if lifted := sorted(set(old[kind]) - set(new[kind])):
            log.warning("No longer in force, under %s: %s", kind, _some(lifted))
    if absent := [id for id, stored in zip(added, found, strict=True) if not stored]:
        log.warning("Denied, but not in the graph so far: %s", _some(absent))
    for side in filters:
        allowed = Filters.of(facts, side).ruled.allowed
        level = logging.INFO if allowed.any() else logging.WARNING
        log.log(
            level, "The rules allow %s of %s %ss.", f"{allowed.sum():,}", f"{len(allowed):,}", side.lower()
        )


def _sides_of(text: str, filters: Mapping[str, Filters]) -> list[str]:
    sides, errors = [], []
    for side, each in filters.items():
        try:
            each.meeting(Condition.parse(text))
            sides.append(side)
        except InputError as error:
            errors.append(error)
    if not sides:
        raise (
            errors[0]
            if errors
            else InputError(f"Nothing can meet {text[:200]!r} yet. Load items or pages first.")
        )
    return sides


def _some(texts: list[str]) -> str:
    return ", ".join(map(repr, texts[:5])) + f" and {len(texts) - 5:,} more" * (len(texts) > 5)


def _boosts(given: Any) -> dict[str, float]:
    if not isinstance(given := given or {}, Mapping):
        raise InputError("boost maps conditions to factors, as in {'category=Sale': 1.5}.")
    if len(given) > limits.CONDITIONS:
        raise InputError(f"boost holds more than the limit of {limits.CONDITIONS} conditions.")
    for text, factor in given.items():
        if (
            isinstance(factor, bool)
            or not isinstance(factor, Real)
            or not 1 / STRONGEST_BOOST <= float(factor) <= STRONGEST_BOOST
        ):
            raise InputError(
                f"The boost of {text!r} must be a number from {1 / STRONGEST_BOOST} to {STRONGEST_BOOST}."
            )
    return {_stored(text): float(factor) for text, factor in given.items()}


def _pages(given: Any) -> dict[str, str]:
    if not isinstance(given := given or {}, Mapping) or not all(
        isinstance(pattern, str) and pattern.strip("$ ") and state in (*STATES, "", None)
        for pattern, state in given.items()
    ):
        raise InputError(f"pages maps patterns to {', '.join(STATES)}, as in {{'/about$': 'evidence'}}.")
    if len(given) > limits.CONDITIONS:
        raise InputError(f"pages holds more than the limit of {limits.CONDITIONS} patterns.")
    return {pattern.strip(): state for pattern, state in given.items()}


def _stored(typed: Any) -> str:
    """As it was typed, so that it is read the same way again."""
    Condition.parse(typed)
    return str(typed).strip()


def _where(given: Any) -> list[str]:
    return list(dict.fromkeys(map(_stored, condition_texts(given))))


_CHECKS: dict[str, Any] = {
    "where": _where,
    "deny": lambda given: list(dict.fromkeys(map(as_id, several(() if given is None else given, "deny")))),
    "per_category": lambda given: cap_of(given or None),
    "boost": _boosts,
    "pages": _pages,
}
