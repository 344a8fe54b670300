"""Stores a log's page views as visitors' sessions."""

import numpy as np
import pandas as pd

from graphrec.data.arrays import Mask
from graphrec.errors import InputError
from graphrec.ingest.entries import add_pages
from graphrec.ingest.pages import keep_rules
from graphrec.ingest.report import LoadReport
from graphrec.ingest.stored import Difference, beyond, note_latest, pairs, stored_edges
from graphrec.ingest.views import FACTS, stored_views, write_views
from graphrec.ingest.visitors import VisitorKey
from graphrec.limits import SESSION_VIEWS
from graphrec.readers.logs import Log
from graphrec.store.catalogue import StoredCatalogue
from graphrec.store.connection import setting
from graphrec.store.erasing import erase, erase_unused
from graphrec.store.privacy import keep_patterns
from graphrec.store.schema import STARTED
from graphrec.store.store import Store


def load_logs(
    store: Store, log: Log, gap: float, split_below: float, exclude: list[str], dry_run: bool
) -> LoadReport:
    """A returning visitor's stored views and new ones are cut into sessions together."""
    if not (gap > 0 and 0 <= split_below <= 1):
        raise InputError("session_gap is a number of seconds above 0, and split_below lies between 0 and 1.")
    key = VisitorKey(store)
    clients = [*log.views["visitor"].cat.categories, *log.crawlers]
    ids = [f"visitor-{key.hash(client)}" for client in clients]
    address_of = {id: key.address(client) for id, client in zip(ids, clients, strict=True)}
    users = store.nodes("User", ["crawler"], list(address_of)).to_pylist()
    started = stored_edges(store, STARTED, [user["id"] for user in users])
    stored = stored_views(store, "Page", started["target"].tolist())
    stored["user"] = stored["session"].map(started.set_index("target")["source"]).astype("str")

    views = log.views[FACTS].astype(stored.dtypes[FACTS])
    views["user"] = pd.array(ids, "str")[log.views["visitor"].cat.codes.to_numpy()]
    new = views[beyond(views, stored, ["user", "page", "time"])]
    merged = pd.concat([stored.drop(columns="session"), new], ignore_index=True)
    merged = merged.iloc[np.lexsort((merged["time"], pd.factorize(merged["user"])[0]))].reset_index(drop=True)
    opens = session_starts(pd.factorize(merged["user"])[0], merged["time"].to_numpy(), gap)

    crawlers = {user["id"] for user in users if user["crawler"]} | set(ids[len(ids) - len(log.crawlers) :])
    crawlers |= set(
        merged.loc[opens, "user"][np.diff(np.flatnonzero(opens), append=len(opens)) > SESSION_VIEWS]
    )
    human = ~merged["user"].isin(crawlers).to_numpy()
    if not dry_run:
        keep_patterns(store, exclude)
        store.update(key=key.fingerprint)
        keep_rules(store, log.rules)
        _note_missing(store, log.missing)
        merged, opens = merged[human].reset_index(drop=True), opens[human]
        add_pages(store, merged["page"].unique().tolist())
        if split_below:
            opens |= _changes_of_subject(store, merged["page"], split_below)
        _add_visitors(
            store, {user: address_of[user] for user in (*merged["user"].unique(), *crawlers)}, crawlers
        )
        _write_sessions(store, merged, opens, stored[~stored["user"].isin(crawlers)], started)

    added, dropped = int((~new["user"].isin(crawlers)).sum()), int(views["user"].isin(crawlers).sum())
    counts = added, 0, len(views) - added - dropped
    return LoadReport.of("logs", log.tally, counts, dry_run, {"crawler": dropped})


def session_starts(visitors: np.ndarray, times: np.ndarray, gap: float) -> Mask:
    """Which views open a session, given each visitor's together and in order of time."""
    return np.asarray((np.diff(visitors, prepend=-1) != 0) | (np.diff(times, prepend=-np.inf) > gap))


def _changes_of_subject(store: Store, viewed: pd.Series, threshold: float) -> Mask:
    """The views whose page is less like the one before than the threshold."""
    from graphrec.models.two_layer.page_layer import PageLayer

    pages = StoredCatalogue(store, "Page")
    places = pages.of(viewed)
    return np.asarray(PageLayer(pages, pages.links).similarity(np.roll(places, 1), places) < threshold)


def _note_missing(store: Store, missing: pd.DataFrame) -> None:
    """Kept apart from pages, so that the order in which logs are loaded makes no difference."""
    failed = dict(zip(missing["page"].tolist(), missing["time"].tolist(), strict=True))
    before = store.nodes("Missing", ["time"], list(failed)).to_pylist()
    store.add_nodes("Missing", list(failed), time=list(failed.values()))
    if later := [row["id"] for row in before if failed[row["id"]] > row["time"]]:
        store.touch("Missing")
        store.connection.write([setting("Missing", later, {"time": [failed[page] for page in later]})])


def _add_visitors(store: Store, address_of: dict[str, str], crawlers: set[str]) -> None:
    store.add_nodes("User", list(address_of), visitor=list(address_of.values()))
    nodes = store.nodes("User", ["crawler"], sorted(crawlers)).to_pylist()
    if found := [node["id"] for node in nodes if not node["crawler"]]:
        store.touch("User")
        store.connection.write([setting("User", found, {"crawler": [True] * len(found)})])


def _write_sessions(
    store: Store, views: pd.DataFrame, opens: Mask, stored: pd.DataFrame, started: pd.DataFrame
) -> None:
    firsts = views[opens]
    ids = firsts["user"].str.removeprefix("visitor-") + "-" + firsts["time"].astype("int64").astype("str")
    ids += ("-" + (twins := ids.groupby(ids).cumcount()).astype("str")).where(twins > 0, "")
    views = views.assign(session=ids.array[np.cumsum(opens) - 1])
    current = started["target"].isin(ids)
    Difference(STARTED, pairs(firsts["user"], ids), started[current]).write(store)
    note_latest(store, "Page", views["time"])
    write_views(store, "Page", views, stored, unit="user")
    if not current.all() or store.resuming:
        erase(store, "Session", started.loc[~current, "target"].tolist())
        erase_unused(store)
