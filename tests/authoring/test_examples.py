"""Saving examples."""

import json
import shutil
import zipfile
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_runtime.authoring.examples.editing import Draft, delete_example, open_example, save_example
from agent_runtime.definition.actions import AgentUtterance, EventRaised, Handover, ToolUse, UserUtterance
from agent_runtime.definition.examples import Example
from agent_runtime.definition.shapes import State
from agent_runtime.errors import Aborted, FailedPrecondition, InvalidArgument, NotFound
from tests.authoring.conftest import BUY
from tests.support.agents import real_data, write_agent
from tests.support.gemini import call

FILE = "playbooks/Shop/examples/buy.yaml"
EVERY_KIND = (
    EventRaised("welcome"),
    UserUtterance("no: 007 # שלום"),
    ToolUse("Pets", "searchPets", {"limit": 2}, [{"id": 2**62}]),
    ToolUse("Pets", "getPet", {"petId": "7"}, error="404"),
    ToolUse("locate", "locate", {"accuracy": 1}, {"error": "none"}),
    Handover("playbook", "Payment", False, "Pay.", {"amount": 3}, "Paid.", {"receipt": "r"}, State.OK),
    Handover("flow", "Survey", False, inputs={"a": 1}, outputs={"b": 2}, state=State.CANCELLED),
    AgentUtterance("Two\nlines"),
    Handover("flow", "Survey", True, inputs={"a": 1}),
)


@pytest.fixture
def bench(bench_for, folder):
    return bench_for(folder)


def edited(draft, steps=None, **fields):
    """Each step is an old position, a new action, or a position and what replaces its action."""
    old = draft.example.actions
    steps = range(len(old)) if steps is None else steps
    pairs = [(at, old[at]) if isinstance(at, int) else at if isinstance(at, tuple) else (None, at) for at in steps]
    example = replace(draft.example, actions=tuple(action for _, action in pairs), **fields)
    return replace(draft, example=example, origins=[origin for origin, _ in pairs])


def without_statuses(actions):
    return tuple(replace(action, status=None) if action.kind == "tool" else action for action in actions)


@pytest.mark.parametrize(("playbook", "suffix"), [("Shop", ".json"), ("Payment", ".yaml")])
def test_every_kind_of_action_reads_back(bench, bench_for, folder, playbook, suffix):
    example = Example(
        "", "A/b: ../ג", "", EVERY_KIND, "Why.", "en", "STATIC", "In.", {"x": 1}, "Out.", {"y": [2]}, State.OK
    )
    file = save_example(bench, Draft(playbook, example)).example.file
    assert file == f"playbooks/{playbook}/examples/A%2fb%3a %2e%2e%2fג{suffix}"
    [loaded] = [each for each in bench_for(folder).agent.playbooks[playbook].examples if each.file == file]
    assert replace(loaded, id="", file="", actions=without_statuses(loaded.actions)) == example


def test_an_edit_changes_only_its_own_line(bench, folder):
    draft = open_example(bench.agent, "Shop", FILE)
    search = replace(draft.example.actions[1], input={"limit": 3, "sold": False})
    save_example(bench, edited(draft, [0, (1, search), 2]))
    assert (folder / FILE).read_text() == BUY.replace("{limit: 2}", "{limit: 3, sold: false}")


def test_comments_move_with_their_actions(bench, folder):
    save_example(bench, edited(open_example(bench.agent, "Shop", FILE), [2, UserUtterance("yes"), 0], state=State.OK))
    assert (folder / FILE).read_text().splitlines() == [
        *BUY.splitlines()[:4],
        "",
        "  # Name the pet.",
        "  - agent: We have Rex.",
        "  - user: 'yes'",
        "  # The customer opens.",
        "  - user: Any cheap pets?",
        "# Still open.",
        "conversationState: OUTPUT_STATE_OK",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# kept\r\nactions:\r\n- user: a\r\n- agent: b",
        "# kept\nactions: [{user: a}, {agent: b}]\n",
        "---\n# kept\nactions:\n    -\n      User: a\n    -\n    - agentUtterance:\n          text: |\n            b\n            # said\n",
        "# kept\ndisplay_name: Old\nactions:  # kept\n  - user: a\n  - {agent: b}\n\n\n# kept\n",
    ],
)
def test_yaml_as_people_lay_it_out(bench, folder, text):
    (folder / FILE).write_bytes(text.encode())
    draft = open_example(bench.agent, "Shop", FILE)
    draft = edited(draft, [1, (0, UserUtterance("c")), EventRaised("e")], name="New")
    saved = save_example(bench, draft).example
    assert (saved.name, saved.actions) == ("New", draft.example.actions)
    content = (folder / FILE).read_bytes().decode()
    assert content.count("# kept") == text.count("# kept")
    assert content.count("\r\n") == (content.count("\n") if "\r\n" in text else 0)


