"""`agent-runtime eval`."""

import json
from xml.etree import ElementTree

import pytest

from agent_runtime.authoring.evaluation.run import Evaluation
from tests.support.agents import real_data, write_agent
from tests.support.gemini import call, failure

SALE = """\
actions:
  - user: Rex, please.
  - playbookInvocation:
      playbook: Payment
      playbookInput: {parameters: {amount: 5}}
      playbookOutput: {summary: Paid., parameters: {receipt: r1}}
      playbookState: OK
  - {tool: Pets, action: placeOrder, input: {requestBody: {petId: 7}}, output: {orderId: 31}}
  - agent: Order 31 is placed.
  - user: Bye.
  - agent: Goodbye.
playbookOutput: {state: OK, summary: Sold.}
"""
PAY = call("invoke_Payment", summary="Rex.", parameters={"amount": 5})
ORDER = call("placeOrder", requestBody={"petId": 7})
FINISH = ["Bye.", call("finish_playbook", state="OK", summary="Sold.")]


@pytest.fixture
def replay(bench_for, files, tmp_path, api):
    async def outcomes(added, only="sale", **options):
        evaluation = Evaluation(bench_for(write_agent(tmp_path, files | added)), only, **options)
        return [outcome async for outcome in evaluation.outcomes()]

    yield outcomes
    assert api.requests == []


def differences(outcome):
    assert outcome.error is None
    return [(check.aspect, check.expected, check.actual) for check in outcome.differences]


def case(*turns, **fields):
    listed = [
        {"userInput": {"input": {"text": {"text": text}}}, "virtualAgentOutput": output} for text, output in turns
    ]
    return {"testCases/sale.json": {"testCaseConversationTurns": listed, **fields}}


async def test_calls_are_answered_from_the_recording_and_the_example_is_withheld(replay, gemini):
    gemini.will(PAY, ORDER, "Done.", FINISH)
    [outcome] = await replay({"playbooks/Shop/examples/sale.yaml": SALE})
    assert (outcome.verdict, differences(outcome)) == ("passed", [])
    assert {check.aspect for check in outcome.checks} == {"tools", "arguments", "transitions", "state"}
    first, paid, ordered, last = map(json.dumps, gemini.prompts)
    assert ("We have Rex." in first, "r1" in first, "r1" in paid, '"orderId": 31' in ordered) == (
        True,
        False,
        True,
        True,
    )
    assert ("Order 31 is placed." in last, "Done." in last) == (True, False)


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([PAY, call("searchPets"), FINISH], [("tools", "Pets.placeOrder", "Pets.searchPets")]),
        (
            [PAY, call("placeOrder", requestBody={"petId": 8}), "Done.", FINISH],
            [("arguments", "petId = 7", "petId = 8")],
        ),
        ([ORDER, "Done.", FINISH], [("transitions", "invoke Payment", "none")]),
        ([PAY, ORDER, "Done.", "Bye."], [("state", 'state = "OK"', 'state = "PENDING"')]),
        ([PAY, ORDER, FINISH, FINISH], [("state", 'state = "PENDING"', 'state = "OK"')]),
    ],
)
async def test_each_kind_of_slip_is_named(replay, gemini, replies, expected):
    gemini.will(*replies)
    [outcome] = await replay({"playbooks/Shop/examples/sale.yaml": SALE})
    assert (outcome.verdict, differences(outcome)) == ("failed", expected)


async def test_a_task_starts_from_its_examples_input(replay, gemini):
    example = {
        "playbookInput": {"summary": "Wants Rex.", "parameters": {"amount": 55}},
        "actions": [{"agent": "Card?"}],
    }
    gemini.will("Cash?")
    [outcome] = await replay({"playbooks/Payment/examples/sale.yaml": example})
    assert outcome.verdict == "passed"
    assert all(text in str(gemini.prompts) for text in ("Wants Rex.", "55", "Take payment."))


