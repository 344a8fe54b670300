"""Gives pages their canonical ids, and stores a table of them."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from graphrec.data.frames import TEXT
from graphrec.data.urls import UrlRules, host_name, link_id, page_id, spelling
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


def keep_rules(store: Store, rules: UrlRules, host: str | None = None) -> None:
    """`host` is one that the owner has named."""
    hosts = sorted({*store.state.hosts, host_name(host or "")} - {""})
    if rules != UrlRules(**store.state.urls) or hosts != store.state.hosts:
        store.update(urls=asdict(rules), hosts=hosts, changes=store.advanced({"exclude"}))


def spellings(typed: pd.Series, ids: pd.Series) -> pd.Series:
    """Each URL as its server knows it, where that is not just its id."""
    codes, distinct = pd.factorize(typed)
    own = ids.iloc[np.unique(codes, return_index=True)[1]].tolist()
    urls = [spelling(url, id) if id[0] == "/" else id for url, id in zip(distinct.tolist(), own, strict=True)]
    return pd.Series(pd.array(urls, TEXT)[codes], typed.index).mask(lambda urls: urls == ids)


def canonical(urls: pd.Series, rules: UrlRules) -> tuple[pd.Series, UrlRules]:
    """The page ids of URLs, and the rules once they know those URLs' hosts."""
    codes, distinct = pd.factorize(urls)
    rules = rules.learn({host_name(url) for url in distinct[distinct.str.match(r"(?i)https?://")]})
    ids = [page_id(url, rules) for url in distinct.tolist()]
    if long := next((id for id in ids if len(id.encode()) > ID_BYTES), None):
        raise InputError(f"{long[:40]}... is longer, once escaped, than the limit of {ID_BYTES:,} bytes.")
    return pd.Series(pd.array(ids, TEXT)[codes], urls.index), rules


def load_pages(store: Store, entries: Entries, rules: UrlRules, origin: Origin, dry_run: bool) -> LoadReport:
    typed = entries.table["id"]
    ids, rules = canonical(typed, rules)
    id_of = dict(zip(typed, ids, strict=True))
    urls = spellings(typed, ids)
    table = merged(entries.table.assign(id=ids, **({"url": urls} if urls.notna().any() else {})))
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

        targets = list(map(resolved, links["id"].tolist(), links["target"].tolist(), strict=True))
        links = pd.DataFrame({"id": links["id"].map(id_of), "target": pd.array(targets, TEXT)}).dropna()
        links = links[(links["id"] != links["target"]) & (links["target"].str.len() <= ID_BYTES)]
    if not dry_run:
        keep_rules(store, rules)
    return load_listed(
        store, "Page", replace(entries, table=table, categories=categories, links=links), origin, dry_run
    )
