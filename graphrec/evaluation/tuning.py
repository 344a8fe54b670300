"""Searches for a model's settings on validation data, which is cut from the training part of a split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from graphrec import models
from graphrec.errors import InputError
from graphrec.evaluation.experiment import Experiment, as_table
from graphrec.recommend.building import tuned_name
from graphrec.store.builds import current_builds
from graphrec.store.facts import Facts

_SWITCHES = {"hierarchy": [True, False], "time": [True, False]}
_WALKS = {
    "window": [1, 2, 3, 5],
    "content_weight": [0.25, 0.5, 0.75],
    "collaborative_weight": [0, 0.25, 0.5, 0.75, 0.9, 1],
}
_BASELINES = {
    "penalty": [30, 100, 300, 1000, 3000],
    "days": [3, 7, 14, 30, 90],
    "neighbours": [10, 30, 100, 300],
}
_PAPER: dict[str, dict[str, Any]] = {
    "ratings": {
        "k": [10, 15, 30, 60],
        "alpha": [0, 0.3, 0.6, 1],
        "lambda_": [0, 0.2, 0.4, 0.6, 0.8],
        "omega": [0, 0.4, 1],
    },
    "ranking": {"alpha": [0.3, 1], "lambda_": [0.2, 0.6], "omega": [0.4, 2]},
}
"""The values that are tried unless the caller names others. The default models fit most of theirs in every build."""


@dataclass(frozen=True, repr=False)
class Tuning:
    model: str
    method: str
    settings: dict[str, Any]
    """The best on the validation data."""
    metric: str
    held_out: float
    """Their figure on held-out data that the search never saw."""
    held_out_defaults: float
    trials: pd.DataFrame
    """Everything that was tried, best first, with its figures on the validation data."""

    def __repr__(self) -> str:
        chosen = ", ".join(f"{name}={value}" for name, value in self.settings.items())
        return (
            f"Best of {len(self.trials)} settings for {self.model}: {chosen}\n"
            f"{self.metric} on validation data: {self.trials[self.metric].iloc[0]:.4f}\n"
            f"{self.metric} on held-out data: {self.held_out:.4f}, where the defaults give {self.held_out_defaults:.4f}"
        )


def tune(facts: Facts, task: str, model: str | None, options: Mapping[str, Any]) -> Tuning:
    experiment = Experiment.of(facts, task, options)
    if model is None:
        built = current_builds(facts.store).get(experiment.task.side)
        model = built.name if built and built.name in experiment.task.kinds else "default"
    [model] = experiment.checked([model])
    kind = experiment.task.kinds[model]
    if not models.METHODS[model].setting_names(kind):
        raise InputError(f"{model} has no settings to tune.")
    test = experiment.folds[0]
    validation = np.zeros(len(test), bool)
    validation[~test] = replace(experiment.split, at=None).held_out(experiment.task.units.where(~test))[0]

    usual = _PAPER.get(task, {}) if models.METHODS[model].predictor else _BASELINES
    usual = _WALKS if models.METHODS[model].in_sessions else usual
    grid, goal = experiment.grid(model, _SWITCHES if model == "default" else usual), experiment.task.goal
    trials = as_table(grid, experiment.run(model, grid, [(~test & ~validation, validation)]))
    trials = trials.sort_values(goal, ascending=task == "ratings", kind="stable")
    best = {name: getattr(experiment.settings_of(model, grid[trials.index[0]]), name) for name in grid[0]}
    chosen, defaults = (each[goal].value for each in experiment.run(model, [best, {}], [(~test, test)]))
    return Tuning(
        model,
        tuned_name(kind, model, experiment.task.side),
        best,
        goal,
        chosen,
        defaults,
        trials.reset_index(drop=True),
    )
