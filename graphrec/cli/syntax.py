"""The little that the console knows of Cypher's syntax: where statements end, and how text is quoted."""

import re
from collections.abc import Iterator

from graphrec.errors import InputError

_QUOTED_OR_END = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|`[^`]*`?|'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|;""", re.S
)
_STRING = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_WORD = re.compile(rf"(?:\w+=)?(?:{_STRING.pattern})(?!\S)|\S+")
_ESCAPES = dict(zip("bfnrt/\\'\"", "\b\f\n\r\t/\\'\"", strict=True))


def statements(script: str) -> Iterator[str]:
    """The queries, which end at a semicolon, and the commands, which start with a colon and end with the line."""
    while script := re.sub(r"\A(?:\s|//.*)+", "", script):
        if script.startswith(":"):
            first, _, script = script.partition("\n")
        else:
            end = next(
                (found.start() for found in _QUOTED_OR_END.finditer(script) if found[0] == ";"), len(script)
            )
            first, script = script[:end], script[end + 1 :]
        if first.strip():
            yield first.strip()


def bare(script: str) -> str:
    """Without its comments, and with a question mark for each quoted text."""
    return _QUOTED_OR_END.sub(lambda found: {";": ";", "/": ""}.get(found[0][0], "?"), script)


def words(line: str) -> list[str]:
    """A command's arguments, with their quotes. A quote inside a word, as in O'Brien, is part of it."""
    found = _WORD.findall(line)
    if unclosed := [word for word in found if word[0] in "'\"" and not _STRING.fullmatch(word)]:
        raise InputError(f"The quote that opens {unclosed[0]} is not closed.")
    return found


def unquoted(word: str) -> str | None:
    """The text of a string in quotes, or None for any other word."""
    if not _STRING.fullmatch(word):
        return None
    text = re.sub(
        r"\\(?:u([0-9a-fA-F]{4})|(.))",
        lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPES.get(found[2], found[0]),
        word[1:-1],
    )
    # A character beyond four hex digits is written as two escapes.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def literal(value: str | list[str]) -> str:
    """Cypher for this text, on one line and with nothing that a terminal would obey."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    escaped = re.sub(r"['\\]", r"\\\g<0>", value)
    return "'" + "".join(c if c.isprintable() or c > "\uffff" else f"\\u{ord(c):04x}" for c in escaped) + "'"


def name(text: str) -> str:
    """Cypher for a label, an edge type or a property, which a host database may have given any name."""
    if re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        return text
    # Neo4j reads \u0060 as a backtick, even between backticks.
    return "`" + text.replace("\\", "\\u005C").replace("`", "``") + "`"
