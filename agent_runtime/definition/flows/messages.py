"""Response messages, from an agent's files or a webhook, in the one form that Google's clients can read."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from ...ports import JsonObject
from ..shapes import Shape, Struct, Text


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


class _Text(Shape):
    text: Annotated[list[Text], BeforeValidator(_as_list)] = Field(default_factory=list)


def _as_text(given: Any) -> Any:
    return given if isinstance(given, dict) else {"text": given}


class _Signal(Shape):
    metadata: Struct | None = None


class _Speech(Shape):
    text: str | None = None
    ssml: str | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> "_Speech":
        if self.text is not None and self.ssml is not None:
            raise ValueError("Give text or ssml, not both")
        return self


class _Audio(Shape):
    audio_uri: str = ""


class _Transfer(Shape):
    phone_number: Text = ""


class Message(Shape):
    language_code: str = ""
    channel: str = ""
    text: Annotated[_Text | None, BeforeValidator(_as_text)] = None
    payload: Struct | None = None
    live_agent_handoff: _Signal | None = None
    conversation_success: _Signal | None = None
    output_audio_text: _Speech | None = None
    play_audio: _Audio | None = None
    telephony_transfer_call: _Transfer | None = None

    def content(self) -> JsonObject:
        """The one field that says what kind of message this is. Empty if it has none."""
        for name in _KINDS:
            if (given := getattr(self, name)) is not None:
                if isinstance(given, Shape):
                    given = given.model_dump(by_alias=True, exclude_none=True, exclude=set(given.extra))
                return {str(Message.model_fields[name].alias): given}
        return {}


_KINDS = [name for name in Message.model_fields if name not in ("language_code", "channel")]

# By hand, a message is a line of text.
ResponseMessage = Annotated[Message, BeforeValidator(_as_text)]
ResponseMessages = Annotated[list[ResponseMessage], BeforeValidator(_as_list)]


def for_channel(messages: list[ResponseMessage], channel: str) -> list[JsonObject]:
    """Those of the channel, else those with no channel."""
    own = [message for message in messages if channel and message.channel == channel]
    if own:
        return [{**content, "channel": channel} for message in own if (content := message.content())]
    return [content for message in messages if not message.channel and (content := message.content())]
