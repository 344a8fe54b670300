"""Brings links and page sizes, which a load cannot know, into the weights between sessions and pages.

Models work the same weights out from their arrays, so no query waits on this or sees it half done.
"""

import numpy as np

from graphrec.data.arrays import offsets
from graphrec.data.dataset import Dataset
from graphrec.data.interactions import Interactions
from graphrec.models.two_layer.page_weights import view_weights
from graphrec.store.batching import Rows
from graphrec.store.columns import floats
from graphrec.store.connection import query
from graphrec.store.interactions import People
from graphrec.store.schema import VISITED
from graphrec.store.store import Store


def refresh_view_weights(store: Store, data: Dataset, people: People) -> None:
    pages, ids = data.catalogue, people.sessions.ids
    in_degrees = np.bincount(data.links().targets, minlength=len(pages))
    for sessions, table in store.edges(VISITED["Page"].only("step", "time", "weight"), ids):
        viewed, steps = pages.of_column(table["target"]), floats(table["step"])
        rows = np.flatnonzero((viewed >= 0) & ~np.isnan(steps))
        rows = rows[np.lexsort((steps[rows], sessions[rows]))]
        sessions, viewed, steps = sessions[rows], viewed[rows], steps[rows].astype(int)
        views = Interactions.plain(offsets(sessions, 0), viewed, times=floats(table["time"])[rows])
        weights, changes = view_weights(views, pages.sizes[viewed], in_degrees[viewed]), []
        for session in np.unique(sessions[~np.isclose(weights, floats(table["weight"])[rows])]).tolist():
            own = slice(*views.starts[session : session + 2])
            # A step that is a private page's has no weight here, and keeps the one that it has.
            by_step = dict(zip(steps[own].tolist(), weights[own].tolist(), strict=True))
            changes.append(
                {"session": ids[session], "weights": list(map(by_step.get, range(max(by_step) + 1)))}
            )
        if changes:
            store.connection.write([(query("view_weights_update"), Rows({"changes": changes}))])
