"""Runs `graphrec serve` as a process of its own, on loopback."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2

TOKEN = "a-token-for-the-tests"


@contextmanager
def serving(address, *arguments, **environment):
    command = [sys.executable, "-m", "graphrec", "serve", "--db", str(address), "--port", "0", *arguments]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            said = ""
            while not (found := re.search(r"Serving at (\S+)", said)):
                said += (line := process.stderr.readline())
                assert line, said
            headers = (
                {"Authorization": f"Bearer {TOKEN}"} if environment.get("GRAPHREC_TOKEN") == TOKEN else {}
            )
            with httpx2.Client(base_url=found[1], timeout=60, trust_env=False, headers=headers) as client:
                client.process = process
                yield client
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)
