"""`evaluate` and `tune`."""

import sys
from enum import StrEnum
from typing import Annotated

from typer import Option

import graphrec
from graphrec.cli.options import (
    DEFAULT_DB,
    As,
    Db,
    Format,
    Repeats,
    Scheduler,
    Settings,
    Timeout,
    given,
    repeats_of,
    settings_of,
    text,
)
from graphrec.cli.output import show_frame, show_record
lazy from graphrec.evaluation.report import with_intervals

Task = StrEnum("Task", "ratings ranking sessions baskets")
Split = Annotated[str | None, text(help="time, last, visit, order, random or kfold.")]
Cutoff = Annotated[int | None, text("-n", "--n", help="The length of the lists that are measured: 10.")]


def evaluate(
    task: Task,
    models: Annotated[
        list[str] | None, text("--model", "--models", help="Names, as a,b or repeated.")
    ] = None,
    split: Split = None,
    folds: Annotated[int | None, text(help="How many, for kfold.")] = None,
    test: Annotated[
        list[str] | None, text(help="A table of held-out rows. Repeat it for several folds.")
    ] = None,
    share: Annotated[float | None, text(help="How much a random or time split holds out.")] = None,
    last: Annotated[int | None, text(help="How many of each user's last rows are held out.")] = None,
    late: Annotated[int | None, text(help="How many rows before those arrive only after the build.")] = None,
    target: Annotated[list[str] | None, text(help="The events that count as right. Repeatable.")] = None,
    at: Annotated[str | None, text(help="The point in time from which rows are held out.")] = None,
    seed: Annotated[int | None, text(help="For random splits.")] = None,
    n: Cutoff = None,
    repeats: Repeats = None,
    settings: Settings = None,
    report: Annotated[str | None, text(help="Also write an HTML report with plots.", metavar="FILE")] = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Measure models on held-out ratings, rankings, sessions or baskets. The stored graph is not changed."""
    names = [name.strip() for each in models for name in each.split(",")] if models else None
    options = given(
        split=split,
        folds=folds,
        test=test,
        share=share,
        last=last,
        late=late,
        target=target,
        at=at,
        seed=seed,
        n=n,
        repeats=repeats_of(repeats),
    )
    with graphrec.open(db, read_only=True, timeout=timeout) as graph:
        results = graph.evaluate(task.value, names, report=report, **settings_of(settings) | options)
    if form is Format.table:
        print(results.attrs["verdict"], results.attrs["about"], sep="\n", file=sys.stderr)
        results = with_intervals(results)
    show_frame(results, form)


def tune(
    task: Task,
    model: Annotated[str | None, text(help="The model to tune. Without it, the one that is built.")] = None,
    split: Split = None,
    n: Cutoff = None,
    settings: Annotated[
        list[str] | None,
        text("--set", help="Values to try, as in k=[10,20,40]. Repeatable.", metavar="NAME=VALUES"),
    ] = None,
    save: Annotated[bool, Option("--save", help="Store the best settings for later builds.")] = False,
    scheduler: Scheduler = None,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Search for a model's best settings on validation data."""
    options = settings_of(settings) | given(split=split, n=n)
    with graphrec.open(db, read_only=not save, create=False, timeout=timeout) as graph:
        tuning = graph.tune(task.value, model, save=save, scheduler=scheduler, **options)
    if form is Format.table:
        print(tuning)
        print(
            "Stored for later builds." if save else "Add --save to store them for later builds.",
            file=sys.stderr,
        )
    elif form is Format.json:
        show_record(vars(tuning) | {"trials": tuning.trials.to_dict("records")}, form)
    else:
        show_frame(tuning.trials, form)
