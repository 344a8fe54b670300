"""Reads one log file in chunks, and sorts its lines into page views and the rest."""

import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphrec import limits
from graphrec.compute.blocks import threads
from graphrec.compute.progress import track
from graphrec.data.urls import MOVED
from graphrec.errors import InputError
from graphrec.readers.cells import Floats, matches, to_numbers
from graphrec.readers.log_formats import FORMAT_OPTION, Fields, Format, chosen_format, w3c_format
from graphrec.readers.log_options import LogOptions
from graphrec.readers.options import TableOptions, option
from graphrec.readers.robots import MONITOR, PLAINLY_A_ROBOT
from graphrec.readers.streams import open_bytes
from graphrec.readers.times import to_seconds

VIEW, FAILURE, ROBOTS = range(3)
TEXTS = ("client", "forwarded", "tail", "user", "target", "referrer", "agent", "host", "location")
GONE, BARRED, DIVERTED = (404, 410), (401, 403), (302, 303, 307)

_CHUNK = 1 << 20
_PATH = r"(?i)^[^?#]*"
_END = r"([?#;]|$)"
_ASSET = (
    rf"{_PATH}\.(a?png|jpe?g|gif|webp|avif|svgz?|ico|bmp|tiff?|x[bp]m|heic|css|less|scss|[mc]?js|map|json|wasm|webmanifest"
    r"|woff2?|[ot]tf|eot|mp[34]|mpe?g|m4[asv]|m3u8"
    r"|ogg|og[av]|wav|au|flac|webm|mov|avi|wmv|flv|swf|vtt|pdf|e?ps|docx?|xlsx?"
    rf"|pptx?|csv|wpd|wp\d?|zip|t?gz|bz2|xz|zst|tar|rar|7z|z|exe|msi|dmg|iso|bin"
    rf"|deb|rpm|apk|jar|gem|whl|axd|xslt?){_END}"
    rf"|^/(\.well-known/|_next/|(ads|app-ads|humans)\.txt{_END})"
)
_SUBJECT = r"/(wiki|tags?|topics?|tagged|packages?|domains?|whois)/[^/?#]+"
_NAMED_LIKE_A_FILE = rf"{_PATH}({_SUBJECT}|\.(com|net|org|gov|edu)\.au){_END}"
"""A page that is called after its subject, such as Node.js or a domain."""
_FEED = (
    rf"{_PATH}(\.(xml|rss|atom|rdf)|/(rss2?|atom|feeds?/)/?){_END}|[?&](feed=|(flav|format|type)=(rss|atom))"
    rf"|^(/\w\w)?(/(blog|news|posts|comments|(category|tag|author)/[^?#]+))?/feeds?{_END}"
)
_WHOLE_URL = r"(?i)^https?://(?P<host>[^/?#]+)(?P<target>/.*)"
_PREFETCH = r"[?&]_rsc="
_NOT_A_PAGE_TYPE = (
    r"(?i)^\W*(image|audio|video|font|application)/|^\W*text/(css|javascript|xml|csv|x-component)"
)
_CHECK = rf"(?i)^(/api|/actuator|/-)?/_*(healthz|health.?check|readyz|livez|(server|nginx).status)/?{_END}"
_PERHAPS_CHECK = rf"(?i)^(/api|/actuator)?/_*(health|ping|status|ready|live|alive|up|metrics)/?{_END}"


@dataclass(frozen=True)
class Lines:
    """The requests that matter: `TEXTS`, `time`, `size`, `status` and `kind`; and a count of the others by reason."""

    table: pa.Table
    read: int
    skipped: Counter[str]


def read_lines(path: Path, options: LogOptions) -> Lines:
    parts: list[Lines] = []
    waiting: deque[Future[Lines]] = deque()
    first = ""
    with ThreadPoolExecutor(threads()) as pool:
        for text, format in track(_sections(path, options), f"Reading {path.name}"):
            first = first or text.lstrip().partition("\n")[0]
            waiting.append(pool.submit(_sorted, text, format))
            if len(waiting) > 2 * threads():
                parts.append(waiting.popleft().result())
            # A large file of another kind is refused without reading all of it.
            if len(parts) == 4 and all(part.skipped["malformed line"] == part.read for part in parts):
                break
        parts += [each.result() for each in waiting]
    parts = parts or [_sorted("", chosen_format("common", []))]
    read, skipped = sum(part.read for part in parts), sum((part.skipped for part in parts), Counter[str]())
    unfit = skipped["malformed line"] + skipped["not a request"]
    if skipped["malformed line"] > read / 2 or unfit == read > 0:
        hint = f" If it is not {options.encoding}, set {option('encoding')}." if "\\xff" in first[:8] else ""
        raise InputError(
            f"{path} does not read as an access log: {unfit:,} of {read:,} lines do not fit. "
            f"Its first line is:\n  {first[:200]!r}\nIf it is a log, give its Apache or nginx format string in "
            f"{FORMAT_OPTION}.{hint}"
        )
    return Lines(pa.concat_tables(part.table for part in parts), read, skipped)


