"""The address of whoever made a request, which a proxy may have passed on."""

import re
from contextlib import suppress
from ipaddress import ip_address, ip_network

_ADDRESS = r"[\d.]{7,15}(?::\d+)?|\[?[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*(?:\]:\d+|\])?"
_LIST = rf'((?:[^",]*, ?)*(?:{_ADDRESS}))(?:[" ]|$)'
_IN_TAIL = re.compile(rf'^ +"?{_LIST}|(?:forwarded[-\w]*|xff)[=:] ?"?{_LIST}', re.I)
_INSIDE = [
    ip_network(each)
    for each in (
        "10.0.0.0/8",
        "172.16.0.0/12",
        "192.168.0.0/16",
        "127.0.0.0/8",
        "100.64.0.0/10",
        "fc00::/7",
        "::1",
    )
]
"""Where a site's own proxies and servers are."""
_SUBSCRIBER_BITS = 48
"""A provider gives one home or office up to this IPv6 prefix (RFC 6177), as it gives it one IPv4 address."""


def forwarded_in(tail: str) -> str:
    """X-Forwarded-For among what follows a Combined line: the next field, or one so named. An upstream is not."""
    found = _IN_TAIL.search(tail[:1000])
    listed = found[1] or found[2] if found else ""
    return "" if re.fullmatch(r"[\d.]+:\d+", listed) and _is_inside(address(listed)) else listed


def address(client: str) -> str:
    """Without its port or brackets."""
    client = client.strip('" ').lower()
    if client.startswith("["):
        client = client[1:].partition("]")[0]
    client = client.removeprefix("::ffff:") if "." in client else client
    return client.rpartition(":")[0] if client.count(":") in (1, 8) else client


def from_the_right(listed: str, proxies: int = 1) -> str:
    """Each proxy appends its peer, so the left is whatever the client wrote. Proxies inside the site do not count."""
    hops = [each for each in map(address, listed.split(",")) if each not in ("", "-", "unknown")]
    while len(hops) > 1 and _is_inside(hops[-1]):
        hops.pop()
    return hops[-min(proxies, len(hops))] if hops else ""


def _is_inside(client: str) -> bool:
    with suppress(ValueError):
        found = ip_address(client)
        return any(found in network for network in _INSIDE)
    return False


def network(client: str) -> str | None:
    """The prefix of an IPv6 address. Any other address is a network by itself."""
    if ":" in client:
        with suppress(ValueError):
            return str(ip_network((client, _SUBSCRIBER_BITS), strict=False))
    return None
