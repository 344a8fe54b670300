"""Splits log lines into named fields, whatever the format.

The fields are client, forwarded, user, time, request (or method, target and query), status, size, referrer,
agent and host. A format has some of them.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphrec.errors import InputError
from graphrec.readers.options import option

type Fields = dict[str, pa.Array]
"""Text, with null in `time` for a line that does not fit the format."""

FORMAT_OPTION = option("format", "--log-format")

_QUOTED = r'(?:[^"\\]|\\.)*'
_ADDRESSES = r"[^\s,]+(?:, ?[^\s,]+)*"
_COMMON = (
    rf'(?P<client>{_ADDRESSES}) +\S+ +(?P<user>[^\[]*[^\[ ]) +\[(?P<time>[^\]]*)\] "(?P<request>{_QUOTED})" '
    rf"(?P<status>\d\d\d) (?P<size>\d+|-)"
    rf'(?: "(?P<referrer>{_QUOTED})" (?P<agent>"{_QUOTED}")(?P<forwarded>.*)| [^"].*|)'
)
_VHOST = rf"(?P<host>\S+) {_COMMON}"

_NAMES = {
    "client": "%h %a %{c}a %{c}h remote_addr c-ip remote_ip remote_host remote_address client_ip client ip client_host"
    " client_addr request.remote_ip request.remote_addr httprequest.remoteip source.ip client.ip",
    "forwarded": "%{x-forwarded-for}i %{x-real-ip}i %{cf-connecting-ip}i http_x_forwarded_for http_x_real_ip xff"
    " proxy_add_x_forwarded_for http_cf_connecting_ip x-forwarded-for cs(x-forwarded-for) forwarded_for"
    " request.headers.x-forwarded-for request_x-forwarded-for",
    "user": "%u remote_user cs-username user username user_id client_username user.name",
    "time": "%t time_local time_iso8601 msec time timestamp ts datetime date_time start_utc edge_start_timestamp",
    "date": "date",
    "request": "%r request request_line",
    "method": "%m request_method cs-method method http_method verb request.method httprequest.requestmethod",
    "target": "%U request_uri uri document_uri cs-uri-stem cs-uri url path request_path request_url request.uri"
    " httprequest.requesturl url.original url.path client_request_uri",
    "query": "%q args query_string query cs-uri-query url.query",
    "status": "%s status sc-status status_code response response_code response_status downstream_status"
    " httprequest.status http.response.status_code edge_response_status",
    "size": "%b %B %O body_bytes_sent bytes_sent sc-bytes bytes size response_size downstream_content_size",
    "referrer": "%{referer}i %{referrer}i http_referer http_referrer cs(referer) cs(referrer) referer referrer"
    " request.headers.referer request_referer httprequest.referer",
    "agent": "%{user-agent}i http_user_agent cs(user-agent) user_agent agent ua request.headers.user-agent"
    " request_user-agent httprequest.useragent user_agent.original",
    "host": "%v %V %{host}i host http_host server_name cs-host x-host-header vhost request.host request_host",
}
"""What Apache, nginx, W3C logs and JSON logs call each field."""


def _key(name: str) -> str:
    return name if re.fullmatch("%.", name) else re.sub(r"[-_.@]", "", name.lower())


_FIELD_OF = {_key(name): field for field, names in _NAMES.items() for name in names.split()}
_DIRECTIVE = re.compile(r"%[<>!\d,]*(\{[^}]*\})?[<>]?(\^t[io]|[a-zA-Z])|\$\{?(\w+)\}?")
_SHAPES = {
    "client": _ADDRESSES,
    "forwarded": _ADDRESSES,
    "status": r"\d\d\d",
    "size": r"\d+|-",
    "method": r"\S+",
    "target": r"\S+?",
    "host": r"\S+?",
}


@dataclass(frozen=True)
class Pattern:
    """A format in which a line is matched by a regular expression."""

    regex: str
    time_format: str | None = None

    def fields(self, lines: pa.Array) -> Fields:
        found = pc.extract_regex(lines, f"^{self.regex}$")
        return dict(zip((field.name for field in found.type), found.flatten(), strict=True))


class JsonLines:
    time_format = None

    def fields(self, lines: pa.Array) -> Fields:
        records = []
        for line in lines.to_pylist():
            records.append(record := dict[str, str]())
            with suppress(ValueError, RecursionError, AttributeError):
                record.update(reversed(list(_known(json.loads(line), ""))))
        names = {"time"}.union(*records)
        return {name: pa.array([record.get(name) for record in records], pa.string()) for name in names}


def _known(record: Any, above: str) -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _known(value, f"{above}{name}.")
        elif value not in (None, "", []) and (field := _field(above + name)):
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            yield field, text.encode(errors="replace").decode()


@lru_cache(1024)
def _field(name: str) -> str | None:
    return _FIELD_OF.get(_key(name))


type Format = Pattern | JsonLines


def chosen_format(given: str | None, sample: list[str]) -> Format:
    """The format with this name or string; with none, the one that these first lines are in."""

    def most(pattern: str) -> bool:
        return sum(bool(re.match(pattern, line)) for line in sample) > len(sample) / 2

    if given in (None, "w3c"):
        given = (
            "json"
            if most(r'\s*\{\s*"')
            else "vhost"
            if most(r'[^\s,]+ [^\s"-][^\["]* - [^\[]+ \[')
            else "common"
        )
    named: dict[str, Format] = {"common": Pattern(_COMMON), "vhost": Pattern(_VHOST), "json": JsonLines()}
    return named.get({"combined": "common", "vhost_combined": "vhost"}.get(given, given)) or _from_string(
        given
    )


def w3c_format(directive: str) -> Pattern:
    """From a line that starts with `#Fields:`."""
    parts, seen = [], set[str]()
    names = directive.split()[1:]
    for name in names:
        # CloudFront's cs(Host) is its own name; the site's is in x-host-header.
        field = "host" if name.lower() == "cs(host)" and "x-host-header" not in names else _field(name)
        value = r'"[^"]*"|\S+'
        parts.append(f"(?P<{field}>{value})" if field and field not in seen else f"(?:{value})")
        seen.add(field or "")
    _check(seen, f"the line {directive[:200]!r}")
    return Pattern(r"[ \t]+".join(parts))


def _from_string(text: str) -> Pattern:
    """From an Apache `LogFormat` or an nginx `log_format`, with or without the words and quotes around it."""
    if whole := re.fullmatch(r'\s*LogFormat\s+"(.*)"\s*\w*\s*', text, re.S):
        text = whole[1]
    elif re.match(r"\s*(log_format\s|')", text):
        text = "".join(re.findall(r"'([^']*)'", text))
    text = text.strip().replace('\\"', '"').replace("\\t", "\t")
    regex, seen, clock, at = "", set[str](), [], 0
    for found in _DIRECTIVE.finditer(text):
        argument, letter, variable = found.groups("")
        field = _field(variable or f"%{argument}{letter}")
        quoted = text[found.start() - 1 : found.start()] == text[found.end() : found.end() + 1] == '"'
        shape = _QUOTED if quoted else _SHAPES.get(field or "", ".*?")
        if letter == "t" and argument and "frac" not in argument:
            clock.append(
                re.sub(r"^(begin|end):", "", argument[1:-1])
                .replace("%F", "%Y-%m-%d")
                .replace("%T", "%H:%M:%S")
            )
            field, shape = "time" + "_" * (len(clock) - 1), r"\S+?" + r" +\S+?" * clock[-1].count(" ")
        elif variable == "time_local":
            shape = r"\S+ \S+"
        elif letter == "q":
            shape = r"(?:\?\S*)?"
        value = f"(?P<{field}>{shape})" if field and field not in seen else f"(?:{shape})"
        regex += re.escape(text[at : found.start()].replace("%%", "%"))
        regex += rf"\[{value}\]" if found[0] == "%t" else value
        at = found.end()
        seen.add(field or "")
    _check(
        seen, f"{FORMAT_OPTION} is common, combined, vhost, w3c, json or a format string, and {text[:200]!r}"
    )
    time_format = " ".join(clock)
    return Pattern(
        regex + re.escape(text[at:]), time_format if "%" in time_format.replace("%s", "") else None
    )


def _check(fields: set[str], what: str) -> None:
    needs = {"the client": {"client", "forwarded"}, "the time": {"time"}, "the URL": {"request", "target"}}
    if absent := [name for name, any_of in needs.items() if not fields & any_of]:
        raise InputError(f"{what} has no field for {' or '.join(absent)}.")
