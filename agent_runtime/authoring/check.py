"""What in an agent will run, what needs configuring and what is unsupported."""

from dataclasses import asdict, dataclass

from ..bootstrap import build_services
from ..definition.agent import Agent
from ..definition.problems import Problem
from ..errors import SetupError
from ..ports import JsonObject
from ..settings import Settings
from ..toolbox import Toolbox, ToolKinds
from .example_checks import example_problems
from .flow_check import flow_problems, forced_action_problems
from .grants import terraform_variables
from .indexes import document_problems


@dataclass(frozen=True, slots=True)
class Findings:
    # Errors first.
    problems: list[Problem]
    # Both are None for an agent that cannot be loaded at all.
    agent: Agent | None = None
    toolbox: Toolbox | None = None

    @property
    def passed(self) -> bool:
        return all(problem.severity != "error" for problem in self.problems)

    @property
    def counts(self) -> dict[str, int]:
        if self.agent is None or self.toolbox is None:
            return dict.fromkeys(("playbooks", "examples", "tools", "actions", "flows"), 0)
        own_tools = [tool for tool in self.agent.tools.values() if tool.file]
        return {
            "playbooks": len(self.agent.playbooks),
            "examples": sum(len(playbook.examples) for playbook in self.agent.playbooks.values()),
            "tools": len(own_tools),
            "actions": sum(len(self.toolbox.actions[tool.key]) for tool in own_tools),
            "flows": len(self.agent.flows),
        }

    @property
    def terraform(self) -> JsonObject:
        return terraform_variables(self.agent) if self.agent else {}

    def as_json(self) -> JsonObject:
        return {**self.counts, "problems": [asdict(problem) for problem in self.problems], "terraform": self.terraform}


def check(settings: Settings, kinds: ToolKinds) -> Findings:
    """Loads the agent and builds its tools as the function does. It calls nothing."""
    try:
        services = build_services(settings)
        toolbox = Toolbox(kinds, services)
    except SetupError as error:
        return Findings(
            [Problem("error", str(settings.agent_path), str(error).removeprefix(f"{settings.agent_path}: "))]
        )
    problems = dict.fromkeys(
        (
            *services.agent.problems,
            *toolbox.report.problems,
            *flow_problems(services.agent),
            *forced_action_problems(services.agent, toolbox),
            *example_problems(services.agent, toolbox),
            *document_problems(services, kinds),
        )
    )
    return Findings(sorted(problems, key=lambda found: (found.severity, found.file)), services.agent, toolbox)
