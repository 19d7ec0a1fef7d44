"""Agents with one tool."""

from agent_runtime.authoring.check import check
from agent_runtime.settings import Settings
from tools import find_kind


def agent_with(name, spec, overlay, language="en"):
    """`spec` is None for the built-in tool."""
    files = {
        "agent.json": {"startPlaybook": "Help", "defaultLanguageCode": language},
        "playbooks/Help/Help.json": {"displayName": "Help", "goal": "Help.", "referencedTools": [name]},
        "runtime.yaml": {"tools": {name: overlay}} if overlay else {},
    }
    return files if spec is None else files | {f"tools/{name}/{name}.json": {"displayName": name, **spec}}


def faq(documents, /, language="en", **overlay):
    files = agent_with("FAQ", {"dataStoreSpec": {}}, {"documents": "./faq", **overlay}, language)
    return files | {f"faq/{name}": content for name, content in documents.items()}


def problems(path):
    """What `check` says, a line each."""
    findings = check(Settings.load(agent_path=path, agent_model="vertex"), find_kind)
    return "\n".join(f"{problem.severity} {problem.file}: {problem.message}" for problem in findings.problems)
