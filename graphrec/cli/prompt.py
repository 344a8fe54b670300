"""The console's line editor: history, completion, and queries that span lines."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from platformdirs import user_state_path
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

import graphrec
from graphrec.cli.output import printable
from graphrec.cli.schema import names
from graphrec.cli.syntax import bare, name, statements
from graphrec.errors import DatabaseError
from graphrec.store.connection import query_names
from graphrec.store.ready import parameter_names

_WORDS = ("help", "quit", "exit")


class Completions(Completer):
    """Names are read from the database when they are first wanted, so one of these serves one prompt."""

    def __init__(self, graph: graphrec.Graph, commands: Iterable[str], parameters: Iterable[str]) -> None:
        self._commands, self._parameters = commands, parameters
        self._stored: Callable[[str], list[str]] = cache(lambda what: list(map(name, names(graph, what))))

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        before = re.sub(r"\w*\Z", "", typed)
        word = typed[len(before) :]
        # A mark at the cursor is lost if that is in quotes or a comment.
        if not (context := bare(before + "\0")).endswith("\0"):
            return
        try:
            choices = self._choices(context[:-1].rpartition(";")[2].lstrip())
        except DatabaseError:
            return  # The next query reports it. Raised here, it would break the editor.
        for choice in choices:
            if choice.lstrip("`").casefold().startswith(word.casefold()):
                yield Completion(choice, -len(word), printable(choice))

    def _choices(self, before: str) -> Iterable[str]:
        if before == ":":
            return [command.removeprefix(":") for command in self._commands]
        if re.fullmatch(r"(:(run|show)\s+)?", before):
            return query_names()
        if (found := re.fullmatch(r"(?::run\s+)?(\w+)\s(.*\s)?", before)) and found[1] in query_names():
            return [f"{each}=" for each in parameter_names(found[1]) if f"{each}=" not in before]
        if before.startswith(":"):
            return ()
        if before.endswith("$"):
            return self._parameters
        if re.search(r"\[\s*\w*\s*:([\w?]+\|)*\Z", before):
            return self._stored("relationshipTypes")
        if before.endswith(":") and not re.search(r"[{,]\s*\w+:\Z", before):
            return self._stored("labels")
        return self._stored("propertyKeys") if re.search(r"\b[^\W\d]\w*\.\Z", before) else ()


def finished(typed: str) -> bool:
    """Whether Enter should run this, rather than open another line."""
    # The mark is a statement of its own only if the one before it has ended.
    *_, last = statements(typed + "\n\0")
    text = bare(last).removesuffix("\0").strip()
    return not text or text in _WORDS or text.split()[0] in query_names()


def editor() -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("enter")
    def _(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif finished(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    path = user_state_path("graphrec", ensure_exists=True) / "cypher_history"
    path.touch(mode=0o600)
    return PromptSession(
        "cypher> ",
        multiline=True,
        prompt_continuation="   ...> ",
        key_bindings=keys,
        history=FileHistory(str(path)),
        complete_while_typing=False,
    )
