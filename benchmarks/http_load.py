"""`graphrec serve` under load from wrk, on loopback: the median of three runs of two seconds, over six connections.

python benchmarks/http_load.py
"""

import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import measure
import sets
from neo4j_server import free_port

_SCRIPT = """
urls, sent = {{}}, 0
for line in io.lines("{urls}") do urls[#urls + 1] = line end
request = function() sent = sent + 1; return wrk.format("GET", urls[sent % #urls + 1]) end
done = function(all, latency)
  print(string.format("RESULT %f %d %d %d %d", all.requests / all.duration * 1e6, latency:percentile(50),
    latency:percentile(90), latency:percentile(99), all.errors.status + all.errors.timeout + all.errors.read))
end
"""


def load(folder, port, urls):
    (folder / "urls").write_text("\n".join(urls))
    (folder / "load.lua").write_text(_SCRIPT.format(urls=folder / "urls"))
    command = ["wrk", "-t1", "-c6", "-d2s", "-s", folder / "load.lua", f"http://127.0.0.1:{port}"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    rate, *micros, failed = map(float, re.search("RESULT (.*)", printed)[1].split())
    times = {f"{name}, ms": each / 1000 for name, each in zip(("p50", "p90", "p99"), micros, strict=True)}
    return {"Requests a second": int(rate)} | times | {"Failed": int(failed)}


def requests():
    """Each answer is worked out afresh: the server keeps none."""
    users = [f"/recommend?user={user}" for user in sets.movielens("ml-1m")[0]["user"].unique()]
    visits = [
        "/recommend?" + urlencode({"session": seen}, True) for seen, _ in sets.next_clicks("diginetica")
    ]
    yield "An empty route", ["/empty"]
    for name, urls in (("A user", users), ("A session", list(dict.fromkeys(visits)))):
        yield f"{name}, with reasons", urls
        yield f"{name}, `reasons=false`", [f"{url}&reasons=false" for url in urls]


@contextmanager
def serving(address, workers):
    """The port of a server."""
    command = [
        sys.executable,
        "-m",
        "contenders.ours",
        "serve",
        address,
        str(port := free_port()),
        str(workers),
    ]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.DEVNULL) as server:
        try:
            _wait(port, server)
            yield port
        finally:
            server.terminate()


def served(folder, address):
    for workers in (1, measure.THREADS):
        with serving(address, workers) as port:
            for name, urls in requests():
                runs = sorted(
                    (load(folder, port, urls) for _ in range(3)), key=lambda run: run["Requests a second"]
                )
                yield {"Workers": workers, "Request": name} | runs[1]


def _wait(port, server):
    while server.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(b"GET /health HTTP/1.0\r\nHost: localhost\r\n\r\n")
            if connection.recv(1):
                return
        time.sleep(0.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        with sets.films(*sets.movielens("ml-1m"), address=(address := Path(name, "graph"))) as g:
            g.load_events(sets.DATA / "diginetica/train.csv.gz")
            g.build()
        measure.show(served(Path(name), address))
