"""Access logs as servers really write them."""

import gzip
import json

import pytest
from graphs import BROWSER, NOON, line
from hypothesis import given, settings
from hypothesis import strategies as st

from graphrec import InputError, limits
from graphrec.data.urls import UrlRules
from graphrec.readers.log_options import LogOptions
from graphrec.readers.logs import read_logs

ANN, STAMP = "192.0.2.1", "16/Jun/2025:12:00:00 +0000"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")

    def read(*files, rules=None, **options):
        for k, lines in enumerate(files):
            (folder / f"{k}.log").write_bytes(lines if isinstance(lines, bytes) else "".join(lines).encode())
        return read_logs(
            [folder / f"{k}.log" for k in range(len(files))], rules or UrlRules(), LogOptions(**options)
        )

    return read


def views(log):
    rows = log.views[["visitor", "page", "time"]].itertuples(index=False)
    return [(visitor.partition(" ")[0], page, time - NOON) for visitor, page, time in rows]


def pages(log):
    return log.views["page"].tolist()


@pytest.mark.parametrize(
    ("text", "format"),
    [
        (f'{ANN} - - [{STAMP}] "GET /a HTTP/1.0" 200 5', None),
        (f'{ANN} - - [{STAMP}] "GET /a" 304 -', "common"),
        (f'{ANN} - - [{STAMP}] "GET /a HTTP/2.0" 200 5 "-" "{BROWSER}" "-" rt=0.1', None),
        (f'example.com:443 {ANN} - - [{STAMP}] "GET /a HTTP/1.1" 200 5 "-" "{BROWSER}"', None),
        (f'{ANN} - "" [{STAMP}] "GET /a HTTP/1.1" 200 5 "-" "a \\"quoted\\" Mozilla"', None),
        (f'{ANN} - ann lee [{STAMP}] "GET /a HTTP/1.1" 200 5', None),
        (f'{ANN}:51234 - - [16/Jun/2025:17:30:00 +0530] "GET /a HTTP/1.1" 200 5', None),
        (
            "#Software: IIS\n#Fields: date time cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status\n"
            f"2025-06-16 12:00:00 GET /a - {ANN} Mozilla/5.0+(Windows) 200",
            None,
        ),
        (
            json.dumps(
                {
                    "remote_addr": ANN,
                    "time_iso8601": "2025-06-16T14:00:00+02:00",
                    "request": "GET /a HTTP/1.1",
                    "status": "200",
                }
            ),
            None,
        ),
        (
            json.dumps(
                {
                    "ts": NOON,
                    "request": {"remote_ip": ANN, "uri": "/a", "headers": {"User-Agent": [BROWSER]}},
                    "status": 200,
                }
            ),
            "json",
        ),
        (f'{NOON}.000|{ANN}|"GET /a HTTP/1.1"|200', '$msec|$remote_addr|"$request"|$status'),
        (
            f'{ANN} [{STAMP}] 200 "GET /a HTTP/1.1"',
            "log_format short '$remote_addr [$time_local] '\n '$status \"$request\"';",
        ),
        (f'[{STAMP}] {ANN} "GET /a HTTP/1.1" 200 87', r'LogFormat "%t %a \"%r\" %>s %D" short'),
        (f"2025-06-16 12:00:00 {ANN} GET /a?x=1", "%{%F}t %{%T}t %h %m %U%q"),
        (
            f"O:{ANN} || T:2025/06/16-12:00:00 || U:/a || R:-",
            "O:%h || T:%{%Y/%m/%d-%H:%M:%S}t || U:%U || R:%{Referer}i",
        ),
    ],
)
def test_every_format_gives_the_same_view(read, text, format):
    assert views(read(text, format=format)) == [(ANN, "/a", 0)]


def test_a_w3c_log_may_change_its_fields(read):
    text = f"#Fields: date time c-ip cs-uri-stem\n2025-06-16 12:00:00 {ANN} /a\n"
    text += f"#Fields: cs-uri-stem c-ip date time\n/b {ANN} 2025-06-16 12:00:07\n"
    assert views(read(text)) == [(ANN, "/a", 0), (ANN, "/b", 7)]


