"""Stores a log's page views as visitors' sessions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graphrec.data.arrays import Mask, distinct, pair_keys, pairs_of
from graphrec.data.frames import TEXT
from graphrec.errors import InputError
from graphrec.ingest.entries import add_pages
from graphrec.ingest.pages import keep_rules
from graphrec.ingest.report import LoadReport
from graphrec.ingest.retention import TOO_OLD, oldest_kept
from graphrec.ingest.stored import (
    Difference,
    beyond,
    note_latest,
    pairs,
    set_later,
    set_properties,
    stored_edges,
)
from graphrec.ingest.views import FACTS, stored_views, write_views
from graphrec.ingest.visitors import VisitorKey
from graphrec.limits import SESSION_VIEWS
from graphrec.readers.logs import Log
from graphrec.store.catalogue import StoredCatalogue
from graphrec.store.erasing import erase, erase_unused
from graphrec.store.privacy import keep_patterns
from graphrec.store.schema import STARTED
from graphrec.store.standing import audiences, standings, tallied, too_narrow
from graphrec.store.store import Store
lazy from graphrec.models.two_layer.page_layer import PageLayer

_BURST_VIEWS, _BURST_SECONDS = 300, 300
"""Nobody reads a page a second for five minutes."""
_RELOADS = 100
"""A session of this many views of one page is a monitor's."""
_SWEEP, _ONCE_EACH = 200, 0.9
"""A person who opens this many pages in one session follows some link, or comes back to some page."""


@dataclass(frozen=True)
class LogSettings:
    gap: float
    split_below: float
    exclude: list[str]
    host: str | None
    robots: list[str]

    def __post_init__(self) -> None:
        if not (self.gap > 0 and 0 <= self.split_below <= 1):
            raise InputError(
                "session_gap is a number of seconds above 0, and split_below lies between 0 and 1."
            )


def load_logs(store: Store, log: Log, settings: LogSettings, dry_run: bool) -> LoadReport:
    """A returning visitor's new views are cut into sessions together with the stored ones near them."""
    key, old = VisitorKey(store), log.views["time"] < oldest_kept(store)
    clients = [*log.views["visitor"].cat.categories, *log.crawlers]
    ids = [f"visitor-{key.hash(client)}" for client in clients]
    client_of = dict(zip(ids, clients, strict=True))
    views = log.views.assign(user=pd.array(ids, TEXT)[log.views["visitor"].cat.codes.to_numpy()])[~old]
    users = store.nodes("User", ["crawler", "seen"], list(client_of)).to_pylist()
    started = _sessions_near(store, views, {user["id"]: user["seen"] for user in users}, settings.gap)
    stored = stored_views(store, "Page", started["target"].tolist())
    stored["user"] = stored["session"].map(started.set_index("target")["source"]).astype(TEXT)

    new = views[[*FACTS, "user"]].astype(stored.dtypes[FACTS])
    new = new[beyond(new, stored, ["user", "page", "time"])]
    merged = pd.concat([stored.drop(columns="session"), new], ignore_index=True)
    merged = merged.iloc[np.lexsort((merged["time"], pd.factorize(merged["user"])[0]))].reset_index(drop=True)
    opens = session_starts(pd.factorize(merged["user"])[0], merged["time"].to_numpy(), settings.gap)

    known = {user["id"] for user in users if user["crawler"]}
    crawlers = known | set(ids[len(ids) - len(log.crawlers) :]) | _tireless(merged, opens)
    added, dropped = int((~new["user"].isin(crawlers)).sum()), int(views["user"].isin(crawlers).sum())
    counts, skipped = (added, 0, len(views) - added - dropped), {"crawler": dropped, TOO_OLD: int(old.sum())}
    report = LoadReport.of("logs", log.tally, counts, dry_run, skipped)
    if dry_run:
        return report

    keep_patterns(store, settings.exclude)
    store.update(key=key.fingerprint, robots=settings.robots)
    keep_rules(store, log.rules, settings.host)
    human = ~merged["user"].isin(crawlers).to_numpy()
    merged, opens = merged[human].reset_index(drop=True), opens[human]
    add_pages(store, pages := merged["page"].unique().tolist())
    _note_answers(store, views[~views["user"].isin(crawlers) & ~views["signed_in"]], log.failures)
    if settings.split_below:
        opens |= _changes_of_subject(store, merged["page"], settings.split_below)
    _add_visitors(
        store, key, {user: client_of[user] for user in (*merged["user"].unique(), *crawlers)}, views
    )
    _write_sessions(
        store,
        merged,
        opens,
        stored[~stored["user"].isin(crawlers)],
        started[~started["source"].isin(crawlers)],
    )
    _drop_crawlers(store, sorted(crawlers - known))
    _note_public(store, pages)
    return replace(report, pages=tallied(standings(store, pages)))


