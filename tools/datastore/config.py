"""`dataStoreSpec`, as exported, and the overlay's keys."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, model_validator

from agent_runtime.definition.overlay import Strict
from agent_runtime.definition.problems import Report
from agent_runtime.definition.shapes import Shape, proto_enum
from agent_runtime.ports import JsonObject


class Connection(Shape):
    data_store: str = ""
    data_store_type: Annotated[str | None, proto_enum("", "PUBLIC_WEB", "UNSTRUCTURED", "STRUCTURED")] = None
    document_processing_mode: Annotated[str | None, proto_enum("", "DOCUMENTS", "CHUNKS")] = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"dataStore": given} if isinstance(given, str) else given


class Options(Strict):
    documents: str | None = None
    language: str | None = None
    data_stores: Sequence[Connection] = ()
    engine: str | None = None
    extractive: bool = False
    url: str | None = None
    summarize: bool | None = None


class _Model(Shape):
    prompt_text: str = ""


class Spec(Shape):
    data_store_connections: Sequence[Connection] = ()
    models: dict[str, _Model] = Field(default_factory=dict)
    fallback_prompt: JsonObject = Field(default_factory=dict)
    grounding_settings: JsonObject = Field(default_factory=dict)
    payload_settings: JsonObject = Field(default_factory=dict)

    def report_unused(self, report: Report) -> None:
        given = {f"models.{name}.promptText": bool(model.prompt_text) for name, model in self.models.items()} | {
            "fallbackPrompt": any(self.fallback_prompt.values()),
            "groundingSettings": any(self.grounding_settings.values()),
            "payloadSettings": any(self.payload_settings.values()),
        }
        if unused := [name for name, is_set in given.items() if is_set]:
            report.warn(
                f"These have no effect: {', '.join(unused)}. "
                "Say in the playbook's instructions how to word queries, answers, links and the fallback."
            )
