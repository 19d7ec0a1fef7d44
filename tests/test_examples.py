import json
import random
from dataclasses import replace

import pytest

from agent_runtime.authoring.example_checks import example_problems
from agent_runtime.definition.actions import AgentUtterance, Handover
from agent_runtime.definition.loader import load_agent
from agent_runtime.definition.shapes import State
from agent_runtime.prompts.shots import final_state
from tests.support.agents import ROOT, real_data, shop
from tests.support.gemini import call
from tests.support.playbooks import chosen, example, nested, playbook, sent, typed
from tests.support.replay import Diverged, replay

SHORT = {"parameters": {"inputTokenLimit": "INPUT_TOKEN_LIMIT_SHORT"}}
ROUTINES = {
    "agent.json": {"startPlaybook": "Shop"},
    **playbook("Shop", "${PLAYBOOK: Pay} ${FLOW: Survey}", outputs=[typed("total", "NUMBER")], playbookType="ROUTINE"),
    **playbook("Pay", "Take money.", playbookType="ROUTINE"),
    "flows/Survey/Survey.json": {"displayName": "Survey", "inputParameterDefinitions": [typed("topic")]},
}


def chat(name, line, reply="OK", tokens=0, **fields):
    """An example that takes about this many tokens more."""
    return example(name, {"user": line}, {"agent": reply + " ." * 2 * tokens}, **fields)


def merged(*parts):
    return {name: content for part in parts for name, content in part.items()}


def findings(client):
    problems = example_problems(client.runtime.agent, client.runtime.toolbox)
    return "\n".join(f"{problem.file}: {problem.message}" for problem in problems)


def test_an_example_shows_its_summaries_parameters_calls_and_state(serve, gemini, api):
    invocation = {
        "playbook": "Address",
        "playbookInput": {"precedingConversationSummary": "Needs delivery."},
        "playbookOutput": {"executionSummary": "Got it.", "actionParameters": {"city": "Oslo"}},
        "playbookState": "OUTPUT_STATE_CANCELLED",
    }
    lookup = {
        "tool": "Pets",
        "action": "getPet",
        "inputParameters": [{"name": "getPet input", "value": {"petId": "7"}}],
        "outputParameters": [{"name": "getPet output", "value": "404 not found"}],
    }
    agent = nested(api.url) | example(
        "Gone",
        {"playbookInvocation": invocation},
        {"event": "PING"},
        {"toolUse": lookup},
        {"agent": "Rex is gone."},
        of="Order",
        description="The pet was sold",
        playbookInput={"precedingConversationSummary": "Wants Rex.", "actionParameters": {"pet": 7.0}},
        playbookOutput={"executionSummary": "No Rex.", "actionParameters": {"order-id": 0}},
        conversationState="OUTPUT_STATE_FAILED",
    )
    gemini.will("Hello.")
    serve(agent).say("hi", currentPlaybook="Order")
    assert gemini.system.partition("<example>\n")[2].partition("\n</example>")[0].splitlines() == [
        "When: The pet was sold",
        "User: [Event: playbook-start]",
        "So far: Wants Rex.",
        'Your inputs: {"pet":7}',
        '(You call invoke_Address with {"summary":"Needs delivery."})',
        '(It returns {"output":{"state":"CANCELLED","summary":"Got it.","parameters":{"city":"Oslo"}}})',
        "User: [Event: PING]",
        '(You call getPet with {"petId":"7"})',
        '(It returns {"error":"404 not found"})',
        "You: Rex is gone.",
        "(In the same message you call finish_playbook with "
        '{"state":"FAILED","summary":"No Rex.","parameters":{"order-id":"0"}})',
    ]


def test_a_transition_carries_the_outputs_and_ends_the_example(serve, gemini):
    outputs = {"executionSummary": "Chose Rex.", "actionParameters": {"total": 250}}
    survey = {"flowTransition": {"flow": "Survey", "inputActionParameters": {"topic": "dogs"}}}
    pay = example("Pay", {"user": "Pay"}, {"playbookTransition": "Pay"}, {"agent": "Too late"}, playbookOutput=outputs)
    client = serve(ROUTINES | pay | example("Survey", {"user": "Bye"}, survey))
    gemini.will("Hello.")
    client.say("hi")
    assert 'transition_to_Pay with {"summary":"Chose Rex.","parameters":{"total":250}})\n</example>' in gemini.system
    assert 'transition_to_Survey with {"summary":"","parameters":{"topic":"dogs"}}' in gemini.system
    assert "Pay.json: Action 3 comes after a transition" in findings(client)


