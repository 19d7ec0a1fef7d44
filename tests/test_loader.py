"""Exports in every known shape, and files as people write and save them."""

import json
import shutil
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_runtime.authoring.check import check
from agent_runtime.definition.actions import AgentUtterance, Handover, ToolUse, UserUtterance
from agent_runtime.definition.documents import parse_yaml
from agent_runtime.definition.loader import load_agent
from agent_runtime.definition.problems import Unusable
from agent_runtime.errors import SetupError
from agent_runtime.sample import AGENT_PATH
from agent_runtime.settings import Settings
from tests.support.agents import real_data, shop, write_agent
from tests.support.flows import flow, page, route
from tests.support.gemini import call
from tools import find_kind

OLD = "projects/x/locations/global/agents/y"
REAL_AGENTS = ["caller-data-collection", "car-rental", "divebooker", "goodbye-graffiti"]
REAL_AGENTS += [f"google-{name}" for name in ("apparel", "beauty", "finops", "food", "genai-factory")]


@pytest.fixture
def load(tmp_path):
    return lambda files: load_agent(write_agent(tmp_path, shop("http://127.0.0.1:9") | files))


def messages(agent):
    return " ".join(f"{problem.file}: {problem.message}" for problem in agent.problems)


@pytest.mark.parametrize("name", REAL_AGENTS)
def test_real_agents_load_whole_from_a_folder_and_a_zip(name, tmp_path):
    folder = real_data("agents", name)
    agent = load_agent(folder)
    assert not any(playbook.fault for playbook in agent.playbooks.values())
    assert len(agent.playbooks) == len(list(folder.glob("playbooks/*/*.json")))
    examples = [example for playbook in agent.playbooks.values() for example in playbook.examples]
    assert len(examples) == len(list(folder.glob("playbooks/*/examples/*.json")))
    for example in examples:
        assert len(example.actions) == len(json.loads((folder / example.file).read_bytes()).get("actions", []))
    for root, base in ((folder, "."), (folder.parent, name)):
        zipped = load_agent(tmp_path / shutil.make_archive(tmp_path / "agent", "zip", root, base))
        assert dict(zipped.playbooks) == dict(agent.playbooks)


def test_google_apparel_answers_a_turn(serve, gemini):
    gemini.will("Welcome to Cymbal Apparel.")
    assert serve(real_data("agents", "google-apparel")).say("hi").texts == ["Welcome to Cymbal Apparel."]
    assert "virtual fashion coordinator" in gemini.system


def test_references_by_resource_name_id_and_display_name(load):
    steps = [{"text": "Use ${TOOL:pets-id}", "steps": [{"text": "or ${AGENT: 42} or ${TOOL: code-interpreter}"}]}]
    agent = load(
        {
            "playbooks/Shop/Shop.json": {
                "displayName": "Shop",
                "steps": [{"text": "stale"}],
                "instruction": {"steps": steps},
                "referencedTools": [f"{OLD}/tools/locate-id", "df-code-interpreter-tool"],
                "codeBlock": {},
            },
            "playbooks/J%c3%bapiter /other.json": {"name": "42", "displayName": "Júpiter ", "steps": [{"text": "old"}]},
            "notes/broken.json": "{",
        }
    )
    playbook = agent.playbooks["Shop"]
    assert playbook.instructions == "- Use ${TOOL:Pets}\n  - or ${PLAYBOOK:Júpiter } or ${TOOL:code-interpreter}"
    assert (playbook.tools, playbook.playbooks) == (("locate", "code-interpreter", "Pets"), ("Júpiter ",))
    assert agent.playbooks["Júpiter "].instructions == "- old"


