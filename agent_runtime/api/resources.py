"""Read-only get and list for playbooks, examples and tools, as Dialogflow's resources."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from pydantic.alias_generators import to_camel

from ..definition.agent import Agent
from ..definition.examples import Example
from ..definition.parameters import Parameter
from ..definition.playbooks import Playbook
from ..definition.problems import Unusable
from ..definition.shapes import Index, Named
from ..definition.tools import ToolDefinition
from ..errors import InvalidArgument, NotFound
from ..ports import Json, JsonObject
from .traces import present, wire_action

DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE = 100, 1000
Resource = TypeVar("Resource", bound=Named)

_STEP = re.compile(r"( *)- (.*)")
_SPECS = {
    "openapi": "openApiSpec",
    "datastore": "dataStoreSpec",
    "function": "functionSpec",
    "connector": "connectorSpec",
}
# The fields of a tool's spec that hold no secret; a field that is not named here is left out. True shows all below it.
_SHOWN: JsonObject = {
    "textSchema": True,
    "authentication": {
        "apiKeyConfig": {"keyName": True, "requestLocation": True, "secretVersionForApiKey": True},
        "oauthConfig": {"oauthGrantType": True, "clientId": True, "scopes": True, "secretVersionForClientSecret": True},
        "bearerTokenConfig": {"secretVersionForToken": True},
        "serviceAgentAuthConfig": {"serviceAgentAuth": True},
        "serviceAccountAuthConfig": {"serviceAccount": True},
    },
    "serviceDirectoryConfig": {"service": True},
    "dataStoreConnections": {"dataStoreType": True, "dataStore": True, "documentProcessingMode": True},
    "inputSchema": True,
    "outputSchema": True,
    "name": True,
    "actions": True,
}


class Resources:
    """`prefix` is the agent's resource name, as the caller gave it."""

    def __init__(self, agent: Agent, prefix: str, version: str) -> None:
        self._agent, self._prefix, self._version = agent, prefix, version

    def read(self, path: str, query: Mapping[str, str]) -> JsonObject:
        agent = self._agent
        match path.split("/"):
            case ["playbooks"]:
                return _page("playbooks", list(agent.playbooks.values()), self._playbook, query)
            case ["playbooks", playbook]:
                return self._playbook(_find("playbook", agent.playbooks, playbook))
            case ["playbooks", playbook, "examples"]:
                parent = _find("playbook", agent.playbooks, playbook)
                examples = self._in_language(parent.examples, query.get("languageCode"))
                return _page("examples", examples, lambda example: self._example(parent, example), query)
            case ["playbooks", playbook, "examples", wanted]:
                parent = _find("playbook", agent.playbooks, playbook)
                # Unlike other resources, examples may share a display name.
                by_id = next((example for example in parent.examples if example.id == wanted), None)
                return self._example(parent, by_id or _find("example", Index(parent.examples), wanted))
            case ["tools"]:
                return _page("tools", list(agent.tools.values()), self._tool, query)
            case ["tools", tool]:
                return self._tool(_find("tool", agent.tools, tool))
        raise NotFound("There is no such resource. Read playbooks, their examples, or tools.")

    def _in_language(self, examples: Sequence[Example], code: str | None) -> Sequence[Example]:
        if not code:
            return examples
        wanted, default = code.lower().partition("-")[0], self._agent.languages[0]
        return [example for example in examples if (example.language or default).partition("-")[0] == wanted]

    def _playbook(self, playbook: Playbook) -> JsonObject:
        agent = self._agent
        return present(
            name=f"{self._prefix}/playbooks/{playbook.id}",
            displayName=playbook.name,
            goal=playbook.goal,
            instruction=_instruction(playbook.instructions),
            playbookType="ROUTINE" if playbook.routine else "TASK",
            inputParameterDefinitions=list(map(_parameter, playbook.inputs)),
            outputParameterDefinitions=list(map(_parameter, playbook.outputs)),
            referencedTools=[f"{self._prefix}/tools/{agent.tools[name].id}" for name in playbook.tools],
            referencedPlaybooks=[f"{self._prefix}/playbooks/{agent.playbooks[name].id}" for name in playbook.playbooks],
            referencedFlows=[f"{self._prefix}/flows/{agent.flows[name].id}" for name in playbook.flows],
            llmModelSettings=present(model=playbook.model_settings.model),
        )

    def _example(self, playbook: Playbook, example: Example) -> JsonObject:
        actions = (wire_action(action, self._agent, self._prefix, self._version) for action in example.actions)
        return present(
            name=f"{self._prefix}/playbooks/{playbook.id}/examples/{example.id}",
            displayName=example.name,
            description=example.description,
            languageCode=example.language,
            playbookInput=present(precedingConversationSummary=example.input_summary, actionParameters=example.inputs),
            playbookOutput=present(executionSummary=example.output_summary, actionParameters=example.outputs),
            actions=list(filter(None, actions)),
            conversationState=example.state and f"OUTPUT_STATE_{example.state}",
        )

    def _tool(self, tool: ToolDefinition) -> JsonObject:
        resource = present(
            name=f"{self._prefix}/tools/{tool.id}",
            displayName=tool.name,
            description=tool.description,
            toolType="CUSTOMIZED_TOOL" if tool.file else "BUILTIN_TOOL",
        )
        if tool.kind in _SPECS and (tool.kind != "connector" or self._version == "v3beta1"):
            spec = resource[_SPECS[tool.kind]] = _shown(tool.spec, _SHOWN)
            if tool.kind == "openapi" and not spec.get("textSchema"):
                # `check` reports a document that cannot be read.
                with suppress(Unusable):
                    if file := self._agent.files.find(tool.folder, "schema"):
                        spec["textSchema"] = self._agent.files.read(file).decode("utf-8-sig", "replace")
        return resource


