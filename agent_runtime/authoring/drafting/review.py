"""Checks a drafted or edited document with the runtime's own reader, and saves it as a tool."""

import json
from collections.abc import Iterator

import yaml
from pydantic import ValidationError

from ...bootstrap import build_services
from ...definition.documents import parse_yaml
from ...definition.problems import Problem, Report, Unusable, explain
from ...definition.tools import ToolDefinition
from ...errors import Aborted, InvalidArgument
from ...ports import Json, JsonObject, Tool
from ...prompts.schemas import validator
from .. import saving
from ..workbench import Workbench
from .sample import Call, Sample


def review_schema(bench: Workbench, text: str, sample: Sample) -> list[Problem]:
    """An error means that the document cannot run, or that a sample does not fit it."""
    call, report = Call(sample), Report(file="schema.yaml")
    with report.catching():
        document = parse_yaml(text.encode())
        if not isinstance(document, dict) or not str(document.get("openapi")).startswith("3."):
            raise Unusable("The document must start with `openapi: 3.0.3`, or another version 3.")
        tool = _build(bench, text, report)
        for misfit in _misfits(call, tool, document):
            report.error(misfit)
    for name in call.credentials:
        report.warn(f"{name!r} looks like a credential, so it was left out. Set it in the tool's `authentication`.")
    return report.problems


def save_tool(bench: Workbench, name: str, text: str, sample: Sample) -> str:
    """Returns the tool's folder."""
    agent, stem, name = bench.agent, saving.file_stem(name), name.strip()
    folder = f"{agent.files.subfolder('', 'tools')}/{stem}"
    if agent.tools.find(name) or agent.files.children(folder):
        raise Aborted(f"There is already a tool called {name!r}, so nothing was written. Choose another name.")
    if faults := [problem.message for problem in review_schema(bench, text, sample) if problem.severity == "error"]:
        raise InvalidArgument(" ".join(faults))
    tool = {"displayName": name, "description": sample.description or name, "openApiSpec": {}}
    suffix = saving.suffix_beside(agent.files.find("", "agent") or "")
    if suffix == ".json":
        own = json.dumps(tool, indent=2, ensure_ascii=False) + "\n"
    else:
        own = yaml.safe_dump(tool, sort_keys=False, allow_unicode=True)
    # The schema goes first, as it makes a working tool even alone.
    saving.write(agent, f"{folder}/schema.yaml", text.encode())
    saving.write(agent, f"{folder}/{'tool' if stem.lower() == 'schema' else stem}{suffix}", own.encode())
    return folder


def _build(bench: Workbench, text: str, report: Report) -> Tool:
    if (kind := bench.kinds("openapi")) is None:
        raise Unusable("OpenAPI tools are not installed. Install agent-runtime again.")
    definition = ToolDefinition("draft", "draft", report.file, "", "openapi", spec={"textSchema": text})
    return kind(definition, build_services(bench.settings, agent=bench.agent, model=bench.runtime.model), report)


def _misfits(call: Call, tool: Tool, document: JsonObject) -> Iterator[str]:
    """The author may have added operations, so it is enough that one with the sample's method takes it."""
    paths = [item for item in document["paths"].values() if isinstance(item, dict)]
    operations = [operation for item in paths if isinstance(operation := item.get(call.method.lower()), dict)]
    actions = {action.name: action for action in tool.actions}
    verdicts = [
        [
            *_faults("input", call.arguments, action.input_schema),
            *(() if call.output is None else _faults("output", call.output, _response_schema(operation, document))),
        ]
        for operation in operations
        if (action := actions.get(str(operation.get("operationId"))))
    ]
    yield from min(verdicts, key=len, default=[f"The document needs a {call.method} operation with an operationId."])


def _response_schema(operation: JsonObject, document: JsonObject) -> Json:
    responses = operation.get("responses")
    statuses = sorted(responses) if isinstance(responses, dict) else ()
    schema = next((operation["responses"][code] for code in statuses if code.startswith(("2", "default"))), None)
    for key in ("content", "application/json", "schema"):
        schema = schema.get(key) if isinstance(schema, dict) else None
    return _with_nulls({"allOf": [schema or {}], "components": document.get("components", {})})


def _with_nulls(schema: Json) -> Json:
    """OpenAPI 3.0's `nullable`, as JSON Schema says it."""
    if isinstance(schema, list):
        return list(map(_with_nulls, schema))
    if not isinstance(schema, dict):
        return schema
    plain = {key: _with_nulls(inner) for key, inner in schema.items()}
    return {"anyOf": [plain, {"type": "null"}]} if schema.get("nullable") is True else plain


def _faults(side: str, value: Json, schema: JsonObject) -> list[str]:
    try:
        errors = list(validator(schema).iter_errors(value))
    except (ValueError, ValidationError) as error:
        return [f"The schema of the {side} is not valid: {explain(error).splitlines()[0]}"]
    places = ((".".join(map(str, error.instance_path)) or "its top", error.message[:200]) for error in errors[:5])
    return [f"The sample {side} does not fit at {place}: {message}" for place, message in places]
