"""`recommend`, `similar` and `predict`."""

from typing import Annotated

from typer import Argument, Option

import graphrec
from graphrec.cli.options import (
    DEFAULT_DB,
    As,
    Db,
    Format,
    Item,
    Length,
    Page,
    Scheduler,
    Timeout,
    User,
    given,
    text,
)
from graphrec.cli.output import show, show_frame
from graphrec.errors import InputError
from graphrec.recommend.question import typed_history

_FILTERS = "Filters"
Category = Annotated[
    list[str] | None, text(help="Only in or under this category. Repeatable.", panel=_FILTERS)
]
Allow = Annotated[list[str] | None, text(help="Only this id. Repeatable.", panel=_FILTERS)]
Deny = Annotated[list[str] | None, text(help="Never this id. Repeatable.", panel=_FILTERS)]
History = Annotated[
    list[str] | None, text(help="A liked item, or ITEM=RATING. Repeat it, oldest first.", metavar="ITEM")
]


def recommend(
    user: User = None,
    history: History = None,
    session: Annotated[
        list[str] | None, text(help="A page or an item of the live visit. Repeat it, oldest first.")
    ] = None,
    time: Annotated[
        str | None, text(help="When the list is wanted, if not at the graph's latest time.")
    ] = None,
    everyone: Annotated[bool, Option("--all", help="A list for every stored user.")] = False,
    n: Length = 10,
    category: Category = None,
    allow: Allow = None,
    deny: Deny = None,
    repeats: Annotated[
        bool, Option("--repeats", help="Let in what was taken.", rich_help_panel=_FILTERS)
    ] = False,
    diversity: Annotated[float, Option(help="From 0 to 1: trade score for variety.")] = 0,
    mode: Annotated[str | None, text(help="Two-layer: content, collaborative or hybrid.")] = None,
    window: Annotated[int | None, text(help="Two-layer: how many of the last pages count.")] = None,
    scheduler: Scheduler = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Recommend items or pages for a user, a history and a live session, and say why."""
    who = given(
        user=user,
        history=typed_history(history) if history else None,
        session=session,
        mode=mode,
        window=window,
    )
    if everyone == bool(who):
        raise InputError("Say who it is for, with --all, or with any of --user, --history and --session.")
    wanted = given(
        n=n, time=time, category=category, allow=allow, deny=deny, repeats=repeats, diversity=diversity
    )
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        if everyone:
            show_frame(graph.recommend_many(scheduler=scheduler, **wanted), form)
        else:
            results = graph.recommend(**who, **wanted)
            show(results.COLUMNS, results.rows(), form)


def similar(
    id: Annotated[str | None, Argument(metavar="[ITEM]", show_default=False)] = None,
    item: Item = None,
    page: Page = None,
    n: Length = 10,
    category: Category = None,
    allow: Allow = None,
    deny: Deny = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """List the items most like an item, or the pages most like a page."""
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        results = graph.similar(id or item, n, page=page, category=category, allow=allow, deny=deny)
        show(results.COLUMNS, results.rows(), form)


def predict(
    ids: Annotated[list[str] | None, Argument(metavar="[USER ITEM]", show_default=False)] = None,
    user: User = None,
    item: Item = None,
    history: History = None,
    time: Annotated[str | None, text(help="When the rating is given.")] = None,
    pairs: Annotated[
        str | None, text(help="A table of user, item and, if known, time.", metavar="FILE")
    ] = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Predict the rating that a user would give an item, or those of a table of pairs."""
    if ids and len(ids) == 2 and user is None and item is None:
        user, item = ids
    elif ids or (pairs is None) == (item is None or not (user or history)):
        raise InputError("Give a user and an item, as in `graphrec predict 196 242`, or --pairs FILE.")
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        if pairs is not None:
            show_frame(graph.predict_many(pairs), form)
        elif item is not None:
            rating = graph.predict(user, item, time, history=typed_history(history) if history else None)
            row = user, item, float(rating), rating.source, list(map(str, rating.reasons))
            show(("user", "item", "prediction", "source", "reasons"), [row], form)
