"""What other programs and bad luck do to a Neo4j graph."""

import os
from contextlib import contextmanager
from itertools import count

import neo4j
import pytest


def run(address, *queries):
    """Run queries without graphrec. Answers with the rows of the last."""
    auth = "neo4j", os.environ["NEO4J_PASSWORD"]
    with (
        neo4j.GraphDatabase.driver(address, auth=auth, telemetry_disabled=True) as driver,
        driver.session() as session,
    ):
        return [list(map(tuple, session.run(query).values())) for query in queries][-1]


@contextmanager
def after_each_write(g, then):
    """Call `then` with the number of writes so far."""
    connection, numbers = g._store.connection, count(1)
    write = connection.write
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "write", lambda statements: (write(statements), then(next(numbers))))
        yield


def interrupted(g, writes, work):
    """Whether the work was stopped, which it is once it has made this many writes."""

    def stop(done):
        if done == writes:
            raise KeyboardInterrupt

    try:
        with after_each_write(g, stop):
            work()
    except KeyboardInterrupt:
        return True
    return False
