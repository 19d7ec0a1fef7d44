"""The log line, spans and the health route."""

import json
import subprocess
import sys
import threading

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agent_runtime.errors import SetupError
from tests.support.agents import ROOT, shop, write_agent
from tests.support.clients import AGENT
from tests.support.gemini import call, failure
from tests.support.loopback import Answer, Loopback

TRACE = "0af7651916cd43dd8448eb211c80319c"


@pytest.fixture
def logged(capsys):
    return lambda: [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_a_turn_logs_one_line_with_its_steps_and_none_of_its_text(serve, gemini, api, logged):
    api.handler = lambda request: Answer({"name": "private-output"}, 404)
    gemini.will(call("getPet", petId="private-argument"), "private-reply")
    response = serve(shop(api.url)).say("private-question", parameters={"name": "private-parameter"})

    [line] = logged()
    assert "private" not in json.dumps(line)
    assert (line["severity"], line["outcome"], line["status"]) == ("INFO", "replied", "OK")
    assert (line["session"], line["responseId"]) == (f"{AGENT}/sessions/s1", response.json["responseId"])
    first, tool, second = line["steps"]
    assert (first["kind"], first["playbook"], second["kind"]) == ("model", "Shop", "model")
    assert tool.items() >= {"tool": "Pets", "action": "getPet", "failed": True, "httpStatus": 404}.items()
    assert line["tokens"]["input"] == first["tokens"]["input"] + second["tokens"]["input"] > 0
    assert 0 < first["latencyMs"] < line["latencyMs"]


def test_a_replayed_turn_counts_no_tokens(serve, gemini, api, logged):
    client = serve(shop(api.url))
    gemini.will("Hello.")
    for _ in range(2):
        client.say("hi", key="once")
    assert [(line["outcome"], line["tokens"]["input"] > 0) for line in logged()] == [
        ("replied", True),
        ("replayed", False),
    ]


def test_text_is_logged_on_request(serve, gemini, api, logged, monkeypatch):
    monkeypatch.setenv("AGENT_LOG_TEXT", "true")
    gemini.will("Hello.")
    serve(shop(api.url)).say("hi")
    assert logged()[0]["text"] == [{"user": "hi"}, {"agent": "Hello."}]


@pytest.mark.parametrize(
    ("headers", "span"),
    [
        ({"X-Cloud-Trace-Context": f"{TRACE}/255;o=1"}, "00000000000000ff"),
        ({"traceparent": f"00-{TRACE}-b7ad6b7169203331-01"}, "b7ad6b7169203331"),
        ({"X-Cloud-Trace-Context": '"}/1'}, None),
    ],
)
def test_the_line_is_tied_to_cloud_trace(serve, gemini, api, logged, monkeypatch, headers, span):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    gemini.will("Hello.")
    serve(shop(api.url)).http.post("/", json={"session": "s", "text": "hi"}, headers=headers)
    [line] = logged()
    assert line.get("logging.googleapis.com/trace") == (span and f"projects/shop/traces/{TRACE}")
    assert line.get("logging.googleapis.com/spanId") == span


def test_only_what_the_operator_must_fix_is_an_error(serve, gemini, api, logged):
    client = serve(shop(api.url))
    gemini.will(call("locate"), failure(403, "cannot answer private-question"))
    client.say("where am I?")
    client.say("hello?")
    client.say("private-question", session="other")

    paused, mistaken, refused = logged()
    assert (paused["severity"], paused["outcome"], paused["awaiting"]) == ("INFO", "paused", "locate")
    assert (mistaken["severity"], mistaken["status"]) == ("WARNING", "FAILED_PRECONDITION")
    assert (refused["severity"], refused["error"]) == ("ERROR", "The model refused the request (HTTP 403)")


def test_a_failed_turn_logs_the_steps_that_it_finished(serve, gemini, api, logged):
    gemini.will(call("getPet", petId="7"), failure(403))
    serve(shop(api.url)).say("pet 7?")
    [line] = logged()
    assert (line["outcome"], [step["kind"] for step in line["steps"]]) == ("error", ["model", "tool"])


def test_a_fault_of_ours_is_logged_with_its_traceback_but_not_its_message(serve, api, logged, monkeypatch):
    async def broken(request, on_text):
        raise KeyError(request.input.text)

    client = serve(shop(api.url))
    monkeypatch.setattr(client.runtime, "take_turn", broken)
    assert client.say("private-question").error["status"] == "INTERNAL"
    [line] = logged()
    assert "in broken" in line["error"]
    assert line["error"].endswith("KeyError")
    assert "private" not in json.dumps(line)


def test_the_function_exports_spans_under_the_callers_trace(function, gemini, api):
    spans, complete = [], threading.Event()

    def collect(request):
        for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans:
            spans.extend(span for scope in resource.scope_spans for span in scope.spans)
        if len(spans) == 4:
            complete.set()
        return b""

    with Loopback(collect) as collector:
        gemini.will(call("getPet", petId="private-argument"), "private-reply")
        client = function(shop(api.url), OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_BSP_SCHEDULE_DELAY="50")
        headers = {"traceparent": f"00-{TRACE}-b7ad6b7169203331-00"}
        client.http.post("/", json={"session": "s", "text": "private-question"}, headers=headers)
        assert complete.wait(60)

    *steps, turn = spans
    assert [span.name.split()[0] for span in spans] == ["chat", "execute_tool", "chat", "invoke_agent"]
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    assert turn.parent_span_id.hex() == "b7ad6b7169203331"
    assert {span.parent_span_id for span in steps} == {turn.span_id}
    assert turn.start_time_unix_nano <= steps[0].start_time_unix_nano < steps[0].end_time_unix_nano
    assert not any(b"private" in request.body for request in collector.requests)


def test_without_an_exporter_opentelemetry_is_not_imported(tmp_path, api, monkeypatch):
    monkeypatch.setenv("AGENT_PATH", str(write_agent(tmp_path, shop(api.url))))
    monkeypatch.setenv("AGENT_MODEL", "vertex")
    monkeypatch.setenv("AGENT_STORE", f"sqlite:{tmp_path}/sessions.db")
    probe = "import sys, main; sys.exit('opentelemetry.sdk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe], cwd=ROOT).returncode == 0


@pytest.mark.parametrize(
    ("environment", "fix"),
    [
        ({"AGENT_LOG_TEXT": "maybe"}, "AGENT_LOG_TEXT.*boolean"),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, "Use otlp, console or none"),
        ({"OTEL_TRACES_EXPORTER": "console", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "must be http/protobuf"),
    ],
)
def test_a_bad_telemetry_setting_stops_the_start(serve, api, monkeypatch, environment, fix):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=fix):
        serve(shop(api.url))


def test_health_calls_nothing_and_logs_nothing(serve, gemini, api, logged):
    response = serve(shop(api.url)).http.get("/health")
    assert (response.status_code, response.json()["status"]) == (200, "SERVING")
    assert (logged(), gemini.requests) == ([], [])
