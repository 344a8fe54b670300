"""The cost of one night's generated log, early and late in a site's life. Half of the visitors come every night.

python benchmarks/nightly.py [python] [shell]
"""

import os
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import measure

import graphrec

NIGHTS, VISITORS, VIEWS, PAGES = 100, 400, 5, 300


def log(night):
    chance = random.Random(night)
    for visitor in range(VISITORS):
        client = f"2001:db8:{visitor:x}:{night * (visitor % 2):x}::1"
        start = 1.7e9 + night * 86_400 + chance.uniform(0, 86_000)
        for view in range(VIEWS):
            stamp = datetime.fromtimestamp(start + 60 * view, UTC).strftime("%d/%b/%Y:%H:%M:%S +0000")
            url = f"/posts/{int(PAGES * chance.random() ** 2)}/"
            yield f'{client} - - [{stamp}] "GET {url} HTTP/2" 200 900 "-" "Mozilla/5.0 Firefox/140.0"\n'


def nights(through):
    with tempfile.TemporaryDirectory() as home:
        os.environ["GRAPHREC_KEY_FILE"], file = f"{home}/key", Path(home, "access.log")
        address, times = os.environ.get("GRAPHREC_DB", f"{home}/site.graph"), {}
        command = [sys.executable, "-m", "graphrec", "load", "logs", file, "--db", address]
        g = graphrec.open(address)
        for night in range(1, NIGHTS + 3):
            file.write_text("".join(log(night)))
            if through == "shell" and not 4 < night < NIGHTS:
                g.close()
                times[night] = measure.seconds(
                    partial(subprocess.run, command, check=True, capture_output=True)
                )
                g = graphrec.open(address)
            else:
                times[night] = measure.seconds(partial(g.load_logs, file))
        g.close()
    early, late = (sorted(times[first + k] for k in range(3))[1] for first in (2, NIGHTS))
    yield {"through": through, "second night": early, "hundredth": late, "ratio": late / early}


if __name__ == "__main__":
    measure.main({through: partial(nights, through) for through in ("python", "shell")})
