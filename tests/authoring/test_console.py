"""The console, in Chromium, as a person uses it."""

import json
import re
import threading

import httpx
import pytest
from playwright.sync_api import expect

from tests.authoring.conftest import BUY
from tests.authoring.test_tools import WORDING
from tests.support.agents import write_agent
from tests.support.gemini import call, events
from tests.support.loopback import Answer

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
FILE = "playbooks/Shop/examples/buy.yaml"


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def say(page, text):
    expect(page.get_by_role("button", name="Send", exact=True)).to_be_enabled()
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def test_the_trace_shows_each_step_and_markup_stays_text(visit, folder, gemini, api):
    api.handler = lambda request: {"name": MARKUP}
    gemini.will(call("searchPets", limit=1), call("invoke_Payment", summary="Pay."), MARKUP)
    page = visit(folder)
    say(page, MARKUP)
    expect(page.get_by_role("group", name="Stack")).to_have_text(re.compile("Shop.*Payment"))
    expect(page.locator(".bubble")).to_have_text([MARKUP, MARKUP])
    turn = page.get_by_role("region", name="Turn 1")
    expect(turn.locator(".step", has_text="searchPets").locator("pre")).to_have_text(
        ['{"limit": 1}', json.dumps({"name": MARKUP})]
    )
    (asked := turn.locator(".step", has_text=re.compile(r"\d+ tokens in, 10 out")).first).click()
    expect(asked.get_by_text("Buy", exact=True)).to_be_visible()
    expect(asked.locator(".time")).to_have_text(re.compile(r"\d m?s"))
    assert page.locator("main img, main b").count() == 0


def test_a_reply_shows_as_it_is_written_and_hebrew_runs_right_to_left(visit, folder, gemini):
    go_on = threading.Event()

    def chunks():
        yield {"candidates": [{"content": {"role": "model", "parts": [{"text": "שלום, "}]}}]}
        go_on.wait(60)
        yield {"candidates": [{"content": {"role": "model", "parts": [{"text": "מה שלומך?"}]}, "finishReason": "STOP"}]}

    gemini.will(events(chunks()))
    page = visit(folder)
    say(page, "היי!")
    expect(page.locator(".bubble.agent")).to_have_text("שלום,")
    go_on.set()
    expect(page.locator(".bubble.agent")).to_have_text("שלום, מה שלומך?")
    expect(page.get_by_role("log")).to_have_css("direction", "rtl")


def test_a_person_answers_a_function_and_an_approval(visit, folder, gemini, api):
    order = call("placeOrder", requestBody={"petId": 7})
    gemini.will(call("locate"), order, "Not ordered.", order, "Ordered.")
    page = visit(folder)
    say(page, "Rex.")
    page.get_by_label("Result").fill('{"city": "Oslo", "id": 1234567890123456789}')
    press(page, "Send result")
    expect(page.get_by_text("Approve Pets › placeOrder?")).to_be_visible()
    assert gemini.results == [{"output": {"city": "Oslo", "id": 1234567890123456789}}]
    press(page, "Deny")
    say(page, "Yes, do.")
    assert api.requests == []
    press(page, "Approve")
    expect(page.locator(".bubble.agent").last).to_have_text("Ordered.")
    assert [request.json for request in api.requests] == [{"petId": 7}]


def test_a_chart_is_shown(visit, files, tmp_path, gemini):
    files["playbooks/Shop/Shop.json"]["referencedTools"].append("code-interpreter")
    code = json.dumps({"code": "chart('bar', [3, 5], labels=['May', 'June'])"})
    gemini.will(call("generate_and_execute", query="Chart the sales."), code, "Here it is.")
    page = visit(write_agent(tmp_path, files))
    say(page, "Chart the sales.")
    expect(chart := page.get_by_role("img", name="chart-1.svg")).to_be_visible()
    expect(chart).not_to_have_js_property("naturalWidth", 0)


def test_parameters_are_set_and_an_invocation_becomes_an_example(visit, folder, gemini):
    gemini.will(call("invoke_Payment", summary="Wants Rex."), "Cash or card?", "Thanks.")
    page = visit(folder)
    page.get_by_text("Session parameters").click()
    for name, value in (("tier", "3"), ("pin", "hush-hush")):
        page.get_by_label("Parameter name").fill(name)
        page.get_by_label("Parameter value").fill(value)
        press(page, "Set")
    say(page, "Rex.")
    expect(page.locator(".drawer pre")).to_have_text('{"tier": 3}')
    assert "hush" not in page.content()
    say(page, "Card, hush-hush.")
    page.get_by_text("Save as an example").click()
    press(page.locator(".invocation", has_text=re.compile("Payment.*3 actions")), "Open as example")
    page.get_by_label("Name", exact=True).fill("Card")
    press(page, "Save")
    expect(page.get_by_text("Saved playbooks/Payment/examples/Card.yaml")).to_be_visible()
    saved = (folder / "playbooks/Payment/examples/Card.yaml").read_text()
    assert ("Wants Rex." in saved, "- agent: Cash or card?" in saved, "hush" in saved) == (True, True, False)


