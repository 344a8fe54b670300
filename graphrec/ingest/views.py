"""Writes the views of sessions, whether they come from logs or ready-made. `page` is the item or page viewed."""

from functools import partial

import numpy as np
import pandas as pd

from graphrec.data.arrays import Ints, offsets
from graphrec.data.interactions import Interactions
from graphrec.ingest.origins import as_property
from graphrec.ingest.stored import handles_of, stored_edges
from graphrec.models.two_layer.page_weights import stays, view_weights
from graphrec.store.connection import creating_edges, deleting_edges
from graphrec.store.schema import VISITED
from graphrec.store.store import Store, batches, listed

FACTS = ["page", "time", "size", "referrer", "signed_in"]


def stored_views(store: Store, side: str, sessions: list[str], *more: str) -> pd.DataFrame:
    """session and the `FACTS` of each view, a session's in order."""
    views = stored_edges(store, VISITED[side].only("step", *FACTS[1:], *more), sessions)
    views = views.rename(columns={"source": "session", "target": "page"})
    return views.sort_values(["session", "step"], ignore_index=True).drop(columns="step")


def differing(views: pd.DataFrame, stored: pd.DataFrame, *more: str) -> set[str]:
    """The stored sessions whose views are not exactly these."""
    keys = ["session", "page", "time", *more]
    both = [
        each[keys].assign(step=each.groupby("session").cumcount())
        for each in (stored, views[views["session"].isin(stored["session"])])
    ]
    return set(pd.concat(both).drop_duplicates(keep=False)["session"])


def write_views(store: Store, side: str, views: pd.DataFrame, stored: pd.DataFrame, unit: str) -> None:
    """Make the stored views into these. The nodes exist, and rows are grouped by `unit`, then by session.

    Views only move between sessions of one unit, and a unit's stored views are replaced in one transaction.
    """
    more = ["origins"] * ("origins" in views)
    obsolete = stored.loc[stored["session"].isin(differing(views, stored, *more)), list({unit, "session"})]
    views = views[~views["session"].isin(stored["session"]) | views["session"].isin(obsolete["session"])]
    if views.empty:
        return
    codes, pages = pd.factorize(views["session"])[0], pd.factorize(views["page"])[0]
    sessions = Interactions.plain(offsets(codes, codes[-1] + 1), pages, times=views["time"].to_numpy())
    values = {
        "step": np.arange(len(views)) - sessions.starts[codes] + 1,
        "time": sessions.times,
        "seconds": stays(sessions),
        "size": views["size"].to_numpy(),
        "referrer": views["referrer"].to_numpy(object),
        "signed_in": np.where(views["signed_in"] == 1, np.array(True, object), np.nan),
        # The links into a page count too, and a build brings them in.
        "weight": view_weights(sessions, views["size"].to_numpy(), np.ones(len(views))),
    }
    values |= {name: as_property(views[name].to_numpy(np.int64)) for name in more}
    values = {name: column for name, column in values.items() if pd.notna(column).any()}
    sources, targets = (
        handles_of(store, "Session", views["session"]),
        handles_of(store, side, views["page"]),
    )
    replaces = views[unit].isin(obsolete[unit]).to_numpy()
    fresh, rest = np.flatnonzero(~replaces), np.flatnonzero(replaces)
    store.add_edges(
        VISITED[side], sources[fresh], targets[fresh], {name: each[fresh] for name, each in values.items()}
    )
    units = pd.factorize(views[unit])[0]

    def replace(some: Ints, part: slice) -> None:
        rows = some[part]
        old = obsolete.loc[obsolete[unit].isin(views[unit].iloc[rows]), "session"].unique().tolist()
        new = creating_edges(
            VISITED[side], sources[rows].tolist(), targets[rows].tolist(), listed(values, rows)
        )
        store.connection.write([deleting_edges(VISITED[side], old), new])

    for some in (rest[part] for part in batches(len(rest), units[rest])):
        store.touch(VISITED[side].key)
        store.fitter.parts("views", len(some), partial(replace, some), units[some])
