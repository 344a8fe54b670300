"""The commands that ask for lists and ratings."""

import sys
from pathlib import Path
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
    Repeats,
    Scheduler,
    Timeout,
    User,
    given,
    repeats_of,
    text,
)
from graphrec.cli.output import show, show_frame
from graphrec.errors import InputError
from graphrec.recommend.question import typed_history

_FILTERS, _BULK = "Filters", "With --all"
Category = Annotated[
    list[str] | None, text(help="Only in or under this category. Repeatable.", panel=_FILTERS)
]
Allow = Annotated[list[str] | None, text(help="Only this id. Repeatable.", panel=_FILTERS)]
Deny = Annotated[list[str] | None, text(help="Never this id. Repeatable.", panel=_FILTERS)]
Where = Annotated[
    list[str] | None,
    text(help="Only what meets this, as in 'price<20'. Repeatable.", panel=_FILTERS, metavar="CONDITION"),
]
PerCategory = Annotated[int | None, text(help="At most this many from any one category.", panel=_FILTERS)]
History = Annotated[
    list[str] | None, text(help="A liked item, or ITEM=RATING. Repeat it, oldest first.", metavar="ITEM")
]
Diversity = Annotated[float, Option(help="From 0 to 1: trade score for variety.")]
Pages = Annotated[bool, Option("--pages", help="List pages, in a graph that has items too.")]
Output = Annotated[
    Path | None, text("--output", "-o", help="Stream to this .parquet, .csv or .jsonl file.", panel=_BULK)
]
Reasons = Annotated[
    bool | None,
    text(
        "--reasons/--no-reasons",
        help="Add titles, reasons and the build, as a file has by default.",
        panel=_BULK,
    ),
]