ONE = "actions:\n- user: a\n"
USE = "actions:\n- tool: Pets\n  action: getPet\n"


@pytest.mark.parametrize(
    ("text", "fields", "old", "new"),
    [
        (f"description: x\n# Kept.\n{ONE}", {"description": ""}, "description: x\n", ""),
        (f"description: >  # Kept.\n  x\n\n# Kept.\n{ONE}", {"description": "y"}, ">  # Kept.\n  x", "y  # Kept."),
        (f"description: x  # Kept.\n{ONE}", {"description": "y\nz"}, "x  # Kept.", "|-  # Kept.\n  y\n  z"),
        (f"playbookInput:\n    summary: x  # Kept.\n    # Kept.\n{ONE}", {"input_summary": "y"}, ": x", ": y"),
        (f"playbookInput:\n  parameters:\n    a: 1  # Kept.\n{ONE}", {"inputs": {"a": True}}, ": 1", ": true"),
        (f"\ufeff# Kept.\n---\n{ONE}...\n", {"text": "b"}, "user: a", "user: b"),
        (f"at: 2024-01-01T10:00:00.120Z\nnot: 2024-13-45\nis: True\n{ONE}", {"text": "b"}, "user: a", "user: b"),
        (f"{USE}  input: {{tel: +15551234}}\n  output: 1\n", {"output": 2}, "output: 1", "output: 2"),
        (f"x: &x [1]\n{USE}  output: *x\n", {"action": "searchPets"}, "getPet", "searchPets"),
        (f"{USE}  output:\n  - a\n  - b\n  # Kept.\n  note: x\n", {"output": ["a"]}, "  - b\n", ""),
        (f"{USE}  output: 404 Not Found\n", {"error": "Down"}, "output: 404 Not Found", "error: Down"),
    ],
)
def test_the_rest_of_the_file_stays_byte_for_byte(bench, folder, text, fields, old, new):
    (folder / FILE).write_bytes(text.encode())
    draft = open_example(bench.agent, "Shop", FILE)
    [action] = draft.example.actions
    of_action = all(hasattr(action, name) for name in fields)
    save_example(bench, edited(draft, [(0, replace(action, **fields))]) if of_action else edited(draft, **fields))
    assert (folder / FILE).read_bytes().decode() == text.replace(old, new)


def test_an_edit_that_would_lose_a_comment_is_refused(bench, folder):
    (folder / FILE).write_text(text := "actions: [\n  # Kept.\n  {user: a}]\n")
    with pytest.raises(FailedPrecondition, match="comment between brackets"):
        save_example(bench, edited(open_example(bench.agent, "Shop", FILE), [0, AgentUtterance("b")]))
    assert (folder / FILE).read_text() == text


@pytest.mark.parametrize(
    ("action", "fields"),
    [
        ({"toolUse": {"tool": "Pets", "outputActionParameters": {"404": "No."}}}, {"error": None, "output": {"id": 1}}),
        ({"playbookInvocation": {"playbook": "Payment", "inputActionParameters": {"amount": 1}}}, {"inputs": {}}),
        ({"flowInvocation": {"flow": "F", "playbookInput": {"parameters": {"a": 1}}}}, {"inputs": {"a": 2}}),
    ],
)
def test_an_edit_is_not_hidden_by_what_it_replaces(bench, folder, action, fields):
    (folder / (file := "playbooks/Shop/examples/old.json")).write_text(json.dumps({"actions": [action]}))
    draft = open_example(bench.agent, "Shop", file)
    draft = edited(draft, [(0, replace(draft.example.actions[0], **fields))])
    assert without_statuses(save_example(bench, draft).example.actions) == without_statuses(draft.example.actions)


