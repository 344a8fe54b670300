"""Runs one contender in a process, and an environment, of its own. Standard library only."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

PEERS = Path(os.environ.get("GRAPHREC_PEERS", "~/.cache/graphrec-peers")).expanduser()
THREADS = len(os.sched_getaffinity(0))


def python_of(group):
    return sys.executable if group == "ours" else str(PEERS / group / "bin/python")


def run(group, work, *arguments):
    """What the function `work` of `contenders/<group>.py` answers, with its process's `peak_mb`."""
    command = [python_of(group), "-W", "ignore", "-m", f"contenders.{group}", work, *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def serve(functions):
    """The other end of `run`."""
    answer = functions[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(answer | {"peak_mb": peak_mb()}))


def peak_mb():
    # Unlike ru_maxrss, this does not start from the parent's size.
    status = dict(
        line.split(":") for line in Path("/proc/self/status").read_text().splitlines() if "Vm" in line
    )
    return int(status["VmHWM"].split()[0]) // 1024


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median(work, runs=5, warm=True):
    if warm:
        work()
    return {"seconds": statistics.median(seconds(work) for _ in range(runs))}


def latencies(work, questions, warming=300):
    """The median and 90th percentile of one call for each question, but for the first few, which warm up."""
    times = sorted([seconds(lambda question=question: work(question)) for question in questions][warming:])
    return {"seconds": times[len(times) // 2], "p90": times[len(times) * 9 // 10]}


def middle_pair(rounds):
    """Of rounds in which two contenders took turns, the one with the median ratio of their times."""
    return sorted(rounds, key=lambda pair: pair[0]["seconds"] / pair[1]["seconds"])[len(rounds) // 2]


def show(rows):
    """Print rows as a Markdown table, each as soon as it is known."""
    columns = None
    for row in rows:
        if list(row) != columns:
            columns = list(row)
            print("\n| " + " | ".join(columns) + " |\n|" + "---|" * len(columns))
        cells = (f"{value:.4g}" if isinstance(value, float) else str(value) for value in row.values())
        print("| " + " | ".join(cells) + " |", flush=True)


def main(parts):
    """Run the parts named on the command line, or all of them."""
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"No part is called {unknown.pop()}. They are: {', '.join(parts)}")
    show(row for name in sys.argv[1:] or parts for row in parts[name]())
