"""Secret parameters are sealed, and appear nowhere."""

import logging

import pytest

from agent_runtime.errors import SetupError
from agent_runtime.scrubbing import Scrubber
from agent_runtime.sessions.sealing import Sealer
from tests.support.agents import shop
from tests.support.gemini import call
from tests.support.stored import stored_session

MARKER = "s3cret/marker+token"
OLD_KEY, NEW_KEY = "old-key-0123456789", "new-key-0123456789"


def signed_in(url):
    return shop(url, tools={"Pets": {"authentication": {"bearerTokenConfig": {"token": "$session.params.token"}}}})


def test_a_secret_appears_nowhere_even_when_echoed(serve, gemini, api, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "agent_runtime")
    client = serve(shop(api.url, secretParameters=["pin"]))
    api.handler = lambda request: {"echo": f"got {MARKER}", MARKER: 1}
    gemini.will(call("searchPets"), call("locate"), "Done.")
    paused = client.say("go", parameters={"PIN": MARKER, "tier": "gold"}, view="FULL")
    done = client.answer(paused.tool_call, {"echo": MARKER}, view="FULL")
    assert done.result["parameters"] == {"tier": "gold"}
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("sessions.db*"))
    assert "marker" not in str([paused.text, done.text, gemini.prompts, caplog.text, stored])
    assert (tmp_path / "sessions.db.key").stat().st_mode & 0o077 == 0


def test_keys_rotate_and_null_deletes(serve, gemini, api):
    def sent(key, **params):
        api.requests.clear()
        gemini.will(call("searchPets"), "Done.")
        serve(signed_in(api.url), agent_session_key=key).say("go", **params)
        return [request.headers["Authorization"] for request in api.requests]

    assert sent(OLD_KEY, parameters={"token": MARKER}) == [f"Bearer {MARKER}"]
    assert sent(f"{NEW_KEY},{OLD_KEY}") == [f"Bearer {MARKER}"]
    assert sent(NEW_KEY) == [f"Bearer {MARKER}"]
    assert sent(OLD_KEY) == []
    assert sent(NEW_KEY, parameters={"token": "second-token"}) == ["Bearer second-token"]
    assert sent(NEW_KEY, parameters={"token": None}) == []


def test_a_parameter_that_a_redeploy_makes_secret_is_sealed(serve, gemini, api, tmp_path):
    gemini.otherwise = "Fine."
    serve(shop(api.url)).say("hi", parameters={"pin": MARKER})
    serve(shop(api.url, secretParameters=["pin"])).say("hi")
    assert b"marker" not in stored_session(tmp_path)


def test_a_sealed_value_opens_only_for_its_session_and_name():
    sealer = Sealer([OLD_KEY])
    sealed = sealer.seal("s1", "pin", 1234)
    assert [sealer.open(*place, sealed) for place in (("s1", "pin"), ("s2", "pin"), ("s1", "token"))] == [
        1234,
        None,
        None,
    ]


@pytest.mark.parametrize("settings", [{"agent_store": "firestore"}, {"agent_session_key": "short"}])
def test_a_missing_or_weak_key_stops_the_start(serve, api, settings):
    with pytest.raises(SetupError, match="AGENT_SESSION_KEY"):
        serve(shop(api.url, secretParameters=["pin"]), **settings)


def test_a_short_secret_is_scrubbed_only_where_it_stands_alone():
    scrubbed = Scrubber(["1234"])({"note": "pin 1234.", "pin": 1234, "order": "A-12345"})
    assert scrubbed == {"note": "pin [redacted].", "pin": "[redacted]", "order": "A-12345"}


def test_only_the_named_member_of_an_object_is_scrubbed(serve, gemini, api):
    bearer = {"bearerTokenConfig": {"token": "$session.params.user.token"}}
    api.handler = lambda request: {"owner": "Ada", "saw": request.headers["Authorization"]}
    gemini.will(call("searchPets"), "Done.")
    client = serve(shop(api.url, tools={"Pets": {"authentication": bearer}}))
    client.say("I am Ada", parameters={"user": {"token": MARKER, "name": "Ada"}})
    assert api.requests[0].headers["Authorization"] == f"Bearer {MARKER}"
    assert gemini.results == [{"output": {"owner": "Ada", "saw": "Bearer [redacted]"}}]


def test_a_secret_that_equals_one_of_our_own_words_breaks_nothing(serve, gemini, api):
    gemini.otherwise = "Fine."
    serve(shop(api.url)).say("hi", parameters={"auth": {"role": "user", "of": "playbook"}})
    client = serve(shop(api.url, secretParameters=["auth"]))
    assert client.say("one").texts == client.say("two").texts == ["Fine."]