async def test_what_the_session_fills_is_not_asked_of_the_model(replay, files, gemini):
    session = {"name": "session", "in": "query", "schema": {"$ref": "@dialogflow/sessionId"}}
    tier = {"name": "tier", "in": "query", "schema": {"type": "string", "x-agent-input-parameter": "tier"}}
    files["tools/Pets/schema.yaml"]["paths"]["/pets"]["get"]["parameters"] += [session, tier]
    use = {"tool": "Pets", "action": "searchPets", "input": {"limit": 2, "session": "s-1", "tier": "gold"}}
    added = case(("Pets?", {}), expectedTestCaseResult={"expectedActions": [use]})
    added["playbooks/Shop/examples/sale.yaml"] = {"actions": [{"user": "Pets?"}, use, {"agent": "None."}]}
    gemini.otherwise = lambda body: "None." if "functionResponse" in str(body["contents"][-1]) else call("searchPets")
    assert list(map(differences, await replay(added))) == [[("arguments", "limit = 2", "limit = nothing")]] * 2


async def test_a_task_that_only_maps_inputs_to_outputs_is_scored(replay, gemini):
    example = {"playbookInput": {"parameters": {"amount": 5}}, "playbookOutput": {"parameters": {"receipt": "r1"}}}
    gemini.will(call("finish_playbook", state="OK", summary="Paid.", parameters={"receipt": "r2"}))
    [outcome] = await replay({"playbooks/Payment/examples/sale.yaml": example})
    assert differences(outcome) == [("state", 'parameters.receipt = "r1"', 'parameters.receipt = "r2"')]


async def test_a_tasks_outputs_are_part_of_its_final_state(replay, gemini):
    example = {"actions": [{"user": "Card."}], "playbookOutput": {"parameters": {"receipt": "r1", "undeclared": 1}}}
    gemini.will(call("finish_playbook", state="OK", summary="Paid.", parameters={"receipt": "r2"}))
    [outcome] = await replay({"playbooks/Payment/examples/sale.yaml": example})
    assert differences(outcome) == [("state", 'parameters.receipt = "r1"', 'parameters.receipt = "r2"')]


async def test_a_flows_test_case_compares_pages_and_tracked_parameters_and_calls_no_webhook(replay, api):
    fulfilment = {"webhook": "Till", "setParameterActions": [{"parameter": "size", "value": "L"}]}
    route = {"intent": "order", "targetPage": "Size", "triggerFulfillment": fulfilment}
    flow = {
        "agent.json": {"startFlow": "Shirts"},
        "flows/Shirts/Shirts.json": {"displayName": "Shirts", "transitionRoutes": [route]},
        "flows/Shirts/pages/Size.json": {"displayName": "Size"},
        "intents/order/order.json": {"displayName": "order"},
        "intents/order/trainingPhrases/en.json": {"trainingPhrases": [{"parts": [{"text": "a shirt"}]}]},
        "webhooks/Till.json": {"displayName": "Till", "genericWebService": {"uri": api.url}},
    }
    recorded = {
        "currentPage": {"name": "Pay"},
        "triggeredIntent": {"name": "order"},
        "sessionParameters": {"size": "M"},
    }
    [outcome] = await replay(
        flow | case(("a shirt", recorded), testConfig={"flow": "Shirts", "trackingParameters": ["size"]})
    )
    assert differences(outcome) == [("transitions", "page Pay", "page Size"), ("state", 'size = "M"', 'size = "L"')]


async def test_a_conditional_action_fires_in_a_replay(replay, files, gemini):
    forced = {"nextActionOverride": {"toolUse": {"tool": "Pets", "action": "searchPets"}}}
    files["playbooks/Shop/Shop.json"]["handlers"] = [{"eventHandler": {"event": "hi", "fulfillment": forced}}]
    example = {"actions": [{"event": "hi"}, {"tool": "Pets", "action": "searchPets", "output": []}, {"agent": "None."}]}
    gemini.will("Nothing today.")
    [outcome] = await replay({"playbooks/Shop/examples/sale.yaml": example})
    assert (outcome.verdict, differences(outcome)) == ("passed", [])


