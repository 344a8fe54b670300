"""Reruns both papers' experiments: prints the tables of docs/papers.md, and draws its plots into docs/plots.

python benchmarks/papers.py [PART ...]
"""

from functools import cache
from pathlib import Path

import measure
import numpy as np
import pandas as pd
import sets
from matplotlib.figure import Figure

PLOTS = Path(__file__).parent.parent / "docs/plots"
SIZES = [3, 5, 10, 15, 20, 25, 30]
PRINTED = pd.DataFrame(
    {
        "ubcf": [0.8801, 0.8842, 0.8920, 0.8110, 0.8360, 0.8440, 0.8320],
        "ibcf": [0.8719, 0.8701, 0.8820, 0.8050, 0.8240, 0.8230, 0.8330],
        "hcf": [0.8113, 0.7939, 0.7831, 0.7397, 0.7429, 0.7501, 0.7433],
        "tcf": [0.8216, 0.8100, 0.7912, 0.7513, 0.7622, 0.7643, 0.7400],
        "gis-gd": [0.8400, 0.8060, 0.7990, 0.7630, 0.7900, 0.7850, 0.7830],
        "htcf": [0.8041, 0.7800, 0.7646, 0.7361, 0.7449, 0.7477, 0.7313],
    },
    SIZES,
)
"""Table 5 of Ma et al. (2016), for MovieLens."""

MODES = ["content", "collaborative", "hybrid", "navigation"]


def draw(name, panels, columns):
    """Each panel is a title, and a table with a line for each column."""
    figure = Figure(figsize=(4 * columns, 3 * len(panels) / columns), layout="constrained")
    for axes, (title, table) in zip(
        figure.subplots(len(panels) // columns, columns).flat, panels.items(), strict=True
    ):
        axes.plot(table, marker="o", markersize=3, label=table.columns)
        axes.set(title=title, xlabel=table.index.name)
        axes.spines[["top", "right"]].set_visible(False)
    if len(table.columns) > 1:
        figure.legend(handles=axes.lines, loc="outside upper center", ncols=len(axes.lines), frameon=False)
    PLOTS.mkdir(exist_ok=True)
    figure.savefig(PLOTS / f"{name}.png", dpi=80, metadata={"Software": None})


@cache
def films():
    ratings, items = sets.movielens("ml-100k")
    return sets.films(ratings, items, attributes=()), sets.grouplens_folds(ratings)


def table_5():
    g, folds = films()
    ours = g.evaluate("ratings", PRINTED.columns.drop("gis-gd"), test=folds, k=SIZES)
    directed = sets.films(*sets.movielens("ml-100k"), attributes=())
    directed.load_items(sets.DATA / "ml-100k/people.csv", attributes=["directors"])
    ours = pd.concat([ours, directed.evaluate("ratings", "gis-gd", test=folds, k=SIZES)])
    ours = ours.pivot(index="k", columns="model", values="mae")[PRINTED.columns]
    draw("htcf-fig-2", {"MAE, measured": ours, "MAE, printed": PRINTED.rename_axis("k")}, 2)
    for k in SIZES:
        yield {"K": k} | {name.upper(): f"{ours[name][k]:.4f} ({PRINTED[name][k]:.4f})" for name in PRINTED}


def sweep():
    (g, folds), steps, usual = films(), np.arange(11) / 10, {"alpha": 0.3, "lambda_": 0.2, "omega": 0.4}
    results = g.evaluate("ratings", "htcf", test=folds, **dict.fromkeys(usual, steps))
    mae = results.set_index(list(usual))["mae"]
    lines = pd.DataFrame(
        {name: [mae[tuple((usual | {name: x}).values())] for x in steps] for name in usual}, steps
    )
    draw("htcf-table-2", {f"MAE by {name}": lines[[name]] for name in usual}, 3)
    yield from lines.rename_axis("value").reset_index().to_dict("records")
    slopes = np.linalg.lstsq(results[list(usual)].assign(constant=1.0), results["mae"])[0]
    yield {"Table 3": "slope"} | dict(zip([*usual, "constant"], slopes.tolist(), strict=True))
    yield {"Table 3": "best of 1,331"} | dict(
        zip([*usual, "constant"], [*mae.idxmin(), mae.min()], strict=True)
    )


def two_layer():
    for load in (sets.epa, sets.wikispeedia):
        g = load()
        by_window = g.evaluate("sessions", MODES, window=range(1, 13))
        by_length = pd.concat(g.evaluate("sessions", MODES, n=n).assign(length=n) for n in range(1, 21))
        panels = {
            f"{metric} by {along}": results.pivot(index=along, columns="model", values=metric)[MODES]
            for along, results in (("window", by_window), ("length", by_length))
            for metric in ("accuracy", "coverage")
        }
        draw(f"two-layer-{load.__name__}", panels, 2)
        for mode in MODES:
            windows, lengths = (panels[f"accuracy by {along}"][mode] for along in ("window", "length"))
            yield {"Site": load.__name__, "Walk": mode, "Best window": windows.idxmax()} | {
                "Accuracy at 1": lengths[1],
                "At 10": lengths[10],
                "Coverage at 1": panels["coverage by length"][mode][1],
                "At 20": panels["coverage by length"][mode][20],
            }


if __name__ == "__main__":
    measure.main({part.__name__: part for part in (table_5, sweep, two_layer)})
