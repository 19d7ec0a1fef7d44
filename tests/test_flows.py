"""The page cycle, and flows on one stack with playbooks."""

import re

import pytest

from tests.support.agents import ROOT
from tests.support.clients import AGENT
from tests.support.flows import FINAL, agent, asks, flow, page, page_of, route, understood
from tests.support.gemini import call, finish


def event(client, name, **options):
    return client.send({"event": {"event": name}}, **options)


def test_intent_routes_go_page_then_its_groups_then_flow_then_its_groups(serve):
    def routes(level, intents):
        return [route(level, intent=intent) for intent in intents]

    groups = {
        "flows/Main/transitionRouteGroups/near.json": page(*routes("page group", "ab")),
        "agentTransitionRouteGroups/far.json": page(*routes("flow group", "abcd")),
    }
    start = page(*routes("flow", "abc"), route(event="go", to="Inner"), transitionRouteGroups=["far"])
    inner = page(route("never", intent="a", when="false"), *routes("page", "a"), transitionRouteGroups=["near"])
    client = serve(agent(start, Inner=inner, intents="abcd", files=groups))
    event(client, "go")
    assert [client.say(intent).texts for intent in "abcd"] == [["page"], ["page group"], ["flow"], ["flow group"]]


def test_a_flows_own_groups_come_before_the_agents(serve):
    groups = {
        "flows/Main/transitionRouteGroups/near.json": page(route("near", intent="a")),
        "agentTransitionRouteGroups/far.json": page(route("far", intent="a")),
    }
    client = serve(agent(page(transitionRouteGroups=["far", "near"]), intents="a", files=groups))
    assert client.say("a").texts == ["near"]


def test_an_event_handler_runs_only_if_its_condition_holds(serve):
    client = serve(agent(page(route("VIP", event="e", when="$session.params.vip"), route("Hello", event="e"))))
    assert event(client, "e").texts == ["Hello"]
    assert event(client, "e", parameters={"vip": True}).texts == ["VIP"]


def test_a_blank_preset_does_not_break_its_page(serve):
    client = serve(agent(page(route("ok", setParameterActions=[{}, {"value": None}, {"parameter": "a", "value": 0}]))))
    assert event(client, "start").result["parameters"] == {"a": 0}


def test_every_true_route_runs_until_one_has_a_target(serve):
    start = page(
        route("intent", intent="hi"), route("one"), route("no", when="1 = 2"), route("two", to="P"), route("no")
    )
    client = serve(agent(start, P=page(entry="there"), intents=["hi"]))
    assert client.say("hi").texts == ["intent", "one", "two", "there"]
    # A flow's condition routes count only on its start page.
    assert client.say("hi").texts == ["intent"]


def test_the_response_names_the_page_the_flow_and_the_match(serve):
    client = serve(agent(page(route("ok", intent="hi", to="P")), P=page(name="p-id", entry="in"), intents=["hi"]))
    result = client.say("Hi!", version="v3").result
    assert result["currentFlow"] == {"name": f"{AGENT}/flows/Main", "displayName": "Main"}
    assert result["currentPage"] == {"name": f"{AGENT}/flows/Main/pages/p-id", "displayName": "P"}
    intent = {"name": f"{AGENT}/intents/hi", "displayName": "hi"}
    assert result["match"] == {"matchType": "INTENT", "confidence": 1, "intent": intent, "resolvedInput": "Hi!"}
    assert [message["responseType"] for message in result["responseMessages"]] == ["HANDLER_PROMPT", "ENTRY_PROMPT"]


def order_form(*reprompts, handlers=()):
    size = {"displayName": "size", "entityType": "@sys.any", "defaultValue": "large"}
    form = [asks("count", "@sys.number", "How many?", *reprompts), asks("$flow.mail", "@sys.email", "Mail?"), size]
    updated = route("Noted.", when='$page.params.count.status = "UPDATED"')
    done = route("$page.params.count $session.params.size to $flow.mail", when=FINAL, to="End Session")
    return agent(page(route(to="Order")), Order=page(updated, done, *handlers, form=form))


