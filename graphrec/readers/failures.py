"""The URLs that a log shows not to be served, and where the redirected ones lead."""

import numpy as np
import pandas as pd

from graphrec.data.frames import TEXT
from graphrec.data.urls import MOVED, UrlRules, link_id
from graphrec.readers.log_lines import DIVERTED, VIEW

_FOLLOWED_SECONDS = 2
"""A browser follows a redirect at once."""


def failures(rows: pd.DataFrame, rules: UrlRules) -> pd.DataFrame:
    """url, time, status and target of each URL's latest failure, from views and failures in the order of the log."""
    rows = rows[rows["visitor"].isin(rows.loc[rows["kind"] != VIEW, "visitor"])]
    rows = rows.iloc[np.lexsort((rows["time"], rows["visitor"].cat.codes))]
    rows = rows.astype(dict.fromkeys(("url", "page", "target", "location"), TEXT))
    views = rows[["url", "page", "time"]].where(rows["kind"] == VIEW, axis=0)
    following = views.groupby(rows["visitor"], observed=True).bfill().add_suffix("_next")
    failed = rows.join(following)[rows["kind"] != VIEW]

    redirected = failed["status"].isin(MOVED + DIVERTED)
    followed = failed["time_next"] - failed["time"] <= _FOLLOWED_SECONDS
    target = failed["page_next"].where(redirected & followed)
    if (stated := redirected & (failed["location"].str.len() > 1)).any():
        pairs = failed.loc[stated, ["location", "url"]].itertuples(index=False)
        target[stated] = [link_id(location, url, rules) for location, url in pairs]
    # A server that redirects a URL to itself is changing the scheme or the host, as it may have for those not followed.
    itself = followed & (failed["url_next"] == failed["url"])
    doubtful = redirected & target.isna() & ~stated & bool((itself & redirected).any())
    # A failure for a query that is dropped says nothing about the page without it.
    dropped = failed["target"].str.contains("?", regex=False) & ~failed["page"].str.contains("?", regex=False)
    failed = failed.assign(target=target)[~(itself | doubtful | dropped)]
    latest = failed.sort_values(["time", "status", "target"], na_position="first").drop_duplicates(
        "url", keep="last"
    )
    return pd.DataFrame(latest[["url", "time", "status", "target"]])
