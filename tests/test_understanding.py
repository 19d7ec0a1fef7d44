"""What a flow takes the user's words to mean."""

import pytest

from tests.support.flows import FINAL, agent, asks, page, route, understood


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