def test_a_form_prompts_for_what_it_lacks_on_any_instance(serve):
    assert event(serve(order_form()), "start").texts == ["How many?"]
    filled = serve(order_form()).say("3")
    assert (filled.texts, filled.result["match"]["matchType"]) == (["Noted.", "Mail?"], "PARAMETER_FILLING")
    done = serve(order_form()).say("a@example.com")
    assert (done.texts, page_of(done)) == (["3 large to a@example.com"], "End Session")
    assert done.result["parameters"] == {"count": 3, "size": "large"}
    assert done.messages("endInteraction")
    assert event(serve(order_form()), "start", parameters={"COUNT": 2}).texts == ["Mail?"]


UPDATED = '$page.params.n.status = "UPDATED"'


@pytest.mark.parametrize("onward", [{"to": "Pay"}, {"flow": "Shop"}])
def test_a_parameter_that_an_intent_brings_to_a_page_is_updated_there_once(onward, serve):
    buy = {"parameters": [{"id": "N", "entityType": "@sys.number"}]}
    buy["trainingPhrases"] = [{"parts": [{"text": "buy "}, {"text": "2", "parameterId": "N"}]}]
    pay = page(route("Checked.", when=UPDATED, to="CURRENT_PAGE"), route("Paid."), form=[asks("n", "@sys.number", "?")])
    files = {"intents/buy.json": buy} | flow("Shop", page(route(intent="buy", to="Pay")), Pay=pay)
    client = serve(agent(page(route(intent="buy", **onward)), Pay=pay, files=files))
    assert client.say("buy 2").texts == ["Checked.", "Paid."]


@pytest.mark.parametrize(("away", "back"), [({"to": "Away"}, "PREVIOUS_PAGE"), ({"flow": "Sub"}, "END_FLOW")])
@pytest.mark.parametrize("at_once", [True, False])
def test_a_parameter_is_updated_until_the_next_input(away, back, at_once, serve):
    form = page(route(when=UPDATED, **away), route("Updated.", when=UPDATED), form=[asks("n", "@sys.number", "?")])
    returning = page(route(to=back, event=None if at_once else "back"))
    client = serve(agent(page(route(to="P")), P=form, Away=returning, files=flow("Sub", returning)))
    event(client, "start")
    filled = client.say("1")
    returned = filled if at_once else event(client, "back")
    assert (page_of(returned), returned.texts) == ("P", ["Updated."] if at_once else [])


def test_reprompts_count_misses_and_replace_the_prompt(serve, gemini):
    reprompts = [route(name, event=f"sys.no-match-{name}") for name in ("1", "2", "default")]
    client = serve(order_form(*reprompts, handlers=[route("Hello?", event="sys.no-input-default")]))
    event(client, "start")
    gemini.otherwise = understood()
    assert [client.say("eh").texts for _ in range(3)] == [["1"], ["2"], ["default"]]
    silent = client.say("")
    assert (silent.texts, silent.result["match"]["matchType"]) == (["Hello?", "How many?"], "NO_INPUT")
    assert client.say("eh").result["match"]["event"] == "sys.no-match-1"


def test_a_long_utterance_has_its_own_event_and_costs_no_model_call(serve):
    inner = page(route("What?", event="sys.no-match-default"))
    start = page(route(intent="go", to="P"), route("Shorter.", event="sys.long-utterance"))
    client = serve(agent(start, P=inner, intents=["go"]))
    client.say("go")
    assert client.say("a" * 257).texts == ["Shorter."]


def test_intent_and_dtmf_input(serve):
    files = {"intents/agent.json": {"name": "agent-id", "dtmfPattern": "0"}}
    pin = page(route("Got $session.params.n", when=FINAL), form=[asks("n", "@sys.number-sequence", "Number?")])
    client = serve(agent(page(route("Hold on.", intent="agent", to="P")), P=pin, files=files))
    direct = client.send({"intent": {"intent": f"{AGENT}/intents/agent-id"}})
    assert (direct.texts, direct.result["match"]["matchType"]) == (["Hold on.", "Number?"], "DIRECT_INTENT")
    assert client.send({"dtmf": {"digits": "0"}}).texts == ["Hold on.", "Number?"]
    assert client.send({"dtmf": {"digits": "0071", "finishDigit": "#"}}).texts == ["Got 0071"]
    assert "no such intent" in client.send({"intent": {"intent": "nope"}}).error["message"]


