"""`agent-runtime tool` and `agent-runtime schema`."""

import json
import sys

import pytest
import yaml
from openapi_spec_validator import validate

from agent_runtime.authoring.drafting.review import review_schema, save_tool
from agent_runtime.authoring.drafting.sample import Sample
from agent_runtime.authoring.drafting.writing import draft_schema
from agent_runtime.errors import Aborted, ApiError, InvalidArgument
from tests.support.agents import write_agent
from tests.support.loopback import Answer

WORDING = json.dumps(
    {
        "operationId": "rate pet",
        "summary": "Rates a pet.",
        "inputs": {"requestBody.stars": {"description": "From 1 to 5.", "required": True}},
    }
)


def test_an_action_runs_for_real(run, folder, api):
    ran = run("tool", folder, "Pets", "searchPets", "--input", '{"limit": 2}')
    assert (ran.returncode, json.loads(ran.stdout)) == (0, {"ok": True})
    api.handler = lambda request: Answer({"message": "down"}, 400)
    ran = run("tool", "Pets", "--example", "buy", "--json", AGENT_PATH=str(folder))
    assert (ran.returncode, json.loads(ran.stdout)["status"]) == (1, 400)
    assert [request.target for request in api.requests] == ["/pets?limit=2"] * 2


def test_a_secret_signs_the_call_and_is_not_shown(run, files, tmp_path, api):
    files["runtime.yaml"]["tools"]["Pets"]["authentication"] = {"bearerTokenConfig": {"token": "$session.params.pin"}}
    api.handler = lambda request: {"saw": request.headers["authorization"]}
    ran = run("tool", write_agent(tmp_path, files), "Pets", "searchPets", "--set", "pin=long-secret")
    assert api.requests[0].headers["authorization"] == "Bearer long-secret"
    assert json.loads(ran.stdout) == {"saw": "Bearer [redacted]"}


def test_a_broken_tool_says_why(run, folder):
    (folder / "tools/Pets/schema.yaml").unlink()
    assert "tools/Pets/schema.yaml" in run("tool", folder, "Pets", "getPet").stderr


def test_tools_are_listed(run, folder):
    assert "getPet(petId)  read" in run("tool", folder).stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["Pet", "getPet"], "Did you mean 'Pets'?"),
        (["Pets", "getPets"], "Did you mean 'getPet'?"),
        (["Pets", "getPet"], "petId"),
        (["Pets", "getPet", "--input", "{"], "not valid JSON"),
        (["locate", "locate"], "your client runs"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_sent(run, folder, api, words, said):
    ran = run("tool", folder, *words)
    assert (ran.returncode, api.requests) == (1, [])
    assert said in ran.stderr


def test_a_draft_is_edited_saved_and_runs(run, folder, gemini, api, tmp_path):
    gemini.will(WORDING)
    (editor := tmp_path / "editor.py").write_text("import sys; open(sys.argv[1], 'a').write('# Mine.')")
    sample = ["--url", f"{api.url}/pets/7/ratings?notify=true", "--method", "post", "--input", '{"stars": 4}']
    drafted = run("schema", folder, *sample, "--save", "Ratings", "--edit", VISUAL=f"{sys.executable} {editor}")
    assert (drafted.returncode, api.requests) == (0, []), drafted.stderr
    text = (folder / "tools/Ratings/schema.yaml").read_text()
    assert "From 1 to 5." in text
    assert text.endswith("# Mine.")
    given = {"petId": 8, "notify": False, "requestBody": {"stars": 5}}
    assert run("tool", folder, "Ratings", "rate_pet", "--input", json.dumps(given)).returncode == 0
    assert (api.requests[0].target, api.requests[0].json) == ("/pets/8/ratings?notify=false", {"stars": 5})


def test_a_draft_that_cannot_be_saved_is_not_lost(run, folder, gemini):
    gemini.will(WORDING)
    drafted = run("schema", folder, "--url", "https://api.example.com/a", "--save", "Pets")
    assert (drafted.returncode, "already a tool" in drafted.stderr, "Rates a pet." in drafted.stdout) == (1, True, True)


async def test_each_id_in_a_path_is_a_parameter_of_its_own(bench_for, folder, gemini):
    gemini.will(WORDING)
    text = await draft_schema(bench_for(folder), "New", Sample("https://api.example.com/nodes/1/nodes/2"))
    assert "/nodes/{nodeId}/nodes/{nodeId_2}:" in text


@pytest.mark.parametrize(
    "sample",
    [
        Sample("https://api.example.com"),
        Sample("https://api.example.com/a/{id}/b/x9?t=1&t=2", "GET", {"id": 3, "code": "x9", "q": "a"}, [1, "a"]),
        Sample(
            "https://api.example.com/a", "PUT", [{"n": 1}, {"n": 1.5, "m": None}], {"a": [{"b": None}, {"b": {"c": 1}}]}
        ),
        Sample("https://api.example.com/a/1/a/2", "POST", {"type": [], "properties": {}, "on": "no"}, "text"),
        Sample("https://api.example.com/a/7", "DELETE", None, {"a": [None, "x"], "nullable": True}),
    ],
)
async def test_drafts_are_valid_openapi_that_their_samples_fit(bench_for, folder, gemini, sample):
    gemini.will(WORDING)
    text = await draft_schema(bench := bench_for(folder), "New", sample)
    validate(yaml.safe_load(text))
    assert review_schema(bench, text, sample) == []


async def test_no_value_of_a_sample_is_written_or_shown_to_the_model(bench_for, folder, gemini):
    gemini.will(WORDING)
    sample = Sample("https://me:hush1@api.example.com/a?api_key=hush2", "POST", {"card": "hush3"}, {"jwt": "hush4"})
    text = await draft_schema(bench := bench_for(folder), "New", sample)
    assert "hush" not in text + str(gemini.prompts)
    assert "'api_key' looks like a credential" in review_schema(bench, text, sample)[0].message


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("integer", "boolean", "sample input does not fit at requestBody.stars"),
        ("string", "array", "sample output does not fit at said"),
        ("post:", "put:", "needs a POST operation"),
        ("openapi: 3.0.3", "openapi: [", "not valid YAML"),
        ("paths:", "routes:", "paths"),
    ],
)
async def test_an_edit_that_breaks_a_draft_is_not_saved(bench_for, folder, gemini, old, new, said):
    gemini.will(WORDING)
    bench, sample = bench_for(folder), Sample("https://api.example.com/ratings", "POST", {"stars": 4}, {"said": "ok"})
    text = await draft_schema(bench, "New", sample)
    with pytest.raises(InvalidArgument, match=said):
        save_tool(bench, "New", text.replace(old, new), sample)
    with pytest.raises(Aborted, match="already a tool"):
        save_tool(bench, "pets", text, sample)
    assert sorted(path.name for path in (folder / "tools").iterdir()) == ["Pets", "locate"]


async def test_a_model_that_rambles_is_asked_once_more(bench_for, folder, gemini):
    gemini.will("Sure!", "{}")
    with pytest.raises(ApiError, match="did not describe"):
        await draft_schema(bench_for(folder), "New", Sample("https://api.example.com/a"))
