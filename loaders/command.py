"""The options, the last step and the error handling that the loader scripts share."""

import argparse
import os
import sys
from collections.abc import Callable

import graphrec


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    default = os.environ.get("GRAPHREC_DB") or "graphrec.graph"
    parser.add_argument("--db", default=default, help="a file, or an address such as neo4j://host:7687")
    parser.add_argument("--model", default="default", help="the model to build")
    parser.add_argument("--no-build", action="store_true", help="only load")
    return parser


def finish(graph: graphrec.Graph, given: argparse.Namespace) -> None:
    if not given.no_build:
        print(graph.build(given.model))


def run(main: Callable[[argparse.Namespace], None], parser: argparse.ArgumentParser) -> int:
    """The exit status."""
    try:
        main(parser.parse_args())
    except (graphrec.GraphrecError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Run this again to finish.", file=sys.stderr)
        return 130
    return 0
