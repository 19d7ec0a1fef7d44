"""The grammar of conditions and function calls."""

import re
from functools import cache

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from ...definition.flows.templates import FUNCTION, REFERENCE, STRING
from ...definition.problems import suggestion
from . import parsing
from .functions import FUNCTIONS
from .nodes import Call, Choice, Comparison, Constant, Junction, ListOf, Negation, Node, Template
from .parsing import BadExpression
from .values import as_number, from_number

MAX_LENGTH = 20_000
MAX_GROUPS = 150

_GRAMMAR = rf"""
?condition: term
    | term ("AND" term)+ -> conjunction
    | term ("OR" term)+ -> disjunction
?term: value
    | value OPERATOR value -> comparison
    | "NOT" term -> negation
    | "(" condition ")"
?value: REFERENCE -> reference
    | FUNCTION "(" _values? ")" -> call
    | "[" _values? "]" -> list_of
    | STRING -> string
    | WORD -> word
_values: value ("," value)*

OPERATOR: "!=" | "<=" | ">=" | "=" | "<" | ">" | ":"
REFERENCE: /{REFERENCE}/
FUNCTION.2: /{FUNCTION}/
STRING: /{STRING}/
WORD: /(?:[^\s()\[\],"'=!<>:$]|\$(?![A-Za-z]))[^\s()\[\],"=!<>]*/
%ignore /\s+/
"""
_WORDS = {"true": True, "false": False, "null": None}
_NUMBER = re.compile(r"[-+]?[0-9]{1,100}(\.[0-9]+)?")
# Any other backslash stays, as a regular expression needs it.
_ESCAPES = {"n": "\n", "t": "\t", **{character: character for character in "\\\"',"}}


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    def conjunction(self, *terms: Node) -> Node:
        return Junction(all, terms)

    def disjunction(self, *terms: Node) -> Node:
        return Junction(any, terms)

    def negation(self, term: Node) -> Node:
        return Negation(term)

    def comparison(self, left: Node, operator: Token, right: Node) -> Node:
        return Comparison(left, str(operator), right)

    def reference(self, token: Token) -> Node:
        return parsing.reference(token)

    def list_of(self, *items: Node) -> Node:
        return ListOf(items)

    def word(self, token: Token) -> Node:
        text = str(token)
        return Constant(
            from_number(as_number(text)) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text), text
        )

    def string(self, token: Token) -> Node:
        text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), token[1:-1])
        template = parsing.template(text)
        return Constant(text, text) if all(isinstance(part, Constant) for part in template.parts) else template

    def call(self, token: Token, *arguments: Node) -> Node:
        name = token.rpartition(".")[2].upper()
        if name == "IF" and len(arguments) == 3:
            test, if_true, if_false = arguments
            return Choice(
                parsing.condition(test.text) if isinstance(test, Constant | Template) else test, if_true, if_false
            )
        if name != "IF" and name not in FUNCTIONS:
            raise BadExpression(f"There is no system function {name}.{suggestion(name, FUNCTIONS)}")
        if name == "IF" or not FUNCTIONS[name].takes(len(arguments)):
            raise BadExpression(f"$sys.func.{name} does not take {len(arguments)} arguments.")
        return Call(name, FUNCTIONS[name], arguments)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start=["condition", "value"], transformer=_Builder())


def parse(text: str, start: str) -> Node:
    quoted = repr(text if len(text) <= 200 else f"{text[:200]}…")
    if len(text) > MAX_LENGTH or text.count("(") + text.count("[") + text.count("NOT") > MAX_GROUPS:
        raise BadExpression(f"{quoted} has over {MAX_LENGTH:,} characters or {MAX_GROUPS} groups. Split it up.")
    try:
        node: Node = _parser().parse(text, start)  # type: ignore[assignment]
    except UnexpectedInput as error:
        at = len(text) if getattr(getattr(error, "token", None), "type", "") == "$END" else error.pos_in_stream or 0
        raise BadExpression(f"{quoted} does not parse{_hint(text[at:])}") from None
    return node


def _hint(rest: str) -> str:
    if not rest:
        return ": it ends too early."
    if rest.startswith(("AND", "OR")):
        return f" at {rest[:20]!r}. Mixing AND with OR needs parentheses."
    return f" at {rest[:20]!r}. Compare with = != < <= > >= or :, join with AND or OR, and quote text that has spaces."
