"""The ready queries of `cypher/`, which people run by name."""

import re
from difflib import get_close_matches
from typing import Any

from graphrec.data.ids import as_id
from graphrec.data.urls import UrlRules, page_id
from graphrec.errors import InputError
from graphrec.store.connection import Parameters, query, query_names, side_query
from graphrec.store.store import Store

IDS = ("user", "item", "page", "session", "first", "second", "items")
"""The parameters that hold ids."""


def text(store: Store, name: str, side: str = "Item") -> str:
    """A query as this database takes it. Each one that people run or are shown comes from here."""
    return store.connection.own(side_query(name, side))


def purpose(name: str) -> str:
    return query(name).partition("\n")[0].removeprefix("// ")


def parameter_names(name: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\$(\w+)", query(name))))


def known(name: str) -> str:
    if name not in query_names():
        guess = "".join(f" Did you mean {near}?" for near in get_close_matches(name, query_names(), 1))
        raise InputError(f"There is no ready query {name!r}.{guess} `graphrec cypher :list` names them.")
    return name


def name_in(statement: str) -> str | None:
    """The ready query that a statement names, if it is one word. Anything longer is Cypher."""
    found = re.fullmatch(r"\s*(\w+)[\s;]*", statement)
    return known(found[1]) if found else None


def stored_id(store: Store, given: Any, side: str) -> str:
    """An id as `recommend` reads it: a number as text, and a page from any spelling of its URL."""
    return page_id(as_id(given), UrlRules(**store.state.urls)) if side == "Page" else as_id(given)


def answer(store: Store, name: str, given: Parameters) -> tuple[list[str], list[list[Any]]]:
    if missing := [each for each in parameter_names(name) if each not in given]:
        raise InputError(
            f"{name} needs {' and '.join(missing)}. Give {' '.join(f'{each}=...' for each in missing)}: after its "
            "name in the console, with --param in the shell, or as a keyword in Python."
        )
    parameters = {each: _value(store, each, given[each]) for each in parameter_names(name)}
    return store.connection.ask(text(store, name), parameters, write=False)


def _value(store: Store, name: str, given: Any) -> Any:
    if name == "items" and isinstance(given, list | tuple):
        return list(map(as_id, given))
    try:
        return stored_id(store, given, name.title()) if name in IDS else given
    except InputError as error:
        raise InputError(f"{name}: {error}.") from None
