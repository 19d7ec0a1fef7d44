"""Intents and entities: exact matches with no model, and one structured call for the rest."""

import json

import pytest

from tests.support.flows import FINAL, agent, asks, page, route, understood

ENTITY_TYPES = {
    "entityTypes/size.json": {
        "entities": [{"value": "L", "synonyms": ["large", "Big one"]}, {"value": "S", "synonyms": ["small", "tiny"]}],
        "excludedPhrases": ["tiny"],
    },
    "entityTypes/code.json": {"kind": "KIND_REGEXP", "entities": [r"[A-Z]{2}\d+", "(a+)+b"]},
    "entityTypes/fruit.json": {"autoExpansionMode": "AUTO_EXPANSION_MODE_DEFAULT", "entities": ["apple"]},
    "entityTypes/order.json": {"kind": "KIND_LIST", "entities": ["@sys.number:count @size:size"]},
}


def form(serve, entity_type, **more):
    asking = page(route("ok", when=FINAL), form=[asks("x", entity_type, "x?", **more)])
    client = serve(agent(page(route(to="P")), P=asking, files=ENTITY_TYPES))
    client.send({"event": {"event": "start"}})
    return client


@pytest.mark.parametrize(
    ("entity_type", "text", "value"),
    [
        ("@size", " big ONE! ", "L"),
        ("@code", "AB12.", "AB12"),
        ("@sys.number", "-2.5", -2.5),
        ("@sys.zip-code", "02134", "02134"),
        ("@sys.phone-number", "+1 (650) 206-5555", "+16502065555"),
        ("@sys.time", "17:30", {"hours": 17, "minutes": 30, "seconds": 0, "nanos": 0}),
        ("@sys.any", "Anything at all.", "Anything at all."),
    ],
)
def test_a_synonym_or_pattern_needs_no_model(entity_type, text, value, serve):
    assert form(serve, entity_type).say(text).result["parameters"] == {"x": value}


@pytest.mark.parametrize(
    ("entity_type", "answer", "value"),
    [
        ("@size", "large", "L"),
        ("@size", "XL", None),
        ("@size", "tiny", None),
        ("@code", "ab12", None),
        ("@fruit", "quince", "quince"),
        ("@order", {"count": 2.0, "size": "small"}, {"count": 2, "size": "S"}),
        ("@sys.number", 1.125, 1.125),
        ("@sys.number-integer", 1.5, None),
        ("@sys.email", "nobody", None),
        ("@sys.zip-code", "sw1a 1aa", "sw1a 1aa"),
        ("@sys.time", "09:00", {"hours": 9, "minutes": 0, "seconds": 0, "nanos": 0}),
        ("@sys.date", {"year": 2027, "month": 2, "day": 30}, None),
        ("@sys.date-time", {"year": 2027, "month": 2, "day": 3, "hours": None}, {"year": 2027, "month": 2, "day": 3}),
        ("@sys.person", {"name": "Ada"}, {"name": "Ada", "original": "Ada"}),
        ("@sys.color", ["red"], "red"),
    ],
)
def test_a_models_value_must_fit_its_entity_type(entity_type, answer, value, serve, gemini):
    gemini.will(understood(x=answer))
    result = form(serve, entity_type).say("a" * 200).result
    assert result.get("parameters", {}).get("x") == value
    assert result["match"]["matchType"] == ("NO_MATCH" if value is None else "PARAMETER_FILLING")


def test_a_list_parameter(serve, gemini):
    gemini.will(understood(x=["L", "S"]))
    assert form(serve, "@size", isList=True).say("one of each").result["parameters"] == {"x": ["L", "S"]}


@pytest.fixture
def shop(serve):
    marked = {"parts": [{"text": "A "}, {"text": "large", "parameterId": "size"}, {"text": " pizza, please"}]}
    intents = {
        "intents/order/order.json": {"parameters": [{"id": "size", "entityType": "@size"}]},
        "intents/order/trainingPhrases/en.json": {"trainingPhrases": [marked]},
        "intents/negative.json": {"isFallback": True, "trainingPhrases": ["pizza recipe"]},
    }
    said = "$intent.params.size.resolved ($intent.params.size.original)"
    start = page(route(said, intent="order"), route("What?", event="sys.no-match-default"))
    return serve(agent(start, P=page(route(intent="elsewhere")), intents=["elsewhere"], files=ENTITY_TYPES | intents))


def test_an_exact_phrase_needs_no_model(shop):
    assert shop.say("a LARGE pizza please.").texts == ["L (large)"]
    assert shop.say("Pizza recipe?").texts == ["What?"]


def test_one_call_picks_among_the_intents_in_scope(shop, gemini):
    gemini.will(json.dumps({"intent": "order", "parameters": {"size": "S"}, "originals": {"size": "wee"}}))
    assert shop.say("a wee one").texts == ["S (wee)"]
    [prompt] = gemini.prompts
    schema = prompt["generationConfig"]["responseJsonSchema"]["properties"]
    assert schema["intent"]["enum"] == ["order", "(none)"]
    assert schema["parameters"]["properties"] == {"size": {"type": "string", "enum": ["L", "S"]}}
    assert "A large pizza, please" in gemini.system


@pytest.mark.parametrize("answer", [understood("elsewhere"), "not JSON", "[]", '{"intent": {}, "parameters": 1}'])
def test_a_useless_answer_is_no_match(answer, shop, gemini):
    gemini.will(answer)
    assert shop.say("hm").texts == ["What?"]
