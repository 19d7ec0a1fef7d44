"""What a route, a page or a conditional action does: presets, generators, messages and a webhook."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ...ports import Json, JsonObject
from ..problems import Report
from ..shapes import Shape, Text
from .messages import Message, ResponseMessage, ResponseMessages
from .templates import expressions_in

_SPEECH = re.compile(r"speech|dtmf|audio|playback|speaker|duplex|callCompanion", re.IGNORECASE)
_WITHOUT_PARAMS = re.compile(r"\$session\.(?!params\b)([\w-]+)")


def _as_map(given: Any) -> Any:
    if isinstance(given, list) and all(isinstance(entry, dict) for entry in given):
        return {entry.get("key"): entry.get("value", "") for entry in given}
    return given


# An export writes a map as a list of keys and values.
AS_MAP = BeforeValidator(_as_map)


def _without_blank_rows(given: Any) -> Any:
    return [row for row in given if row not in ({}, {"value": None})] if isinstance(given, list) else given


@dataclass(frozen=True, slots=True)
class Written:
    """An expression, and where it was written, for `check` to parse."""

    report: Report
    role: Literal["condition", "value", "parameter"]
    text: str


class Preset(Shape):
    parameter: Text
    value: Json = None


class GeneratorUse(Shape):
    generator: Text
    input_parameters: Annotated[dict[str, Text], AS_MAP] = Field(default_factory=dict)
    output_parameter: Text


class _Content(Shape):
    message: ResponseMessage | None = None
    additional_cases: "Cases | None" = None


class _Case(Shape):
    condition: Text = ""
    case_content: list[_Content] = Field(default_factory=list)


class Cases(Shape):
    cases: list[_Case] = Field(default_factory=list)


class Fulfilment(Shape):
    set_parameter_actions: Annotated[list[Preset], BeforeValidator(_without_blank_rows)] = Field(default_factory=list)
    generators: list[GeneratorUse] = Field(default_factory=list)
    messages: ResponseMessages = Field(default_factory=list)
    conditional_cases: list[Cases] = Field(default_factory=list)
    webhook: Text = ""
    tag: Text = ""
    enable_generative_fallback: bool = False
    return_partial_responses: bool = False
    code_block_function: Text = ""
    next_action_override: JsonObject = Field(default_factory=dict)
    advanced_settings: JsonObject = Field(default_factory=dict)

    def review(self, report: Report) -> Iterator[Written]:
        """Report what does not run, and give the expressions."""
        review_speech({"advancedSettings": self.advanced_settings}, report)
        if self.return_partial_responses:
            report.warn("returnPartialResponses has no effect: these messages are sent after the webhook has answered.")
        if self.code_block_function:
            report.error(f"Code blocks do not run. Move {self.code_block_function!r} behind a webhook or a tool.")
        for preset in self.set_parameter_actions:
            yield Written(report, "parameter", preset.parameter)
            yield from written_in(preset.value, report)
        for use in self.generators:
            yield Written(report, "parameter", use.output_parameter)
            yield from written_in(use.input_parameters, report)
        for message in self.messages:
            yield from _review_message(message, report)
        for cases in self.conditional_cases:
            yield from _review_cases(cases, report)


def _review_cases(cases: Cases, report: Report) -> Iterator[Written]:
    for case in cases.cases:
        yield Written(report, "condition", case.condition)
        for content in case.case_content:
            if content.message:
                yield from _review_message(content.message, report)
            if content.additional_cases:
                yield from _review_cases(content.additional_cases, report)


def _review_message(message: ResponseMessage, report: Report) -> Iterator[Written]:
    content = message.content()
    for kind in () if content else message.extra:
        report.warn(f"A message of the kind {kind!r} is not sent. Use text or a custom payload.")
    for kind in content.keys() & {"outputAudioText", "playAudio", "telephonyTransferCall"}:
        report.warn(f"There is no speech or telephony: the {kind} message goes to the client, which must act on it.")
    return written_in(content, report)


def review_speech(document: JsonObject, report: Report) -> None:
    """The settings of an agent, a flow, a page or a fulfilment that need audio or a telephone line."""
    advanced = document.get("advancedSettings")
    settings = document | (advanced if isinstance(advanced, dict) else {})
    if given := [key for key, value in settings.items() if _SPEECH.search(key) and _is_set(value)]:
        report.warn(f"There is no speech or telephony, so these have no effect: {', '.join(given)}.")


def _is_set(setting: Json) -> bool:
    return any(map(_is_set, setting.values())) if isinstance(setting, dict) else bool(setting)


def written_in(value: Json, report: Report) -> Iterator[Written]:
    if near_miss := _WITHOUT_PARAMS.search(str(value)):
        report.warn(f"{near_miss[0]} refers to nothing. Write $session.params.{near_miss[1]}.")
    return (Written(report, "value", text) for text in expressions_in(value))


def unknown_keys(given: Shape, report: Report, *without_effect: str) -> None:
    """At every depth. An export holds many fields that are empty, which means unset."""
    if filled := {key: value for key, value in given.extra.items() if value}:
        report.unknown_keys(filled, [*given.keys(), *without_effect])
    for value in vars(given).values():
        for inner in value if isinstance(value, list) else [value]:
            # A message has a review of its own.
            if isinstance(inner, Shape) and not isinstance(inner, Message):
                unknown_keys(inner, report)