def _sections(path: Path, options: LogOptions) -> Iterator[tuple[str, Format]]:
    """Runs of whole lines in one format. A W3C log may change its fields at any line."""
    format: Format | None = None
    for chunk in _chunks(path, options.encoding):
        for k, text in enumerate(re.split(r'(?m)^"?(#Fields:.*)', chunk) if "#Fields:" in chunk else [chunk]):
            if k % 2:
                format = w3c_format(text)
            elif sample := [
                line for line in text[: 1 << 16].split("\n")[:200] if line.strip() and line[0] != "#"
            ]:
                yield text, (format := format or chosen_format(options.format, sample))
            elif len(text) > 1 << 16:
                yield text, format or chosen_format(options.format, [])


def _chunks(path: Path, encoding: str) -> Iterator[str]:
    """A byte that is not text is spelled as Apache spells it. Logs hold runs of NULs after a crash."""
    with open_bytes(path) as stream:
        text, rest, last = io.TextIOWrapper(stream, encoding, errors="backslashreplace"), "", ""
        try:
            while more := text.read(_CHUNK):
                more = rest + more.replace("\0", "").replace("\ufeff", "")
                if len(more) > limits.LINE_BYTES and not 0 <= more.find("\n") <= limits.LINE_BYTES:
                    raise InputError(
                        f"{path} has a line longer than the limit of {limits.LINE_BYTES:,} bytes."
                    )
                whole, _, rest = more.rpartition("\n")
                last = whole.rpartition("\n")[2] or last
                yield whole
        except UnicodeError as error:
            raise InputError(
                f"{path} is not {encoding} text ({error}); check {option('encoding')}."
            ) from None
        # A Combined line that is still being written may stop where a Common one would. Cut it further.
        yield (
            rest.partition('"')[0]
            if (rest.count('"'), last[-1:]) == (2, '"') and last.count('"') > 2
            else rest
        )


def _sorted(text: str, format: Format) -> Lines:
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
    lines = lines.filter(matches(lines, "^[^#\x1a]"))
    fields = _completed(format.fields(lines), len(lines))
    target, agent, status = fields["target"], fields["agent"], to_numbers(fields["status"])
    sizes, times = to_numbers(fields["size"]), _seconds(fields["time"], format.time_format)
    agents = pc.dictionary_encode(agent)

    def agent_is(pattern: str) -> np.ndarray:
        return np.asarray(matches(agents.dictionary, pattern)[agents.indices])

    # /health may be a section of the site, but a probe is answered briefly, or comes from no browser.
    not_browser = ~agent_is('Mozilla|^"?-?"?$') | (~(sizes > 2000) & (status == 200) & ~matches(target, "/$"))
    robot, html = agent_is(PLAINLY_A_ROBOT), matches(fields["type"], "(?i)html") & (status == 200)
    filelike = ~html & ~matches(target, _NAMED_LIKE_A_FILE)
    tests = {
        "not a request": ~np.isnan(times) & ~matches(target, ".") & matches(lines, r"\}$"),
        "malformed line": np.isnan(times)
        | ~(matches(fields["client"], r"\w") | matches(fields["forwarded"], r"\w")),
        "malformed request": ~matches(target, r"^(/|(?i:https?)://)"),
        "URL too long": np.asarray(
            pc.binary_length(pc.list_element(pc.split_pattern(target, "?", max_splits=1), 0))
        )
        > limits.ID_BYTES,
        "robots": matches(target, rf"^/robots\.txt{_END}"),
        "not a GET": np.asarray(pc.not_equal(pc.ascii_upper(fields["method"]), "GET")),
        "asset": (matches(target, _ASSET) & filelike)
        | (matches(fields["type"], _NOT_A_PAGE_TYPE) & ~html & (status < 300)),
        "feed": matches(target, _FEED) & filelike,
        "prefetch": matches(target, _PREFETCH) | matches(fields["purpose"], "(?i)prefetch|preview"),
        "error": ~(status < 400),
        "redirect": (status >= 300) & (status != 304),
        "partial or empty": ~np.isin(status, (200, 203, 304)),
        "health check": agent_is(MONITOR)
        | matches(target, _CHECK)
        | (matches(target, _PERHAPS_CHECK) & not_browser),
        "crawler": robot,
        "view": np.ones(len(lines), bool),
    }
    names, verdicts = list(tests), np.argmax(list(tests.values()), axis=0)
    counts = Counter(dict(zip(names, np.bincount(verdicts, minlength=len(names)).tolist(), strict=True)))
    counts.update({"crawler": counts.pop("robots")})
    del counts["view"]
    # A site may bar robots alone, and they need not follow a redirect.
    failed = np.isin(verdicts, [names.index("error"), names.index("redirect")]) & (
        np.isin(status, GONE) | (np.isin(status, BARRED + MOVED + DIVERTED) & ~robot)
    )
    kinds = np.select(
        [verdicts == names.index("view"), failed, verdicts == names.index("robots")],
        [VIEW, FAILURE, ROBOTS],
        -1,
    )
    sizes = np.where((status == 304) | ~(sizes > 0), np.nan, sizes)
    numbers = {"time": times, "size": sizes, "status": status, "kind": kinds}
    return Lines(
        pa.table({name: fields[name] for name in TEXTS} | numbers).filter(kinds >= 0), len(lines), +counts
    )


