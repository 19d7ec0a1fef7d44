"""A recording holds inputs that the session filled, such as its id. The model is told to leave those out."""

from dataclasses import replace
from typing import TypeVar

from ...definition.actions import ConversationAction, ToolUse
from ...ports import Json
from ...prompts.catalog import Actions
from ...prompts.outlines import Outlines
from ...prompts.schemas import BINDING

A = TypeVar("A", bound=ConversationAction)
# Like any reference, it matches whatever the model gives.
_FILLED = "${filled by the session}"


def without_bound_values(action: A, offered: Actions) -> A:
    if not isinstance(action, ToolUse) or not (known := offered.get(action.tool, {}).get(action.action)):
        return action
    outlines = Outlines(known.input_schema)

    def freed(value: Json, schema: Json) -> Json:
        if BINDING in outlines.of(schema).keywords:
            return _FILLED
        if isinstance(value, dict):
            return {name: freed(item, outlines.members(schema).get(name)) for name, item in value.items()}
        return [freed(item, outlines.inner(schema, "items")) for item in value] if isinstance(value, list) else value

    return replace(action, input=freed(action.input, known.input_schema))