_TEXT = st.text(st.characters(codec="utf-8"), max_size=12) | st.sampled_from(["no", "1e+3", "~", "- a", "a\n", "12:30"])
_DATA = st.recursive(
    _TEXT | st.integers(-(10**17), 10**17) | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(_TEXT, _DATA), min_size=2, max_size=2))
def test_any_text_and_data_read_back(bench, folder, edits):
    (folder / FILE).write_text(BUY)
    for text, data in edits:
        draft = open_example(bench.agent, "Shop", FILE)
        search = replace(draft.example.actions[1], output=data)
        draft = edited(draft, [(0, UserUtterance(text)), (1, search), AgentUtterance(text), search], description=text)
        assert save_example(bench, draft).example == draft.example


def test_every_example_of_a_real_export_takes_an_edit_and_loses_nothing(bench_for, tmp_path):
    folder = shutil.copytree(real_data("agents", "google-apparel"), tmp_path / "apparel", copy_function=shutil.copyfile)
    for path in folder.rglob(""):
        path.chmod(0o755)
    bench = bench_for(folder)
    for playbook in bench.agent.playbooks.values():
        for example in playbook.examples:
            before = json.loads((folder / example.file).read_text())
            draft = open_example(bench.agent, playbook.name, example.file)
            assert draft.example == example
            save_example(bench, edited(draft, [UserUtterance("First."), *draft.origins]))
            added = [{"userUtterance": {"text": "First."}}, *before.get("actions", ())]
            assert json.loads((folder / example.file).read_text()) == before | {"actions": added}


def test_an_edited_field_replaces_its_older_spellings(bench, folder):
    use = {"tool": "projects/p/tools/pets-id", "action": "getPet", "inputParameters": [{"name": "petId", "value": "1"}]}
    old = {"actions": [{"toolUse": use | {"own": 1}, "beside": 2}], "playbookOutput": {"state": "OK", "own": 3}}
    (folder / (file := "playbooks/Shop/examples/old.json")).write_text(json.dumps(old))
    draft = open_example(bench.agent, "Shop", file)
    save_example(bench, edited(draft, [(0, replace(draft.example.actions[0], input={"petId": "2"}))], state=None))
    use = {"tool": use["tool"], "action": "getPet", "own": 1, "inputActionParameters": {"petId": "2"}}
    assert json.loads((folder / file).read_text()) == {
        "actions": [{"toolUse": use, "beside": 2}],
        "playbookOutput": {"own": 3},
    }


def test_nothing_is_overwritten(bench, folder):
    draft = open_example(bench.agent, "Shop", FILE)
    (folder / FILE).write_text(BUY + "# Theirs.\n")
    with pytest.raises(Aborted, match="has changed"):
        save_example(bench, edited(draft, [0]))
    with pytest.raises(Aborted, match="has changed"):
        delete_example(bench.agent, "Shop", FILE, draft.version)
    save_example(bench, new := Draft("Shop", Example("", "New", "", ())))
    with pytest.raises(Aborted, match="already exists"):
        save_example(bench, new)
    with pytest.raises(InvalidArgument, match="already has an example"):
        save_example(bench, Draft("Shop", Example("", "buy", "", ())))
    assert (folder / FILE).read_text().endswith("# Theirs.\n")
    assert sorted(path.name for path in (folder / FILE).parent.iterdir()) == ["New.json", "buy.yaml"]


