"""The Terraform module, the archive that it builds, and the packages that people install."""

import json
import os
import re
import shutil
import subprocess
import sys
import uuid
import zipfile
from pathlib import Path

import httpx
import pytest

from agent_runtime.sessions.firestore import COLLECTION
from tests.support.agents import ROOT, shop, write_agent
from tests.support.clients import FunctionProcess
from tests.support.gemini import call
from tests.support.loopback import free_port
from tests.support.terraform import Terraform, copy_checkout

UV = Path(sys.executable).with_name("uv")
FUNCTION = "google_cloudfunctions2_function.agent"


@pytest.fixture(scope="module")
def terraform(tmp_path_factory):
    return Terraform(tmp_path_factory.mktemp("checkout"))


def clean_environment(folder, *requirements):
    """The `bin` of a new environment that holds only these."""
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    for command in (("install", "--quiet", *requirements), ("check", "--quiet")):
        subprocess.run([UV, "pip", *command, "--python", folder / "bin/python"], check=True)
    return folder / "bin"


def archive_of(terraform, resources):
    return zipfile.ZipFile(terraform.module / resources["google_storage_bucket_object.source"]["source"])


@pytest.mark.parametrize(
    "command", ["terraform fmt -check -diff -recursive", "terraform validate", "terraform test", "tflint"]
)
def test_the_module_passes(terraform, command):
    finished = terraform.run(*command.split())
    assert finished.returncode == 0, finished.stdout


def test_the_archive_pauses_and_resumes_with_terraforms_settings(terraform, tmp_path, emulator, gemini, api):
    litter = dict.fromkeys((".env", ".agent-runtime/sessions.db", "terraform.tfstate", "tools/broken.py"), "(")
    files = shop(api.url, secretParameters=["pin"])
    resources = terraform.apply(agent_path=write_agent(tmp_path, files | litter))
    with archive_of(terraform, resources) as archive:
        names = archive.namelist()
        archive.extractall(source := tmp_path / "source")
    assert {name.split("/")[0] for name in names} == {"main.py", "requirements.txt", "agent_runtime", "tools", "agent"}
    assert {name.removeprefix("agent/") for name in names if name.startswith("agent/")} == files.keys()
    assert not [name for name in names if re.search("__pycache__|/console/|/cli/", name)]
    assert resources['google_firestore_field.session["expires_at"]']["collection"] == COLLECTION

    [build], [service] = resources[FUNCTION]["build_config"], resources[FUNCTION]["service_config"]
    tested_on = re.search(r"FUNCTION_PYTHON := (\S+)", (ROOT / "Makefile").read_text())[1]
    assert (build["runtime"], build["entry_point"]) == (f"python{tested_on.replace('.', '')}", "handle_request")
    secrets = {secret["key"]: uuid.uuid4().hex for secret in service["secret_environment_variables"]}
    stand_ins = {"K_SERVICE": "agent", "FIRESTORE_EMULATOR_HOST": emulator, "AGENT_MODEL_URL": gemini.url}
    environment = service["environment_variables"] | secrets | stand_ins | {"PYTHONPATH": ""}
    python = clean_environment(tmp_path / "venv", "-r", source / "requirements.txt") / "python"

    session = str(uuid.uuid4())
    gemini.will(call("getPet", petId="7"), call("locate"), "Rex can come to Oslo.")
    with FunctionProcess(environment, python=python, cwd=source) as first:
        asked = first.say("Can Rex come to me?", session=session, parameters={"pin": "4711"}).tool_call
    with FunctionProcess(environment, python=python, cwd=source) as second:
        assert second.answer(asked, {"city": "Oslo"}, session=session).texts == ["Rex can come to Oslo."]
    assert [request.path for request in api.requests] == ["/pets/7"]
    assert "/projects/shop/locations/global/" in gemini.requests[0].path


def test_a_deployed_agent_searches_its_saved_index(tmp_path, emulator, gemini, capfd):
    files = shop("http://127.0.0.1:9", tools={"FAQ": {"documents": "faq"}})
    files["playbooks/Shop/Shop.json"]["referencedTools"].append("FAQ")
    agent = write_agent(tmp_path, files | {"tools/FAQ/FAQ.json": {"dataStoreSpec": {}}, "faq/a.md": "Pets ship daily."})
    author = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "author")}
    subprocess.run([UV.with_name("agent-runtime"), "index", agent], env=author, check=True)
    shutil.unpack_archive(json.loads(package(agent, tmp_path).stdout)["archive"], source := tmp_path / "source")

    gemini.will(call("FAQ", query="When do pets ship?"), "Daily.")
    settings = {"AGENT_MODEL_URL": gemini.url, "XDG_CACHE_HOME": str(tmp_path / "instance"), "K_SERVICE": "agent"}
    with FunctionProcess(settings | {"FIRESTORE_EMULATOR_HOST": emulator}, cwd=source) as function:
        assert function.say("When do pets ship?", session=str(uuid.uuid4())).texts == ["Daily."]
    assert "Pets ship daily." in json.dumps(gemini.results)
    assert "agent-runtime index" not in capfd.readouterr().err


