"""`cypher`: one query, or a console."""

import re
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

import graphrec
from graphrec.cli import schema
from graphrec.cli.options import DEFAULT_DB, As, Db, Format, Timeout, assignments, text, value_of
from graphrec.cli.output import printable, show
from graphrec.cli.syntax import statements, unquoted, words
from graphrec.cli.why import caption, show_why, why
from graphrec.errors import GraphrecError, InputError
from graphrec.store import ready
from graphrec.store.connection import query_names
lazy from graphrec.cli.prompt import Completions, editor

COMMANDS = {
    ":schema": ("", "list labels, edge types and their properties"),
    ":why": ("USER ITEM", "explain an item or a page; quote ids with spaces"),
    ":list": ("", "list the ready queries"),
    ":show": ("NAME", "print a ready query"),
    ":run": ("NAME [PARAM=VALUE]...", "run it; the same works without :run"),
    ":param": ("[NAME=VALUE]", "set $NAME, or list the parameters"),
    ":help": ("", "print this"),
    ":quit": ("", "leave; so does Ctrl-D"),
}
_HELP = "\n".join(
    [
        "End a query with a semicolon. Tab completes names. Ctrl-C clears the line.",
        *(f"  {f'{command} {arguments}':<28}{does}" for command, (arguments, does) in COMMANDS.items()),
    ]
)
_IDS = ("user", "item", "page", "category", "session")
"""In any query, these parameters are ids, which are text even where they look like numbers."""
_SCREEN_ROWS = 200
"""More rows than this would push the query out of a terminal's reach."""
_SHORT_LIST = 8
"""A property with more numbers than this is a learned vector, which no one reads."""


def cypher(
    statement: Annotated[
        str | None,
        Argument(
            metavar="[QUERY]",
            help="Cypher, a ready query's name, or a command such as ':why USER ITEM'. Without it, a console.",
        ),
    ] = None,
    param: Annotated[
        list[str] | None, text("--param", "-p", help="Sets $NAME.", metavar="NAME=VALUE")
    ] = None,
    write: Annotated[bool, Option("--write", help="Let queries change the graph.")] = False,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Run Cypher, read-only unless asked. `graphrec cypher :help` lists the commands."""
    with graphrec.open(db, read_only=not write, create=False, timeout=timeout) as graph:
        console = Console(graph, assignments(param), write, form)
        if statement is None and sys.stdin.isatty():
            console.converse()
        else:
            all(map(console.run, statements(sys.stdin.read() if statement is None else statement)))


@dataclass
class Console:
    graph: graphrec.Graph
    typed: dict[str, str]
    """The parameters as they were typed. Whether `1.50` is a number or an id depends on the query."""
    write: bool
    form: Format
    most_rows: int | None = None

    def run(self, statement: str) -> bool:
        """Answers False when asked to quit."""
        first, rest = (*statement.removesuffix(";").split(maxsplit=1), "")[:2]
        if first in query_names():
            first, rest = ":run", f"{first} {rest}"
        if first == ":param" and rest:
            self.typed |= assignments([re.sub(r"\s*=>?\s*", "=", rest, count=1)])
        elif first.startswith(":") or first in ("help", "quit", "exit"):
            return self._command(":" + first.removeprefix(":").lower(), words(rest))
        else:
            self._query(statement, _values(self.typed, _IDS))
        return True

    def _command(self, command: str, arguments: list[str]) -> bool:
        match command, *arguments:
            case [":quit" | ":exit" | ":q"]:
                return False
            case [":help", *_]:
                print(_HELP)
            case [":param"]:
                show(("name", "value"), _values(self.typed, _IDS).items(), self.form)
            case [":schema"]:
                self._listing(schema.COLUMNS, schema.schema(self.graph))
            case [":list"]:
                about = [(name, ready.parameter_names(name), ready.purpose(name)) for name in query_names()]
                self._listing(("name", "parameters", "answers"), about)
            case [":show", name]:
                print(self.graph._read(lambda facts: ready.text(facts.store, ready.known(name))).rstrip())
            case [":run", name, *given]:
                self._query(ready.known(name), _values(self.typed | assignments(given), ready.IDS))
            case [":why", user, item]:
                user, item = (word if (id := unquoted(word)) is None else id for word in (user, item))
                show_why(self.graph._read(lambda facts: why(facts, user, item)), self.form)
            case _ if command in COMMANDS:
                usage, does = COMMANDS[command]
                raise InputError(f"Type `{f'{command} {usage}'.strip()}` to {does}.")
            case _:
                raise InputError(f"{command} is not a command. They are {', '.join(COMMANDS)}.")
        return True

    def _listing(self, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        if self.form is Format.table:
            rows = [[", ".join(cell) if isinstance(cell, list) else cell for cell in row] for row in rows]
        show(columns, rows, self.form)

    def _query(self, statement: str, parameters: dict[str, Any]) -> None:
        start = time.perf_counter()
        columns, rows = self._answer(statement, parameters)
        note = f"{len(rows):,} row{'s' * (len(rows) != 1)} in {(time.perf_counter() - start) * 1000:,.0f} ms"
        if self.form is not Format.table:
            show(columns, rows, self.form)
        elif columns:
            show(columns, [_brief(row) for row in rows[: self.most_rows]], self.form)
            if self.most_rows and len(rows) > self.most_rows:
                note += f". These are the first {self.most_rows}; `graphrec cypher QUERY` prints all"
        sys.stdout.flush()
        print(note, file=sys.stderr)

    def _answer(self, statement: str, parameters: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
        usual = signal.getsignal(signal.SIGINT)
        # The embedded engine cannot be interrupted, so only the end of the process stops an endless query.
        signal.signal(signal.SIGINT, usual if self.graph._store.connection.shared else signal.SIG_DFL)
        try:
            return self.graph.cypher_rows(statement, parameters, write=self.write)
        except OverflowError:
            raise InputError(
                "A parameter is too large for a 64-bit integer. Quote it to make it text."
            ) from None
        finally:
            signal.signal(signal.SIGINT, usual)

    def converse(self) -> None:
        self.most_rows, session = _SCREEN_ROWS, editor()
        mode = "Queries may write" if self.write else "Read-only"
        print(f"{printable(self.graph._store.connection.name)}: {mode}.\n{_HELP}", file=sys.stderr)
        while True:
            try:
                typed = session.prompt(completer=Completions(self.graph, COMMANDS, self.typed))
                if not all(map(self.run, statements(typed))):
                    return
            except GraphrecError as error:
                print(f"Error: {printable(str(error))}", file=sys.stderr)
            except KeyboardInterrupt:
                continue
            except EOFError:
                return


def _values(typed: dict[str, str], ids: Sequence[str]) -> dict[str, Any]:
    def value(name: str, word: str) -> Any:
        if (quoted := unquoted(word)) is not None:
            return quoted
        parsed = value_of(word)
        return word if name in ids and not isinstance(parsed, list) else parsed

    return {name: value(name, word) for name, word in typed.items()}


def _brief(value: Any, in_map: bool = False) -> Any:
    """A value as a table has room for: a path as its nodes, a learned vector as its length, and few digits."""
    match value:
        case {"nodes": [*nodes], "edges": list()} if all(isinstance(n, dict) for n in nodes):
            return "--".join(map(caption, nodes))
        case dict():
            return {key: _brief(each, in_map=True) for key, each in value.items()}
        case [float(), *_] if in_map and len(value) > _SHORT_LIST:
            return f"<{len(value)} numbers>"
        case float() if in_map and abs(value) < 1e4:
            return float(f"{value:.4g}")
        case list():
            return [_brief(each, in_map) for each in value]
    return value
