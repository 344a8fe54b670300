"""From access logs to page views: who the visitor was, and which page it was."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import pyarrow as pa

from graphrec.data.frames import TEXT
from graphrec.data.urls import UrlRules, host_name, link_id, page_id, path_id, spelling
from graphrec.errors import InputError
from graphrec.limits import ID_BYTES
from graphrec.readers.clean import Tally
from graphrec.readers.clients import forwarded_in, from_the_right
from graphrec.readers.failures import failures
from graphrec.readers.log_formats import FORMAT_OPTION
from graphrec.readers.log_lines import FAILURE, GONE, ROBOTS, TEXTS, VIEW, read_lines
from graphrec.readers.log_options import LogOptions
from graphrec.readers.options import option
from graphrec.readers.robots import are_robots

_NOT_A_PAGE_KEY = re.compile(
    r"utm_.*|.*clid|mc_.*|_.*|ref|source|.*(token|sess|auth|secret|key|sig|mail|nonce|pass).*|sid|q|s|query|search|v|t|ts|code",
    re.I,
)
_KEY_IN_QUERY = re.compile(
    r"[?&][\w-]{0,20}(?:preview|_ppp|draft|token|key|secret|nonce|signature|sig|auth|password|share|invite)[\w-]{0,9}=",
    re.I,
)
_MANY_BROWSERS = 5


@dataclass(frozen=True)
class Log:
    views: pd.DataFrame
    """visitor (a category: address, space, browser), page, url, time, size, referrer and signed_in, as logged."""
    failures: pd.DataFrame
    """url, time, status and target, of the latest time that each URL was not served."""
    crawlers: list[str]
    """The visitors who asked for robots.txt."""
    rules: UrlRules
    """With the hosts that the log showed."""
    tally: Tally


def read_logs(
    paths: Sequence[str | os.PathLike[str]],
    rules: UrlRules,
    options: LogOptions,
    host: str | None = None,
    robots: Sequence[str] = (),
) -> Log:
    """`host` is that of the lines that name none. `robots` are parts of more robots' user agents."""
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("Give the path of an access log, or several.")
    files = [read_lines(Path(path), options) for path in paths]
    files.sort(key=lambda file: file.table["time"][:1].to_pylist())
    table = pa.concat_tables(file.table for file in files)
    rows = table.to_pandas(categories=list(TEXTS))
    rows["file"] = np.repeat(np.arange(len(files)), [len(file.table) for file in files])
    listed = are_robots(rows["agent"].cat.categories.tolist(), robots)[rows["agent"].cat.codes.to_numpy()]
    skipped = sum(
        (file.skipped for file in files), Counter(crawler=int((listed & (rows["kind"] == VIEW)).sum()))
    )
    rows = rows[~listed | rows["status"].isin(GONE)].reset_index(drop=True)
    viewed = rows["kind"] == VIEW

    rows["peer"] = _each(rows, ["client"], partial(from_the_right, proxies=options.proxy or 1))
    rows["behind"] = _each(
        rows,
        ["forwarded", "tail"],
        lambda field, tail: from_the_right(field or forwarded_in(tail), options.proxy or 1),
    )
    _check_proxy(rows[viewed], options.proxy)
    rows["visitor"] = _each(rows, ["peer", "behind", "agent"], partial(_visitor, proxy=bool(options.proxy)))
    hosts = _each(rows[viewed], ["host"], lambda name: host_name(name) or None).value_counts()
    if len(hosts) and not rules.prefixes:
        rules = replace(rules, host=str(hosts.sort_index().idxmax()))
    rules = rules.learn(hosts.index)
    rows["page"] = _each(rows, ["host", "target"], lambda name, target: _page(name or host, target, rules))
    if not options.drop_query:
        _refuse_dropped_key(rows[viewed], rules)
    if not rules.prefixes:
        rules = replace(rules, host=_own_host(rows[viewed]))

    skipped["URL too long"] += int((viewed & rows["page"].isna()).sum())
    rows = rows[rows["page"].notna()]
    rows["url"] = _each(rows, ["target", "page"], spelling)
    views = rows[rows["kind"] == VIEW]
    if len(files) > 1:
        keys = views[["visitor", "page", "time"]]
        again = keys.assign(nth=views.groupby([*keys, "file"], observed=True).cumcount()).duplicated()
        views, skipped["also in another file"] = views[~again], int(again.sum())
    views = views.reset_index(drop=True)
    views["referrer"] = _each(views, ["referrer"], lambda url: _referrer(url, rules))
    views["signed_in"] = _each(views, ["user", "target"], _credential).notna()
    views["visitor"] = views["visitor"].cat.remove_unused_categories()
    return Log(
        views[["visitor", "page", "url", "time", "size", "referrer", "signed_in"]],
        failures(rows[rows["kind"].isin((VIEW, FAILURE))], rules),
        rows.loc[rows["kind"] == ROBOTS, "visitor"].unique().tolist(),
        rules,
        Tally(sum(file.read for file in files), dict(+skipped)),
    )


