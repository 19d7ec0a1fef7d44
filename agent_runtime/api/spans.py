"""A turn's OpenTelemetry spans, made from its trace once it is over. Imported only if an exporter is set."""

import os

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from ..definition.actions import ToolUse
from ..errors import SetupError
from ..sessions.trace import ModelCall, Traced
from .telemetry import TraceParent, TurnReport


class Spans:
    """Names and attributes follow OpenTelemetry's conventions for generative AI. None holds conversation text."""

    def __init__(self, agent: str) -> None:
        self._agent = agent
        service = os.environ.get("OTEL_SERVICE_NAME") or os.environ.get("K_SERVICE") or "agent-runtime"
        # Cloud Run marks nearly every request as not sampled, which the default sampler would obey.
        sampler = None if os.environ.get("OTEL_TRACES_SAMPLER") else ALWAYS_ON
        provider = TracerProvider(sampler, Resource.create({"service.name": service}))
        provider.add_span_processor(BatchSpanProcessor(_exporter()))
        self._tracer = provider.get_tracer("agent_runtime")

    def export(self, report: TurnReport) -> TraceParent:
        """Queue the spans, and return the turn's own."""
        context = None
        if parent := report.parent:
            remote = trace.SpanContext(parent.trace_id, parent.span_id, True, trace.TraceFlags(parent.sampled))
            context = trace.set_span_in_context(trace.NonRecordingSpan(remote))
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": self._agent,
            "gen_ai.conversation.id": str(report.request.session),
            "agent_runtime.outcome": report.outcome,
        }
        turn = self._tracer.start_span(
            f"invoke_agent {self._agent}", context, trace.SpanKind.SERVER, attributes, start_time=_ns(report.started)
        )
        if report.error is not None:
            _fail(turn, report.status)
        for traced in report.trace:
            self._step(traced, turn)
        turn.end(_ns(report.ended))
        own = turn.get_span_context()
        return TraceParent(own.trace_id, own.span_id, own.trace_flags.sampled)

    def _step(self, traced: Traced, turn: trace.Span) -> None:
        attributes: dict[str, str | int]
        match action := traced.action:
            case ModelCall():
                operation, subject = "chat", action.model
                attributes = {
                    "gen_ai.response.model": action.model,
                    "gen_ai.usage.input_tokens": action.usage.input_tokens,
                    "gen_ai.usage.output_tokens": action.usage.output_tokens,
                    "gen_ai.usage.cache_read.input_tokens": action.usage.cached_tokens,
                }
            case ToolUse():
                operation, subject = "execute_tool", action.action
                attributes = {"gen_ai.tool.name": action.action, "agent_runtime.tool": action.tool}
            case _:
                return
        attributes |= {"gen_ai.operation.name": operation, f"agent_runtime.{traced.place.kind}": traced.place.name}
        span = self._tracer.start_span(
            f"{operation} {subject}",
            trace.set_span_in_context(turn),
            trace.SpanKind.CLIENT,
            attributes,
            start_time=_ns(traced.started),
        )
        if isinstance(action, ToolUse) and action.error is not None:
            _fail(span, str(action.status or "tool_error"))
        span.end(_ns(traced.ended))


def _exporter() -> SpanExporter:
    name = os.environ.get("OTEL_TRACES_EXPORTER") or "otlp"
    if name not in ("otlp", "console"):
        raise SetupError(f"OTEL_TRACES_EXPORTER is {name!r}. Use otlp, console or none.")
    for variable in ("OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"):
        if os.environ.get(variable, "") not in ("", "http/protobuf"):
            raise SetupError(f"{variable} must be http/protobuf. Name the collector's HTTP port, usually 4318.")
    return OTLPSpanExporter() if name == "otlp" else ConsoleSpanExporter()


def _fail(span: trace.Span, kind: str) -> None:
    span.set_status(trace.StatusCode.ERROR)
    span.set_attribute("error.type", kind)


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
