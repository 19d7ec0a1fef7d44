"""One language for conditions, `$…` references and system functions. A value is data, and is never parsed."""

from .nodes import holds
from .parsing import BadExpression, condition, parse_ahead, parse_written, render, target, template
from .scope import Scope

__all__ = [
    "BadExpression",
    "Scope",
    "condition",
    "holds",
    "parse_ahead",
    "parse_written",
    "render",
    "target",
    "template",
]
