"""What operators see of a turn: one JSON line in Cloud Logging's format, and spans if an exporter is set."""

import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from ..definition.actions import AgentUtterance, ToolUse, UserUtterance
from ..engine.inputs import ToolAnswer, TurnRequest
from ..errors import Aborted, ApiError, FailedPrecondition, InvalidArgument
from ..ports import JsonObject
from ..sessions.results import TurnResult
from ..sessions.trace import ModelCall, Traced
from ..settings import Settings

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})")
_CLOUD_TRACE = re.compile(r"([0-9a-fA-F]{32})(?:/([0-9]{1,20}))?(?:;o=([01]))?")
_EXPORTER_VARIABLES = ("OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


class TraceParent(NamedTuple):
    trace_id: int
    span_id: int
    sampled: bool


def trace_parent(headers: Mapping[str, str]) -> TraceParent | None:
    if found := _TRACEPARENT.fullmatch(headers.get("traceparent", "")):
        return TraceParent(int(found[1], 16), int(found[2], 16), bool(int(found[3], 16) & 1))
    if found := _CLOUD_TRACE.fullmatch(headers.get("x-cloud-trace-context", "")):
        return TraceParent(int(found[1], 16), int(found[2] or 0) % 2**64, found[3] == "1")
    return None


@dataclass(frozen=True, slots=True)
class TurnReport:
    request: TurnRequest
    parent: TraceParent | None
    started: float
    ended: float
    result: TurnResult | None
    error: BaseException | None
    # What this request did. A replayed or resumed turn's earlier steps were reported when they ran.
    trace: list[Traced]

    @property
    def outcome(self) -> str:
        if self.error is not None or self.result is None:
            return "error" if isinstance(self.error, Exception) else "cancelled"
        if self.result.trace and not self.trace:
            return "replayed"
        return "ended" if self.result.end_state else "paused" if self.result.client_call else "replied"

    @property
    def status(self) -> str:
        """Google's name for what the caller is answered."""
        if isinstance(self.error, Exception):
            return self.error.status if isinstance(self.error, ApiError) else "INTERNAL"
        return "OK" if self.error is None else "CANCELLED"

    @property
    def severity(self) -> str:
        """ERROR is for what the operator must fix, so that a caller's mistakes raise no alert."""
        if not isinstance(error := self.error, Exception):
            return "INFO"
        out_of_step = isinstance(error, FailedPrecondition) and (
            error.details or isinstance(self.request.input, ToolAnswer)
        )
        return "WARNING" if out_of_step or isinstance(error, InvalidArgument | Aborted) else "ERROR"


class Telemetry:
    def __init__(self, agent: str, settings: Settings) -> None:
        self._agent = agent
        self._project, self._log_text = settings.google_cloud_project, settings.agent_log_text
        self._export: Callable[[TurnReport], TraceParent] | None = None
        if any(map(os.environ.get, _EXPORTER_VARIABLES)) and os.environ.get("OTEL_TRACES_EXPORTER") != "none":
            from .spans import Spans

            self._export = Spans(agent).export

    def report(
        self,
        request: TurnRequest,
        headers: Mapping[str, str],
        started: float,
        result: TurnResult | None = None,
        error: BaseException | None = None,
    ) -> None:
        trace = [traced for traced in result.trace if traced.ended >= started] if result else []
        report = TurnReport(request, trace_parent(headers), started, time.time(), result, error, trace)
        line = self._line(report)
        if (span := self._export(report) if self._export else report.parent) and span.trace_id:
            project = f"projects/{self._project}/traces/" if self._project else ""
            line["logging.googleapis.com/trace"] = f"{project}{span.trace_id:032x}"
            line["logging.googleapis.com/spanId"] = f"{span.span_id:016x}"
            line["logging.googleapis.com/trace_sampled"] = span.sampled
        # Flushed before the response, since Cloud Run throttles the CPU after it.
        sys.stdout.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE).decode())
        sys.stdout.flush()

    def _line(self, report: TurnReport) -> JsonObject:
        steps, tokens = [], {"input": 0, "output": 0, "cached": 0}
        for traced in report.trace:
            if step := _step(traced):
                steps.append(step)
                for kind, count in step.get("tokens", {}).items():
                    tokens[kind] += count
        outcome, latency = report.outcome, _milliseconds(report.ended - report.started)
        line: JsonObject = {
            "severity": report.severity,
            "message": f"turn {outcome} in {latency:.0f} ms",
            "event": "turn",
            "agent": self._agent,
            "session": str(report.request.session),
            "outcome": outcome,
            "status": report.status,
            "latencyMs": latency,
            "tokens": tokens,
            "steps": steps,
        }
        if result := report.result:
            line["responseId"] = result.id
            if result.end_state:
                line["endState"] = result.end_state
            if result.client_call:
                line["awaiting"] = result.client_call.action
        if isinstance(report.error, Exception):
            line["error"] = self._explain(report.error)
        if self._log_text:
            said = (traced.action for traced in report.trace)
            line["text"] = [{a.kind: a.text} for a in said if isinstance(a, UserUtterance | AgentUtterance)]
        return line

    def _explain(self, error: Exception) -> str:
        """Another party's words may quote the conversation: in our errors they follow a colon."""
        if isinstance(error, ApiError):
            return str(error) if self._log_text else str(error).partition(": ")[0]
        if self._log_text:
            return "".join(traceback.format_exception(error))
        return "".join(("Traceback:\n", *traceback.format_tb(error.__traceback__), type(error).__name__))


def _step(traced: Traced) -> JsonObject | None:
    step: JsonObject
    match traced.action:
        case ModelCall(model=model, usage=usage):
            tokens = {"input": usage.input_tokens, "output": usage.output_tokens, "cached": usage.cached_tokens}
            step = {"kind": "model", "model": model, "tokens": tokens}
        case ToolUse() as use:
            step = {"kind": "tool", "tool": use.tool, "action": use.action, "failed": use.error is not None}
            if use.status:
                step["httpStatus"] = use.status
        case _:
            return None
    step[traced.place.kind] = traced.place.name
    step["latencyMs"] = _milliseconds(traced.ended - traced.started)
    return step


def _milliseconds(seconds: float) -> float:
    return round(seconds * 1000, 1)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"severity": record.levelname, "message": super().format(record), "logger": record.name}
        return orjson.dumps(entry).decode()


def log_as_json() -> None:
    """Give every other log record its severity too, and keep a traceback in one entry."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler])