def recommend(
    user: User = None,
    history: History = None,
    session: Annotated[
        list[str] | None, text(help="A page or an item of the live visit. Repeat it, oldest first.")
    ] = None,
    basket: Annotated[
        list[str] | None,
        text(help="An item in the basket, to get what is bought with it. Repeatable.", metavar="ITEM"),
    ] = None,
    time: Annotated[
        str | None, text(help="When the list is wanted, if not at the graph's latest time.")
    ] = None,
    everyone: Annotated[bool, Option("--all", help="A list for every stored user.")] = False,
    n: Length = 10,
    category: Category = None,
    allow: Allow = None,
    deny: Deny = None,
    where: Where = None,
    per_category: PerCategory = None,
    repeats: Repeats = None,
    diversity: Diversity = 0,
    mode: Annotated[str | None, text(help="Two-layer: content, collaborative or hybrid.")] = None,
    window: Annotated[int | None, text(help="Two-layer: how many of the last pages count.")] = None,
    output: Output = None,
    reasons: Reasons = None,
    scheduler: Scheduler = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Recommend items or pages for a user, a history, a live session and a basket, and say why."""
    who = given(
        user=user,
        history=typed_history(history) if history else None,
        session=session,
        basket=basket,
        mode=mode,
        window=window,
    )
    if everyone == bool(who):
        raise InputError(
            "Say who it is for, with --all, or with any of --user, --history, --session and --basket."
        )
    _only_with_all(everyone, output=output, reasons=reasons)
    wanted = given(
        n=n, time=time, category=category, allow=allow, deny=deny, where=where, per_category=per_category
    )
    wanted |= given(repeats=repeats_of(repeats), diversity=diversity, reasons=reasons)
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        if output:
            graph.export_lists(output, "users", scheduler=scheduler, **wanted)
            print(f"Wrote {output}.", file=sys.stderr)
        elif everyone:
            show_frame(graph.recommend_many(scheduler=scheduler, **wanted), form)
        else:
            _show(graph.recommend(**who, **wanted), form)


def similar(
    id: Annotated[str | None, Argument(metavar="[ITEM]", show_default=False)] = None,
    item: Item = None,
    page: Page = None,
    every: Annotated[bool, Option("--all", help="A list for every item.")] = False,
    n: Length = 10,
    category: Category = None,
    allow: Allow = None,
    deny: Deny = None,
    where: Where = None,
    per_category: PerCategory = None,
    together: Annotated[
        bool | None, text("--together", help="List what is bought with each.", panel=_BULK)
    ] = None,
    pages: Annotated[bool | None, text("--pages", help="A list for every page.", panel=_BULK)] = None,
    output: Output = None,
    reasons: Reasons = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """List the items most like an item, or the pages most like a page."""
    if every and (id or item or page):
        raise InputError("Give an item, a page or --all.")
    _only_with_all(every, output=output, reasons=reasons, together=together, pages=pages)
    wanted = given(n=n, category=category, allow=allow, deny=deny, where=where, per_category=per_category)
    wanted |= given(together=together, pages=pages, reasons=reasons)
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        if output:
            graph.export_lists(output, "items", **wanted)
            print(f"Wrote {output}.", file=sys.stderr)
        elif every:
            show_frame(graph.similar_many(**wanted), form)
        else:
            _show(graph.similar(id or item, page=page, **wanted), form)


def trending(
    n: Length = 10,
    pages: Pages = False,
    category: Category = None,
    allow: Allow = None,
    deny: Deny = None,
    where: Where = None,
    per_category: PerCategory = None,
    diversity: Diversity = 0,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """List what most people have taken lately."""
    filters = given(category=category, allow=allow, deny=deny, where=where, per_category=per_category)
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        _show(graph.trending(n, pages=pages, diversity=diversity, **filters), form)


def audience(
    id: Annotated[str | None, Argument(metavar="[ITEM]", show_default=False)] = None,
    item: Item = None,
    n: Length = 100,
    repeats: Annotated[
        str | None,
        text(help="Whether those who already took it count: true, false or only.", metavar="[WHETHER]"),
    ] = None,
    allow: Annotated[list[str] | None, text(help="Only this user. Repeatable.")] = None,
    deny: Annotated[list[str] | None, text(help="Never this user. Repeatable.")] = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """List the users most likely to take an item soon, each with that chance."""
    if not (item := id or item):
        raise InputError("Name an item, as in `graphrec audience 22423`.")
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        _show(graph.audience(item, n, **given(repeats=repeats_of(repeats), allow=allow, deny=deny)), form)


def _only_with_all(every: bool, **options: object) -> None:
    if not every and (typed := given(**options)):
        raise InputError(f"--{next(iter(typed))} goes with --all.")


def _show(results: graphrec.Recommendations, form: Format) -> None:
    show(results.COLUMNS, results.rows(), form)
    if {each.source for each in results} == {"fallback:popularity"}:
        print(
            "Nothing that is known leads to these, so they are what is trending. Check the ids.",
            file=sys.stderr,
        )


def export_pages(
    folder: Annotated[
        Path, Argument(help="A folder of its own, such as public/related.", show_default=False)
    ],
    n: Length = 5,
    host: Annotated[str | None, text(help="The site, if not the main one.")] = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Add the reasons, which tell of your traffic.")
    ] = False,
    category: Category = None,
    deny: Deny = None,
    where: Where = None,
    per_category: PerCategory = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
) -> None:
    """Write what to read after each page as a small JSON file, for a static site."""
    filters = given(category=category, deny=deny, where=where, per_category=per_category)
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        count = graph.export_pages(folder, n, host=host, reasons=reasons, **filters)
    print(f"Wrote the lists of {count:,} pages to {folder}.", file=sys.stderr)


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
            reasons = [
                f"{each} ({each.amount:+.2f})" if form is Format.table else str(each)
                for each in rating.reasons
            ]
            show(
                ("user", "item", "prediction", "source", "reasons"),
                [(user, item, float(rating), rating.source, reasons)],
                form,
            )
            if rating.source.startswith("fallback"):
                print(
                    "Too little is known of this user or item, so this is an average. Check the ids.",
                    file=sys.stderr,
                )
