import pytest

from tests.support.agents import shop
from tests.support.gemini import failure
from tests.support.metadata import ACCESS_TOKEN
from tests.support.playbooks import chosen, example

MEANINGS = [("money back", "refund"), ("puppy", "dog"), ("courier", "delivery")]


def vector(text):
    return [3.0 * any(word in text for word in words) + 0.1 for words in MEANINGS]


def embed(request):
    """Vertex AI's two embedding methods, with their limits."""
    assert request.headers["authorization"] == f"Bearer {ACCESS_TOKEN}"
    if request.path.endswith("/publishers/google/models/gemini-embedding-001:embedContent"):
        [part] = request.json["content"]["parts"]
        return {"embedding": {"values": vector(part["text"])}}
    assert request.path.endswith("/publishers/google/models/text-embedding-005:predict")
    texts = [instance["content"] for instance in request.json["instances"]]
    assert len(texts) <= 250
    assert sum(map(len, texts)) <= 20_000
    return {"predictions": [{"embeddings": {"values": vector(text)}} for text in texts]}


@pytest.fixture
def start(serve, gemini, api, monkeypatch):
    # The first use imports the client library, which can take longer than a turn waits.
    monkeypatch.setattr("agent_runtime.models.embeddings.WAIT", 30)

    def start(model, handler):
        generate, gemini.otherwise = gemini.handler, "."
        gemini.handler = lambda request: (handler if "embedding" in request.path else generate)(request)
        agent = shop(api.url, exampleEmbeddings=model)
        for topic in ("delivery", "dog", "refund", *map(str, range(9))):
            agent |= example(topic, {"user": topic}, {"agent": ". " * 6_000})
        return serve(agent)

    return start


@pytest.mark.parametrize(("model", "requests"), [("text-embedding-005", 2), ("gemini-embedding-001", 12)])
def test_examples_are_ranked_by_meaning_and_embedded_once(start, gemini, model, requests):
    client = start(model, embed)
    assert chosen(client.say("I want my money back", view="FULL")) == ["refund"]
    assert chosen(client.say("a puppy", session="s2", view="FULL")) == ["dog"]
    assert sum("embedding" in request.path for request in gemini.requests) == requests + 2


def test_words_rank_the_examples_while_embeddings_fail(start, gemini, caplog):
    client = start("gemini-embedding-001", lambda request: failure(403))
    assert chosen(client.say("a refund", view="FULL")) == ["refund"]
    assert "ranked by their words" in caplog.text
    asked = len(gemini.requests)
    assert chosen(client.say("a dog", session="s2", view="FULL")) == ["dog"]
    assert len(gemini.requests) == asked + 1
