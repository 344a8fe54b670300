"""A task, its folds and the models' settings, from what the caller asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from graphrec import models
from graphrec.data.arrays import Mask
from graphrec.errors import InputError
from graphrec.evaluation.basket_task import BasketsTask
from graphrec.evaluation.item_tasks import RankingTask, RatingsTask
from graphrec.evaluation.metrics import Measures, pooled
from graphrec.evaluation.session_task import SessionsTask
from graphrec.evaluation.splits import Split
from graphrec.evaluation.task import Lists, Task
from graphrec.models.contract import check_settings
from graphrec.readers.pairs import read_time
from graphrec.recommend.question import repeats_of, several
from graphrec.store.facts import Facts

_TASKS: dict[str, type[Task]] = {
    "ratings": RatingsTask,
    "ranking": RankingTask,
    "sessions": SessionsTask,
    "baskets": BasketsTask,
}
_IMPLIED_SPLIT = {"folds": "kfold", "last": "last", "at": "time"}
_OPTIONS = ("split", "folds", "share", "last", "at", "seed", "test", "n", "repeats", "late", "target")
_MOST_SETTINGS = 10_000


@dataclass(frozen=True)
class Experiment:
    task: Task
    split: Split
    folds: list[Mask]
    """The units that each fold holds out."""
    about: str
    settings: dict[str, Any]
    """The options that are left for the models."""

    @classmethod
    def of(cls, facts: Facts, name: str, options: Mapping[str, Any]) -> Experiment:
        if name not in _TASKS:
            raise InputError(f"The task is ratings, ranking, sessions or baskets, not {name!r}.")
        own = {key: options[key] for key in _OPTIONS if options.get(key) is not None}
        target = several(own.pop("target", ()), "target")
        task = _TASKS[name](
            facts, Lists(own.pop("n", 10), repeats_of(own.pop("repeats", False)), own.pop("late", 0), target)
        )
        tests = own.pop("test", None)
        usual = "random" if "share" in own and task.split != "time" else task.split
        kind = own.pop("split", next((kind for key, kind in _IMPLIED_SPLIT.items() if key in own), usual))
        if "at" in own:
            own["at"] = read_time(own["at"])
        split = Split(kind, **own)
        if tests is None:
            folds = split.held_out(task.units)
        else:
            folds = [task.named_by(each) for each in (tests if isinstance(tests, list | tuple) else [tests])]
        if not folds or any(fold.all() for fold in folds):
            raise InputError(f"That leaves no {task.units.name} to train on, or none to test on.")
        held = f"{sum(int(fold.sum()) for fold in folds):,} of {len(folds[0]):,} {task.units.name}"
        about = f"Held out {held}: {split if tests is None else 'the given folds'}."
        task.at_the_cut = tests is None and split.kind == "time"
        about += task.about
        return cls(
            task, split, folds, about, {key: value for key, value in options.items() if key not in _OPTIONS}
        )

    def checked(self, typed: Sequence[object]) -> list[str]:
        """The models' names, once they and the settings are known to exist."""
        names = list(
            dict.fromkeys(models.chosen(each, list(self.task.kinds), "for this task") for each in typed)
        )
        known = [each for name in names for each in models.METHODS[name].setting_names(self.task.kinds[name])]
        check_settings(self.settings, [*known, *_OPTIONS])
        return names

    def settings_of(self, model: str, given: Mapping[str, Any]) -> Any:
        return models.METHODS[model].settings(self.task.kinds[model], given)

    def grid(self, model: str, usual: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        """Every combination of the model's settings. One that is given as a list takes each of its values."""
        names = models.METHODS[model].setting_names(self.task.kinds[model])
        given = {name: value for name, value in (dict(usual or {}) | self.settings).items() if name in names}
        choices = [list(value) if is_several(value) else [value] for value in given.values()]
        if not 0 < np.prod([float(len(each)) for each in choices]) <= _MOST_SETTINGS:
            raise InputError(f"The settings must make between 1 and {_MOST_SETTINGS:,} combinations.")
        return [dict(zip(given, values, strict=True)) for values in product(*choices)]

    def run(
        self, model: str, grid: Sequence[Mapping[str, Any]], folds: Sequence[tuple[Mask, Mask]]
    ) -> list[Measures]:
        """The measures of each settings, over folds of training and test units."""
        settings = [self.settings_of(model, each) for each in grid]
        results = [list(self.task.measure(model, settings, train, test)) for train, test in folds]
        return [pooled(each) for each in zip(*results, strict=True)]


def is_several(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray)


def as_table(labels: Sequence[Mapping[str, Any]], results: Sequence[Measures]) -> pd.DataFrame:
    """The labels, a column for each measure, then `<measure>_ci`: half the width of its 95% interval."""
    values = pd.DataFrame([{name: mean.value for name, mean in each.items()} for each in results])
    names = values.columns.drop(["catalogue_coverage", "fallback"], errors="ignore")
    margins = pd.DataFrame([{f"{name}_ci": each[name].margin for name in names} for each in results])
    return pd.concat([pd.DataFrame(list(labels)), values, margins], axis=1)
