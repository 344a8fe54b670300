import os
import shutil
from pathlib import Path

import neo4j
import pytest
from hypothesis import HealthCheck, settings
from neo4j_server import LTS, Neo4jServer, java

import graphrec
from graphrec.store.schema import LABELS, marked

OWN_CONSTRAINTS = {(f"graphrec_{label.lower()}", marked(label)) for label in LABELS}
KEEP_PLANS = {
    "dbms.cypher.min_replan_interval": "1h",
    "server.memory.query_cache.per_db_cache_num_entries": 5000,
}
"""Each test empties the database and fills it, after which Neo4j would plan every query again."""
SLOW_ON_NEO4J = ("test_publishing", "test_public_data", "test_loaders")
"""These go to whichever worker is free, which starts a second server. Otherwise it would stand idle at the end."""

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker gets the tests that share a server, so that Neo4j plans each query once. The rest go by file."""
    for item in items:
        is_neo4j = hasattr(item, "callspec") and item.callspec.params.get("address") == "neo4j"
        shares = (is_neo4j or "server" in item.fixturenames) and item.path.stem not in SLOW_ON_NEO4J
        item.add_marker(pytest.mark.xdist_group("server" if shares else item.path.stem))


def missing(reason):
    """Skip on a developer's machine; fail in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that docs/development.md describes."""
    if not os.environ.get("GRAPHREC_DATA"):
        missing("GRAPHREC_DATA does not name a folder of public data sets")
    return Path(os.environ["GRAPHREC_DATA"])


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """Keeps tests away from the developer's database and visitor key."""
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "GRAPHREC_DB",
            "GRAPHREC_TOKEN",
            *(each for each in os.environ if each.startswith("NEO4J_")),
        ):
            patch.delenv(name, raising=False)
        patch.setenv("GRAPHREC_KEY_FILE", str(tmp_path_factory.mktemp("key") / "visitor.key"))
        yield patch


@pytest.fixture(scope="session")
def server(tmp_path_factory, own_environment):
    """A real Neo4j of the tests' own."""
    if not java() or not shutil.which("mvn"):
        missing("The Neo4j tests need Java and Maven")
    version = os.environ.get("GRAPHREC_TEST_NEO4J", LTS)
    with Neo4jServer(tmp_path_factory.mktemp("neo4j"), version, extra=KEEP_PLANS) as running:
        own_environment.setenv("NEO4J_PASSWORD", running.password)
        yield running


def empty_neo4j(server):
    with (
        neo4j.GraphDatabase.driver(
            server.url, auth=("neo4j", server.password), telemetry_disabled=True
        ) as driver,
        driver.session() as session,
    ):
        for what in ("()-[x]->()", "(x)"):
            session.run(f"MATCH {what} CALL (x) {{ DELETE x }} IN TRANSACTIONS").consume()
        # Ours are slow to make, and stay. Any other would make the next test's graph give up a name.
        for show, drop in (("CONSTRAINTS", "CONSTRAINT"), ("INDEXES", "INDEX")):
            for name, labels in session.run(f"SHOW {show} YIELD name, labelsOrTypes").values():
                if labels and (name, labels[0]) not in OWN_CONSTRAINTS:
                    session.run(f"DROP {drop} `{name}`").consume()
    return server.url


@pytest.fixture
def neo4j_address(server):
    return empty_neo4j(server)


@pytest.fixture(params=["embedded", "neo4j"])
def address(request, tmp_path):
    """The address of an empty database, once of each kind."""
    if request.param == "embedded":
        return str(tmp_path / "test.graph")
    return request.getfixturevalue("neo4j_address")


@pytest.fixture
def g(address):
    with graphrec.open(address) as graph:
        yield graph


@pytest.fixture
def load(tmp_path):
    def load(g, lines, **options):
        (tmp_path / "access.log").write_text("".join(lines))
        return g.load_logs(tmp_path / "access.log", **options)

    return load


@pytest.fixture
def northwind(data, neo4j_address, monkeypatch):
    """The shop as its owner keeps it, in a database that has never seen graphrec."""
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "loaders")
    import northwind

    with graphrec.open(neo4j_address) as g:
        g.remove()
    auth = "neo4j", os.environ["NEO4J_PASSWORD"]
    with neo4j.GraphDatabase.driver(neo4j_address, auth=auth, telemetry_disabled=True) as driver:
        for text, given in northwind.shop(data / "northwind"):
            driver.execute_query(text, rows=given)
    return northwind
