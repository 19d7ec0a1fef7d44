"""The recipes in docs/calling.md and the pipeline's steps, against the function behind Cloud Run's check."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.agents import ROOT, shop, write_agent
from tests.support.gemini import call, failure
from tests.support.loopback import Answer, Loopback
from tests.support.metadata import id_token

STEPS = {step["id"]: step["script"] for step in yaml.safe_load((ROOT / "cloudbuild.yaml").read_text())["steps"]}


def recipes(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/calling.md").read_text(), re.DOTALL)


def run(*command, cwd=ROOT, **environment):
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture
def cloud_run(serve, api, cleanup):
    """Lets in only an ID token for its own URL, and refuses `not_granted` requests first, as a new grant does."""
    files = shop(api.url, tools={"Pets": {"actions": {"placeOrder": {"approval": True}}}})
    files["tools/get_location/get_location.json"] = {"functionSpec": {}}
    files["playbooks/Shop/Shop.json"]["referencedTools"].append("get_location")
    client = serve(files)

    def front_door(request):
        token = re.fullmatch(r"Bearer [\w-]+\.([\w-]+)\.[\w-]+", request.headers["Authorization"] or "")
        if not token or json.loads(base64.urlsafe_b64decode(f"{token[1]}=="))["aud"] != server.url:
            return Answer(b"Unauthorized", 401)
        if len(server.requests) <= server.not_granted:
            return Answer(b"Forbidden", 403)
        response = client.http.request(request.method, request.target, content=request.body)
        return Answer(response.content, response.status_code)

    server = cleanup.enter_context(Loopback(front_door))
    server.not_granted = 0
    return server


def test_the_curl_recipe(cloud_run, gemini):
    gemini.will("We have Rex.")
    [recipe] = recipes("sh")
    assert "We have Rex." in run("sh", "-c", recipe, URL=cloud_run.url, TOKEN=id_token(cloud_run.url)).stdout


def test_the_python_client_and_its_tool_loop(cloud_run, gemini, api):
    calls = (call("get_location"), call("locate"), call("placeOrder", requestBody={"petId": 7}))
    gemini.will("We have Rex.", *calls, "Nothing was ordered.")
    finished = run(sys.executable, "-c", "\n".join(recipes("python")), URL=cloud_run.url)
    assert finished.stdout.splitlines() == ["We have Rex.", "Nothing was ordered."], finished.stderr
    assert all(said in gemini.requests[-1].body for said in (b"Lisbon", b"KeyError", b"did not approve"))
    assert api.requests == []


@pytest.fixture
def build(tmp_path):
    """Runs a step of cloudbuild.yaml in a workspace, where `terraform` only records its arguments."""
    for folder in ("bin", "terraform"):
        (tmp_path / folder).mkdir()
    (tmp_path / ".venv").symlink_to(Path(sys.executable).parents[1])
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    (tmp_path / "bin/terraform").write_text('#!/bin/sh\nprintf "%s\\n" "$@" >> arguments\n')
    (tmp_path / "bin/terraform").chmod(0o755)
    given = yaml.safe_load((ROOT / "cloudbuild.yaml").read_text())["substitutions"] | {
        "PROJECT_ID": "shop",
        "SERVICE_ACCOUNT_EMAIL": "ci@shop.iam.gserviceaccount.com",
        "_STATE_BUCKET": "shop-terraform",
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
    }
    return lambda step, **substitutions: run("sh", "-c", STEPS[step], cwd=tmp_path, **given | substitutions)


def test_the_pipeline_stops_at_a_broken_agent(build, tmp_path, api):
    assert list(STEPS) == ["lint", "test", "check", "apply", "smoke"]
    agent = write_agent(tmp_path, shop(api.url))
    assert build("check", _AGENT=agent.name).returncode == 0
    (agent / "tools/Pets/schema.yaml").unlink()
    assert build("check", _AGENT=agent.name).returncode == 1


def test_the_pipeline_applies_with_remote_state_and_variables_that_the_module_has(build, tmp_path):
    (tmp_path / "deployment.tfvars").touch()
    assert build("apply", _OVERLAY="my overlay.yaml").returncode == 0
    arguments = (tmp_path / "arguments").read_text()
    assert "-backend-config=bucket=shop-terraform\n-backend-config=prefix=agent-runtime\n" in arguments
    assert f"-var-file={tmp_path}/deployment.tfvars\n" in arguments
    variables = dict(re.findall(r"^-var=(\w+)=(.*)$", arguments, re.MULTILINE))
    assert variables["overlay_path"] == f"{tmp_path}/my overlay.yaml"
    assert variables.keys() <= set(re.findall(r'variable "(\w+)"', (ROOT / "terraform/variables.tf").read_text()))


def test_the_smoke_turn_waits_for_its_grant_and_fails_with_the_cause(build, tmp_path, cloud_run, gemini):
    (tmp_path / ".function-url").write_text(cloud_run.url)
    cloud_run.not_granted = 1
    gemini.will("Hello.", failure(403, "no role"))
    assert build("smoke").returncode == 0
    failed = build("smoke")
    assert (failed.returncode, "no role" in failed.stderr) == (1, True)
