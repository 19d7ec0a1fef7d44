import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import psutil
import pytest

from tests.support.agents import write_agent
from tests.support.discovery import FakeGoogle, google_error
from tests.support.gemini import call, failure
from tests.support.loopback import HANG_UP
from tools.code_interpreter import embedded, managed

from .agents import agent_with, problems

ENGINE = "projects/p/locations/us-central1/reasoningEngines/7"


def agent(**overlay):
    return agent_with("code-interpreter", None, overlay)


def program(code):
    return json.dumps({"code": code})


def files_of(response):
    files = [file for payload in response.messages("payload") for file in payload["files"]]
    return {file["name"]: (file["mimeType"], base64.b64decode(file["contents"])) for file in files}


def workers():
    return [child for child in psutil.Process().children() if "monty" in child.name() and child.status() != "zombie"]


@pytest.fixture
def execute(use):
    def run(client, *programs, **params):
        result = use(client, "generate_and_execute", {"query": "the task"}, *map(program, programs), **params)
        return result.get("output", result)

    return run


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("import statistics, csv\nrows = csv.DictReader(['n', '2', '4'])\nprint(statistics.mean(int(r['n']) for r in rows))", "3"),
        ("from collections import Counter\nword = 'é'; Counter('a é é'.split())[word]  # the last value", "2"),
        ("import math\nprint('root')\n(-2 +\n math.sqrt(16)) / 2", "root\n1.0"),
    ],
)  # fmt: skip
def test_runs_what_the_model_writes(serve, execute, code, printed):
    expected = {"generated_code": code, "execution_result": printed, "execution_error": "", "output_files": []}
    assert execute(serve(agent()), code) == expected


def test_failed_code_gets_one_repair(serve, execute, gemini):
    client = serve(agent())
    assert execute(client, "import pandas", "```python\nprint(8)\n```")["execution_result"] == "8"
    asked = gemini.prompts[2]["contents"][0]["parts"][0]["text"]
    assert all(part in asked for part in ("the task", "import pandas", "ModuleNotFoundError"))
    failed = execute(client, "print(", "print('so far')\n1 / 0")
    assert failed["execution_result"] == "so far"
    assert "ZeroDivisionError" in failed["execution_error"]


def test_a_model_that_gives_no_code_is_a_tool_error(serve, use):
    client = serve(agent())
    for reply in (failure(400), "not JSON"):
        assert "No code was run" in use(client, "generate_and_execute", {"query": "a"}, reply)["error"]


def test_charts_and_files_reach_the_client_alone(serve, execute, gemini, tmp_path):
    client = serve(agent())
    code = """
chart("bar", {"<script>": [3, 5]}, labels=["May & June", 7], title="</title><script>a()</script>")
chart("pie", [1, 2], labels=["a", "b"])
chart("curve", {"y": [(x, x * x) for x in range(9)]})
with open("totals.csv", "w") as file:
    file.write("only-in-" + "the-file")
"""
    listed = execute(client, code, key="a-receipt-is-kept")["output_files"]
    files = files_of(client.last)
    assert (
        [file["name"] for file in listed] == list(files) == ["chart-1.svg", "chart-2.svg", "chart-3.svg", "totals.csv"]
    )
    assert files["totals.csv"] == ("text/csv", b"only-in-the-file")
    mime_type, svg = files["chart-1.svg"]
    elements = list(ElementTree.fromstring(svg).iter())
    assert mime_type == "image/svg+xml"
    assert {"May & June", "</title><script>a()</script>"} <= {element.text for element in elements}
    assert not any(element.tag.endswith("script") for element in elements)
    kept = b"".join(
        [*(request.body for request in gemini.requests), *(file.read_bytes() for file in tmp_path.glob("sessions.db*"))]
    )
    for content in (b"only-in-the-file", b"<svg", base64.b64encode(svg)[:40]):
        assert content not in kept


