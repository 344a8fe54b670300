"""Run Neo4j Community from its Maven jars, without Docker, for tests and benchmarks.

    python scripts/neo4j_server.py [--version 2026.08.1] [--port 7687] [--set db.memory.transaction.max=64m]

It needs Java and Maven. The jars are GPL: they stay in a cache outside the repository and run as a process
of their own. The server listens on loopback, with its usage reports and discovery turned off.
"""

import argparse
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

LTS = "5.26.30"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "graphrec-neo4j"
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>local</groupId><artifactId>neo4j-jars</artifactId><version>1</version>
<dependencies><dependency>
<groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{version}</version>
</dependency></dependencies></project>"""


def java():
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=Path(home, "bin") if home else None)


def jars(version):
    """The folder of the server's jars, fetched on first use."""
    folder = CACHE / version / "lib"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            Path(scratch, "pom.xml").write_text(POM.format(version=version))
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
            subprocess.run(["mvn", "-q", "-B", *goal], cwd=scratch, check=True)
            if not folder.exists():
                Path(scratch, "lib").rename(folder)
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Neo4jServer:
    """A server with its data under `home`. It can be stopped and started again. `extra` adds to its settings."""

    def __init__(self, home, version=LTS, port=None, heap="2g", password=None, extra=()):
        self.home, self.port, self.process = Path(home), port or free_port(), None
        self.url, self.password = f"neo4j://127.0.0.1:{self.port}", password or secrets.token_urlsafe(12)
        settings = {
            "server.default_listen_address": "127.0.0.1",
            "server.default_advertised_address": "127.0.0.1",
            "server.bolt.enabled": "true",
            "server.bolt.listen_address": f"127.0.0.1:{self.port}",
            "server.bolt.advertised_address": f"127.0.0.1:{self.port}",
            "server.http.enabled": "false",
            "server.memory.pagecache.size": heap,
            "dbms.security.auth_enabled": "true",
            "dbms.usage_report.enabled": "false",
            "db.tx_log.preallocate": "false",
        }
        opened = ["java.nio", "java.io", "sun.nio.ch", "java.util.concurrent"]
        self.java = [java(), f"-Xmx{heap}", "-XX:+UseParallelGC", "-cp", f"{jars(version)}/*"]
        self.java += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in opened]
        self.main = "org.neo4j.server.CommunityEntryPoint"
        if not version.startswith("5."):
            if version < "2026.05":
                raise ValueError("Choose 5.26, or 2026.05 or later: this script knows only their settings.")
            settings["dbms.fleet_manager.enabled"] = settings["server.fleet_discovery.enabled"] = "false"
            settings["db.query.default_language"] = "CYPHER_25"
            self.java.append("--enable-native-access=ALL-UNNAMED")
            self.main = "org.neo4j.server.Neo4jCommunity"
        settings.update(extra)
        (self.home / "conf").mkdir(parents=True, exist_ok=True)
        (self.home / "conf/neo4j.conf").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        admin = [*self.java, "org.neo4j.cli.AdminTool", "dbms", "set-initial-password", "--", self.password]
        subprocess.run(admin, env=os.environ | {"NEO4J_HOME": str(home)}, check=True, capture_output=True)

    def start(self):
        folders = [f"--home-dir={self.home}", f"--config-dir={self.home}/conf", "--console-mode"]
        log = self.home / "console.log"
        with log.open("w") as output:
            self.process = subprocess.Popen([*self.java, self.main, *folders], stdout=output, stderr=output)
        deadline = time.monotonic() + 240
        while "Started." not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Neo4j did not start:\n{log.read_text()}")
            time.sleep(0.2)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--version", default=LTS)
    parser.add_argument("--port", type=int)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="Another setting.")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    password, extra = os.environ.get("NEO4J_PASSWORD"), [each.partition("=")[::2] for each in given.set]
    with (
        tempfile.TemporaryDirectory() as home,
        Neo4jServer(home, given.version, given.port, password=password, extra=extra) as server,
    ):
        print(f"export GRAPHREC_DB={server.url} NEO4J_USERNAME=neo4j", flush=True)
        if "NEO4J_PASSWORD" not in os.environ:
            print(f"export NEO4J_PASSWORD={server.password}", flush=True)
        print("# Ctrl-C stops the server and deletes its data.", flush=True)
        with suppress(KeyboardInterrupt):
            server.process.wait()
