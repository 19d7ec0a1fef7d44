"""A call in an open batch. Its position is stored, never deduced."""

from dataclasses import dataclass
from enum import StrEnum

from ..ports import JsonObject, ToolResult


class Status(StrEnum):
    QUEUED = "queued"
    AWAITING_APPROVAL = "awaiting_approval"
    AWAITING_CLIENT = "awaiting_client"
    # Saved before a write is sent. Found on loading, it means that the write may or may not have happened.
    STARTED = "started"
    DONE = "done"


@dataclass(slots=True)
class PendingCall:
    # The tool's key. None marks a call that the frame answers itself, such as `finish_playbook`.
    tool: str | None
    action: str
    arguments: JsonObject
    status: Status = Status.QUEUED
    # One webhook serves many purposes, and its tag tells them apart.
    tag: str = ""
    # The id that the client was given, which holds even if a redeploy removes the tool.
    tool_id: str = ""
    # `arguments` already hold the values that come from the session.
    bound: bool = False
    approved: bool = False
    idempotency_key: str | None = None
    result: ToolResult | None = None

    def finish(self, result: ToolResult) -> None:
        self.status, self.result = Status.DONE, result
