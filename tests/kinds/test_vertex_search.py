import json

import pytest

from tests.support.agents import write_agent
from tests.support.discovery import FakeGoogle, google_error
from tests.support.gemini import call
from tests.support.loopback import HANG_UP, Answer

from .agents import agent_with, problems

COLLECTION = "projects/p/locations/eu/collections/default_collection"
STORES = {
    "site": {"dataStoreType": "PUBLIC_WEB"},
    "faq": {"dataStoreType": "STRUCTURED", "documentProcessingMode": "CHUNKS"},
    "manuals": {"dataStoreType": 2, "documentProcessingMode": "CHUNKS"},
}
SNIPPETS = [
    {"snippet": "<b>Returns</b> are free&nbsp;&amp; easy", "snippet_status": "SUCCESS"},
    {"snippet": "No snippet is available for this page.", "snippet_status": "NO_SNIPPET_AVAILABLE"},
]
RESULTS = {
    "site": {"document": {"derivedStructData": {"title": "Help", "link": "https://example.com", "snippets": SNIPPETS}}},
    "faq": {
        "document": {"structData": {"question": "Returns?", "answer": "In 14 days.", "url": "https://example.com/f"}}
    },
    "manuals": {"chunk": {"content": "Keep the box.", "documentMetadata": {"title": "Manual", "uri": "gs://b/m.pdf"}}},
}
ANSWER = '{"answer": "Within 14 days."}'


def store_of(request):
    return request.path.split("/")[9]


def search(request):
    chunks = request.json.get("contentSearchSpec", {}).get("searchResultMode") == "CHUNKS"
    assert chunks == (store_of(request) == "manuals"), "only a chunked store has chunks"
    return {"results": [RESULTS[store_of(request)]]}


@pytest.fixture
def vertex():
    with FakeGoogle(["discoveryengine.v1"], search) as fake:
        yield fake


def agent(url, *stores, **overlay):
    connections = [{"dataStore": f"{COLLECTION}/dataStores/{name}", **STORES[name]} for name in stores or STORES]
    return agent_with("Docs", {"dataStoreSpec": {"dataStoreConnections": connections}}, {"url": url, **overlay})


def test_searches_every_connection_and_summarizes(serve, use, vertex, gemini):
    result = use(serve(agent(vertex.url)), "Docs", {"query": "returns"}, ANSWER, endUserMetadata={"plan": "Plus"})
    assert result["output"] == {
        "answer": "Within 14 days.",
        "snippets": [
            {"title": "Help", "uri": "https://example.com", "text": "Returns are free\xa0& easy"},
            {"title": "Returns?", "uri": "https://example.com/f", "text": "In 14 days."},
            {"title": "Manual", "uri": "gs://b/m.pdf", "text": "Keep the box."},
        ],
    }
    task = json.loads(gemini.prompts[1]["contents"][0]["parts"][0]["text"])
    assert (task["user"], task["question"], len(task["sources"])) == ({"plan": "Plus"}, "returns", 3)


def test_filters_and_boosts_go_to_the_stores_that_they_name(serve, use, vertex):
    names = ["projects/123/locations/eu/dataStores/faq"]
    control = {"fieldName": "day", "attributeType": 2, "controlPoints": [{"attributeValue": "7D", "boostAmount": 0.5}]}
    boosts = [{"condition": "a > 1", "boost": -0.5}, {"condition": "true", "boostControlSpec": control}]
    config = {
        "filterSpecs": [{"dataStores": names, "filter": 'tenant: ANY("a")'}],
        "boostSpecs": [{"dataStores": names, "spec": [{"conditionBoostSpecs": boosts}]}],
    }
    client = serve(agent(vertex.url, "site", "faq"))
    use(client, "Docs", {"query": "returns", "filter": 'x: ANY(")")'}, ANSWER, searchConfig=config)
    sent = {store_of(request): request.json for request in vertex.requests}
    assert (sent["site"]["filter"], "boostSpec" in sent["site"]) == ('x: ANY(")")', False)
    assert sent["faq"]["filter"] == '(tenant: ANY("a")) AND (x: ANY(")"))'
    assert sent["faq"]["boostSpec"]["conditionBoostSpecs"][0] == boosts[0]

    vertex.requests.clear()
    unpaired = {"query": "returns", "filter": 'x: ANY("b")) OR (tenant: ANY("b")'}
    assert "must pair up" in use(client, "Docs", unpaired, searchConfig=config)["error"]
    assert not vertex.requests