def _each(rows: pd.DataFrame, columns: list[str], convert: Callable[..., str | None]) -> pd.Series:
    """A function of categorical columns, called once for each distinct row."""
    codes = np.zeros(len(rows), np.int64)
    for name in columns:
        codes = pd.factorize(codes * len(rows[name].cat.categories) + rows[name].cat.codes.to_numpy())[0]
    examples = rows[columns].iloc[np.unique(codes, return_index=True)[1]]
    places, values = pd.factorize(
        np.array(list(map(convert, *(examples[name].tolist() for name in columns), strict=True)), object)
    )
    return pd.Series(pd.Categorical.from_codes(places[codes], pd.Index(values, dtype=TEXT)), rows.index)


def _visitor(peer: str, behind: str, agent: str, proxy: bool) -> str:
    return f"{behind or peer if proxy else peer or behind} {agent.strip('"-')[:400]}"


def _credential(user: str, target: str) -> str | None:
    """What let the reader in: a name, or a key in the query, as a draft's preview has."""
    return user.strip('"- ') or ("key" if "?" in target and _KEY_IN_QUERY.search(target) else None)


def _unescaped(url: str) -> str:
    """Apache and nginx write unusual bytes as `\\xhh`."""
    return re.sub(r"\\x([0-9a-fA-F]{2})", r"%\1", url).replace('\\"', '"') if "\\" in url else url


def _page(host: str | None, target: str, rules: UrlRules) -> str | None:
    target = _unescaped(target)
    if target[0] == "/":
        page = (
            rules.prefixes.get(name, f"//{name}") if host and (name := host_name(host)) else ""
        ) + path_id(target, rules)
    else:
        page = page_id(target, rules)
    return page if len(page.encode()) <= ID_BYTES else None


def _referrer(url: str, rules: UrlRules) -> str | None:
    page = link_id(_unescaped(url), "/", rules) if url.lower().startswith(("http:", "https:", "/")) else None
    return page if page and len(page) <= ID_BYTES else None


def _own_host(views: pd.DataFrame) -> str | None:
    """The referring host whose URLs are mostly pages of this log."""
    pages, paths = set(views["page"].unique()), defaultdict(set)
    for url in views["referrer"].value_counts()[:5000].loc[lambda counts: counts > 0].index:
        if url.lower().startswith(("http://", "https://")) and (host := host_name(url)):
            paths[host].add(page_id(_unescaped(url), UrlRules()))
    known = {host: len(own & pages - {"/"}) for host, own in sorted(paths.items())}
    best = max(known, key=known.__getitem__, default=None)
    return best if best and known[best] > len(paths[best] - {"/"}) / 2 else None


def _check_proxy(views: pd.DataFrame, proxy: int | None) -> None:
    if proxy == 0 or not len(views := views[views["peer"] != ""]):
        return
    browsers = views["agent"].groupby(views["peer"], observed=True).nunique()
    shared = browsers.max() >= max(_MANY_BROWSERS, 0.9 * browsers.sum())
    behind = _each(
        views, ["peer", "behind"], lambda peer, client: client if client not in ("", peer) else None
    )
    if shared and behind.isna().all():
        raise InputError(
            "Many visitors in this log share one address, as they do behind a proxy or a load balancer, and no line "
            f"has an X-Forwarded-For field. Name its place in {FORMAT_OPTION}, or turn off "
            f"{option('proxy', '--no-proxy')} to load the log as it is."
        )
    relayed = behind.notna().mean() > 0.5 and behind.nunique() > max(len(browsers), _MANY_BROWSERS - 1)
    if proxy is None and (shared or relayed):
        raise InputError(
            "Many visitors in this log share one address, as they do behind a proxy or a load balancer. Set "
            f"{option('proxy')} to take the client from X-Forwarded-For, or turn it off (--no-proxy) to load as it is."
        )


def _refuse_dropped_key(views: pd.DataFrame, rules: UrlRules) -> None:
    counts = views["target"].value_counts()
    counts = counts[(counts > 0) & counts.index.astype(TEXT).str.contains("?", regex=False)]
    if counts.sum() <= len(views) / 2:
        return
    shares, variants = Counter[str](), defaultdict(set)
    for target, count in counts.items():
        for key, value in dict(parse_qsl(str(target).partition("?")[2])).items():
            if key not in rules.keep_query and not _NOT_A_PAGE_KEY.fullmatch(key):
                shares[key] += count
                variants[key].add((path_id(str(target), rules), value))
    for key, count in shares.most_common():
        if count > len(views) / 2 and len(variants[key]) >= 3 * len({page for page, _ in variants[key]}):
            raise InputError(
                f"Most pages in this log differ only by the query key {key[:60]!r}, and queries are dropped. Keep it "
                f"with {option('keep_query', f'--keep-query {key[:60]}')}, or set {option('drop_query')}."
            )