def _sessions_near(
    store: Store, views: pd.DataFrame, seen: dict[str, float | None], gap: float
) -> pd.DataFrame:
    """The STARTED edges of the sessions that new views could join. A logged session's id holds its start."""
    first = views.groupby("user")["time"].min() - gap
    near = first[first.index.isin(seen) & ~(first.index.map(seen).astype("float64") < first)]
    started = stored_edges(store, STARTED, near.index.tolist())
    starts = started["target"].str.extract(r"^\w+-(-?\d+)", expand=False).astype("float64")
    earlier = starts.where(starts < started["source"].map(near).astype("float64") - 1)
    return started[~(starts < earlier.groupby(started["source"]).transform("max"))]


def _tireless(views: pd.DataFrame, opens: Mask) -> set[str]:
    """The visitors with a session that is too long, too fast, too dull or too thorough to be a person's."""
    sessions, times, pages = np.cumsum(opens), views["time"].to_numpy(), pd.factorize(views["page"])[0]
    lengths, moves = np.bincount(sessions), np.bincount(sessions, ~opens & (pages != np.roll(pages, 1)))
    led = np.bincount(sessions, views["referrer"].notna()) > 0
    seen = np.bincount(pairs_of(distinct(pair_keys(sessions, pages)))[0], minlength=len(lengths))
    sweeps = (seen >= np.maximum(_SWEEP, _ONCE_EACH * lengths)) & ~led & led.any()
    odd = ((lengths > SESSION_VIEWS) | ((lengths >= _RELOADS) & (moves == 0)) | sweeps)[sessions]
    odd[_BURST_VIEWS:] |= (sessions[_BURST_VIEWS:] == sessions[:-_BURST_VIEWS]) & (
        times[_BURST_VIEWS:] - times[:-_BURST_VIEWS] < _BURST_SECONDS
    )
    return set(views.loc[odd, "user"].unique())


def session_starts(visitors: np.ndarray, times: np.ndarray, gap: float) -> Mask:
    """Which views open a session, given each visitor's together and in order of time."""
    return np.asarray((np.diff(visitors, prepend=-1) != 0) | (np.diff(times, prepend=-np.inf) > gap))


def _changes_of_subject(store: Store, viewed: pd.Series, threshold: float) -> Mask:
    """The views whose page is less like the one before than the threshold."""
    pages = StoredCatalogue(store, "Page")
    places = pages.of(viewed)
    return np.asarray(PageLayer(pages, pages.links).similarity(np.roll(places, 1), places) < threshold)


def _note_answers(store: Store, views: pd.DataFrame, failures: pd.DataFrame) -> None:
    """Failures are kept apart from pages, so that the order in which logs are loaded makes no difference."""
    latest = views.sort_values("time", kind="stable").drop_duplicates("page", keep="last")
    served = pd.DataFrame(
        {"id": latest["page"].astype(TEXT), "logged": latest["url"], "seen": latest["time"]}
    )
    set_later(store, "Page", "seen", served)
    failures = failures.rename(columns={"url": "id", "target": "moved_to"}).astype({"status": "int64"})
    columns = {str(name): failures[name].to_numpy(object) for name in failures.columns.drop("id")}
    store.add_nodes("Missing", failures["id"].tolist(), **columns)
    set_later(store, "Missing", "time", failures)


def _note_public(store: Store, pages: list[str]) -> None:
    """Counting a page's readers takes all its views, so it is done only until there are enough."""
    unsure = [page["id"] for page in store.nodes("Page", ["public"], pages).to_pylist() if not page["public"]]
    public = [id for id, audience in audiences(store, unsure).items() if not too_narrow(audience)]
    set_properties(store, "Page", public, {"public": np.full(len(public), True, object)})


def _add_visitors(store: Store, key: VisitorKey, clients: dict[str, str], views: pd.DataFrame) -> None:
    """`seen` is set before the views are written, so no stored view is later."""
    hashes = {
        "visitor": list(map(key.address, clients.values())),
        "network": list(map(key.network, clients.values())),
    }
    store.add_nodes("User", list(clients), **hashes)
    set_later(
        store, "User", "seen", views.groupby("user")["time"].max().rename_axis("id").reset_index(name="seen")
    )


def _drop_crawlers(store: Store, crawlers: list[str]) -> None:
    """Their earlier sessions go too."""
    if sessions := stored_edges(store, STARTED, crawlers)["target"].tolist():
        erase(store, "Session", sessions)
        erase_unused(store)
    set_properties(store, "User", crawlers, {"crawler": np.full(len(crawlers), True, object)})


def _write_sessions(
    store: Store, views: pd.DataFrame, opens: Mask, stored: pd.DataFrame, started: pd.DataFrame
) -> None:
    firsts = views[opens]
    ids = firsts["user"].str.removeprefix("visitor-") + "-" + firsts["time"].astype("int64").astype(TEXT)
    ids += ("-" + (twins := ids.groupby(ids).cumcount()).astype(TEXT)).where(twins > 0, "")
    views = views.assign(session=ids.array[np.cumsum(opens) - 1])
    current = started["target"].isin(ids)
    Difference(STARTED, pairs(firsts["user"], ids), started[current]).write(store)
    note_latest(store, "Page", views["time"])
    write_views(store, "Page", views, stored, unit="user")
    if not current.all() or store.resuming:
        erase(store, "Session", started.loc[~current, "target"].tolist())
        erase_unused(store)
