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
        (f'{ANN} - - [{STAMP}]  "GET /a HTTP/1.1" 200 5 - "{BROWSER}" 17 "web" 2ms', None),
        (f'{ANN} -  [{STAMP}] "GET /a HTTP/1.1" 200 5 "" "{BROWSER}"', None),
        (f'{ANN} [{STAMP}] "GET /a HTTP/1.1" 404 200', '%h %t "%r" %s %>s'),
        (f'{ANN} [{STAMP}] "GET /a HTTP/1.1"', r'log_format a "$remote_addr [$time_local] " "\"$request\"";'),
        (
            f'{{"a":"{ANN}","b":"{STAMP}","c":"/a"}}',
            """log_format a escape=json '{"a":"$remote_addr",' '"b":"$time_local","c":"$request_uri"}';""",
        ),
        (f'#Fields: date-local time-local c-ip cs-uri-stem\n"2025-06-16" "12:00:00" "{ANN}" "/a"', None),
        (json.dumps({"uri": "/index.php", "request_uri": "/a", "remote_addr": ANN, "msec": NOON}), None),
        (
            json.dumps({"ts": NOON, "msg": "started"})
            + "\n{}\n".format(json.dumps({"ts": NOON, "msg": "tls"}))
            + json.dumps({"ts": NOON, "request": {"remote_ip": "10.0.0.2", "client_ip": ANN, "uri": "/a"}}),
            None,
        ),
        (
            f"h2 2025-06-16T12:00:00.000000Z app/lb/50dc {ANN}:2817 10.0.0.1:80 0.000 0.001 0.000 200 200 34 366 "
            f'"GET https://www.example.com:443/a HTTP/2.0" "{BROWSER}" - - arn:aws "Root=1"',
            None,
        ),
        (
            f"Jun 16 12:00:00 lb haproxy[1]: {ANN}:3331 [16/Jun/2025:12:00:00.655] in web/one 1/0/3/6/10 200 2750 - - ---- "
            f'1/1/1/1/0 0/0 {{example.com|{BROWSER}}} {{}} "GET /a HTTP/1.1"',
            None,
        ),
        (
            f'[2025-06-16T12:00:00.000Z] "GET /a HTTP/2" 200 - 0 154 22 20 "{ANN}" "{BROWSER}" "cc21" "example.com" "10.0.2.1:80"',
            None,
        ),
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
        read((line(ANN, 0, "/", agent=f"Mozilla/5.{k}") for k in range(5)), proxy=True)


@pytest.mark.parametrize(
    ("tail", "proxy", "client"),
    [
        ('"198.51.100.7, 203.0.113.5"', True, "203.0.113.5"),
        ('"forged, 203.0.113.5, 10.0.0.7"', True, "203.0.113.5"),
        ('"198.51.100.7, 203.0.113.5, 203.0.113.99"', 2, "203.0.113.5"),
        ('0.1 xff="203.0.113.5:4711"', True, "203.0.113.5"),
        ("420 0.003 [web-80] [] 10.244.1.7:8080 612 0.003 200 4f2a", True, ANN),
        ('"172.19.0.8:80"', True, ANN),
    ],
)
def test_forwarded_addresses_are_trusted_from_the_right(read, tail, proxy, client):
    assert views(read(f"{line(ANN, 0, '/')[:-1]} {tail}\n", proxy=proxy)) == [(client, "/", 0)]


@pytest.mark.parametrize(
    "form",
    [
        "Jun 16 12:00:00 web1 nginx: {}",
        "<190>Jun  6 12:00:00 web1 nginx[12]: {}",
        "2025-06-16T12:00:00.123+00:00 web1 apache2[7]: {}",
        "<190>1 2025-06-16T12:00:00Z web1 nginx 12 - - {}",
        "nginx[12]: {}",
        "web-1  | {}",
        "\x1b[36mweb.1 | \x1b[0m{}",
        "2025-06-16T12:00:00.123456789Z {}",
        "2025-06-16T12:00:00.123456789Z stdout F {}",
        "[pod/web-1/nginx] {}",
        "docker",
    ],
)
@pytest.mark.parametrize("format", [None, "combined"])
def test_a_relays_prefix_changes_nothing(read, form, format):
    lines = [line(f"192.0.2.{k}", k, f"/{k}") for k in range(3)]
    wrapped = (
        json.dumps({"log": each, "stream": "stdout", "time": "2025-06-17T00:00:00Z"}) for each in lines
    )
    relayed = wrapped if form == "docker" else (form.format(each[:-1]) for each in lines)
    log, plain = read((f"{each}\n" for each in relayed), format=format), read(lines)
    assert log.views.equals(plain.views)
    assert log.rules == plain.rules


@pytest.mark.parametrize(
    ("fields", "logged", "page"),
    [
        ("x-edge-location", "/priv%25C3%25A9/x", "/priv%C3%A9/x"),
        ("s-port", "/a+b", "/a%20b"),
        ("x", "/c++", "/c++"),
    ],
)
def test_a_w3c_url_is_decoded_as_its_server_says(read, fields, logged, page):
    assert pages(
        read(f"#Fields: date time {fields} c-ip cs-uri-stem\n2025-06-16 12:00:00 1 {ANN} {logged}")
    ) == [page]


def test_programs_and_prefetches_are_not_people(read):
    agents = [
        "meta-externalagent/1.1",
        "WordPress/6.5",
        "node",
        "-",
        "Statping-ng",
        "Own/1",
        "Mozilla/5.0 (compatible; Yeti/1.1)",
    ]
    assert len(read([line(ANN, 0, "/"), *(line(ANN, 0, "/", agent=each) for each in agents)]).views) == 1
    assert len(read(line(ANN, 0, "/", agent="-")).views) == 1
    format = '$remote_addr [$time_local] "$request" $status "$http_sec_purpose" "$sent_http_content_type"'
    requests = [("/a", "-", "text/html"), ("/b", "prefetch;prerender", "text/html"), ("/c?_rsc=1", "-", "-")]
    requests += [("/d", "-", "application/json"), ("/e.js", "-", "text/html; charset=utf-8")]
    lines = (
        f'{ANN} [{STAMP}] "GET {url} HTTP/2" 200 "{purpose}" "{type}"\n' for url, purpose, type in requests
    )
    assert pages(read(lines, format=format)) == ["/a", "/e.js"]


def test_virtual_hosts_never_merge(read):
    lines = [f"{host}:80 {line(ANN, 0, '/a')}" for host in ("one.example", "www.one.example", "two.example")]
    assert pages(read(lines)) == ["/a", "/a", "//two.example/a"]
    assert pages(read(lines, rules=UrlRules("two.example"))) == ["//one.example/a", "//one.example/a", "/a"]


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
    assert log.failures["url"].tolist() == ["/b"]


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
        (line(ANN, 0, "/"), {"format": "nginx"}, "is vhost, common"),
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
