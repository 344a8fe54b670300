"""Splits log lines into named fields, whatever the format. `log_fields.py` names them, and a format has some."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphrec.errors import InputError
from graphrec.readers.cells import matches
from graphrec.readers.log_fields import best_places
from graphrec.readers.options import option

type Fields = dict[str, pa.Array]
"""Text, with null in `time` for a line that does not fit the format."""

FORMAT_OPTION = option("format", "--log-format")

_QUOTED = r'(?:[^"\\]|\\.)*'
_ADDRESSES = r"[^\s,]+(?:, ?[^\s,]+)*"
_REQUEST = rf'"(?P<request>{_QUOTED})"'
_AFTER_IDENTITY = (
    rf" +(?:(?P<user>[^\[ ]+(?: [^\[ -][^\[ ]*)*) +)?\[(?P<time>[^\]]*)\] +{_REQUEST} +"
    rf'(?P<status>\d\d\d) +(?P<size>\d+|-)(?: +(?:"(?P<referrer>{_QUOTED})"|-) +(?P<agent>"{_QUOTED}"|-)(?P<tail>.*)'
    r'| +[^" ].*|)'
)
_PATTERNS = {
    "vhost": rf'(?P<host>[^\s,]+) +(?P<client>[^\s,"-][^\s,]*(?:, ?[^\s,]+)*) +-{_AFTER_IDENTITY}',
    "common": rf"(?P<client>{_ADDRESSES}) +\S+{_AFTER_IDENTITY}",
    "alb": r"(?:\w+ )?(?P<time>\d{4}-\S+) \S+ (?P<client>\S+) (?:\S+ ){4}(?P<status>\d+|-) \S+ \S+ (?P<size>\d+) "
    rf'{_REQUEST}(?: "(?P<agent>{_QUOTED})".*)?',
    "haproxy": r"(?P<client>\S+) \[(?P<time>[^\].]*)[.\d]*\] \S+ \S+ \S+ (?P<status>-?\d+) \+?(?P<size>\d+) "
    rf'[^{{"]*(?:\{{(?:[^}}]*\|)??(?P<agent>[^|}}]*(?:/\d|[Bb]ot\b)[^|}}]*)[^"]*|[^"]*){_REQUEST}.*',
    "envoy": rf'\[(?P<time>[^\]]*)\] {_REQUEST} (?P<status>\d+) .*?\d+ (?P<size>\d+) \d+ \S+ "(?P<forwarded>[^"]*)" '
    rf'"(?P<agent>{_QUOTED})" "[^"]*" "(?P<host>[^"]*)" "[^"]*"(?: \S+ \S+ \S+ (?P<client>\S+).*|.*)',
}
_ALIASES = {"combined": "common", "vhost_combined": "vhost", "w3c": None}

_COLOURS = r"\x1b\[[\d;]*m"
_STAMP = r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+][\d:]+)"
_PREFIX = (
    r"^(?:[\w.@-]+ +\| |\[pod/\S+\] )?"  # docker compose logs, kubectl logs --prefix
    rf"(?:<\d+>1 (?:\S+ ){{5}}(?:-|\[.*?\]) "  # syslog, RFC 5424
    rf"|(?:<\d+>)?(?:(?:\w\w\w +\d\d? [\d:.]+|{_STAMP}) (?:\S+ )?)?[a-zA-Z][\w./@-]*(?:\[\d+\])?: "  # RFC 3164
    rf"|{_STAMP} std(?:out|err) F |\d\d\d\d-\S+\.\d{{9}}Z )?"  # a container runtime's file, docker logs --timestamps
)

_DIRECTIVE = re.compile(r"%[<!\d,]*(>?)[!\d,]*(\{[^}]*\})?[<>]?(\^t[io]|[a-zA-Z])|\$\{?(\w+)\}?")
_NGINX_STRING = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_SHAPES = {
    "client": _ADDRESSES,
    "forwarded": f"(?:{_ADDRESSES})?",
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
    unescape: tuple[tuple[str, str, str], ...] = ()
    """A field, what the server writes in it, and what that stands for."""

    def fields(self, lines: pa.Array) -> Fields:
        found = pc.extract_regex(lines, f"^{self.regex}$")
        fields = dict(zip((field.name for field in found.type), found.flatten(), strict=True))
        for name, written, meant in self.unescape:
            fields |= (
                {name: pc.replace_substring_regex(fields[name], written, meant)} if name in fields else {}
            )
        return fields


class JsonLines:
    time_format = None

    def fields(self, lines: pa.Array) -> Fields:
        records = []
        for line in lines.to_pylist():
            records.append(record := dict[str, str]())
            with suppress(ValueError, RecursionError, AttributeError):
                names, values = zip(*_leaves(json.loads(line), ""), strict=True)
                record.update((field, _text(values[place])) for place, field in best_places(names).items())
        columns = {"time"}.union(*records)
        return {name: pa.array([record.get(name) for record in records], pa.string()) for name in columns}


def _leaves(record: Any, above: str) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{above}{name}.")
        elif value not in (None, "", "-", []):
            yield above + name, value


def _text(value: Any) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


@dataclass(frozen=True)
class Relayed:
    """Lines that have passed through syslog or a container's log."""

    inner: Pattern | JsonLines

    @property
    def time_format(self) -> str | None:
        return self.inner.time_format

    def fields(self, lines: pa.Array) -> Fields:
        if matches(lines, r'^\{"log":').any():
            lines = pa.array(map(_from_docker, lines.to_pylist()), pa.string())
        lines = pc.replace_substring_regex(lines, _COLOURS, "")
        return self.inner.fields(pc.replace_substring_regex(lines, _PREFIX, "", max_replacements=1))