@pytest.mark.parametrize(
    ("client", "address"),
    [
        ("2001:DB8::1", "2001:db8::1"),
        ("[2001:db8::1]:443", "2001:db8::1"),
        (f"::ffff:{ANN}", ANN),
        ("Host.example", "host.example"),
        (f"{ANN}, 10.0.0.1", ANN),
    ],
)
def test_clients_of_any_kind(read, client, address):
    assert views(read(line(client, 0, "/"))) == [(address, "/", 0)]


def test_a_proxy_is_seen_through_or_named(read):
    forwarded = [ANN, "192.0.2.2, 10.0.0.7", "-", "2001:db8::1", "192.0.2.3"]
    lines = [
        line("10.0.0.1", 0, "/", agent=f"Mozilla/5.{k}")[:-1] + f' "{each}"\n'
        for k, each in enumerate(forwarded)
    ]
    clients = [client for client, _, _ in views(read(lines, proxy=True))]
    assert clients == [ANN, "192.0.2.2", "10.0.0.1", "2001:db8::1", "192.0.2.3"]
    with pytest.raises(InputError, match="--proxy"):
        read(lines)
    assert len(read(lines, proxy=False).views) == 5
    with pytest.raises(InputError, match="no line has an X-Forwarded-For"):
        read(line(ANN, 0, "/"), proxy=True)


def test_virtual_hosts_never_merge(read):
    lines = [f"{host}:80 {line(ANN, 0, '/a')}" for host in ("one.example", "www.one.example", "two.example")]
    assert pages(read(lines)) == ["//one.example/a", "//one.example/a", "//two.example/a"]
    assert pages(read(lines, rules=UrlRules("one.example"))) == ["/a", "/a", "//two.example/a"]


def test_a_site_of_query_keys_is_named_and_can_be_kept(read):
    lines = [line(ANN, k, f"/?p={k}&utm_source=x") for k in range(4)]
    with pytest.raises(InputError, match="--keep-query p"):
        read(lines)
    assert pages(read(lines, rules=UrlRules(keep_query=("p",)))) == [f"/?p={k}" for k in range(4)]
    assert pages(read(lines, drop_query=True)) == ["/"] * 4
    assert pages(read(line(ANN, k, f"/a?utm_source={k}") for k in range(4))) == ["/a"] * 4


def test_spellings_of_a_url_are_one_page(read):
    urls = ["/a", "/a/", "/a/index.html", "/a?utm_source=x", "/%61", "http://site/a#top", "//a"]
    assert set(pages(read(line(ANN, 0, url) for url in urls))) == {"/a"}
    accented = "".join(line(ANN, 0, url) for url in ("/é", "/%c3%a9", r"/\xc3\xa9"))
    assert set(pages(read(accented))) == {"/%C3%A9"}


def test_times_across_a_change_of_daylight_saving(read):
    stamps = ["26/Oct/2025:02:59:00 +0200", "26/Oct/2025:02:01:00 +0100"]
    times = read(line(ANN, 0, "/").replace(STAMP, stamp) for stamp in stamps).views["time"]
    assert times[1] - times[0] == 120


def test_what_is_not_a_page_view_is_counted_by_reason(read):
    lines = [
        line(ANN, 0, url)
        for url in ("/a", "/health/", "/v1.2", "/x.PNG", "/s.css?v=1", "/a.js", "/feed/", "/healthz")
    ]
    lines += [line(ANN, 0, "/b", status) for status in (304, 301, 500, 404, 206)]
    lines += [line(ANN, 0, "/a").replace("GET", method) for method in ("HEAD", "POST")]
    lines += [
        line(ANN, 0, "/a", agent=agent)
        for agent in ("Googlebot/2.1", "curl/8.0", "kube-probe/1.30", "Mozilla/5.0 (CUBOT X30)")
    ]
    lines += [f'{ANN} - - [{STAMP}] "-" 408 - "-" "-"\n', line(ANN, 0, "/cut")[:-30] + "\n"]
    log = read("".join(lines).encode() + b"\x16\x03\x01\xff\xfe\n")
    assert pages(log) == ["/a", "/health", "/v1.2", "/b", "/a"]
    assert log.tally.skipped == {
        "asset": 3, "feed": 1, "health check": 2, "redirect": 1, "error": 2, "partial or empty": 1, "not a GET": 2,
        "crawler": 2, "malformed request": 1, "malformed line": 2,
    }  # fmt: skip
    assert log.missing["page"].tolist() == ["/b"]


