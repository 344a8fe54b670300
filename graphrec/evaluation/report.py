"""An evaluation as a table for people, and as one HTML file with plots."""

import io
from collections.abc import Mapping, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from graphrec.errors import GraphrecError, InputError
from graphrec.evaluation.metrics import Mean
from graphrec.store.files import replacing

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>graphrec: {task}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; margin: 1.5rem 0; font-variant-numeric: tabular-nums }}
th, td {{ border-bottom: 1px solid #d8dde5; padding: .35rem .8rem; text-align: right; white-space: nowrap }}
th:first-child, td:first-child {{ text-align: left }}
dl {{ display: grid; grid-template-columns: auto 1fr; gap: .2rem 1rem }}
dt {{ font-weight: 600 }}
dd {{ margin: 0 }}
svg {{ width: 23rem; max-width: 100%; height: auto }}
</style>
<h1>Evaluation: {task}</h1>
<p><strong>{verdict}</strong></p>
<p>{about} Each ± is a 95% interval. <code>default</code> is what graphrec builds unless told otherwise.</p>
<div style="overflow-x: auto">{table}</div>
<dl>{meanings}</dl>
{plots}
</html>
"""


_HIGHER, _LOWER = " Higher is better.", " Lower is better."
_MEANINGS = {
    "rmse": "The root of the mean squared error of predicted ratings." + _LOWER,
    "mae": "The mean size of those errors." + _LOWER,
    "ndcg": "How many right answers a list holds, and how near the top; a perfect list has 1." + _HIGHER,
    "ndcg_liked": "The same, where only the held-out items that were liked are right." + _HIGHER,
    "precision": "The share of a list that is right." + _HIGHER,
    "recall": "The share of the right answers that the list holds." + _HIGHER,
    "hit_rate": "The share of lists that hold a right answer." + _HIGHER,
    "mrr": "The mean of 1 / the rank of the first right answer." + _HIGHER,
    "accuracy": "The share of a list that the visit went on to view, at any later step." + _HIGHER,
    "coverage": "The share of the visit's later pages that the list holds." + _HIGHER,
    "catalogue_coverage": "The share of the catalogue that is in some list. It measures variety, not accuracy.",
    "fallback": "The share of answers that the model left to the fallback. It is no measure of accuracy.",
}
_DASHES = (":", "--", "-.", (0, (6, 1, 1, 1, 1, 1)))


def verdict(labels: Sequence[Mapping[str, Any]], means: Sequence[Mean], goal: str) -> str:
    """Who won, by how much, and whether that could be chance."""
    names = [
        " ".join([each["model"], *(f"{k}={v}" for k, v in each.items() if k != "model" and v is not None)])
        for each in labels
    ]
    sign, measure = 1 if goal == "rmse" else -1, goal.upper()
    order = sorted(
        (k for k, mean in enumerate(means) if mean.value == mean.value), key=lambda k: sign * means[k].value
    )
    if not order:
        return "Nothing could be measured, since no held-out row had a right answer to find."
    best, *others = order
    if not others:
        return f"{names[best]} alone was measured, with {measure} {means[best].value:.3f}."
    second = next((k for k in others if labels[k]["model"] != labels[best]["model"]), others[0])
    first, other = means[best], means[second]
    if not (lead := abs(first.value - other.value)):
        return f"{names[best]} and {names[second]} tie, with {measure} {first.value:.3f}."
    share = f" ({lead / other.value:.1%})" if other.value else ""
    own = next((k for k in others if labels[k]["model"] == "default"), second)
    ours = f"; the default model scored {means[own].value:.3f}" * (
        own != second and labels[best]["model"] != "default"
    )
    chance = "is unlikely to be" if lead > first.margin_over(other) else "could be"
    return (
        f"{names[best]} won, with {measure} {first.value:.3f} against {other.value:.3f} for {names[second]}: "
        f"a lead of {lead:.3f}{share}, which {chance} chance{ours}."
    )


def with_intervals(results: pd.DataFrame) -> pd.DataFrame:
    """Each measure as `value ± margin`."""
    table = results.drop(columns=[f"{name}_ci" for name in _measures(results)])
    for name in _measures(results):
        table[name] = list(map("{:.4f} ± {:.4f}".format, results[name], results[f"{name}_ci"], strict=True))
    return table


def _measures(results: pd.DataFrame) -> list[str]:
    return [name for name in results.columns if f"{name}_ci" in results]


def check_can_write(path: Path) -> None:
    if not find_spec("matplotlib"):
        raise GraphrecError("A report needs the `plot` extra: pip install '.[plot]'")
    if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir() or path.is_dir():
        raise InputError(
            f"A report needs a name that ends in .html, in a folder that exists, and {path} is not one."
        )


def write_report(results: pd.DataFrame, task: str, swept: Sequence[str], path: Path) -> None:
    page = _PAGE.format(
        task=escape(task),
        about=escape(results.attrs["about"]),
        verdict=escape(results.attrs["verdict"]),
        meanings="".join(
            f"<dt>{name}<dd>{meaning}" for name in results.columns if (meaning := _MEANINGS.get(name))
        ),
        table=with_intervals(results).to_html(index=False, border=0, na_rep="", float_format="{:.3g}".format),
        plots="\n".join(_plot(results, measure, swept) for measure in _measures(results)),
    )
    with replacing(path) as file:
        file.write(page.encode())


def _plot(results: pd.DataFrame, measure: str, swept: Sequence[str]) -> str:
    """A point for each model; or, where a setting takes several values, a line along it."""
    axes = Figure(figsize=(4.4, 3), layout="constrained").subplots()
    for k, (model, rows) in enumerate(results.groupby("model", sort=False)):
        if not swept:
            axes.errorbar(rows[measure], rows["model"], xerr=rows[f"{measure}_ci"], fmt="o", capsize=3)
        elif rows[swept[0]].isna().all():
            axes.axhline(
                rows[measure].mean(), linestyle=_DASHES[k % len(_DASHES)], color=f"C{k}", label=str(model)
            )
        else:
            axes.plot(rows.groupby(swept[0])[measure].mean(), marker="o", color=f"C{k}", label=str(model))
    if swept:
        axes.set_xlabel(swept[0] + ", averaged over the other settings" * (len(swept) > 1))
        axes.legend(frameon=False)
    else:
        axes.margins(y=0.25)
        axes.invert_yaxis()
    axes.set_title(measure)
    axes.spines[["top", "right"]].set_visible(False)
    drawing = io.StringIO()
    axes.figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))  # type: ignore[union-attr]
    return drawing.getvalue()[drawing.getvalue().index("<svg") :]