def _from_docker(line: str) -> str:
    with suppress(ValueError, RecursionError, LookupError, TypeError):
        return _text(json.loads(line)["log"]).strip()
    return line


type Format = Pattern | JsonLines | Relayed


def chosen_format(given: str | None, sample: list[str]) -> Format:
    """The format with this name or string; with none, the one that most of these first lines fit."""
    named: dict[str, Pattern | JsonLines] = {name: Pattern(regex) for name, regex in _PATTERNS.items()}
    named["json"], given = JsonLines(), _ALIASES.get(given or "", given)
    plain = list(named.values()) if given is None else [named.get(given) or _from_string(given)]
    lines = pa.array([line.strip() for line in sample], pa.string())

    def fits(format: Format) -> tuple[int, int]:
        """A server may begin with lines about itself, which have a time and no URL."""
        fields = format.fields(lines)
        timed = len(lines) - fields["time"].null_count
        return timed * bool(fields.keys() & {"request", "target"}), timed

    # A prefix of one word fits as a virtual host's name too.
    relayed = [Relayed(each) for each in plain]
    prefixed = matches(lines, rf"^(\S+: |{_COLOURS}|\[pod/|{_STAMP} )").sum() > len(lines) / 2
    candidates: list[Format] = [*relayed, *plain] if prefixed else [*plain, *relayed]
    return max(candidates, key=fits)


def w3c_format(directive: str) -> Pattern:
    """From a line that starts with `#Fields:`."""
    names = tuple(name.strip('"') for name in directive.split()[1:])
    fields, value = best_places(names), r'"[^"]*"|\S+'
    _check(set(fields.values()), f"the line {directive[:200]!r}")
    unescape = [(field, '^"(.*)"$', r"\1") for field in fields.values()]
    if "x-edge-location" in names:  # CloudFront escapes each field once more.
        unescape += [(field, "%25", "%") for field in ("target", "query", "referrer", "agent")]
        unescape.append(("agent", "%20", " "))
    elif {"s-ip", "s-port", "s-sitename", "sc-win32-status"} & set(names):  # IIS writes a space as +.
        unescape += [("target", r"\+", "%20"), ("agent", r"\+", " ")]
    parts = (f"(?P<{fields[k]}>{value})" if k in fields else f"(?:{value})" for k in range(len(names)))
    return Pattern(r"[ \t]+".join(parts), unescape=tuple(unescape))


def _from_string(text: str) -> Pattern:
    """From an Apache `LogFormat` or an nginx `log_format`, with or without the words and quotes around it."""
    if whole := re.fullmatch(r'\s*LogFormat\s+"(.*)"\s*\w*\s*', text, re.S):
        text = whole[1]
    elif re.match(r"\s*(log_format\s|')", text):
        text = "".join(single or double for single, double in _NGINX_STRING.findall(text))
    text = text.strip().replace('\\"', '"').replace("\\'", "'").replace("\\t", "\t")
    directives = list(_DIRECTIVE.finditer(text))
    parts = [each.groups("") for each in directives]
    fields = best_places(
        tuple(name or f"%{last * (letter == 's')}{of}{letter}" for last, of, letter, name in parts)
    )
    regex, clock, at = "", [], 0
    for place, (found, (_, argument, letter, variable)) in enumerate(zip(directives, parts, strict=True)):
        field = fields.get(place)
        quoted = text[found.start() - 1 : found.start()] == text[found.end() : found.end() + 1] == '"'
        shape = _QUOTED if quoted else _SHAPES.get(field or "", ".*?")
        if letter == "t" and argument and "frac" not in argument and "time" not in fields.values():
            pattern = re.sub(r"^(begin|end):", "", argument[1:-1])
            clock.append(pattern.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S"))
            field, shape = "time" + "_" * (len(clock) - 1), r"\S+?" + r" +\S+?" * clock[-1].count(" ")
        elif variable == "time_local":
            shape = r"\S+ \S+"
        elif letter == "q":
            shape = r"(?:\?\S*)?"
        value = f"(?P<{field}>{shape})" if field else f"(?:{shape})"
        regex += re.escape(text[at : found.start()].replace("%%", "%"))
        regex += rf"\[{value}\]" if found[0] == "%t" else value
        at = found.end()
    known = f"{FORMAT_OPTION} is {', '.join(_PATTERNS)}, combined, w3c, json or a format string"
    _check({*fields.values(), *["time"] * bool(clock)}, f"{known}, and {text[:200]!r}")
    time_format = " ".join(clock)
    return Pattern(
        regex + re.escape(text[at:]), time_format if "%" in time_format.replace("%s", "") else None
    )


def _check(fields: set[str], what: str) -> None:
    needs = {"the client": {"client", "forwarded"}, "the time": {"time"}, "the URL": {"request", "target"}}
    if absent := [name for name, any_of in needs.items() if not fields & any_of]:
        raise InputError(f"{what} has no field for {' or '.join(absent)}.")
