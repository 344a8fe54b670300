"""Makes the stored pages of a site those that its files or its sitemap now have."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphrec.data.urls import UrlRules, host_and_path, site_of
from graphrec.errors import InputError
from graphrec.ingest.entries import load_entries
from graphrec.ingest.listings import page_origins, set_origins, without
from graphrec.ingest.pages import keep_rules
from graphrec.ingest.report import LoadReport
from graphrec.ingest.stored import set_later, set_properties
from graphrec.readers.options import option
from graphrec.readers.places import PREVIEW_HOSTS
from graphrec.readers.site import Site
from graphrec.store.erasing import erase_unused
from graphrec.store.schema import SITE
from graphrec.store.standing import RECOMMENDED, standings, tallied
from graphrec.store.store import Store

_SHOWN = ("page", "listing")
_FEWEST_LOGGED = 10
"""With fewer pages in its logs, too little is known of a site to doubt its folder."""
_SAME_PAGES, _FEWEST_COPIED = 0.9, 3
"""Two versions of a manual differ in more of their pages than one site does from day to day."""


def load_site(
    store: Store, site: Site, rules: UrlRules, host: str | None, allow_shrink: bool, dry_run: bool
) -> LoadReport:
    table, stored = site.entries.table, store.nodes("Page", ["listed", "origins", "site"]).to_pandas()
    stored["origins"] = page_origins(stored)
    roots = _roots(store, site, stored.loc[stored["origins"] & SITE != 0, "id"])
    stored["root"] = [site_of(id, roots) for id in stored["id"]]
    own, listed = stored[stored["root"] == site.root], stored[stored["origins"] & SITE != 0]
    before, copies = listed[listed["root"] == site.root], _copies(store, site)
    if copies and not allow_shrink and site.root not in store.state.sites:
        raise InputError(
            f"This site is stored under {copies[0]}/, and would now be stored again under {site.root}/, so nothing was "
            f"changed. To keep it where it is, give {option('host')} as {rules.host or 'example.com'}"
            f"{host_and_path(copies[0] + '/')[1]}. If it is now served at {site.root}/, move it with "
            f"{option('allow_shrink')}."
        )
    moving = listed[listed["root"].isin(copies * allow_shrink)]
    lost = pd.concat([before, moving]).loc[lambda pages: ~pages["id"].isin(table["id"])]
    heirs = _heirs(store, lost["id"].tolist(), table[~table["id"].isin(before["id"])])
    moved = {
        id: site.root + id[len(root) :] or "/" for id, root in zip(moving["id"], moving["root"], strict=True)
    }
    heirs |= {id: moved[id] for id in moving["id"][moving["id"].map(moved).isin(table["id"])]}
    if not allow_shrink:
        _refuse_wiping(store, own, table, heirs)
        _refuse_moving_home(site, heirs)
        _refuse_preview(store, site)

    entries = site.entries
    if (links := entries.links) is not None:
        # A link that leads to no file and no stored page is broken.
        known = {*table["id"], *stored["id"]} - {*lost["id"], *stored.loc[stored["site"] == "deleted", "id"]}
        entries = replace(entries, links=links[links["target"].isin(known)])
    if dry_run:
        return replace(load_entries(store, "Page", entries, dry_run), removed=len(lost))

    keep_rules(store, rules, host)
    store.update(linked_hosts=store.state.linked_hosts | {site.root: site.linked_host})
    gained = stored[stored["id"].isin(table["id"]) & (stored["origins"] & SITE == 0)]
    set_origins(store, "Page", gained["id"], gained["origins"].to_numpy() | SITE)
    report = load_entries(store, "Page", entries, dry_run, SITE)
    if site.root in store.state.sites:
        _outdate_failures(store, table[~table["id"].isin(before.loc[before["site"].isin(_SHOWN), "id"])])
    # The bit goes last, so that an interrupted load finds these pages again.
    ids, moved_to = lost["id"].tolist(), lost["id"].map(heirs).to_numpy(object)
    states = np.where(pd.isna(moved_to), "deleted", "moved").astype(object)
    set_properties(store, "Page", ids, {"site": states, "moved_to": moved_to})
    load_entries(store, "Page", without(ids, "title", "text", "size", "url", "language", "links"), dry_run)
    set_origins(store, "Page", lost["id"], lost["origins"].to_numpy() & ~SITE)
    if len(lost) or store.resuming:
        erase_unused(store)
    if (roots := sorted(set(roots) - set(moving["root"]))) != store.state.sites:
        store.update(sites=roots, changes=store.advanced({"exclude"}))
    return replace(report, removed=len(lost), pages=tallied(standings(store, table["id"].tolist())))


def unlisted_pages(store: Store) -> set[str]:
    return {
        page["id"]
        for page in store.nodes("Page", ["site"], having="site").to_pylist()
        if page["site"] == "unlisted"
    }


def _roots(store: Store, site: Site, listed: pd.Series) -> list[str]:
    """Those of all sites. A part that was once loaded by itself ends as a site when this one holds most of it."""
    roots = sorted({*store.state.sites, site.root})
    inner = [root for root in roots if root != site.root and site_of(root, [site.root]) is not None]
    held = listed.isin(site.entries.table["id"]).groupby(listed.map(lambda id: site_of(id, inner))).mean()
    return [root for root in roots if not held.get(root, 0) > 0.5]


def _refuse_moving_home(site: Site, heirs: dict[str, str]) -> None:
    if moved := heirs.get(site.root or "/") or heirs.get(f"{site.root}/"):
        raise InputError(
            f"This would move the site's home page to {moved}, so nothing was changed. Check that the folder is the "
            f"site's own, and not one above it. If it is right, accept it with {option('allow_shrink')}."
        )


def _refuse_preview(store: Store, site: Site) -> None:
    before = store.state.linked_hosts.get(site.root, "")
    if site.linked_host in PREVIEW_HOSTS and before not in ("", *PREVIEW_HOSTS):
        raise InputError(
            f"This folder's links lead to {site.linked_host}, where the site's led to {before}, so nothing was "
            "changed. A preview may hold drafts: load the build that you publish, or accept it with "
            f"{option('allow_shrink')}."
        )


def _copies(store: Store, site: Site) -> list[str]:
    """The other paths of the same host at which these very pages are stored."""
    table, host = site.entries.table, host_and_path(site.root)[0]
    others = [root for root in store.state.sites if root != site.root and host_and_path(root)[0] == host]
    texts = table.dropna(subset="text") if others and "text" in table else table[:0]

    def is_copy(root: str) -> bool:
        wanted = dict(zip(root + texts["id"].str[len(site.root) :], texts["text"], strict=True))
        found = store.nodes("Page", ["text"], list(wanted)).to_pylist()
        return sum(page["text"] == wanted[page["id"]] for page in found) >= _SAME_PAGES * len(wanted)

    return [root for root in others if len(texts) >= _FEWEST_COPIED and is_copy(root)]


def _heirs(store: Store, lost: list[str], new: pd.DataFrame) -> dict[str, str]:
    """A page has moved if just one new page has its text or, failing that, its title."""
    heirs: dict[str, str] = {}
    for name in ("title", "text") if "text" in new and lost else ():
        sides = store.nodes("Page", [name], lost).to_pandas(), new
        old, now = (each.dropna(subset=name).drop_duplicates(name, keep=False) for each in sides)
        heir = dict(zip(now[name], now["id"], strict=True))
        heirs |= {id: heir[value] for id, value in zip(old["id"], old[name], strict=True) if value in heir}
    return heirs


def _refuse_wiping(store: Store, own: pd.DataFrame, table: pd.DataFrame, heirs: dict[str, str]) -> None:
    remaining = {*table.loc[table["site"].isin((*_SHOWN, "moved")), "id"], *heirs}
    remaining |= {id.removesuffix(".html") for id in remaining}
    pages, least = (
        set(own.loc[(own["origins"] & SITE != 0) & (own["site"].isin(_SHOWN) | own["site"].isna()), "id"]),
        0.5,
    )
    if not pages:
        logged = standings(store, own.loc[own["origins"] == 0, "id"].tolist())
        pages = {id for id, each in logged.items() if each.state == RECOMMENDED}
        least = 0.1 * (len(pages) >= _FEWEST_LOGGED)
    if len(pages & remaining) < least * len(pages):
        raise InputError(
            f"This would stop recommending {len(pages - remaining):,} of the site's {len(pages):,} pages, such as "
            f"{min(pages - remaining)}, so nothing was changed. Check that the folder is the right one, whole and not "
            f"a preview. Name another site, or a part of this one, as in --host example.com/docs. If it is right, "
            f"accept it with {option('allow_shrink')}."
        )


def _outdate_failures(store: Store, appeared: pd.DataFrame) -> None:
    """A page that the site has gained is served, whatever the logs so far say of its URL."""
    appeared = appeared.dropna(subset="url")
    failed = store.nodes("Missing", ["time"], appeared["url"].tolist()).to_pydict()
    times = appeared["url"].map(dict(zip(failed["id"], failed["time"], strict=True))).astype("float64")
    set_later(
        store,
        "Page",
        "seen",
        pd.DataFrame({"id": appeared["id"], "seen": np.nextafter(times, np.inf)}).dropna(),
    )