def _completed(fields: Fields, count: int) -> Fields:
    """Every field, without nulls, with the time and the target each in one piece."""
    fields = {name: column.fill_null("") for name, column in fields.items()}

    def joined(*parts: pa.Array, between: str) -> pa.Array:
        return pc.binary_join_element_wise(*parts, between)

    if clock := [fields[name] for name in sorted(fields) if name == "date" or name.startswith("time")]:
        fields["time"] = reduce(lambda a, b: joined(a, b, between=" "), clock)
    if "request" in fields:
        # Old servers log spaces in a URL as they are, and HTTP/0.9 has no version.
        words = pc.split_pattern(joined(fields["request"], pa.scalar(""), between=" "), " ", max_splits=1)
        line = pc.not_equal(pc.list_element(words, 1), "")
        rest = pc.replace_substring_regex(
            pc.list_element(words, 1), r"( +HTTP/[\d.]+)? *$", "", max_replacements=1
        )
        fields["method"] = pc.if_else(line, pc.list_element(words, 0), fields.get("method", "GET"))
        fields["target"] = pc.if_else(line, rest, fields.get("target", fields["request"]))
    if "query" in fields and "target" in fields:
        query = pc.ascii_ltrim(fields["query"], "?")
        whole = matches(query, "^-?$") | matches(fields["target"], r"\?")
        fields["target"] = pc.if_else(whole, fields["target"], joined(fields["target"], query, between="?"))
    # A load balancer logs whole URLs. Among paths, a whole URL is someone looking for an open proxy.
    if (
        "host" not in fields
        and "target" in fields
        and 2 * matches(fields["target"], _WHOLE_URL).sum() > count
    ):
        parts = pc.extract_regex(fields["target"], _WHOLE_URL)
        fields["host"] = pc.struct_field(parts, "host").fill_null("")
        fields["target"] = pc.coalesce(pc.struct_field(parts, "target"), fields["target"])
    usual = dict.fromkeys((*TEXTS, "size", "type", "purpose"), "") | {"method": "GET", "status": "200"}
    return {name: pa.repeat(value, count) for name, value in usual.items()} | fields


def _seconds(times: pa.Array, time_format: str | None) -> Floats:
    coded = pc.dictionary_encode(pc.ascii_trim(times, '[]" '))
    patterns = "%d/%b/%Y:%H:%M:%S %z", "%d/%b/%Y:%H:%M:%S"
    stamps = [
        pc.strptime(coded.dictionary, each, "s", error_is_null=True).cast(pa.int64()) for each in patterns
    ]
    seconds = np.array(pc.coalesce(*stamps), np.float64)
    if (rest := np.isnan(seconds) & matches(coded.dictionary, r"\d")).any():
        others = pa.chunked_array([coded.dictionary.filter(rest)])
        seconds[rest] = to_seconds(others, TableOptions(time_format=time_format))
    return np.asarray(seconds[coded.indices])
