"""What a model's own SQL may be: one statement, with its text values bound, that changes rows only under a WHERE."""

import re

from .fields import Refused

_QUOTED_NAME = re.compile(r'"[\w .$-]+"|`[\w .$-]+`|\[[\w .$-]+\]')
_INNERMOST = re.compile(r"\(([^()]*)\)")
# Some dialects need no semicolon between statements, so these are looked for anywhere.
_OTHER_STATEMENTS = {"DROP", "TRUNCATE", "ALTER", "CREATE", "MERGE", "GRANT", "REVOKE", "EXEC", "EXECUTE", "CALL"}
_CHANGES = {"INSERT", "UPDATE", "DELETE", "INTO"}


def check_query(query: str, parameters: int, *, read_only: bool) -> None:
    """Raises Refused."""
    bare = _QUOTED_NAME.sub(" name ", query).strip().rstrip(";").upper()
    if re.search(r"""['"`]|\$\w*\$""", bare):
        raise Refused("Write ? in place of each text value, and give the values as `parameters`.")
    if re.search(r";|--|/\*|#", bare):
        raise Refused("Give one statement, with no comments.")
    if bare.count("?") != parameters:
        raise Refused(f"The query has {bare.count('?')} ? marks and {parameters} parameters.")
    words = _words(bare)
    if not words or words[0] not in ("SELECT", "WITH", *_CHANGES) or _OTHER_STATEMENTS.intersection(words):
        raise Refused("Only SELECT, INSERT, UPDATE and DELETE may run. Write a name that is a keyword as [name].")
    if read_only and _CHANGES.intersection(words):
        raise Refused("This action only reads. Give a SELECT.")
    # A WHERE in a subquery does not limit the statement around it.
    while inner := _INNERMOST.search(bare):
        _check_where(inner[1])
        bare = f"{bare[: inner.start()]} subquery {bare[inner.end() :]}"
    _check_where(bare)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*", text)


def _check_where(level: str) -> None:
    for statement in re.split(r"\b(?=(?:SELECT|INSERT|UPDATE|DELETE)\b)", level):
        words = _words(statement)
        # `WHERE 1 = 1` names no column, and so is no condition.
        named = (
            set(words[words.index("WHERE") + 1 :]) - {"TRUE", "FALSE", "NOT", "AND", "OR"} if "WHERE" in words else ()
        )
        if words[:1] in (["UPDATE"], ["DELETE"]) and not named:
            raise Refused("An UPDATE or DELETE needs a WHERE clause that says which rows.")