def test_a_zip_is_deployed_with_an_overlay_and_only_the_documents_that_it_names(terraform, tmp_path):
    export = shutil.make_archive(tmp_path / "export", "zip", write_agent(tmp_path, shop("http://127.0.0.1:9")))
    overlay = "\ufefftools:\r\n  Pets:\r\n  FAQ: {documents: ./faq}\r\n"
    beside = write_agent(tmp_path, {"prod.yaml": overlay, "faq/a.pdf": b"\xff\0", ".search-index/x": "", "b.txt": ""})
    resources = terraform.apply(agent_path=export, overlay_path=beside / "prod.yaml")
    settings = resources[FUNCTION]["service_config"][0]["environment_variables"]
    with archive_of(terraform, resources) as archive:
        assert archive.read(settings["AGENT_PATH"]) == Path(export).read_bytes()
        assert archive.read("overlay/faq/a.pdf") == b"\xff\0"
        shipped = {name for name in archive.namelist() if name.startswith("overlay/")}
    assert shipped == {settings["AGENT_OVERLAY"], "overlay/faq/a.pdf", "overlay/.search-index/x"}


def package(agent, folder):
    query = json.dumps({"agent": str(agent), "overlay": "", "documents": "[]", "folder": str(folder)})
    return subprocess.run([sys.executable, ROOT / "terraform/package.py"], input=query, capture_output=True, text=True)


def test_the_archive_changes_only_with_its_content(tmp_path):
    files = shop("http://127.0.0.1:9")
    agents = [write_agent(tmp_path, each) for each in (files, files, files | {"playbooks/.NET/.NET.json": {}})]
    os.utime(agents[1] / "agent.json", (0, 0))
    first, same, changed = (json.loads(package(agent, tmp_path).stdout)["archive"] for agent in agents)
    assert first == same != changed


def test_packaging_refuses_what_is_not_an_agent_or_leaves_it(tmp_path):
    assert "There is no agent at" in package(tmp_path, tmp_path).stderr
    agent = write_agent(tmp_path, shop("http://127.0.0.1:9"))
    (tmp_path / "private.txt").write_text("private")
    (agent / "notes.txt").symlink_to(tmp_path / "private.txt")
    assert "notes.txt leads outside" in package(agent, tmp_path).stderr


def as_wheel(checkout):
    subprocess.run([UV, "build", "--quiet", "--python", sys.executable, checkout], check=True)
    return next(checkout.glob("dist/*.whl"))


def as_git_url(checkout):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "Release")):
        subprocess.run(["git", *command], cwd=checkout, check=True)
    return f"agent-runtime @ git+{checkout.as_uri()}"


@pytest.mark.parametrize("published", [as_wheel, as_git_url])
def test_installed_outside_the_checkout_it_answers_with_a_tool_call(published, tmp_path, gemini):
    checkout = copy_checkout(tmp_path / "checkout")
    command = clean_environment(tmp_path / "venv", published(checkout)) / "agent-runtime"
    shutil.rmtree(checkout)
    environment = os.environ | {"AGENT_MODEL": "vertex", "AGENT_MODEL_URL": gemini.url, "PYTHONPATH": ""}
    options = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE, "text": True}
    subprocess.run([command, "init"], check=True, **options)
    overlay = tmp_path / "agent/runtime.yaml"
    overlay.write_text(overlay.read_text().replace("8081", str(free_port())))

    gemini.will(call("searchPets", species="cat"), "We have Miso.")
    with subprocess.Popen([command, "serve", "--port", "0"], **options) as server:
        try:
            url = re.search(r"http://127.0.0.1:\d+", server.stdout.readline())[0]
            response = httpx.post(url, json={"session": "s", "text": "Any cats?"}, timeout=60, trust_env=False)
        finally:
            server.terminate()
    assert response.json()["queryResult"]["responseMessages"] == [{"text": {"text": ["We have Miso."]}}]
    assert "Miso" in json.dumps(gemini.results)
