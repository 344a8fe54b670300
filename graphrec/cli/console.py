"""`cypher`: one query, or a console."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

import graphrec
from graphrec.cli.options import DEFAULT_DB, As, Db, Format, Timeout, assignments, text, value_of
from graphrec.cli.output import printable, show
from graphrec.errors import GraphrecError, InputError
from graphrec.store.connection import query, query_names

_HELP = """End a query with a semicolon. Or type:
  :param NAME=VALUE   set $NAME; with nothing after it, list the parameters
  :list               list the ready queries
  :show NAME          print a ready query
  :run NAME           run it; NAME; does the same
  :quit"""
_QUOTED_OR_END = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|`[^`]*`?|'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|;""", re.S
)
_IDS = ("user", "item", "page", "category", "session")
"""Parameters of the ready queries that hold an id, which is text even where it looks like a number."""


def cypher(
    statement: Annotated[
        str | None,
        Argument(metavar="[QUERY]", help="Cypher, or a ready query's name. Without it, a console."),
    ] = None,
    param: Annotated[
        list[str] | None, text("--param", "-p", help="Sets $NAME.", metavar="NAME=VALUE")
    ] = None,
    write: Annotated[bool, Option("--write", help="Let queries change the graph.")] = False,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Run Cypher, read-only unless asked. `graphrec cypher :list` names the ready queries."""
    with graphrec.open(db, read_only=not write, create=False, timeout=timeout) as graph:
        console = Console(graph, _parameters(param), write, form)
        if statement is None and sys.stdin.isatty():
            console.converse()
        else:
            for each in statements(sys.stdin.read() if statement is None else statement):
                if not console.run(each):
                    break


def _parameters(typed: list[str] | None) -> dict[str, Any]:
    parsed = {name: (value_of(value), value) for name, value in assignments(typed).items()}
    return {
        name: raw if name in _IDS and not isinstance(value, str | list) else value
        for name, (value, raw) in parsed.items()
    }


def statements(script: str) -> Iterator[str]:
    """The queries, which end at a semicolon, and the commands, which start with a colon and end with the line."""
    while script := script.lstrip():
        if script.startswith(":"):
            first, _, script = script.partition("\n")
        else:
            end = next(
                (found.start() for found in _QUOTED_OR_END.finditer(script) if found[0] == ";"), len(script)
            )
            first, script = script[:end], script[end + 1 :]
        if re.sub(r"//.*", "", first).strip():
            yield first.strip()


@dataclass
class Console:
    graph: graphrec.Graph
    parameters: dict[str, Any]
    write: bool
    form: Format

    def run(self, statement: str) -> bool:
        """Answers False when asked to quit."""
        match statement.removesuffix(";").split(maxsplit=1):
            case [":quit" | ":exit" | ":q" | "quit" | "exit"]:
                return False
            case [":help" | "help"]:
                print(_HELP)
            case [":param"]:
                show(("name", "value"), self.parameters.items(), self.form)
            case [":param", assignment]:
                self.parameters |= _parameters([re.sub(r"\s*=>?\s*", "=", assignment, count=1)])
            case [":list"]:
                about = [(name, query(name).partition("\n")[0].removeprefix("// ")) for name in query_names()]
                show(("name", "answers"), about, self.form)
            case [":show", name] if name in query_names():
                print(query(name))
            case [":run", name] if name in query_names():
                self.run(name)
            case [command, *_] if command.startswith(":"):
                raise InputError(f"{statement!r} is not a command, or names no ready query.\n{_HELP}")
            case _:
                show(*self.graph.cypher_rows(statement, self.parameters, write=self.write), self.form)
        return True

    def converse(self) -> None:
        from platformdirs import user_state_path
        from prompt_toolkit import PromptSession
        from prompt_toolkit.history import FileHistory

        path = user_state_path("graphrec", ensure_exists=True) / "cypher_history"
        path.touch(mode=0o600)
        session: PromptSession[str] = PromptSession(history=FileHistory(str(path)))
        print(f"{'Queries may write' if self.write else 'Read-only'}. {_HELP}", file=sys.stderr)
        while True:
            try:
                typed = session.prompt("cypher> ")
                while not _complete(typed):
                    typed += "\n" + session.prompt("   ...> ")
                if not all(map(self.run, statements(typed))):
                    return
            except GraphrecError as error:
                print(f"Error: {printable(str(error))}", file=sys.stderr)
            except KeyboardInterrupt:
                continue
            except EOFError:
                return


def _complete(typed: str) -> bool:
    bare = _QUOTED_OR_END.sub(lambda found: {";": ";", "/": ""}.get(found[0][0], "?"), typed).strip()
    return bare in ("", "help", "quit", "exit") or bare.startswith(":") or bare.endswith(";")
