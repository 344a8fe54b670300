"""The side of the graph that answers, as it now stands."""

from typing import TYPE_CHECKING

from graphrec.errors import NotBuiltError
from graphrec.store.builds import Build, current_builds
from graphrec.store.facts import CATALOGUE, WEB, Facts

if TYPE_CHECKING:
    from graphrec.recommend.items import ItemSide
    from graphrec.recommend.pages import PageSide


def item_side(facts: Facts) -> "ItemSide":
    def read() -> "ItemSide":
        from graphrec.recommend.items import ItemSide

        return ItemSide(facts, _build(facts, "Item", "ratings or items"))

    return facts.kept("item side", (*CATALOGUE, "Item.Model"), read)


def page_side(facts: Facts) -> "PageSide":
    def read() -> "PageSide":
        from graphrec.recommend.pages import PageSide

        return PageSide(facts, _build(facts, "Page", "logs, pages or events"))

    return facts.kept("page side", (*WEB, "Page.Model"), read)


def _build(facts: Facts, side: str, needs: str) -> Build:
    if build := current_builds(facts.store).get(side):
        return build
    name = facts.store.connection.name
    if not facts.store.count(side):
        raise NotBuiltError(f"{name} holds no {side.lower()}s. Load {needs}, then build.")
    raise NotBuiltError(f"{name} has no model for its {side.lower()}s yet. Run build first.")