def test_a_last_line_that_is_still_being_written_is_not_a_view(read):
    lines = [line(ANN, k, "/a") for k in range(3)]
    for length in range(1, len(lines[0]) - 1):
        assert len(read([*lines, lines[0][:length]]).views) == 3, lines[0][:length]


def test_overlapping_files_count_a_view_once_and_keep_real_twins(read):
    lines = [line(ANN, second, url) for second, url in ((0, "/a"), (5, "/b"), (5, "/b"), (9, "/c"))]
    assert pages(read(lines[1:], lines[:3])) == ["/a", "/b", "/b", "/c"]


def test_files_as_they_are_saved(read, tmp_path):
    text = line(ANN, 0, "/a") + "\n" + line(ANN, 1, "/b")
    (tmp_path / "access.log.2.gz").write_bytes(gzip.compress(text.encode()))
    logs = [
        read_logs([tmp_path / "access.log.2.gz"], UrlRules(), LogOptions()),
        read(text.replace("\n", "\r\n").encode("utf-8-sig")),
        read(bytes(3 << 20) + text.encode()),
        read(text.encode("utf-16"), encoding="utf-16"),
        read(text, ""),
    ]
    assert [pages(log) for log in logs] == [["/a", "/b"]] * 5


def test_the_sites_own_host_is_found_from_referrers(read):
    referrers = [
        "https://search.example/",
        "https://www.site.example/a?x=1",
        "https://other.example/thread/1",
    ]
    log = read(
        line(ANN, 0, url, referrer=each) for url, each in zip(("/a", "/b", "/c"), referrers, strict=True)
    )
    assert (log.rules.host, log.views["referrer"].dropna().tolist()) == ("site.example", ["/a"])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("user,item\n1,2\n", {}, r"(?s)'user,item'.*--log-format"),
        ("junk\n" * 3 + line(ANN, 0, "/"), {}, "3 of 4 lines"),
        ("x" * (2 * limits.LINE_BYTES), {}, "longer than the limit"),
        (line(ANN, 0, "/"), {"format": "%h %t"}, "no field for the URL"),
        (line(ANN, 0, "/"), {"format": "nginx"}, "is common, combined"),
    ],
    ids=range(5),
)
def test_refusals_name_their_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


PIECES = st.one_of(
    st.binary(max_size=12),
    st.sampled_from(
        [
            each.encode()
            for each in (
                line(ANN, 0, "/a"),
                *line(ANN, 0, "/a?b=c").split(),
                " ",
                "\n",
                '{"time": ',
                '{"url": "/", "ip": "a", "time": 1e400}',
                "#Fields: time c-ip cs-uri\n",
            )
        ]
    ),
)


@settings(max_examples=200)
@given(st.lists(PIECES, max_size=12), st.none() | st.text('%hrt{}$" ', max_size=5).map("%h %t %U{}".format))
def test_any_bytes_give_views_or_a_clear_error(read, pieces, format):
    try:
        log = read(b"".join(pieces), format=format)
    except InputError:
        return
    assert log.tally.read == len(log.views) + sum(log.tally.skipped.values())


@settings(max_examples=100)
@given(st.text(), st.text(), st.text())
def test_any_text_in_a_field_gives_a_view_or_is_counted(read, url, referrer, agent):
    lines = [line(ANN, 0, "/")] * 99 + [line(ANN, 0, "/" + url, referrer="http://" + referrer, agent=agent)]
    log = read(lines)
    assert log.tally.read == len(log.views) + sum(log.tally.skipped.values())