def _find(kind: str, resources: Index[Resource], reference: str) -> Resource:
    if (found := resources.find(reference)) is None:
        raise NotFound(f"The agent has no {kind} {reference!r}.")
    return found


def _page(
    key: str, resources: Sequence[Resource], render: Callable[[Resource], JsonObject], query: Mapping[str, str]
) -> JsonObject:
    size, token = query.get("pageSize") or "0", query.get("pageToken") or "0"
    if not re.fullmatch("[0-9]{1,10}", size):
        raise InvalidArgument("pageSize: give a whole number that is not negative.")
    if not re.fullmatch("[0-9]{1,10}", token):
        raise InvalidArgument("pageToken: give the nextPageToken of the page before.")
    start = int(token)
    end = start + min(int(size) or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)
    page = list(map(render, resources[start:end]))
    return {key: page} | present(nextPageToken=end < len(resources) and str(end))


def _shown(given: Json, shown: JsonObject) -> Json:
    if isinstance(given, list):
        return [_shown(item, shown) for item in given]
    fields = {to_camel(key): value for key, value in given.items()} if isinstance(given, dict) else {}
    return {
        key: fields[key] if inner is True else _shown(fields[key], inner)
        for key, inner in shown.items()
        if fields.get(key) is not None
    }


def _instruction(outline: str) -> JsonObject:
    """Text before the first dash is the guidelines, and steps nest by their indentation."""
    root: JsonObject = {"text": ""}
    open_steps = [(-1, root)]
    for line in outline.splitlines():
        if not (found := _STEP.fullmatch(line)):
            open_steps[-1][1]["text"] += f"\n{line}"
            continue
        while open_steps[-1][0] >= len(found[1]):
            open_steps.pop()
        step = {"text": found[2]}
        open_steps[-1][1].setdefault("steps", []).append(step)
        open_steps.append((len(found[1]), step))
    return present(guidelines=root["text"].strip(), steps=root.get("steps"))


def _parameter(parameter: Parameter) -> JsonObject:
    # Only the older field has a name for an object.
    typed = {"type": "OBJECT"} if parameter.schema.get("type") == "object" else {"typeSchema": _type(parameter.schema)}
    return present(name=parameter.name, description=parameter.description, **typed)


def _type(schema: JsonObject) -> JsonObject:
    if (name := schema.get("type")) in (None, "object"):
        return {}
    kind = "NUMBER" if name == "integer" else str(name).upper()
    return {"inlineSchema": present(type=kind, items=_type(schema.get("items", {})))}
