"""The README and the pages under docs/, as a reader follows them."""

import json
import re
import subprocess
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from agent_runtime.sample import AGENT_PATH
from tests.support.agents import ROOT
from tests.support.gemini import call

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
MARKDOWN = MarkdownIt().enable("table")


def parse(page):
    return MARKDOWN.parse(page.read_text(encoding="utf-8"))


def relative_links(page):
    """The file and the anchor of each link and image."""
    inline = (child for token in parse(page) for child in token.children or ())
    urls = (urlsplit(url) for token in inline if (url := token.attrGet("href") or token.attrGet("src")))
    return [
        ((page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment))
        for url in urls
        if not url.scheme
    ]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = parse(page)
    headings = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *PAGES], ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    broken = [
        (file.name, anchor)
        for file, anchor in relative_links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES) <= {file for file, _ in relative_links(README)}


def test_the_readmes_curl_request_works_against_the_sample(function, gemini):
    gemini.will("We have Rex.")
    [command] = (token.content for token in parse(README) if token.type == "fence" and token.content.startswith("curl"))
    command, replaced = re.subn(r"(localhost|127\.0\.0\.1):8080", function(AGENT_PATH).address, command)
    assert replaced == 1
    finished = subprocess.run(["sh", "-c", command], capture_output=True, check=True)
    assert json.loads(finished.stdout)["queryResult"]["responseMessages"] == [{"text": {"text": ["We have Rex."]}}]
    assert b"Do you have any dogs?" in gemini.requests[0].body


def files_on(page):
    """The YAML blocks that open with their file's path."""
    blocks = (token.content for token in parse(ROOT / "docs" / page) if token.info == "yaml")
    return {path[1]: block for block in blocks if (path := re.match(r"# (\S+\.yaml)\n", block))}


def test_the_hand_written_agent_runs(serve, gemini, api):
    client = serve(files_on("agents.md") | {"runtime.yaml": f"tools: {{Pets: {{url: '{api.url}'}}}}"})
    gemini.will(
        call("searchPets", species="dog"),
        call("invoke_Delivery", summary="Rex is to be delivered.", parameters={"pet": "Rex"}),
        call("get_location"),
        call("finish_playbook", state="OK", summary="Found.", parameters={"city": "Lisbon"}),
        "Rex can come to Lisbon.",
    )
    pending = client.say("Can you bring me a dog?").tool_call
    assert client.answer(pending, {"city": "Lisbon"}).texts == ["Rex can come to Lisbon."]
    assert [request.target for request in api.requests] == ["/pets?species=dog"]
    assert "Lisbon" in json.dumps(gemini.results)


def test_the_hand_written_flow_runs(serve):
    client = serve(files_on("flows.md"))
    assert client.say("I want a pizza").texts == ["Which size?"]
    assert client.say("big").texts == ["One large pizza, coming up."]