def test_a_secret_that_no_turn_has_carried_is_not_saved_or_shown_to_the_model(visit, folder, gemini):
    page = visit(folder)
    page.get_by_text("Session parameters").click()
    for secret, action in (("hush-one", "Generate"), ("hush-two", "Save")):
        page.get_by_role("link", name="Simulator").click()
        page.get_by_label("Parameter name").fill("pin")
        page.get_by_label("Parameter value").fill(secret)
        press(page, "Set")
        page.get_by_role("link", name="Examples").click()
        page.get_by_label("User says").first.fill(f"It is {secret}")
        if action == "Generate":
            gemini.will("Noted.")
            page.get_by_label("User input").fill("Hello?")
        press(page, action)
        expect(page.get_by_label("Agent says").last).to_have_value("Noted.")
    expect(page.get_by_text(f"Saved {FILE}")).to_be_visible()
    assert "hush" not in (folder / FILE).read_text() + str(gemini.prompts)


def test_edited_files_reload_and_problems_show_in_place(visit, folder):
    page = visit(folder, "map")
    expect(page.locator(".node bdi")).to_have_text(["Shop", "Payment", "Pets", "locate"])
    expect(page.locator(".edge")).to_have_count(3)
    (folder / "playbooks/Payment.yaml").write_text("goal: 'Use ${TOOL: Pets} and ${TOOL: Till}.'")
    expect(page.locator(".edge")).to_have_count(4)
    page.locator(".node", has=page.get_by_label("Has errors")).press("Enter")
    expect(page.get_by_label("Details").get_by_role("alert")).to_contain_text("There is no tool 'Till'")
    page.get_by_role("link", name="Problems").click()
    expect(page.locator(".card", has_text="playbooks/Payment.yaml")).to_contain_text("There is no tool 'Till'")
    (folder / "agent.json").write_text("{")
    expect(page.locator(".banner")).to_contain_text("not valid JSON")
    (folder / "agent.json").write_text('{"displayName": "Renamed", "startPlaybook": "Shop"}')
    expect(page.locator(".brand")).to_contain_text("Renamed")
    assert httpx.get(page.url.partition("#")[0] + "health", trust_env=False).json()["agent"] == "Renamed"


def test_a_tool_is_tested(visit, folder, api):
    page = visit(folder, "tools/test/Pets")
    page.get_by_label("limit").fill("3")
    page.get_by_label("sold").select_option("false")
    press(page, "Run")
    expect(page.get_by_label("Output").locator("pre")).to_have_text('{"ok": true}')
    api.handler = lambda request: Answer(MARKUP.encode(), 404)
    page.get_by_label("Action").select_option("getPet")
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("petId")
    page.get_by_label("petId").fill("007")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Output")).to_contain_text(MARKUP)
    assert [request.target for request in api.requests] == ["/pets?limit=3&sold=false", "/pets/007"]


def test_a_schema_is_drafted_checked_and_saved(visit, folder, gemini, api):
    gemini.will(WORDING)
    page = visit(folder, "tools/new")
    page.get_by_label("Tool name").fill("Ratings")
    page.get_by_label("Method").select_option("POST")
    page.get_by_label("URL").fill(f"{api.url}/ratings")
    page.get_by_label("Sample input").fill('{"stars": 4}')
    press(page, "Draft schema")
    expect(page.get_by_text("the samples fit it")).to_be_visible()
    text = (editor := page.get_by_label("OpenAPI document")).input_value()
    editor.fill(text.replace("integer", "boolean"))
    expect(page.get_by_role("button", name="Save tool")).to_be_disabled()
    editor.fill(text.replace("integer", "number"))
    press(page, "Save tool")
    expect(page.get_by_label("Action")).to_have_value("rate_pet")
    assert "number" in (folder / "tools/Ratings/schema.yaml").read_text()


def test_an_example_is_edited(visit, bench_for, folder, api):
    page = visit(folder, "examples")
    use = page.get_by_role("listitem", name="Tool use")
    use.get_by_label("sold").select_option("true")
    press(use, "Run to fill in the output")
    expect(use.get_by_label("Output")).to_have_value('{"ok": true}')
    assert api.requests[0].target == "/pets?limit=2&sold=true"
    press(page.get_by_role("listitem", name="Agent"), "Delete action")
    press(page, "Event")
    page.keyboard.type("welcome")
    page.get_by_role("listitem", name="Event").get_by_label("Move up").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    press(page, "Playbook invocation")
    invocation = page.get_by_role("listitem", name="Playbook invocation")
    invocation.get_by_label("Playbook", exact=True).select_option("Payment")
    invocation.get_by_label("Input parameters").fill('{"amount": 5}')
    page.get_by_label("Include in the prompt").select_option("Always")
    page.get_by_label("Final state").select_option("OK")
    page.get_by_label("Output summary").last.fill("Sold.")
    press(page, "Save")
    expect(page.get_by_text(f"Saved {FILE}")).to_be_visible()
    [example] = bench_for(folder).agent.playbooks["Shop"].examples
    event, _, use, invocation = example.actions
    assert (event.event, use.input, use.output) == ("welcome", {"limit": 2, "sold": True}, {"ok": True})
    assert (invocation.name, invocation.inputs) == ("Payment", {"amount": 5})
    assert (example.strategy, example.state, example.output_summary) == ("STATIC", "OK", "Sold.")
    assert all(kept in (folder / FILE).read_text() for kept in ("# Search first,", "# keep it small", "note: not ours"))