def test_current_page_jumps_and_forgets(serve):
    client = serve(order_form())
    event(client, "start", parameters={"old": 1})
    jumped = client.say("5", currentPage=f"{AGENT}/flows/Main/pages/Order", parameters={"new": 1})
    assert jumped.result["parameters"] == {"new": 1, "size": "large", "count": 5}
    assert client.say("5", currentPage=f"{AGENT}/flows/Main/pages/Gone").status == 400


def test_special_pages(serve):
    targets = {"again": "Current Page", "back": "PREVIOUS_PAGE", "top": f"{AGENT}/flows/Main/pages/START_PAGE"}
    start = page(route(event="a", to="A"), *(route(event=name, to=to) for name, to in targets.items()))
    a = page(route(to="B"), route("after"), entry="in A", form=[asks("n", "@sys.number", "n?")])
    client = serve(agent(start, A=a, B=page(entry="in B")))
    assert event(client, "a").texts == ["in A", "in B"]
    assert event(client, "again").texts == ["in B"]
    assert event(client, "back").texts == ["after", "n?"]
    assert page_of(event(client, "a")) == "B"
    assert page_of(event(client, "top")) == "Start Page"


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("End Flow", []),
        ("END_FLOW_WITH_CANCELLATION", ["cancelled"]),
        ("END_FLOW_WITH_FAILURE", ["failed"]),
        ("END_FLOW_WITH_HUMAN_ESCALATION", ["escalated"]),
    ],
)
def test_the_calling_page_resumes_after_the_handler_that_left(ending, said, serve):
    events = {"flow-cancelled": "cancelled", "flow.failed": "failed", "flow-failed-human-escalation": "escalated"}
    handlers = (route(text, event=name) for name, text in events.items())
    start = page(route("before", presets={"$flow.x": 1}), route(flow="Sub"), route("after $flow.x"), *handlers)
    sub = flow("Sub", page(route("sub [$flow.x]", event="done", to=ending, presets={"$flow.y": 2})))
    client = serve(agent(start, files=sub))
    assert event(client, "start").result["currentFlow"]["displayName"] == "Sub"
    assert event(client, "done").texts == ["sub []", *said, "after 1"]


def test_an_intent_matches_once_more_in_the_flow_that_it_enters(serve):
    files = flow("B", page(route("b", intent="hi", flow="C"))) | flow("C", page(route("c", intent="hi")))
    assert serve(agent(page(route("a", intent="hi", flow="B")), intents=["hi"], files=files)).say("hi").texts == [
        "a",
        "b",
    ]


def test_a_start_pages_entry_comes_before_the_intent_that_led_there(serve):
    files = flow("B", page(route("b", intent="hi", to="P"), entry="in B"), P=page(entry="in P"))
    client = serve(agent(page(route(intent="hi", flow="B")), intents=["hi"], files=files))
    assert client.say("hi").texts == ["in B", "b", "in P"]


def test_flows_that_lead_to_each_other_outlast_the_stack(serve):
    client = serve(
        agent(page(route("a", event="go", flow="B")), files=flow("B", page(route("b", event="go", flow="Main"))))
    )
    assert [event(client, "go").texts[0] for _ in range(40)] == ["a", "b"] * 20


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (agent(page(route(to="A")), A=page(route(to="B")), B=page(route(to="A"))), "loops at the page"),
        (agent(page(route(flow="B")), files=flow("B", page(route(flow="Main")))), "loops at"),
        (agent(page(route(to="START_PAGE", presets={"x": "$session.params.x-$session.params.x"}))), "over 256 KiB"),
        (agent(page(route(to="Nowhere"))), "There is no page 'Nowhere'"),
        (agent(page(route(when="$flow.a == 1"))), "does not parse"),
    ],
)
def test_a_flow_that_loops_or_is_broken_ends_with_a_clear_error(files, message, serve):
    error = event(serve(files), "start").error
    assert error["status"] == "FAILED_PRECONDITION"
    assert message in error["message"]


