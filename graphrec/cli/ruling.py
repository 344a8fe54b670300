"""`rules`."""

import re
from typing import Annotated, Any

from typer import Option

import graphrec
from graphrec.cli.options import DEFAULT_DB, As, Db, Format, Timeout, given, text
from graphrec.cli.output import show, show_record
from graphrec.errors import InputError

_BOOST = re.compile(r"(.+)[=:]\s*(\d+\.?\d*|\.\d+)\s*", re.DOTALL)


def rules(
    where: Annotated[
        list[str] | None, text(help="Only what meets this, as in 'stock>0'. Repeatable.", metavar="CONDITION")
    ] = None,
    deny: Annotated[list[str] | None, text(help="Never this item or page. Repeatable.", metavar="ID")] = None,
    per_category: Annotated[
        int | None, text(help="At most this many from any one category; 0 for any number.")
    ] = None,
    boost: Annotated[
        list[str] | None,
        text(
            help="Favour what meets a condition, as in 'category=Sale:1.5'. Repeatable.",
            metavar="CONDITION:FACTOR",
        ),
    ] = None,
    page: Annotated[
        list[str] | None,
        text(
            help="Make pages recommended, evidence or private, as in '/about$=evidence'. Repeatable.",
            metavar="PATTERN=STATE",
        ),
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Remove every rule that is not given here.")] = False,
    db: Db = DEFAULT_DB,
    timeout: Timeout = 60,
    form: As = Format.table,
) -> None:
    """Store rules that bind every list, or show them. Each kind that is given replaces the stored; '' removes them."""
    changes: dict[str, Any] = (
        dict.fromkeys(("where", "deny", "per_category", "boost", "pages")) if clear else {}
    )
    changes |= {kind: list(filter(None, typed)) for kind, typed in given(where=where, deny=deny).items()}
    changes |= given(per_category=per_category, boost=boost and dict(map(_boost, filter(None, boost))))
    changes |= given(pages=page and dict(each.rpartition("=")[::2] for each in page if each))
    with graphrec.open(db, read_only=not changes, create=False, timeout=timeout) as graph:
        stored = graph.rules(**changes)
    if form is Format.json:
        return show_record(stored, form)
    rows = [(kind, each) for kind in ("where", "deny") for each in stored[kind]]
    rows += [("per_category", str(stored["per_category"]))] * bool(stored["per_category"])
    rows += [("boost", f"{condition}:{factor:g}") for condition, factor in stored["boost"].items()]
    rows += [("page", f"{pattern}={state}") for pattern, state in stored["pages"].items()]
    if rows or form is Format.csv:
        return show(("rule", "value"), rows, form)
    print("No rule is in force.")


def _boost(typed: str) -> tuple[str, float]:
    if not (found := _BOOST.fullmatch(typed)):
        raise InputError(f"{typed[:200]!r} is not a condition and a factor, as in 'category=Sale:1.5'.")
    return found[1], float(found[2])
