"""Terraform on a copy of the checkout, with the providers that `make tools` installs and Google's mocked."""

import json
import os
import shutil
import subprocess

import pytest

from .agents import ROOT

TOOLS = ROOT / ".tools"
_SOURCE = ("main.py", "pyproject.toml", "requirements.txt", "README.md", "agent_runtime", "tools", "terraform")
_APPLY = 'mock_provider "google" { source = "./tests/mocks" }\nmock_provider "time" {}\nrun "apply" {}\n'


def copy_checkout(to):
    local = shutil.ignore_patterns("__pycache__", ".terraform*", "*.tfstate*", "*.tfvars", "*_override.tf")
    to.mkdir(exist_ok=True)
    for name in _SOURCE:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, to / name, ignore=local)
        else:
            shutil.copy(ROOT / name, to)
    return to


class Terraform:
    def __init__(self, folder):
        if not (TOOLS / ".installed").exists():
            pytest.skip("needs Terraform, its providers and tflint: run `make tools`")
        self.module = copy_checkout(folder) / "terraform"
        (self.module / "apply").mkdir()
        (self.module / "apply/apply.tftest.hcl").write_text(_APPLY)
        started = self.run("terraform", "init", "-backend=false", f"-plugin-dir={TOOLS}/plugins")
        assert started.returncode == 0, started.stdout

    def run(self, program, *words):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
        return subprocess.run(
            [TOOLS / "bin" / program, *words],
            cwd=self.module,
            env=inherited | {"CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": os.devnull, "TF_INPUT": "0"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def apply(self, *options, **variables):
        """Each resource's values, by address, after an apply against the mock."""
        given = {"project": "shop", "region": "europe-west1", **variables}
        (self.module / "given.tfvars.json").write_text(json.dumps(given, default=str))
        words = ("test", "-test-directory=apply", "-verbose", "-json", "-var-file=given.tfvars.json", *options)
        events = [json.loads(line) for line in self.run("terraform", *words).stdout.splitlines()]
        faults = [event["diagnostic"] for event in events if event["@level"] == "error" and "diagnostic" in event]
        assert not faults, [(fault["summary"], fault["detail"]) for fault in faults]
        [state] = (event["test_state"] for event in events if event["type"] == "test_state")
        return {resource["address"]: resource["values"] for resource in state["root_module"]["resources"]}