@pytest.mark.parametrize("series", ["{2023: 3, 2024: 5}", "{'Sales': {2023: 3, 2024: 5}, 'Costs': {2024: 1}}"])
def test_a_chart_takes_values_by_label(serve, execute, series):
    client = serve(agent())
    execute(client, f"chart('bar', {series}, title=None)")
    svg = ElementTree.fromstring(files_of(client.last)["chart-1.svg"][1])
    assert [element.text for element in svg.iter() if element.get("class") == "value"][:2] == ["3", "5"]
    assert {"2023", "2024"} <= {element.text for element in svg.iter()}


def test_files_in_two_folders_keep_names_of_their_own(serve, execute):
    code = "import os\nfor name in 'ab':\n  os.mkdir(name)\n  open(f'{name}/sum.txt', 'w').write(name)"
    assert [file["name"] for file in execute(serve(agent()), code)["output_files"]] == ["a_sum.txt", "b_sum.txt"]


def test_code_reaches_nothing_of_the_host(serve, execute, tmp_path, monkeypatch, api):
    (secret := tmp_path / "private.txt").write_text("host-" + "secret")
    monkeypatch.setenv("PRIVATE", "host-secret")
    client = serve(agent())
    for code in [
        f"print(open({str(secret)!r}).read())",
        f"from pathlib import Path\nprint(Path('../..{secret}').read_text())",
        f"open({str(secret)!r}, 'w').write('changed')",
        "import os\nprint(os.environ['PRIVATE'])",
        "import os\nprint(os.getenv('PRIVATE'))",
        f"import socket\nsocket.create_connection(('127.0.0.1', {api.server_port}))",
        f"import urllib.request\nurllib.request.urlopen({api.url!r})",
    ]:
        output = execute(client, code, code)
        assert output["execution_error"], code
        assert "host-secret" not in str(output)
    assert (secret.read_text(), api.requests) == ("host-secret", [])


def test_nothing_is_left_for_the_next_run(serve, execute):
    client = serve(agent())
    execute(client, "kept = 1\nopen('mine.txt', 'w').write('a')")
    output = execute(client, "print(kept)", "import os\nprint(os.listdir('.'))", session="another")
    assert (output["execution_result"], workers()) == ("[]", [])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("while True:\n  try: pass\n  except BaseException: pass", "TimeoutError"),
        ("a = 'x' * 10**10", "MemoryError"),
        ("a = []\nwhile True: a.append('x' * 10**6 + str(len(a)))", "MemoryError"),
        ("while True: print('x' * 1000)", "printed over 20,000 bytes"),
        ("list(range(100_000))", "printed over 20,000 bytes"),
        ("raise ValueError('x' * 10**6)", "ValueError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("open('big', 'w').write('x' * 5 * 2**20)", "OSError"),
        ("for n in range(11): open(f'{n}', 'w').write('x')", "may write 10 files"),
        ("chart('line', range(5000))", "at most 2,000 values"),
        ("chart('bar', [1, 2], labels=['a'])", "one value for each"),
        ("chart('pie', [1, -2], labels='ab')", "no negative values"),
        ("chart('line', [1, float('nan')])", "a finite number"),
        ("chart('radar', [1])", "kind"),
    ],
)
def test_excess_is_an_execution_error(serve, execute, monkeypatch, code, message):
    if message == "TimeoutError":
        monkeypatch.setattr(embedded, "MAX_SECONDS", 0.3)
    output = execute(serve(agent()), code, code)
    assert message in output["execution_error"]
    assert len(json.dumps(output)) < 6000
    assert not output["output_files"]


def test_other_turns_go_on_during_an_endless_loop(serve, gemini, monkeypatch):
    monkeypatch.setattr(embedded, "MAX_SECONDS", 2)
    client, written = serve(agent()), threading.Event()

    def endless(body):
        written.set()
        return program("while True: pass")

    gemini.will(call("generate_and_execute", query="spin"), endless, "Hello.", program("print(1)"), "Done.")
    with ThreadPoolExecutor() as pool:
        spinning = pool.submit(client.say, "Spin.")
        written.wait()
        while not workers():
            assert not spinning.done()
        assert client.say("Hi.", session="another").texts == ["Hello."]
        assert spinning.result().texts == ["Done."]