def test_a_redeploy_that_removes_the_page_starts_afresh(serve):
    event(serve(order_form()), "start")
    assert event(serve(agent(page(route("new")))), "again").texts == ["new"]


def test_cases_are_judged_before_presets_and_filled_in_after(serve):
    def case(condition, *content):
        return {"condition": condition, "caseContent": list(content)}

    nested = {"additionalCases": {"cases": [case("false", {"message": "no"}), case("", {"message": "nested"})]}}
    cases = [
        case("$session.params.n = 2", {"message": "no"}),
        case("true", {"message": "n is $session.params.n"}, nested),
    ]
    card = {"payload": {"n": "$session.params.n", "cards": [{"title": "No. $session.params.n"}]}}
    presets = {"n": "$sys.func.ADD($session.params.n, 1)", "gone": None}
    client = serve(agent(page(route(card, presets=presets, conditionalCases=[{"cases": cases}]))))
    response = event(client, "start", parameters={"n": 1, "gone": True})
    assert response.texts == ["n is 2", "nested"]
    assert response.messages("payload") == [{"n": 2, "cards": [{"title": "No. 2"}]}]
    assert response.result["parameters"] == {"n": 2}


@pytest.mark.parametrize(
    ("language", "channel", "said"),
    [("en-US", "", "hello"), ("fr-CA", "", "salut"), ("de", "", "hello"), ("en", "SMS", "hi"), ("en", "WEB", "hello")],
)
def test_messages_by_language_and_channel(language, channel, said, serve):
    messages = [
        {"text": {"text": [text]}, "languageCode": code, "channel": to}
        for text, code, to in (("hello", "en", ""), ("hi", "en", "SMS"), ("salut", "fr", ""))
    ]
    files = {"agent.json": {"startFlow": "Main", "supportedLanguageCodes": ["fr", "de"]}}
    client = serve(agent(page(route(*messages)), files=files))
    assert client.send({"event": {"event": "x"}, "languageCode": language}, channel=channel).texts == [said]


def test_what_the_user_types_is_never_expanded(serve):
    presets = {"copy": "$session.params.name", "if": '$sys.func.IF($session.params.name, "yes", "no")'}
    done = route("$session.params.copy / $session.params.if / $request.user-utterance", when=FINAL, presets=presets)
    client = serve(agent(page(route(to="P")), P=page(done, form=[asks("name", "@sys.any", "Name?")])))
    event(client, "start", parameters={"hidden": "x"})
    typed = "$session.params.hidden != $sys.func.ADD(1, 2)"
    assert client.say(typed).texts == [f"{typed} / no / {typed}"]


def test_a_generator_fills_its_placeholders_once(serve, gemini):
    use = {
        "generator": "Poem",
        "inputParameters": {"about": "$session.params.x"},
        "outputParameter": "$request.generative.p",
    }
    files = {"generators/Poem.json": {"promptText": "Rhyme $about for $last-user-utterance. It costs $5."}}
    client = serve(
        agent(page(route("<$request.generative.p>", intent="hi", generators=[use])), intents=["hi"], files=files)
    )
    gemini.will("A $session.params.x rhyme")
    assert client.say("hi", parameters={"x": "$conversation"}).texts == ["<A $session.params.x rhyme>"]
    assert gemini.prompts[0]["contents"][0]["parts"] == [{"text": "Rhyme $conversation for hi. It costs $5."}]


def test_generative_fallback_gives_way_to_the_written_text(serve, gemini):
    client = serve(agent(page(route("Pardon?", event="sys.no-match-default", enableGenerativeFallback=True))))
    gemini.will("I only rent cars.", finish("SAFETY"))
    assert client.say("sing").texts == ["I only rent cars."]
    assert client.say("shout").texts == ["Pardon?"]


def playbook(name, **fields):
    return {f"playbooks/{name}.json": {"goal": f"Be {name}.", **fields}}


def parameters(*names):
    return [{"name": name, "type": "NUMBER"} for name in names]


