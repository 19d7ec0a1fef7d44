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
        ("@sys.person", {"name": "Ada"}, {"name": "Ada", "original": "a" * 200}),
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
    gemini.will(json.dumps({"intent": "order", "parameters": {"size": {"words": "wee", "value": "S"}}}))
    assert shop.say("a wee one").texts == ["S (wee)"]
    [prompt] = gemini.prompts
    schema = prompt["generationConfig"]["responseJsonSchema"]["properties"]
    assert schema["intent"]["enum"] == ["order", "(none)"]
    mention = {"words": {"type": "string"}, "value": {"type": "string", "enum": ["L", "S"]}}
    assert schema["parameters"]["properties"] == {
        "size": {"type": "object", "properties": mention, "required": ["words", "value"]}
    }
    assert "A large pizza, please" in gemini.system


@pytest.mark.parametrize("size", [{"words": "a large one", "value": "L"}, {"words": " ", "value": "L"}, "L"])
def test_a_value_that_the_user_did_not_state_fills_nothing(size, shop, gemini):
    gemini.will(json.dumps({"intent": "order", "parameters": {"size": size}}))
    result = shop.say("I would like one").result
    assert result["match"]["intent"]["displayName"] == "order"
    assert "size" not in result.get("parameters", {})


@pytest.mark.parametrize("answer", [understood("elsewhere"), "not JSON", "[]", '{"intent": {}, "parameters": 1}'])
def test_a_useless_answer_is_no_match(answer, shop, gemini):
    gemini.will(answer)
    assert shop.say("hm").texts == ["What?"]


@pytest.fixture
def asking(serve):
    def start(*form, **entity_types):
        files = {f"entityTypes/{name}.json": it for name, it in entity_types.items()}
        client = serve(agent(page(route(to="P")), P=page(route("Done.", when=FINAL), form=form), files=files))
        client.send({"event": {"event": "start"}})
        return client

    return start


@pytest.mark.parametrize("typed", ["12345", "large"])
def test_free_text_that_was_asked_for_is_not_given_to_another_parameter(typed, asking):
    form = asks("note", "@sys.any", "Note?"), asks("n", "@sys.number", "n?"), asks("size", "@size", "Size?")
    assert asking(*form, size={"entities": ["large"]}).say(typed).result["parameters"] == {"note": typed}


def test_a_bare_number_may_be_the_time_that_was_asked_for(asking, gemini):
    form = asks("at", "@sys.time", "When?"), asks("guests", "@sys.number", "Guests?"), asks("size", "@size", "Size?")
    client = asking(*form, size={"entities": ["large"]})
    assert client.say("large").result["parameters"] == {"size": "large"}
    gemini.will(understood(at={"hours": 19, "minutes": 0}))
    assert client.say("7").texts == ["Guests?"]


def test_a_value_of_a_map_is_never_a_reference(asking):
    places = {"kind": "KIND_MAP", "entities": [{"value": "@home", "synonyms": ["at home"]}]}
    assert asking(asks("where", "@place", "Where?"), place=places).say("at home").result["parameters"] == {
        "where": "@home"
    }


def test_a_composite_entity_reads_each_member_once_however_many_entries_name_it(asking, gemini):
    order = {"kind": "KIND_LIST", "entities": [f"@size:size word{n} @order:rest" for n in range(1000)]}
    client = asking(asks("order", "@order", "What?"), order=order, size={"entities": ["large"]})
    gemini.will(understood(order={"size": "LARGE", "rest": {"size": "tiny"}}))
    assert client.say("a large one").result["parameters"] == {"order": {"size": "large"}}


def test_every_pattern_matches_but_the_model_sees_only_some(asking, gemini):
    codes = {"kind": "KIND_REGEXP", "entities": [f"A{n}-[0-9]+" for n in range(150)]}
    client = asking(asks("code", "@code", "Code?"), asks("other", "@code", "Other?"), code=codes)
    assert client.say("A149-7").result["parameters"] == {"code": "A149-7"}
    gemini.will(understood(other="A120-1"))
    assert client.say("it is A120-1").texts == ["Done."]
    assert "A149" not in str(gemini.prompts)


def test_a_training_phrase_may_be_written_as_its_text(serve):
    files = {"intents/hi.json": {"trainingPhrases": [{"text": "hello"}]}}
    assert serve(agent(page(route("Hi.", intent="hi")), files=files)).say("hello").texts == ["Hi."]


def test_a_model_answer_with_members_of_its_own_is_no_match(asking, gemini):
    gemini.will(understood(where={"city": "Kew", "year": [1]}))
    assert asking(asks("where", "@sys.location", "Where?")).say("Kew").result["match"]["matchType"] == "NO_MATCH"
