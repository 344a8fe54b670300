"""An evaluation as a table for people, and as one HTML file with plots."""

import io
from collections.abc import Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from graphrec.errors import GraphrecError, InputError

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>graphrec: {task}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; margin: 1.5rem 0; font-variant-numeric: tabular-nums }}
th, td {{ border-bottom: 1px solid #d8dde5; padding: .35rem .8rem; text-align: right; white-space: nowrap }}
th:first-child, td:first-child {{ text-align: left }}
svg {{ width: 23rem; max-width: 100%; height: auto }}
</style>
<h1>Evaluation: {task}</h1>
<p>{about} Intervals are 95%. {direction} is better.</p>
<div style="overflow-x: auto">{table}</div>
{plots}
</html>
"""


def with_intervals(results: pd.DataFrame) -> pd.DataFrame:
    """Each measure as `value ± margin`."""
    table = results.drop(columns=[f"{name}_ci" for name in _measures(results)])
    for name in _measures(results):
        table[name] = list(map("{:.4f} ± {:.4f}".format, results[name], results[f"{name}_ci"]))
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
        direction="Lower" if task == "ratings" else "Higher",
        table=with_intervals(results).to_html(index=False, border=0, na_rep="", float_format="{:.3g}".format),
        plots="\n".join(_plot(results, measure, swept) for measure in _measures(results)),
    )
    path.write_text(page, encoding="utf-8")


def _plot(results: pd.DataFrame, measure: str, swept: Sequence[str]) -> str:
    """A point for each model; or, where a setting takes several values, a line along it."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=(4.4, 3), layout="constrained").subplots()
    for model, rows in results.groupby("model", sort=False):
        if not swept:
            axes.errorbar(rows[measure], rows["model"], xerr=rows[f"{measure}_ci"], fmt="o", capsize=3)
        elif rows[swept[0]].isna().all():
            axes.axhline(rows[measure].mean(), linestyle=":", color="grey", label=str(model))
        else:
            axes.plot(rows.groupby(swept[0])[measure].mean(), marker="o", label=str(model))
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
