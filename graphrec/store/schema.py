"""The kinds of node and edge that graphrec stores."""

import re
from dataclasses import dataclass, replace
from typing import Any

FORMAT = 2

SIDES = ("Item", "Page")
"""The labels of what can be recommended. Each has a catalogue, interactions and a build of its own."""

NODES = {
    "Category": ("name",),
    "Attribute": ("kind", "value", "number", "boolean"),
    "Item": (
        "title",
        "text",
        "url",
        "image",
        "price",
        "stock",
        "variant_of",
        "hidden",
        "withdrawn",
        "origins",
    ),
    "User": ("visitor", "network", "crawler", "seen"),
    "Page": (
        "title",
        "text",
        "size",
        "listed",
        "origins",
        "url",
        "language",
        "site",
        "moved_to",
        "logged",
        "seen",
        "public",
    ),
    "Missing": ("time", "status", "moved_to"),
    "Session": ("order", "visit", "position"),
}
"""The labels of facts, with their properties besides `id`."""

TYPES = (
    dict.fromkeys(("id", "source", "target", "type", "name", "kind", "value", "title", "text"), "string")
    | dict.fromkeys(("url", "image", "visitor", "referrer", "event", "order", "visit"), "string")
    | dict.fromkeys(("network", "language", "site", "moved_to", "logged", "variant_of"), "string")
    | dict.fromkeys(("crawler", "listed", "public", "signed_in", "boolean", "hidden", "withdrawn"), "bool")
    | dict.fromkeys(("position", "step", "build", "origins", "status"), "int64")
)
"""The Arrow types of properties. Any other is a float64, or a learned vector."""

FILES = 1
"""The bit of `origins` that stands for all files and DataFrames, and what a fact without `origins` has."""

SITE = 1 << 52
"""The bit that stands for a site's own files and sitemaps. It is the last that a float64 holds."""

LABELS = (*NODES, "Model", "Graph", "Lock")

EVENT_TYPES = {
    "choose": "RATED",
    "rate": "RATED",
    "view": "VISITED",
    "cart": "CARTED",
    "purchase": "BOUGHT",
    "like": "LIKED",
    "dislike": "DISLIKED",
    "return": "RETURNED",
    "cancel": "CANCELLED",
}
OTHER_EVENT = "INTERACTED"
"""The type of any other event's edge, whose `event` names it."""

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?", re.ASCII)


def marked(label: str) -> str:
    """The second label of our nodes, which tells them from a host database's own `User` or `Item` nodes."""
    return f"Graphrec{label}"


def order_node(order: str) -> str:
    """The id of an order's `Session`. Shops number their orders and their visits apart, so the two may clash."""
    return f"order:{order}"


def typed_values(values: list[str]) -> dict[str, list[Any]]:
    """The `number` and the `boolean` of attributes with these values. `007` is a code, and so is text."""
    return {
        "number": [float(value) if _NUMBER.fullmatch(value) else None for value in values],
        "boolean": [{"true": True, "false": False}.get(value.casefold()) for value in values],
    }


@dataclass(frozen=True)
class Relation:
    source: str
    type: str
    """One relationship type, or several between bars. Tables of those have a column `type`."""
    target: str
    properties: tuple[str, ...] = ()
    backwards: bool = False
    """Whether the edges run from `target` to `source`."""

    @property
    def several(self) -> bool:
        return "|" in self.type

    @property
    def key(self) -> str:
        """Names its change counter, and its file in a backup."""
        if self.backwards:
            return self.reversed().key
        if set(self.type.split("|")) <= {*EVENT_TYPES.values(), OTHER_EVENT}:
            return f"{self.source}.events.{self.target}"
        return f"{self.source}.{self.type}"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("source", "target", *["type"] * self.several, *self.properties)

    def pattern(self, source: str = "") -> str:
        edge = f"<-[e:{self.type}]-" if self.backwards else f"-[e:{self.type}]->"
        return f"(a:{marked(self.source)}{source}){edge}(b:{marked(self.target)})"

    def reversed(self) -> Relation:
        return replace(self, source=self.target, target=self.source, backwards=not self.backwards)

    def seen_from(self, label: str) -> list[Relation]:
        """The ways in which these edges can touch a node of that label, with it as the source."""
        return [each for each in (self, self.reversed()) if each.source == label]

    def only(self, *properties: str) -> Relation:
        return replace(self, properties=properties)

    def typed(self, type: str) -> Relation:
        return replace(self, type=type)


_ANY_EVENT = "|".join(dict.fromkeys([*EVENT_TYPES.values(), OTHER_EVENT]))
EVENT_FACTS = ("event", "rating", "time", "quantity")
_OF_VIEWS = ("step", "seconds", "size", "referrer", "signed_in", "weight")

USER_EVENTS = {
    side: Relation("User", _ANY_EVENT, side, (*EVENT_FACTS, "position", "origins")) for side in SIDES
}
SESSION_EVENTS = {
    side: Relation("Session", _ANY_EVENT, side, (*EVENT_FACTS, *_OF_VIEWS, "origins")) for side in SIDES
}
EVENTS = (*USER_EVENTS.values(), *SESSION_EVENTS.values())
VISITED = {side: SESSION_EVENTS[side].typed("VISITED") for side in SIDES}
RATED = USER_EVENTS["Item"].typed("RATED")
HAS_ATTRIBUTE = Relation("Item", "HAS_ATTRIBUTE", "Attribute")
IN_CATEGORY = {side: Relation(side, "IN_CATEGORY", "Category") for side in SIDES}
SUBCATEGORY_OF = Relation("Category", "SUBCATEGORY_OF", "Category")
STARTED = Relation("User", "STARTED", "Session", ("origins",))
LINKS_TO = Relation("Page", "LINKS_TO", "Page")

FACTS = (
    *(SUBCATEGORY_OF, HAS_ATTRIBUTE, *IN_CATEGORY.values(), LINKS_TO, STARTED),
    *EVENTS,
)

_BUILT_TYPES = (
    "SIMILAR_TO",
    "LEADS_TO",
    "VISITED_WITH",
    "CHOSEN_WITH",
    "BOUGHT_WITH",
    "REFERS_TO",
    "COVARIES_WITH",
)
SIMILAR_SESSIONS = Relation("Session", "SIMILAR_TO", "Session")
BUILT = {side: tuple(Relation(side, type, side) for type in _BUILT_TYPES) for side in SIDES}
BUILT["Page"] += (SIMILAR_SESSIONS,)
"""What a build may write on each side of the graph. Each such edge carries its `build` number."""

_CHANGES_ITEMS = ("Item", IN_CATEGORY["Item"].key, HAS_ATTRIBUTE.key)
_CHANGES_EVENTS = {side: (USER_EVENTS[side].key, SESSION_EVENTS[side].key, STARTED.key) for side in SIDES}
CATALOGUE_COUNTERS = {
    "Item": _CHANGES_ITEMS,
    "Page": ("Page", IN_CATEGORY["Page"].key, LINKS_TO.key, "Missing", "exclude", *_CHANGES_EVENTS["Page"]),
}
"""The change counters that each side's catalogue depends on. Who saw a page decides whether it is public."""
FACT_COUNTERS = {"Item": (*_CHANGES_ITEMS, *_CHANGES_EVENTS["Item"]), "Page": CATALOGUE_COUNTERS["Page"]}
"""Those that its catalogue and its interactions depend on."""
OFFERS, OFFER_PROPERTIES = "offers", ("price", "stock", "hidden", "withdrawn")
"""The counter for changes to these properties of items alone, which filters read and no model does."""