def test_a_failed_write_leaves_the_file_whole(bench, folder, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(FailedPrecondition, match="No space left"):
        save_example(bench, edited(open_example(bench.agent, "Shop", FILE), [0]))
    assert [path.read_text() for path in (folder / FILE).parent.iterdir()] == [BUY]


@pytest.mark.parametrize("file", ["agent.json", "playbooks/Shop/examples/../Shop.json", "../x.yaml"])
def test_only_a_playbooks_examples_can_be_opened(bench, file):
    with pytest.raises(NotFound):
        open_example(bench.agent, "Shop", file)


def test_a_transition_must_come_last(bench):
    with pytest.raises(InvalidArgument, match="must be the last"):
        save_example(bench, Draft("Shop", Example("", "New", "", EVERY_KIND[::-1])))


def test_a_zip_is_not_changed(bench_for, folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "agent.zip", "w") as archive:
        for path in folder.rglob("*.*"):
            archive.write(path, path.relative_to(folder))
    with pytest.raises(FailedPrecondition, match="Unzip it"):
        save_example(bench_for(tmp_path / "agent.zip"), Draft("Shop", Example("", "New", "", ())))


def test_no_secret_is_written(bench_for, files, tmp_path):
    key = {"apiKeyConfig": {"keyName": "X-Key", "apiKey": "key-from-the-overlay", "requestLocation": "HEADER"}}
    files["runtime.yaml"]["tools"]["Pets"]["authentication"] = key
    bench = bench_for(folder := write_agent(tmp_path, files))
    bench.split_secrets({"PIN": "typed-secret"})
    actions = (UserUtterance("It is typed-secret"), ToolUse("Pets", "getPet", {"Pin": "4321"}, "key-from-the-overlay"))
    file = save_example(bench, Draft("Shop", Example("", "New", "", actions, inputs={"pin": "4321"}))).example.file
    text = (folder / file).read_text()
    assert not [secret for secret in ("typed-secret", "4321", "key-from") if secret in text]
    assert "$session.params.pin" in text


@pytest.mark.parametrize(
    "setting",
    [
        {"secretHeaders": {"X-Tenant": "hush-hush"}},
        {"authentication": {"api_key_config": {"key_name": "k", "api_key": "hush-hush"}}},
        {"secretHeaders": {"Authorization": "Bearer hush-hush"}},
    ],
)
def test_a_credential_is_known_wherever_it_is_set(bench_for, files, tmp_path, setting):
    files["runtime.yaml"]["tools"]["Pets"] |= setting
    draft = Draft("Shop", Example("", "New", "", (UserUtterance("It is hush-hush"),)))
    assert save_example(bench_for(write_agent(tmp_path, files)), draft).example.actions[0].text == "It is [redacted]"


def test_only_the_secret_member_of_a_parameter_is_redacted(bench_for, files, tmp_path):
    bench = bench_for(write_agent(tmp_path, files | {"runtime.yaml": {"secretParameters": ["user.token"]}}))
    bench.split_secrets({"user": {"name": "Sam", "token": "hush-hush"}})
    use = ToolUse("Pets", "getPet", {}, {"user": {"name": "Sam", "token": "other"}})
    saved = save_example(bench, Draft("Shop", Example("", "New", "", (UserUtterance("Sam, hush-hush"), use)))).example
    assert saved.actions[0].text == "Sam, [redacted]"
    assert saved.actions[1].output == {"user": {"name": "Sam", "token": "$session.params.user.token"}}


def test_chat_knows_a_secret_that_is_set_but_not_yet_sent(run, folder, gemini):
    gemini.will("Noted.")
    run("chat", folder, typed="It is 12.50e3\n/set pin=12.50e3\n/save Pin\n")
    assert "It is [redacted]" in (folder / FILE).with_name("Pin.json").read_text()


def test_chat_sends_no_mistyped_command_to_the_agent(run, folder, gemini):
    assert run("chat", folder, typed="/sett pin=hush\n/trace all\n").stdout.count("/save NAME") == 2
    assert gemini.requests == []


def test_chat_survives_long_numbers_and_half_a_character(run, folder, gemini):
    gemini.will(call("locate"), "Found.")
    typed = f'where\udcd7\n{{"sim": {10**22}}}\n'
    chat = run("chat", folder, "--set", f"sim={10**22}", typed=typed, PYTHONIOENCODING="utf-8:strict")
    assert (chat.stderr, gemini.results) == ("", [{"output": {"sim": str(10**22)}}])


def test_chat_shows_a_flows_own_payload(run, flow_with_payloads):
    assert run("chat", flow_with_payloads, typed="/event hi\n").stdout.count('{"files": ') == 3


def test_a_name_that_no_file_can_have_is_no_traceback(run):
    assert "Traceback" not in run("example", "x" * 300).stderr


def test_a_name_stays_readable_and_is_not_taken_twice(bench, folder):
    saved = save_example(bench, Draft("Shop", Example("", "हिन्दी\u202e", "", ())))
    assert saved.example.file.endswith("/हिन्दी%e2%80%ae.json")
    with pytest.raises(InvalidArgument, match="already has an example"):
        save_example(bench, edited(saved, name="buy"))


def test_chat_saves_the_chosen_invocation(run, bench_for, folder, gemini):
    gemini.will(
        call("invoke_Payment", summary="Wants Rex.", parameters={"amount": 5}),
        ["Cash ", "or card?"],
        call("finish_playbook", state="OK", summary="Paid.", parameters={"receipt": "r1"}),
        "Thanks.",
    )
    chat = run("chat", folder, "--set", "pin=secret-pin", typed="Rex\ncard, secret-pin\n/trace\n/map\n/save Card\n2\n")
    assert "Saved playbooks/Payment/examples/Card.yaml" in chat.stdout, chat.stderr
    assert all(shown in chat.stdout for shown in ("10 out. Examples: Buy", "Shop invokes playbook Payment"))
    assert chat.stdout.count("Cash or card?") == 1
    [example] = bench_for(folder).agent.playbooks["Payment"].examples
    assert example.actions == (AgentUtterance("Cash or card?"), UserUtterance("card, [redacted]"))
    assert (example.input_summary, example.inputs) == ("Wants Rex.", {"amount": 5})
    assert (example.output_summary, example.outputs, example.state) == ("Paid.", {"receipt": "r1"}, "OK")


def test_the_command_lists_shows_sets_and_deletes(run, folder):
    assert "Buy  3 actions, DEFAULT, PENDING" in run("example", folder).stdout
    assert "We have Rex." in run("example", "buy", AGENT_PATH=str(folder)).stdout
    assert run("example", folder, "Buy", "--state", "ok", "--strategy", "never").returncode == 0
    assert (folder / FILE).read_text() == BUY.replace("PENDING", "OUTPUT_STATE_OK") + "retrievalStrategy: NEVER\n"
    assert "Did you mean 'Buy'?" in run("example", folder, "Buys", "--delete").stderr
    assert run("example", folder, "Buy", "--delete").returncode == 0
    assert not (folder / FILE).exists()


def test_the_command_generates_and_makes_no_write(run, bench_for, folder, gemini, api):
    gemini.will(call("getPet", petId="7"), call("placeOrder", requestBody={"petId": 7}), "Order 31.")
    stopped = run("example", folder, "Buy", "--user", "Rex, hush-hush.", "--set", "pin=hush-hush")
    assert "The last call was not made" in stopped.stdout, stopped.stderr
    assert "hush" not in str(gemini.prompts)
    text = (folder / FILE).read_text()
    (folder / FILE).write_text(text.replace("# Still open.", "    output: {orderId: 31}\n# Still open."))
    assert run("example", folder, "Buy", "--generate").returncode == 0
    assert "orderId" in str(gemini.prompts[-1]["contents"][-1])
    assert [request.target for request in api.requests] == ["/pets/7"]
    [example] = bench_for(folder).agent.playbooks["Shop"].examples
    assert [action.kind for action in example.actions[3:]] == ["user", "tool", "tool", "agent"]


def test_the_command_starts_an_example_and_tells_namesakes_apart(run, bench_for, folder, gemini):
    gemini.will(call("finish_playbook", state="OK", summary="Paid.", parameters={"receipt": "r1"}))
    assert run("example", folder, "Buy", "--playbook", "Payment", "--user", "Card.").returncode == 0
    [example] = bench_for(folder).agent.playbooks["Payment"].examples
    assert (example.state, example.output_summary, example.outputs) == ("OK", "Paid.", {"receipt": "r1"})
    assert "--playbook" in run("example", folder, "Buy", "--delete").stderr
    assert run("example", folder, example.file, "--delete").returncode == 0
    assert ((folder / example.file).exists(), (folder / FILE).exists()) == (False, True)