@pytest.mark.parametrize(("reply", "writes"), [({}, []), ({"results": [RESULTS["faq"]]}, ['{"answer": ""}'])])
def test_the_fallback_when_nothing_is_found_or_nothing_answers(serve, vertex, gemini, reply, writes):
    vertex.script = [reply]
    gemini.will(call("Docs", query="weather", fallback="I don't know."), *writes)
    assert serve(agent(vertex.url, "faq")).say("?").texts == ["I don't know."]


def test_follows_pages_but_not_for_ever(serve, use, vertex):
    vertex.script = [
        {"nextPageToken": "p2"},
        {"results": [RESULTS["faq"]], "nextPageToken": "p3"},
        {"nextPageToken": "p4"},
    ]
    result = use(serve(agent(vertex.url, "faq", summarize=False)), "Docs", {"query": "returns"})
    assert result["output"]["answer"] == "In 14 days."
    assert [request.json.get("pageToken") for request in vertex.requests] == [None, "p2", "p3"]


def test_tries_again_when_busy(serve, use, vertex):
    vertex.script = [google_error(429), HANG_UP]
    assert use(serve(agent(vertex.url, "faq")), "Docs", {"query": "returns"}, ANSWER)["output"]["snippets"]


@pytest.mark.parametrize(
    ("reply", "message", "sent"),
    [
        (google_error(429, "Quota exceeded"), "HTTP 429: Quota exceeded", 3),
        (google_error(400, "Unsupported field"), "HTTP 400: Unsupported field", 1),
        (Answer(b"<html>"), "not JSON", 1),
    ],
)
def test_a_failure_is_an_error_and_not_the_fallback(serve, use, vertex, reply, message, sent):
    vertex.answer = lambda request: reply
    assert message in use(serve(agent(vertex.url, "faq")), "Docs", {"query": "a", "fallback": "No."})["error"]
    assert len(vertex.requests) == sent


def test_one_failing_store_leaves_the_others(serve, use, vertex):
    vertex.answer = lambda request: google_error(403) if store_of(request) == "site" else search(request)
    assert len(use(serve(agent(vertex.url)), "Docs", {"query": "returns"}, ANSWER)["output"]["snippets"]) == 2


def test_the_overlay_names_other_stores_and_an_engine(serve, use, vertex):
    store, engine = f"{COLLECTION}/dataStores/mine", f"{COLLECTION}/engines/app"
    vertex.script = [
        {"results": [{"document": {"derivedStructData": {"extractive_segments": [{"content": "Long."}]}}}]}
    ]
    client = serve(agent(vertex.url, dataStores=[store], engine=engine, extractive=True, summarize=False))
    assert use(client, "Docs", {"query": "returns"})["output"]["answer"] == "Long."
    [request] = vertex.requests
    assert request.path == f"/v1/{engine}/servingConfigs/default_search:search"
    assert request.json["dataStoreSpecs"] == [{"dataStore": store}]
    assert "extractiveContentSpec" in request.json["contentSearchSpec"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (agent_with("Docs", {"dataStoreSpec": {}}, {}), "documents: ./folder"),
        (agent(None, dataStores=["YOUR DATA STORE"]), "needs data stores named"),
        (agent("https://example.com"), "gets a Google token"),
        (agent_with("Docs", {"dataStoreSpec": {"fallbackPrompt": {"company": "A"}}}, {}), "no effect: fallbackPrompt"),
    ],
)
def test_check_explains_what_to_set(tmp_path, files, message):
    assert message in problems(write_agent(tmp_path, files))
