"""Measures models side by side on the same held-out data."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from graphrec.errors import InputError
from graphrec.evaluation.experiment import Experiment, as_table, is_several
from graphrec.evaluation.report import check_can_write, verdict, write_report
from graphrec.store.facts import Facts


def evaluate(
    facts: Facts,
    task: str,
    models: str | Sequence[str] | None,
    report: str | os.PathLike[str] | None,
    options: Mapping[str, Any],
) -> pd.DataFrame:
    """Settings that `tune` stored are not used: they may have been chosen on rows that are now held out."""
    if report is not None:
        check_can_write(Path(report))
    experiment = Experiment.of(facts, task, options)
    names = [models] if isinstance(models, str) else experiment.task.usual if models is None else models
    if not (names := experiment.checked(list(names))):
        raise InputError("Name at least one model.")
    swept = [name for name, value in experiment.settings.items() if is_several(value)]
    labels, results = [], []
    for model in names:
        grid = experiment.grid(model)
        labels += [{"model": model} | {name: each.get(name) for name in swept} for each in grid]
        results += experiment.run(model, grid, [(~test, test) for test in experiment.folds])
    table = as_table(labels, results)
    table.attrs["about"] = experiment.about
    table.attrs["verdict"] = verdict(
        labels, [each[experiment.task.goal] for each in results], experiment.task.goal
    )
    if report is not None:
        write_report(table, task, swept, Path(report))
    return table
