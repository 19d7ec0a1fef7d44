"""A tool's own call to the agent's model."""

import orjson

from agent_runtime.errors import ApiError
from agent_runtime.ports import CallContext, Message, ModelSettings, Prompt
from agent_runtime.prompts.schemas import object_of
from agent_runtime.toolbox import Services

_ROOM = ModelSettings(output_tokens=4096)


async def write(services: Services, context: CallContext, what: str, instructions: str, task: str) -> str:
    """One piece of text, which the model gives as the field `what`. Raises an ApiError."""
    schema = object_of(**{what: {"type": "string"}})
    settings = _ROOM.over(services.agent.model_settings.get(context.language, _ROOM))
    prompt = Prompt(instructions, [Message("user", task)], settings=settings, response_schema=schema)
    completion = await services.model.answer(prompt, context.deadline)
    try:
        text: str = orjson.loads(completion.message.text)[what].strip()
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ApiError(f"The model gave no {what}.") from None
    return text
