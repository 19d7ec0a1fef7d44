"""Get and list, through Google's own clients."""

import pytest
from google.api_core.exceptions import NotFound
from google.auth.credentials import AnonymousCredentials

from tests.support.agents import real_data, shop
from tests.support.clients import AGENT, VERSIONS

SECRET_VERSION = "projects/p/secrets/key/versions/1"


def agent_with_examples(url):
    files = shop(url)
    files["playbooks/Shop/Shop.json"] |= {
        "instruction": {"guidelines": "Be kind.", "steps": [{"text": "Greet.", "steps": [{"text": "By\nname."}]}]},
        "inputParameterDefinitions": [{"name": "ids", "typeSchema": {"type": "ARRAY", "items": {"type": "NUMBER"}}}],
    }
    for number, language in enumerate(("en", "en", "de")):
        actions = [{"user": "pet 7?"}, {"tool": "Pets", "action": "getPet", "input": {"petId": "7"}, "output": {}}]
        example = {"name": f"e{number}", "displayName": "Same", "languageCode": language, "actions": actions}
        files[f"playbooks/Shop/examples/{number}.json"] = example
    return files


def test_googles_clients_get_and_list(function, api):
    server = function(agent_with_examples(api.url))
    options = {"api_endpoint": f"http://{server.address}"}
    for cx in VERSIONS.values():
        playbooks, examples, tools = (
            kind(transport="rest", credentials=AnonymousCredentials(), client_options=options)
            for kind in (cx.PlaybooksClient, cx.ExamplesClient, cx.ToolsClient)
        )
        [playbook] = playbooks.list_playbooks(parent=AGENT)
        assert playbooks.get_playbook(name=playbook.name) == playbook
        assert playbook.instruction.guidelines == "Be kind."
        assert playbook.instruction.steps[0].steps[0].text == "By\nname."
        inline = playbook.input_parameter_definitions[0].type_schema.inline_schema
        assert inline.items.inline_schema.type_ == cx.DataType.NUMBER

        pages = list(examples.list_examples({"parent": playbook.name, "page_size": 2}).pages)
        assert [len(page.examples) for page in pages] == [2, 1]
        first = pages[0].examples[0]
        assert examples.get_example(name=first.name) == first
        assert len(list(examples.list_examples({"parent": playbook.name, "language_code": "de"}))) == 1

        pets = tools.get_tool(name=first.actions[1].tool_use.tool)
        assert "searchPets" in pets.open_api_spec.text_schema
        assert {tool.name for tool in tools.list_tools(parent=AGENT)} == set(playbook.referenced_tools)
        with pytest.raises(NotFound, match="no tool 'gone'"):
            tools.get_tool(name=f"{AGENT}/tools/gone")


def test_a_tool_is_shown_without_its_secrets(serve, api):
    files = shop(api.url, tools={"Pets": {"authentication": {"bearerTokenConfig": {"token": "hidden"}}}})
    files["tools/Pets/Pets.json"]["openApiSpec"] = {
        "authentication": {
            "api_key_config": {"keyName": "key", "api_key": "hidden", "secretVersionForApiKey": SECRET_VERSION},
            "oauthConfig": {"clientSecret": "hidden", "tokenEndpoint": f"{api.url}?secret=hidden"},
            "bearerTokenConfig": {"token": "hidden"},
            "futureConfig": {"password": "hidden"},
        }
    }
    files["tools/Crm/Crm.json"] = {
        "connectorSpec": {"endUserAuthConfig": {"oauth2JwtBearerConfig": {"clientKey": "hidden"}}}
    }
    listed = serve(files).http.get(f"/v3beta1/{AGENT}/tools").text
    assert SECRET_VERSION in listed
    assert "hidden" not in listed


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("PATCH", "playbooks/Shop", 400, "read-only"),
        ("GET", "playbooks?pageSize=-1", 400, "pageSize"),
        ("GET", "tools?pageToken=x", 400, "pageToken"),
        ("GET", "playbooks/Shop/versions", 404, "no such resource"),
    ],
)
def test_a_bad_call_names_its_cause(serve, api, method, path, status, cause):
    response = serve(shop(api.url)).http.request(method, f"/v3/{AGENT}/{path}")
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]


def test_real_exports_fit_googles_types(serve):
    cx, counted = VERSIONS["v3beta1"], 0
    for agent in sorted(real_data("agents").glob("google-*")):
        get = serve(agent).http.get
        cx.ListToolsResponse.from_json(get(f"/v3beta1/{AGENT}/tools").text)
        for playbook in cx.ListPlaybooksResponse.from_json(get(f"/v3beta1/{AGENT}/playbooks").text).playbooks:
            counted += len(cx.ListExamplesResponse.from_json(get(f"/v3beta1/{playbook.name}/examples").text).examples)
    assert counted > 0
