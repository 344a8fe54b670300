"""The kinds of node and edge that graphrec stores."""

from dataclasses import dataclass, replace

FORMAT = 1

NODES = {
    "Category": ("name",),
    "Attribute": ("kind", "value"),
    "Item": ("title",),
    "User": ("visitor", "crawler"),
    "Page": ("title", "text", "size", "listed"),
    "Missing": ("time",),
    "Session": ("position",),
}
"""The labels of facts, with their properties besides `id`."""

TYPES = (
    dict.fromkeys(
        ("id", "source", "target", "name", "kind", "value", "title", "text", "visitor", "referrer"), "string"
    )
    | dict.fromkeys(("crawler", "listed", "signed_in"), "bool")
    | dict.fromkeys(("position", "step", "build"), "int64")
)
"""The Arrow types of properties. Any other is a float64, or a learned vector."""

LABELS = (*NODES, "Model", "Graph", "Lock")


def marked(label: str) -> str:
    """The second label of our nodes, which tells them from a host database's own `User` or `Item` nodes."""
    return f"Graphrec{label}"


@dataclass(frozen=True)
class Relation:
    source: str
    type: str
    target: str
    properties: tuple[str, ...] = ()
    backwards: bool = False
    """Whether the edges run from `target` to `source`."""

    @property
    def key(self) -> str:
        return f"{self.source}.{self.type}"

    def pattern(self, source: str = "") -> str:
        edge = f"<-[e:{self.type}]-" if self.backwards else f"-[e:{self.type}]->"
        return f"(a:{marked(self.source)}{source}){edge}(b:{marked(self.target)})"

    def seen_from(self, label: str) -> list["Relation"]:
        """The ways in which these edges can touch a node of that label, with it as the source."""
        turned = replace(self, source=self.target, target=self.source, backwards=True)
        return [each for each in (self, turned) if each.source == label]

    def only(self, *properties: str) -> "Relation":
        return replace(self, properties=properties)


RATED = Relation("User", "RATED", "Item", ("rating", "time", "position"))
HAS_ATTRIBUTE = Relation("Item", "HAS_ATTRIBUTE", "Attribute")
IN_CATEGORY = {label: Relation(label, "IN_CATEGORY", "Category") for label in ("Item", "Page")}
SUBCATEGORY_OF = Relation("Category", "SUBCATEGORY_OF", "Category")
STARTED = Relation("User", "STARTED", "Session")
VISITED = Relation(
    "Session", "VISITED", "Page", ("step", "time", "seconds", "size", "referrer", "signed_in", "weight")
)
LINKS_TO = Relation("Page", "LINKS_TO", "Page")

FACTS = (SUBCATEGORY_OF, HAS_ATTRIBUTE, *IN_CATEGORY.values(), RATED, LINKS_TO, STARTED, VISITED)

BUILT = {
    "Item": (Relation("Item", "SIMILAR_TO", "Item"), Relation("Item", "COVARIES_WITH", "Item")),
    "Page": (
        Relation("Page", "SIMILAR_TO", "Page"),
        Relation("Page", "LEADS_TO", "Page"),
        Relation("Page", "VISITED_WITH", "Page"),
        Relation("Session", "SIMILAR_TO", "Session"),
    ),
}
"""What a build may write on each side of the graph. Each such edge carries its `build` number."""
