import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def missing(reason):
    """Skip on a developer's machine; fail in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that docs/development.md describes."""
    if not os.environ.get("GRAPHREC_DATA"):
        missing("GRAPHREC_DATA does not name a folder of public data sets")
    return Path(os.environ["GRAPHREC_DATA"])