def test_text_of_several_lines_keeps_them(visit, bench_for, folder):
    use = {"tool": "Pets", "action": "getPet", "input": {"petId": "a\nb"}, "error": "a\nb"}
    (folder / FILE).write_text(json.dumps({"description": "a\nb", "actions": [use]}))
    page = visit(folder, "examples")
    for label in ("Description", "petId", "Or an error"):
        page.get_by_label(label).press("Control+End")
        page.keyboard.type("!")
    press(page, "Save")
    expect(page.get_by_text(f"Saved {FILE}")).to_be_visible()
    [example] = bench_for(folder).agent.playbooks["Shop"].examples
    assert {example.description, example.actions[0].input["petId"], example.actions[0].error} == {"a\nb!"}


def test_a_flows_own_payload_is_not_taken_for_files(visit, flow_with_payloads):
    page = visit(flow_with_payloads)
    say(page, "/event hi")
    expect(page.locator(".payload, [role=alert]")).to_have_text([re.compile("files")] * 3)


def test_next_actions_are_generated_and_no_write_is_made(visit, folder, gemini, api):
    gemini.will(call("getPet", petId="7"), call("placeOrder", requestBody={"petId": 7}), "Order 31.")
    page = visit(folder, "examples")
    page.get_by_label("User input").fill("I'll take him.")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The last call was not made")).to_be_visible()
    page.get_by_role("listitem").last.get_by_label("Output").fill('{"orderId": 31}')
    press(page, "Generate")
    expect(page.get_by_label("Agent says").last).to_have_value("Order 31.")
    assert [request.target for request in api.requests] == ["/pets/7"]
    assert all(text in str(gemini.prompts[-1]["contents"]) for text in ("We have Rex.", "I'll take him.", "orderId"))


def test_a_file_changed_meanwhile_is_kept_and_an_example_is_deleted(visit, folder):
    page = visit(folder, "examples")
    page.get_by_label("User says").fill("Mine.")
    (folder / FILE).write_text(theirs := BUY.replace("Any cheap pets?", "Theirs."))
    press(page, "Save")
    press(page, "Save a copy")
    expect(page.get_by_role("link", name="Buy copy")).to_be_visible()
    assert (folder / FILE).read_text() == theirs
    assert "Mine." in (folder / FILE).with_name("Buy copy.json").read_text()
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Delete example")
    expect(page.get_by_role("link", name="Buy copy")).to_have_count(0)
    assert [path.name for path in (folder / FILE).parent.iterdir()] == ["buy.yaml"]


def test_an_evaluation_shows_its_differences(visit, folder, gemini, api):
    gemini.will(call("searchPets", limit=9), MARKUP)
    page = visit(folder, "evaluation")
    press(page, "Run")
    expect(page.get_by_role("link", name="JUnit report")).to_be_visible()
    expect(page.locator(".tile", has_text="Tool choice")).to_contain_text("1 of 1")
    page.locator(".outcome summary").press("Enter")
    expect(page.locator(".difference code")).to_have_text(["limit = 2", "limit = 9"])
    expect(page.get_by_role("table")).to_contain_text(MARKUP)
    assert api.requests == []


def test_other_origins_and_host_names_are_refused(console, folder, api):
    url, given = console(folder), {"tool": "Pets", "action": "searchPets", "arguments": {}, "parameters": {}}
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        foreign = [
            {"host": "site.example"},
            {"origin": "https://site.example"},
            {"origin": "null"},
            {"sec-fetch-site": "same-site"},
        ]
        for headers in foreign:
            for path in ("/console/api/run_tool", "/"):
                assert http.post(path, json=given, headers=headers).status_code == 403
        assert http.post("/console/api/run_tool", content=json.dumps(given)).status_code == 400
        assert http.post("/console/api/__init__", json={}).status_code == 404
        assert "tool" in http.post("/console/api/run_tool", json={}).json()["error"]["message"]
        assert api.requests == []
        assert http.post("/console/api/run_tool", json=given, headers={"origin": url}).status_code == 200
        assert "default-src 'none'" in http.get("/").headers["content-security-policy"]


@pytest.mark.parametrize("path", ["/", "/console/static/js/main.js", "/console/api/agent"])
def test_the_function_has_no_console(serve, files, tmp_path, path):
    http = serve(write_agent(tmp_path, files)).http
    assert (http.get(path).status_code, http.post(path, json={}).status_code // 100) == (404, 4)
