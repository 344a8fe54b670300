"""A minute of 1,000 generated events a second on loopback, beside reads and rebuilds, on a generated shop.

python benchmarks/live.py [batches] [singly]     # in GRAPHREC_DB, which must be empty, or else in a new file
"""

import os
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import measure
import numpy as np

import graphrec
from graphrec import sample

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from serving import TOKEN, eventually, serving

RATE, READS, CUSTOMERS = 1000, 20, 2000
SKUS = sample.products()["sku"].tolist()


def paced(request, rate, seconds, seed):
    """The status and the time of each request, sent at this rate or, if that cannot be kept up, without a pause."""
    chance, began, done = random.Random(seed), time.monotonic(), []
    while (due := began + len(done) / rate) < began + seconds > time.monotonic():
        time.sleep(max(0, due - time.monotonic()))
        sent = time.monotonic()
        done.append((request(chance).status_code, time.monotonic() - sent))
    return done


def live(batch, connections, seconds):
    def event(chance):
        user, kind = chance.randrange(CUSTOMERS), chance.choice(["view"] * 8 + ["cart", "purchase"])
        return {
            "user": f"c{user}",
            "session": f"s{user}",
            "item": chance.choice(SKUS),
            "event": kind,
            "time": time.time(),
        }

    with tempfile.TemporaryDirectory() as home:
        with graphrec.open(address := os.environ.get("GRAPHREC_DB", f"{home}/shop.graph")) as g:
            g.load_events(sample.orders(CUSTOMERS))
            g.load_items(sample.products())
            g.build()
            before = sum(g.info()["events"].values())
        options = "--accept-events", "--rebuild-every", "10s", "--journal", f"{home}/journal"
        with (
            serving(address, *options, GRAPHREC_TOKEN=TOKEN) as http,
            ThreadPoolExecutor(connections) as pool,
        ):

            def send(chance):
                return http.post("/events", json=[event(chance) for _ in range(batch)])

            senders = pool.map(partial(paced, send, RATE / batch / connections, seconds), range(connections))
            reads = paced(
                lambda chance: http.get(f"/recommend?user=c{chance.randrange(CUSTOMERS)}"), READS, seconds, 0
            )
            writes = [each for own in senders for each in own]
            builds = http.get("/health").json()["models"]["items"]["build"] - 1
            eventually(lambda: not http.get("/status").json()["live"]["waiting"])
        with graphrec.open(address, timeout=300) as g:
            stored = sum(g.info()["events"].values()) - before
            g.remove()
    row = {
        "batch": batch,
        "events a second": len(writes) * batch / seconds,
        "lost": len(writes) * batch - stored,
    }
    row |= {
        "failed": sum(status != 200 for status, _ in writes + reads),
        "rebuilds served": builds,
        "reads": len(reads),
    }
    for name, done in (("write", writes), ("read", reads)):
        row |= {f"{name} p{k}, ms": 1000 * np.percentile([took for _, took in done], k) for k in (50, 99)}
    yield row


if __name__ == "__main__":
    measure.main({"batches": partial(live, 100, 4, 60), "singly": partial(live, 1, 32, 8)})