def chunk(data, name=None):
    encoded = {"data": base64.b64encode(data if name else json.dumps(data).encode()).decode()}
    about = {"metadata": {"attributes": {"file_name": base64.b64encode(name).decode()}}} if name else {}
    return encoded | (about or {"mimeType": "application/json"})


@pytest.fixture
def vertex():
    def answer(request):
        name = f"{ENGINE}/sandboxEnvironments/{len(fake.called('sandboxEnvironments.create'))}"
        match request.name.split(".")[-2:]:
            case ["sandboxEnvironments", "create"]:
                return {"name": f"{name}/operations/1"}
            case ["operations", "get"]:
                return {"name": f"{name}/operations/1", "done": True, "response": {"name": name}}
            case [_, "get"]:
                return {"name": name, "state": "STATE_RUNNING"}
            case [_, "execute"]:
                reply = fake.outputs.pop(0)
                return reply() if callable(reply) else reply
        return {"name": f"{name}/operations/2", "done": True}

    with FakeGoogle(["aiplatform.v1beta1"], answer) as fake:
        yield fake


def test_vertex_runs_each_program_in_a_sandbox_of_its_own(serve, execute, vertex):
    client = serve(agent(sandbox=ENGINE, url=vertex.url))
    vertex.outputs = [
        {"outputs": [chunk({"msg_out": "", "msg_err": "NameError: name 'pd' is not defined"})]},
        {
            "outputs": [
                chunk({"msg_out": "4\n", "msg_err": "a.py:1: FutureWarning: soon"}),
                chunk(b"\x89PNG", b"../c.png"),
            ]
        },
        {},
    ]
    output = execute(client, "pd.x = 1", "import pandas")
    assert (output["execution_result"], output["execution_error"]) == ("4", "")
    assert files_of(client.last) == {"c.png": ("image/png", b"\x89PNG")}
    assert execute(client, "a = 1", session="another")["execution_result"] == ""
    executed = vertex.called("execute")
    assert json.loads(base64.urlsafe_b64decode(executed[1].json["inputs"][0]["data"])) == {"code": "import pandas"}
    used = [request.path.removesuffix(":execute") for request in executed]
    assert len(set(used)) == 3
    assert [request.path for request in vertex.called("delete")] == used
    assert all(request.json["ttl"] for request in vertex.called("create"))


def test_vertex_busy_failing_and_flooding(serve, execute, vertex):
    client = serve(agent(sandbox=ENGINE, url=vertex.url))
    vertex.script, vertex.outputs = [google_error(429)], [{"outputs": [chunk({"msg_out": "1"})]}]
    assert execute(client, "a = 1")["execution_result"] == "1"
    vertex.script = [google_error(403, "Permission denied")]
    assert "Permission denied" in execute(client, "a = 1")["error"]
    vertex.outputs = [google_error(500, "Internal")]
    assert "Internal" in execute(client, "a = 1")["error"]
    vertex.outputs = [{"outputs": [chunk({"msg_out": "x" * 30_000})]}] * 2
    assert "printed over" in execute(client, "a = 1", "a = 1")["execution_error"]
    assert len(vertex.called("delete")) == len(vertex.called("execute")) == 4


def test_vertex_code_that_never_ends(serve, execute, vertex, monkeypatch):
    monkeypatch.setattr(managed, "_DELETE_SECONDS", 1)
    client, released = serve(agent(sandbox=ENGINE, url=vertex.url, timeout=3)), threading.Event()
    # The first call may spend its time importing Google's client.
    import agentplatform._genai.sandboxes  # noqa: F401

    vertex.outputs = [lambda: released.wait() and HANG_UP]
    try:
        assert "TimeoutError" in execute(client, "while True: pass", "print(1)")["execution_error"]
    finally:
        released.set()
    assert len(vertex.called("delete")) == 1


@pytest.mark.parametrize(
    ("overlay", "message"), [({"sandbox": "vertex"}, "reasoningEngines/ID"), ({"url": "http://127.0.0.1:1"}, "only to")]
)
def test_check_explains_a_wrong_overlay(tmp_path, overlay, message):
    assert message in problems(write_agent(tmp_path, agent(**overlay)))
