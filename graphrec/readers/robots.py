"""Tells programs from people, by what their user agent says."""

import re
from collections.abc import Sequence
from itertools import batched

import numpy as np
import pyarrow as pa
from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from graphrec.readers.cells import Mask, matches

PLAINLY_A_ROBOT = (
    r"(?i)[^u]bot\b|^.?bot\b|bot[-_/]|crawl|spider|slurp|scrap|fetcher|[+ ]https?:|headless|preview|feed|\brss|\w@\w+\."
    r'|curl/|wget|python|^"?(node|undici|wordpress|java|ruby|php|go-http)\b|httpclient|externalagent|internal dummy'
)
MONITOR = (
    r"(?i)health.?check|kube-probe|googlehc|pingdom|uptime|statuscake|nagios|zabbix|prometheus|monit(or|/)"
    r"|blackbox.?exporter|statping|gatus"
)
_BROWSER = r"(?i)mozilla|opera|firefox|chrome|safari|browser|mosaic|lynx|links|w3m|dillo|netsurf|ucweb"
_PATTERNS_AT_ONCE = 150
"""With many more, the regular expression outgrows RE2's quick matcher."""


def are_robots(agents: Sequence[str], more: Sequence[str]) -> Mask:
    """Those on the crawler-user-agents list or the owner's and, in a log that has browsers, all that are none."""
    column = pa.array(agents, pa.string())
    browsers = matches(column, _BROWSER)
    patterns = [each["pattern"] for each in CRAWLER_USER_AGENTS_DATA]
    patterns += [f"(?i:{re.sub(r'([!-/:-@[-`{-~])', r'\\\1', each)})" for each in more]
    listed = [matches(column, "|".join(some)) for some in batched(patterns, _PATTERNS_AT_ONCE, strict=False)]
    return np.asarray(np.any(listed, axis=0) | (~browsers & browsers.any()))