def test_a_task_invokes_a_flow_with_inputs_and_gets_its_outputs(serve, gemini):
    ask = page(
        route(when=FINAL, to="End Flow", presets={"total": "$sys.func.MULTIPLY($session.params.price, $flow.count)"}),
        form=[asks("$flow.count", "@sys.number", "How many at $flow.price?")],
    )
    start = page(
        route(to="Ask"), inputParameterDefinitions=parameters("price"), outputParameterDefinitions=parameters("total")
    )
    client = serve({"agent.json": {}} | playbook("Shop", referencedFlows=["Count"]) | flow("Count", start, Ask=ask))
    gemini.will(call("invoke_Count", summary="Wants pens.", parameters={"price": 2.5}), "That is 10.")
    assert client.say("pens").texts == ["How many at 2.5?"]
    done = client.say("4")
    assert done.texts == ["That is 10."]
    assert "currentPage" not in done.result
    assert gemini.results[0]["output"]["parameters"] == {"total": 10}


def test_a_routine_transitions_to_a_flow_for_good(serve, gemini):
    routine = playbook("Greeter", playbookType="ROUTINE", referencedFlows=["Bye"])
    client = serve({"agent.json": {}} | routine | flow("Bye", page(route("Bye.", to="End Flow"))))
    gemini.will(call("transition_to_Bye", summary="Done."))
    response = client.say("that is all")
    assert response.texts == ["Bye."]
    assert response.messages("endInteraction")


def front_desk(kind="TASK"):
    fields = {"inputParameterDefinitions": parameters("room"), "outputParameterDefinitions": parameters("nights")}
    start = page(
        route(intent="book", playbook="Book"),
        route("We open at 9.", intent="hours"),
        route("Booked $session.params.nights.", when="$session.params.nights != null"),
    )
    return agent(start, intents=["book", "hours"], files=playbook("Book", playbookType=kind, **fields))


@pytest.mark.parametrize("kind", ["TASK", "ROUTINE"])
def test_a_flow_calls_a_playbook_and_resumes(kind, serve, gemini):
    client = serve(front_desk(kind))
    client.say("hours")
    gemini.will("How long?", call("finish_playbook", state="OK", summary="Booked.", parameters={"nights": 2}))
    assert client.say("book", parameters={"room": 714}).texts == ["How long?"]
    assert "714" in gemini.system
    assert "We open at 9." in gemini.system
    assert gemini.prompts[0]["contents"][-1]["parts"][-1] == {"text": "book"}
    assert client.say("two").texts == ["Booked 2."]


def test_after_a_cancelled_playbook_the_flow_matches_that_input(serve, gemini):
    client, cancel = serve(front_desk()), call("finish_playbook", state="CANCELLED", summary="Changed topic.")
    gemini.will("How long?", cancel, understood("hours"), cancel)
    client.say("book")
    response = client.say("forget it, when do you open?")
    assert (response.texts, response.result["match"]["intent"]["displayName"]) == (["We open at 9."], "hours")
    # The input that led to the playbook is not matched a second time.
    assert page_of(client.say("book")) == "Start Page"


def test_a_secret_that_a_form_collects_is_not_stored(serve, tmp_path):
    pin = page(route("Thanks.", when=FINAL, presets={"pin": None}), form=[asks("pin", "@sys.number-sequence", "PIN?")])
    client = serve(agent(page(route(to="P")), P=pin, files={"runtime.yaml": {"secretParameters": ["pin"]}}))
    event(client, "start")
    response = client.say("90817263")
    assert response.texts == ["Thanks.", "PIN?"]
    assert "parameters" not in response.result["match"]
    assert not any(b"90817263" in file.read_bytes() for file in tmp_path.glob("sessions.db*"))


def test_the_flow_in_the_docs(serve):
    files = dict(re.findall(r"```yaml\n# (\S+)\n(.*?)```", (ROOT / "docs/flows.md").read_text(), re.DOTALL))
    client = serve(files)
    assert client.say("I want a pizza!").texts == ["Which size?"]
    assert client.say("big").texts == ["One large pizza, coming up."]