@pytest.mark.parametrize(
    ("outputs", "shown"),
    [
        ({"200": "503 Service Unavailable"}, {"error": "503 Service Unavailable"}),
        ({"409": {"why": "sold"}}, {"error": '409 {"why": "sold"}'}),
        ({"200": "500 points"}, {"output": "500 points"}),
    ],
)
def test_a_failure_in_an_example_is_shown_as_an_error(serve, gemini, api, outputs, shown):
    use = {"tool": "Pets", "action": "searchPets", "outputActionParameters": outputs}
    gemini.will("Hello.")
    serve(shop(api.url) | example("Search", {"toolUse": use})).say("hi")
    assert json.loads(gemini.system.partition("(It returns ")[2].partition(")\n")[0]) == shown


def test_an_answer_marked_ok_does_not_teach_the_start_playbook_to_hang_up(serve, gemini, api):
    ok = {"conversationState": "OUTPUT_STATE_OK", "playbookOutput": {"executionSummary": "Served."}}
    search = example("Search", {"user": "Dogs?"}, {"tool": "Pets", "action": "searchPets"}, {"agent": "Rex."}, **ok)
    gemini.will("Hello.")
    serve(shop(api.url) | search | chat("Bye", "Bye", "Goodbye.", **ok)).say("hi")
    assert "You: Rex.\nOutcome: OK. Served." in gemini.system
    assert "You: Goodbye.\n(In the same message you call finish_playbook" in gemini.system


def test_check_names_each_fault_with_its_file(serve, api):
    client = serve(
        merged(
            nested(api.url, secretParameters=["pin"]),
            playbook("Address", "Ask for $session.params.pin, then ${PLAYBOOK: Pay}."),
            playbook("Pay", "Pay.", playbookType="ROUTINE"),
            example("Refused", {"tool": "Pets", "action": "placeOrder", "input": {"requestBody": {}}}, of="Order"),
            example(
                "Misspelt",
                {"tool": "Pets", "action": "getPets"},
                of="Order",
                playbookInput={"parameters": {"pet": "x"}},
            ),
            example("Unused", {"tool": "locate"}, {"playbookInvocation": "Address"}, {"playbookTransition": "Order"}),
            example("Parked", {"tool": "locate"}, of="Pay", retrievalStrategy="NEVER"),
        )
    )
    found = findings(client)
    for expected in (
        "Refused.json: Action 1: The schema of 'placeOrder' refuses this call.",
        "Misspelt.json: Action 1: 'Pets' has no action 'getPets'",
        "Misspelt.json: Its input does not fit the playbook: parameters.pet",
        "Unused.json: Action 1: The playbook does not use 'locate'",
        "Unused.json: Action 2: The playbook does not use 'Address'",
        "Unused.json: Action 3: This playbook reaches 'Order' by an invocation.",
        "Address.json: The playbook has no examples",
        "Address.json: 'pin' is a secret parameter",
        "Address.json: 'Pay' is a routine",
        "Pay.json: The playbook has no examples",
    ):
        assert expected in found
    assert len(found.splitlines()) == 10


def test_check_finds_a_language_without_examples_whatever_the_tags_say(serve, api):
    agent = shop(api.url) | chat("Tokyo", "注文をキャンセルしたいです", "かしこまりました。", languageCode="en")
    agent["agent.json"] |= {"supportedLanguageCodes": ["ja"]}
    [found] = findings(serve(agent)).splitlines()
    assert "No example is in the language 'en'" in found


def test_always_comes_first_never_is_left_out_and_all_that_fits_is_given(serve, gemini, api):
    examples = merged(
        chat("a", "Dogs?"),
        chat("b", "Cats?", retrievalStrategy="STATIC"),
        chat("c", "Eels?", retrievalStrategy="NEVER"),
    )
    gemini.will("Hello.")
    assert chosen(serve(shop(api.url) | examples).say("Eels?", view="FULL")) == ["a", "b"]
    assert gemini.system.index("Cats?") < gemini.system.index("Dogs?")


def test_always_gives_way_last(serve, gemini, api):
    always = [chat(name, name, tokens=3_000, retrievalStrategy="STATIC") for name in ("refunds", "vaccines", "walks")]
    client = serve(merged(shop(api.url), *always, chat("delivery", "delivery", tokens=500)))
    gemini.otherwise = "Hello."
    assert chosen(client.say("delivery", view="FULL")) == ["delivery", "refunds", "vaccines", "walks"]
    tight = chosen(client.say("delivery, walks and vaccines", view="FULL", llmModelSettings=SHORT))
    assert tight == ["vaccines", "walks"]
    assert len(sent(gemini)) < 8_000 * 4


TOPICS = {
    "en": [("I want to cancel my order", "cancelling orders"), ("When is the delivery due?", "who delivers it")],
    "de": [("Ich möchte meine Bestellung stornieren", "Stornierung bitte"), ("Wann kommt die Lieferung?", "LIEFERTERMIN")],
    "he": [("אני רוצה לבטל את ההזמנה", "מה עם הַזְמָנוֹת"), ("מתי מגיע המשלוח?", "לגבי משלוחים")],
    "ja": [("注文をキャンセルしたいです", "ｷｬﾝｾﾙお願い"), ("配達はいつになりますか", "明日の配達")],
}  # fmt: skip