def pairs(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ({"inputActionParameters": {"a": 1.0}, "outputActionParameters": {"200": [1]}}, ({"a": 1}, [1], None)),
        ({"inputActionParameters": {"requestBody": ""}, "outputActionParameters": {"default": "ok"}}, ({}, "ok", None)),
        (
            {
                "inputActionParameters": {"functionParameter": '{"a": 1}'},
                "outputActionParameters": {"functionParameter": {"b": 2}},
            },
            ({"a": 1}, {"b": 2}, None),
        ),
        (
            {"inputParameters": pairs(**{"getPet input": {"a": 1}}), "outputParameters": pairs(output={"b": 2})},
            ({"a": 1}, {"b": 2}, None),
        ),
        (
            {
                "inputParameters": pairs(a=0),
                "inputActionParameters": {"a": 1},
                "outputActionParameters": {"error": "404 not found"},
            },
            ({"a": 1}, {}, "404 not found"),
        ),
    ],
)
def test_every_shape_of_tool_use(load, use, expected):
    example = {"actions": [{"toolUse": {"tool": f"{OLD}/tools/pets-id", "action": "getPet", **use}}]}
    [action] = load({"playbooks/Shop/examples/e.json": example}).playbooks["Shop"].examples[0].actions
    assert (action.tool, action.input, action.output or {}, action.error) == ("Pets", *expected)


def test_hand_written_yaml(tmp_path):
    files = {
        "Agent.YML": "{}",
        "Playbooks/Help.yaml": "goal: Help.\nplaybookType: routine\ninstructions:\n- Greet.\n- If asked: answer\n- Then:\n  - ${tool: CLOCK}\n",
        "Playbooks/Help/Examples/one.yml": "actions:\n- user: no\n- User: 12:30\n- user: 7\n-\n- tool: clock\n  output: {day: 2027-01-02}\n- agent: 007\n- playbookInvocation: help\n",
        "tools/clock.yaml": "functionSpec: {}",
    }
    playbook = load_agent(write_agent(tmp_path, files)).playbooks["Help"]
    assert (playbook.routine, playbook.instructions) == (
        True,
        "- Greet.\n- If asked: answer\n- Then:\n  - ${TOOL:clock}",
    )
    assert playbook.examples[0].actions == (
        *map(UserUtterance, ("no", "12:30", "7")),
        ToolUse("clock", "clock", {}, {"day": "2027-01-02"}),
        AgentUtterance("007"),
        Handover("playbook", "Help"),
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bom_and_crlf_change_nothing(tmp_path, encoding):
    copy = shutil.copytree(AGENT_PATH, tmp_path / "agent")
    for file in copy.rglob("*.yaml"):
        file.write_text(file.read_text(), encoding, newline="\r\n")
    assert dict(load_agent(copy).playbooks) == dict(load_agent(AGENT_PATH).playbooks)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            {"playbooks/B.yaml": "gaol: x"},
            "playbooks/B.yaml: The field 'gaol' is not known and has no effect. Did you mean 'goal'?",
        ),
        ({"playbooks/B.yaml": "goal: ${TOOL:Pest}"}, "There is no tool 'Pest'. Did you mean 'Pets'?"),
        ({"playbooks/B.yaml": "goal: a\ngoal: b"}, "'goal' appears twice"),
        ({"playbooks/B.yaml": "goal: Use {TOOL:Pets}"}, "Write ${TOOL:Pets}"),
        ({"playbooks/B.yaml": "goal: @home"}, "Put quotes"),
        ({"playbooks/B.yaml": "inputParameterDefinitions: [{name: a, type: text}]"}, "'a' takes any value"),
        ({"playbooks/B.yaml": ""}, "The file is empty"),
        ({"playbooks/B.yaml": "steps:\n\t- a"}, "Replace the tab"),
        ({"playbooks/B.yaml": "goal: [a"}, "not valid YAML"),
        ({"playbooks/B.yaml": "goal: café".encode("cp1252") + b" x"}, "Save it as UTF-8"),
        ({"playbooks/B.yaml": "displayName: Shop"}, "is also called 'Shop'"),
        (
            {"playbooks/Shop/examples/e.yaml": "actions: [{usr: hi}]"},
            "Action 1: 'usr' is not a kind of action. Did you mean 'user'?",
        ),
        ({"playbooks/Shop/examples/e.yaml": "actions: [{tool: deleted}]"}, "There is no tool 'deleted'"),
    ],
)
def test_a_broken_part_is_named_and_the_rest_loads(load, files, said):
    agent = load(files)
    assert said in messages(agent)
    assert "Pets" in agent.tools


