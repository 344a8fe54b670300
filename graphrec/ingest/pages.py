"""Gives pages their canonical ids, and stores a table or a folder of them."""

from dataclasses import asdict, replace

import pandas as pd

from graphrec.data.urls import UrlRules, host_name, link_id, page_id
from graphrec.errors import InputError
from graphrec.ingest.listings import load_listed
from graphrec.ingest.origins import Origin
from graphrec.ingest.report import LoadReport
from graphrec.limits import ID_BYTES
from graphrec.readers.clean import Entries
from graphrec.readers.entries import merged
from graphrec.store.store import Store


def url_rules(store: Store, host: str | None = None, keep_query: tuple[str, ...] = ()) -> UrlRules:
    """The stored rules, with what the caller adds. Ids that are stored keep their meaning."""
    rules = UrlRules(**store.state.urls)
    if host is not None and (named := UrlRules(host).host) not in rules.prefixes:
        rules = rules.learn([host]) if rules.host else replace(rules, host=named)
    return replace(rules, keep_query=(*rules.keep_query, *keep_query))


def keep_rules(store: Store, rules: UrlRules) -> None:
    if rules != UrlRules(**store.state.urls):
        store.update(urls=asdict(rules))


def canonical(urls: pd.Series, rules: UrlRules) -> tuple[pd.Series, UrlRules]:
    """The page ids of URLs, and the rules once they know those URLs' hosts."""
    codes, distinct = pd.factorize(urls)
    rules = rules.learn({host_name(url) for url in distinct[distinct.str.match(r"(?i)https?://")]})
    ids = [page_id(url, rules) for url in distinct.tolist()]
    if long := next((id for id in ids if len(id.encode()) > ID_BYTES), None):
        raise InputError(f"{long[:40]}... is longer, once escaped, than the limit of {ID_BYTES:,} bytes.")
    return pd.Series(pd.array(ids, "str")[codes], urls.index), rules


def load_pages(store: Store, entries: Entries, rules: UrlRules, origin: Origin, dry_run: bool) -> LoadReport:
    typed = entries.table["id"]
    ids, rules = canonical(typed, rules)
    id_of = dict(zip(typed, ids, strict=True))
    table = merged(entries.table.assign(id=ids))
    categories, links = entries.categories, entries.links
    if categories is not None:
        categories = categories.assign(id=categories["id"].map(id_of))
    if links is not None:
        absolute = {
            target: link_id(target, "/", rules) for target in set(links["target"]) if target[0] == "/"
        }

        def resolved(base: str, target: str) -> str | None:
            if target in id_of or not id_of[base].startswith("/"):
                return id_of.get(target) or page_id(target, rules)
            return absolute[target] if target in absolute else link_id(target, base, rules)

        targets = list(map(resolved, links["id"].tolist(), links["target"].tolist()))
        links = pd.DataFrame({"id": links["id"].map(id_of), "target": pd.array(targets, "str")}).dropna()
        links = links[(links["id"] != links["target"]) & (links["target"].str.len() <= ID_BYTES)]
    if not dry_run:
        keep_rules(store, rules)
    return load_listed(
        store, "Page", replace(entries, table=table, categories=categories, links=links), origin, dry_run
    )


def load_site(store: Store, entries: Entries, rules: UrlRules, dry_run: bool) -> LoadReport:
    """A link that leads to no file and no stored page is broken, and is left out."""
    if (links := entries.links) is not None:
        others = sorted(set(links["target"]) - set(entries.table["id"]))
        broken = set(others) - set(store.nodes("Page", ids=others)["id"].to_pylist())
        entries = replace(entries, links=links[~links["target"].isin(broken)])
    if not dry_run:
        keep_rules(store, rules)
    return load_listed(store, "Page", entries, Origin(), dry_run)
