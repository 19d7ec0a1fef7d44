import pytest

from tests.support.gemini import call


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def use(gemini):
    """One turn in which the model calls a function. Returns what the model is then told.

    `writes` are the model's answers to the tool's own calls, and `params` the request's `queryParams`.
    """

    def take_turn(client, function, arguments, *writes, **params):
        gemini.will(call(function, **arguments), *writes, "Done.")
        client.last = client.say("Go on.", **params)
        assert client.last.texts == ["Done."]
        [result] = gemini.results
        return result

    return take_turn