def test_a_broken_tool_fails_only_when_used(serve, gemini, api):
    files = shop(api.url)
    del files["tools/Pets/schema.yaml"]
    gemini.will(call("Pets"), "That is out of order.")
    assert serve(files).say("pets?").texts == ["That is out of order."]
    assert "not set up" in gemini.results[0]["error"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"agent.json": {"startPlaybook": "Shpo"}}, "Did you mean 'Shop'"),
        ({"agent.json": "{"}, "agent.json: The file is not valid JSON"),
        ({"agent.json": {"startflow": "F"}, "flows/F.json": {}}, "Set startPlaybook or startFlow"),
        ({"agent.yaml": "{}"}, "both exist"),
        ({"runtime.yaml": "tools: {Pest: {}}"}, "runtime.yaml: There is no tool 'Pest'"),
        ({"runtime.yaml": "tools: {Pets: {actions: {placeOrder: {aproval: true}}}}"}, "placeOrder.aproval"),
    ],
)
def test_an_agent_that_cannot_start_safely_is_refused(load, files, said):
    with pytest.raises(SetupError, match=said):
        load(files)


def test_a_binary_export_asks_for_the_json_one(tmp_path):
    (tmp_path / "exported_agent.blob").write_bytes(b"\n\x8f\x01\x12\x04Shop\x1a\x02en")
    with pytest.raises(SetupError, match="JSON package"):
        load_agent(tmp_path / "exported_agent.blob")


def test_a_zip_that_expands_too_far_or_leaves_itself_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("agent_runtime.definition.files.MAX_ZIP_BYTES", 2**20)
    for name, content, said in (("big.json", " " * 2**21, "1 MiB unpacked"), ("../agent.json", "{}", "leads outside")):
        with zipfile.ZipFile(tmp_path / "agent.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)
        with pytest.raises(SetupError, match=said):
            load_agent(tmp_path / "agent.zip")


def test_a_link_out_of_the_agent_is_not_followed(tmp_path):
    root = write_agent(tmp_path, shop("http://127.0.0.1:9"))
    (tmp_path / "outside.yaml").write_text("goal: private")
    (root / "playbooks/B.yaml").symlink_to(tmp_path / "outside.yaml")
    assert "leads outside the agent" in load_agent(root).playbooks["B"].fault


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[" * 100_000, "nest"),
        ("&a [*a]", "aliases"),
        ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)), "aliases"),
    ],
    ids=["deep", "endless", "expanding"],
)
def test_yaml_past_a_limit_is_refused(text, said):
    with pytest.raises(Unusable, match=said):
        parse_yaml(text.encode())


_TEXT = st.text(st.characters(categories=("L", "N", "P", "Zs"), max_codepoint=0xD000), max_size=20)
_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**15), 10**15)
    | st.floats(allow_nan=False, allow_infinity=False)
    | _TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner),
    max_leaves=10,
)


@settings(derandomize=True, database=None, deadline=None)
@given(_JSON)
def test_json_saved_as_yaml_reads_the_same(value):
    assert parse_yaml(json.dumps(value).encode()) == value


def test_a_copied_playbook_with_the_same_id_stays_itself(serve, gemini, api):
    copies = {f"playbooks/{name}/{name}.json": {"name": "11", "goal": f"Be {name}."} for name in ("Shop", "Zed")}
    gemini.will("Hi.")
    client = serve(shop(api.url) | copies)
    client.say("hi")
    assert "Be Shop." in gemini.system
    assert "same `name`" in messages(client.runtime.agent)


@pytest.mark.parametrize(
    ("type_schema", "schema"),
    [
        ({"inlineSchema": {"type": "ARRAY", "items": "STRING"}}, {"type": "array", "items": {"type": "string"}}),
        ({"inlineSchema": None}, {}),
        ({"type": ["string", "null"]}, {}),
    ],
)
def test_loosely_typed_parameters_load(load, type_schema, schema):
    agent = load({"playbooks/B.json": {"inputParameterDefinitions": [{"name": "a", "typeSchema": type_schema}]}})
    assert agent.playbooks["B"].inputs[0].schema == schema


def test_check_names_content_that_would_be_lost(tmp_path):
    files = {"agent.json": {}, "intents/order.yaml": "phrases: [a pizza]"} | flow(
        "Main", page(route("One $session.size."))
    )
    found = str(check(Settings.load(agent_path=write_agent(tmp_path, files), agent_model="vertex"), find_kind).problems)
    assert "'phrases' is not known" in found
    assert "Write $session.params.size" in found
