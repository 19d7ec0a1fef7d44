"""Reads a member of a request's payload or of a session parameter."""

import re

from agent_runtime.ports import Json


def member(value: Json, path: str) -> Json:
    """`path` is like `user.cards[0]`, in any letter case. None if it leads nowhere."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in re.findall(r"[^.\[\]]+", path):
        members = dict(enumerate(value)) if isinstance(value, list) else value if isinstance(value, dict) else {}
        matches = (inner for key, inner in members.items() if str(key).lower() == step.lower())
        value = members[step] if step in members else next(matches, None)
    return value
