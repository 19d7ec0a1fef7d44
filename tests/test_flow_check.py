"""What `check` says of flows, webhooks and conditional actions, and what they cost at the start."""

import subprocess
import sys

import pytest

from agent_runtime.authoring.check import check
from agent_runtime.settings import Settings
from tests.support.agents import ROOT, shop, write_agent
from tests.support.flows import agent, asks, flow, page, route
from tests.support.playbooks import playbook
from tools import find_kind

MAIN, HOOK = "flows/Main/Main.json", "webhooks/Hook.json"


def problems(tmp_path, files):
    findings = check(Settings.load(agent_path=write_agent(tmp_path, files)), find_kind)
    return [(problem.severity, problem.file, problem.message) for problem in findings.problems]


def hooked(**service):
    files = {HOOK: {"genericWebService": {"uri": "https://example.com/", "webhookType": "FLEXIBLE", **service}}}
    return agent(page(route(webhook="Hook")), files=files | {"runtime.yaml": {"secretParameters": ["pin"]}})


def handling(**fulfilment):
    handler = {"eventHandler": {"event": "e", "fulfillment": fulfilment}}
    return shop("https://example.com") | playbook("Shop", "${TOOL: Pets} ${TOOL: locate}", handlers=[handler])


@pytest.mark.parametrize(
    ("files", "file", "message"),
    [
        (agent(page(route(when="$flow.a == 1"))), MAIN, "does not parse"),
        (agent(page(route({"payload": {"a": ["$sys.func.NOPE()"]}}))), MAIN, "no system function NOPE"),
        (agent(page(route(presets={"$intent.params.x": 1}))), MAIN, "cannot be set"),
        (agent(page(route(to="Payy")), Pay=page()), MAIN, "Did you mean 'Pay'"),
        (agent(page(route(flow="Gone"))), MAIN, "no flow 'Gone'"),
        (agent(page(route(intent="gone"))), MAIN, "no intent 'gone'"),
        (agent(page(route(webhook="Gone"))), MAIN, "no webhook 'Gone'"),
        (agent(page(route(codeBlockFunction="f"))), MAIN, "Code blocks do not run"),
        (agent(page(transitionRouteGroups=["gone"])), MAIN, "no route group 'gone'"),
        (agent(page(knowledgeConnectorSettings={"enabled": True})), MAIN, "Data store handlers do not run"),
        (agent(page(), P=page(form=[asks("x", "@gone", "?")])), "flows/Main/pages/P.json", "no entity type 'gone'"),
        (agent(page(), P="{"), "flows/Main/pages/P.json", "not valid JSON"),
        (agent(page(), files={"entityTypes/e.json": {"kind": 3, "entities": ["("]}}), "entityTypes/e.json", "RE2"),
        (agent(page(), files={"entityTypes/e.json": {"entities": ["@gone:x"]}}), "entityTypes/e.json", "type 'gone'"),
        (agent(page(), files={"entityTypes/e.json": {"kind": "regex"}}), "entityTypes/e.json", "'REGEXP'"),
        (hooked(uri="example.com"), HOOK, "must be a URL"),
        (hooked(uri="https://<YOUR-URL>"), HOOK, "is a placeholder"),
        (hooked(uri="https://a.$session.params.host/x"), HOOK, "cannot choose the webhook's host"),
        (hooked(requestBody="{a"), HOOK, "requestBody is not JSON"),
        (hooked(parameterMapping={"x": "$.[["}), HOOK, "not a JSONPath"),
        (hooked(requestHeaders={"x": "$sys.func.UPPER($session.params.pin)"}), HOOK, "cannot read a secret"),
        (handling(messages=["$sys.func.LEN("]), "playbooks/Shop/Shop.json", "ends too early"),
        (
            handling(nextActionOverride={"playbookInvocation": {"playbook": "Shop"}}),
            "playbooks/Shop/Shop.json",
            "to itself",
        ),
        (handling(nextActionOverride={"dance": {"a": 1}}), "playbooks/Shop/Shop.json", "holds dance"),
        (
            handling(nextActionOverride={"toolUse": {"tool": "Pets", "action": "x"}}),
            "playbooks/Shop/Shop.json",
            "no action 'x'",
        ),
    ],
)
def test_what_cannot_run_is_named_with_its_file(files, file, message, tmp_path):
    [(named, said)] = [found[1:] for found in problems(tmp_path, files) if found[0] == "error"]
    assert named == file
    assert message in said


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (page(form=[asks("x", "@sys.any", "?", requird=True)]), "Did you mean 'required'"),
        (page(form=[{"displayName": "x", "fillBehavior": {"initialPrompt": "?"}}]), "'initialPrompt' is not known"),
        (page(route(setParameterActions=[{"parameter": "x", "val": 1}])), "Did you mean 'value'"),
        (page(route(conditionalCases=[{"cases": [{"messages": ["a"]}]}])), "'messages' is not known"),
        ({"transitionRoutes": [route(event="e")]}, "Move it to eventHandlers"),
        ({"eventHandlers": [route()]}, "has no event"),
        ({"transitionRoutes": [{"targetPage": "END_FLOW"}]}, "no intent or condition"),
        (page(entry="Welcome."), "does not run when a session starts"),
    ],
)
def test_what_would_be_lost_is_a_warning(given, message, tmp_path):
    [(severity, file, said)] = problems(tmp_path, agent(given))
    assert (severity, file) == ("warning", MAIN)
    assert message in said


def test_a_route_group_holds_only_routes(tmp_path):
    file = "flows/Main/transitionRouteGroups/g.json"
    found = problems(tmp_path, agent(page(transitionRouteGroups=["g"]), files={file: page(route(event="e"))}))
    assert ("warning", file, "The field 'eventHandlers' is not known and has no effect.") in found


def test_speech_and_the_faults_of_an_unused_flow_are_warnings(tmp_path):
    speech = {"advancedSettings": {"speechSettings": {"endpointerSensitivity": 90}, "dtmfSettings": {}}}
    files = {"agent.json": {"startFlow": "Main", **speech}} | flow("Idle", page(route(when="(")))
    assert [found[:2] for found in problems(tmp_path, agent(page(**speech), files=files))] == [
        ("warning", "agent.json"),
        ("warning", "flows/Idle/Idle.json"),
        ("warning", MAIN),
    ]


@pytest.mark.parametrize(
    ("start", "unwanted"),
    [
        ({"startPlaybook": "Shop"}, r"lark|\.expressions|engine\.flows|flows\.(?!outline)|handlers$|webhook\.tool"),
        ({"startFlow": "Main"}, "lark|re2|babel|jsonpath$|phonenumbers"),
    ],
)
def test_start_up_imports_only_what_the_agent_uses(start, unwanted, tmp_path):
    unused = agent(
        page(route(when="$flow.a = 1", webhook="Hook")),
        files={HOOK: {"genericWebService": {"uri": "https://example.com"}}},
    )
    path = write_agent(tmp_path, unused | shop("https://example.com") | {"agent.json": start})
    script = f"""
import re, sys
from agent_runtime.bootstrap import build_runtime
from agent_runtime.settings import Settings
from tools import find_kind
build_runtime(Settings.load(agent_path={str(path)!r}, agent_model="vertex", agent_store="sqlite:{tmp_path}/s.db"), find_kind)
print([name for name in sys.modules if name.startswith(("agent_runtime", "tools")) or "." not in name if re.search({unwanted!r}, name)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "[]"