@pytest.mark.parametrize("language", TOPICS)
def test_the_relevant_example_is_chosen_from_other_forms_of_its_words(serve, gemini, api, language):
    lines = [line for topics in TOPICS.values() for line, _ in topics]
    client = serve(merged(shop(api.url), *(chat(str(at), line, tokens=3_000) for at, line in enumerate(lines))))
    gemini.otherwise = "."
    for session, (line, asked) in enumerate(TOPICS[language]):
        assert chosen(client.say(asked, session=session, view="FULL")) == [str(lines.index(line))]


def test_the_conversations_language_is_preferred_whatever_the_tags_say(serve, gemini, api):
    agent = merged(
        shop(api.url),
        chat("English", "Do you have the PlayStation in stock today?", tokens=3_000, languageCode="de"),
        chat("German", "Ich möchte meine Bestellung gerne stornieren", tokens=3_000, languageCode="en"),
    )
    agent["agent.json"] |= {"supportedLanguageCodes": ["de"]}
    client, gemini.otherwise = serve(agent), "."
    for code, name in (("de-DE", "German"), ("en", "English")):
        assert chosen(client.send({"text": {"text": "PlayStation"}, "languageCode": code}, view="FULL")) == [name]


def test_the_choice_among_many_follows_the_conversation_and_holds_within_a_turn(serve, gemini, api):
    chance = random.Random(1)
    words = ["".join(chance.choices("bcdfgklmnprstaeiou", k=9)) for _ in range(300)]
    client = serve(merged(shop(api.url), *(chat(word, f"Tell me about {word}", tokens=200) for word in words)))
    gemini.will(f"Or {words[-2]}?", call("locate"), "Here.")
    assert words[-1] in chosen(client.say(f"what is {words[-1]}?", view="FULL"))
    paused = client.say("yes", view="FULL")
    assert {*words[-2:]} < {*chosen(paused)}
    assert len(gemini.system) < 5_000 * 4
    client.answer(paused.tool_call)
    assert gemini.prompts[-1]["systemInstruction"] == gemini.prompts[-2]["systemInstruction"]


# Each passes a parameter that its target does not declare, so Dialogflow could not have produced it.
IMPOSSIBLE = {
    ("Steering", "product attribute ambiguity"),
    ("Check out", "Show shopping cart"),
    ("Greetings", "Greeting"),
    ("Recommend Food", "Customer confirms order"),
}


def comparable(action, agent):
    """Replies are trimmed and values take their declared types. An example does not say how a flow ends."""
    match action:
        case AgentUtterance(text):
            return AgentUtterance(text.strip())
        case Handover("flow"):
            return replace(action, state=None, output_summary="")
        case Handover():
            declared = {given.name: given for given in agent.playbooks[action.name].inputs}
            inputs = {name: declared[name].converted(value) for name, value in action.inputs.items()}
            return replace(action, inputs=inputs, state=action.state or State.OK)
    return action


@pytest.mark.parametrize(("name", "count"), [("apparel", 63), ("beauty", 19), ("finops", 4), ("food", 1)])
async def test_googles_examples_replay_with_the_same_actions(tmp_path, name, count):
    path, replayed = real_data("agents", f"google-{name}"), 0
    agent = load_agent(path)
    for owner in agent.playbooks.values():
        for given in owner.examples:
            if (owner.name, given.name) in IMPOSSIBLE:
                with pytest.raises(Diverged, match="not declared"):
                    await replay(agent, owner, given, path, tmp_path / "sessions.db")
                continue
            run = await replay(agent, owner, given, path, tmp_path / "sessions.db")
            actual, expected = ([comparable(action, agent) for action in each.actions] for each in (run, given))
            assert actual == expected, given.file
            # This flow ends the session, so its caller never finishes.
            if expected[-1:] != [Handover("flow", "show_payment")]:
                assert (run.state, run.outputs.keys()) == (final_state(given) or State.PENDING, given.outputs.keys())
            replayed += 1
    assert replayed == count


def test_the_manuals_example_is_shown_whole(serve, gemini, api):
    written = (ROOT / "docs/playbooks.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    agent = merged(
        nested(api.url),
        playbook("Order", "${TOOL: Pets} ${PLAYBOOK: Advice}", inputs=[typed("pet", "NUMBER")]),
        playbook("Advice", "Advise.", outputs=[typed("species")]),
        {"playbooks/Order/examples/sold.yaml": written},
    )
    gemini.will("Hello.")
    serve(agent).say("hi", currentPlaybook="Order")
    assert all(text in gemini.system for text in ('{"pet":1}', "404 not found", '"species":"cat"', '"CANCELLED"'))
