"""Function calling for a small model: plain chat in the `<tool_call>` format, held to a grammar."""

from collections.abc import Sequence
from dataclasses import replace

import orjson

from ..ports import Call, Json, Message, Prompt, TextListener
from .remote import UnusableReply

OUTPUT_TOKENS = 512
MAX_LIST_ITEMS = 5
# On the low side, as JSON takes more tokens than prose.
_CHARACTERS_PER_TOKEN = 3
_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_HOW_TO_CALL = """\
You have access to the following tools:
<tools>{tools}</tools>

To use a tool, reply with only this:
<tool_call>[{{"name": "tool_name", "arguments": {{"argument": "value"}}}}]</tool_call>
Otherwise reply to the user in plain text."""
_GRAMMAR = r"""
root ::= [^<\[{ \n] [^<]* | "<tool_call>[{\"name\":" ws name "," ws "\"arguments\":" ws object "}]</tool_call>"
object ::= "{" (string ":" ws value ("," ws string ":" ws value)*)? "}"
array ::= "[" (value ("," ws value)*)? "]"
value ::= object | array | string | number | "true" | "false" | "null"
string ::= "\"" ([^"\\\x00-\x1f] | "\\" ["\\/bfnrt])* "\""
number ::= "-"? ("0" | [1-9] [0-9]{0,15}) ("." [0-9]{1,15})?
ws ::= " "?
name ::= """


def grammar(prompt: Prompt) -> str:
    return _GRAMMAR + " | ".join(rf'"\"{function.name}\""' for function in prompt.functions)


def as_plain_chat(prompt: Prompt, context_tokens: int) -> Prompt:
    """Examples become real turns, since a small model follows those and ignores descriptions of them."""
    tools = _HOW_TO_CALL.format(tools=_json(prompt.functions)) if prompt.functions else ""
    instructions = "\n\n".join(filter(None, (prompt.instructions, tools, prompt.context)))
    output_tokens = prompt.settings.output_tokens or OUTPUT_TOKENS
    room = (context_tokens - output_tokens) * _CHARACTERS_PER_TOKEN - len(instructions)

    history = _plain(prompt.messages)
    room -= _size(history)
    while room < 0 and len(history) > 1:
        room += len(history.pop(0).text)
    examples: list[Message] = []
    for shot in prompt.examples:
        turns = _plain(shot.messages)
        if _size(turns) <= room:
            examples, room = examples + turns, room - _size(turns)
    settings = replace(prompt.settings, temperature=0, output_tokens=output_tokens)
    schema = _with_short_lists(prompt.response_schema)
    return Prompt(instructions, examples + history, settings=settings, response_schema=schema)


def _with_short_lists(schema: Json) -> Json:
    """A small model would go on with a list until its tokens ran out, and the whole answer would be lost."""
    if isinstance(schema, list):
        return list(map(_with_short_lists, schema))
    if not isinstance(schema, dict):
        return schema
    bound = {"maxItems": MAX_LIST_ITEMS} if schema.get("type") == "array" else {}
    return bound | {key: _with_short_lists(inner) for key, inner in schema.items()}


def read_calls(message: Message) -> Message:
    if not message.text.startswith(_OPEN):
        return message
    try:
        called = orjson.loads(message.text.removeprefix(_OPEN).removesuffix(_CLOSE))
    except orjson.JSONDecodeError:
        raise UnusableReply("The model's function call was cut short.") from None
    return Message("model", calls=[Call(call["name"], call["arguments"]) for call in called])


def without_calls(on_text: TextListener) -> TextListener:
    """By the grammar, a reply is a call exactly if it starts with `<`."""
    first = ""

    def listen(text: str) -> None:
        nonlocal first
        first = first or text[:1]
        if first != "<":
            on_text(text)

    return listen


def _plain(messages: Sequence[Message]) -> list[Message]:
    plain = []
    for message in messages:
        if message.role == "tool":
            plain.append(Message("user", f"<tool_response>{_json(message.results)}</tool_response>"))
        elif message.calls:
            calls = [{"name": call.name, "arguments": call.args} for call in message.calls]
            plain.append(Message("model", f"{_OPEN}{_json(calls)}{_CLOSE}"))
        else:
            plain.append(message)
    return plain


def _size(messages: Sequence[Message]) -> int:
    return sum(len(message.text) + 16 for message in messages)


def _json(value: Json) -> str:
    return orjson.dumps(value).decode()
