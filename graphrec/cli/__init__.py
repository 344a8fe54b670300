"""The shell: the verbs of the Python API, with results on stdout and everything else on stderr."""

import io
import logging
import os
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from graphrec.cli import asking, console, hosting, loading, managing, measuring, ruling
from graphrec.cli.options import Command
from graphrec.cli.output import printable
from graphrec.errors import GraphrecError

app = typer.Typer(
    help="A recommender that lives in a graph database and can say why. Try: graphrec demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    loading.load,
    loading.drop_query,
    loading.build,
    asking.recommend,
    asking.similar,
    asking.trending,
    asking.audience,
    asking.export_pages,
    asking.predict,
    ruling.rules,
    hosting.publish,
    hosting.unpublish,
    hosting.sync,
    hosting.remove,
    measuring.evaluate,
    measuring.tune,
    console.cypher,
    managing.info,
    managing.forget,
    managing.export,
    managing.backup,
    managing.restore,
    managing.serve,
    managing.demo,
):
    app.command(cls=Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"graphrec {version('graphrec')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What is piped onward is data, and must not lose characters to the locale.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    notices = logging.getLogger("graphrec")
    notices.addHandler(logging.StreamHandler())
    notices.setLevel(logging.INFO)
    logging.getLogger("neo4j").addHandler(logging.NullHandler())
    try:
        app(prog_name="graphrec")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (GraphrecError, OSError) as error:
        sys.exit(f"Error: {printable(str(error))}")