async def test_without_examples_none_is_in_the_prompt(replay, gemini):
    gemini.will("Hello.")
    await replay({"playbooks/Shop/examples/sale.yaml": "actions: [user: Hi, agent: Hi]"}, with_examples=False)
    assert "Rex" not in str(gemini.prompts)


async def test_what_cannot_be_replayed_never_passes(replay, gemini):
    gemini.will(failure(403, "No access."))
    added = {
        "playbooks/Shop/examples/sale-1.yaml": SALE,
        "playbooks/Shop/examples/sale-2.yaml": "actions: []",
        "playbooks/Shop/examples/sale-3.yaml": "actions: [",
        "testCases/v2/sale.json": {"turns": 1},
    }
    assert [outcome.verdict for outcome in await replay(added)] == ["failed", "skipped", "failed", "failed"]


async def test_a_test_case_runs_the_whole_agent_on_recorded_tools(replay, gemini):
    order = {"tool": "pets-id", "action": "placeOrder", "inputActionParameters": {"requestBody": {"petId": 7}}}
    actions = [
        {"playbookInvocation": "Payment"},
        {"toolUse": order | {"outputActionParameters": {"200": {"orderId": 31}}}},
    ]
    added = case(("Rex.", {}), ("Card.", {}), expectedTestCaseResult={"expectedActions": actions})
    pay, paid = call("invoke_Payment", summary="Rex."), call("finish_playbook", state="OK", summary="Paid.")
    gemini.will(call("locate"), pay, "How?", paid, ORDER, "Done.")
    [outcome] = await replay(added)
    assert (outcome.verdict, gemini.results) == ("passed", [{"output": {"orderId": 31}}])
    gemini.will("No.", "No.")
    [outcome] = await replay(added)
    assert differences(outcome) == [("tools", "Pets.placeOrder", "none"), ("transitions", "invoke Payment", "none")]


async def test_a_connector_is_not_even_asked_for_its_schemas(replay, files, gemini, api):
    listing = {"entityOperation": {"entityId": "Orders", "operation": "LIST"}}
    spec = {"name": "projects/p/locations/l/connections/c", "actions": [listing]}
    files["playbooks/Shop/Shop.json"]["referencedTools"] = ["Db"]
    files["runtime.yaml"]["tools"]["Db"] = {"url": api.url}
    gemini.will(lambda body: call(body["tools"][0]["functionDeclarations"][0]["name"]), "None.")
    added = case(("Orders?", {"currentPage": {"name": "Any"}})) | {"tools/Db.json": {"connectorSpec": spec}}
    await replay(added)
    assert gemini.results == [{"error": "The recording holds no answer to this call."}]


async def test_all_of_a_real_export_is_replayed(bench_for, gemini):
    gemini.otherwise = "Hello."
    outcomes = [outcome async for outcome in Evaluation(bench_for(real_data("agents", "google-apparel"))).outcomes()]
    assert len(outcomes) == 64 + 14
    assert [outcome.error for outcome in outcomes if outcome.error] == []


def test_the_command_reports_for_people_and_programs(run, folder, gemini, tmp_path):
    gemini.will(call("searchPets", limit=2), "Rex.")
    passed = run("eval", folder, "--json")
    assert (passed.returncode, json.loads(passed.stdout).items() >= {"passed": 1, "failed": 0}.items()) == (0, True)
    gemini.will(call("searchPets", limit=9), "Rex.")
    failed = run("eval", folder, "--junit", "out/junit.xml")
    assert failed.returncode == 1
    assert "[1/1] FAIL Shop: Buy" in failed.stdout
    assert "    - limit = 2\n    + limit = 9" in failed.stdout
    suite = ElementTree.parse(tmp_path / "out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert "+ limit = 9" in suite.find("testcase/failure").text
    assert "No example or test case matches" in run("eval", folder, "--only", "nothing").stderr
