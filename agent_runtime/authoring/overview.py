"""An agent at a glance: its parts, and how they connect."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..definition.agent import Agent
from ..definition.names import Kind

How = Literal["uses", "invokes", "transitions to"]


@dataclass(frozen=True, slots=True)
class Part:
    kind: Kind
    name: str
    file: str
    # "routine" or "task" for a playbook, and for a tool its kind.
    variety: str
    description: str
    starts: bool = False


@dataclass(frozen=True, slots=True)
class Link:
    """Each end is a part's kind and name."""

    source: tuple[Kind, str]
    target: tuple[Kind, str]
    how: How


def parts(agent: Agent) -> Iterator[Part]:
    for book in agent.playbooks.values():
        variety = "routine" if book.routine else "task"
        yield Part("playbook", book.name, book.file, variety, book.goal, agent.start == ("playbook", book.name))
    for flow in agent.flows.values():
        yield Part("flow", flow.name, flow.file, "", flow.description, agent.start == ("flow", flow.name))
    for tool in agent.tools.values():
        yield Part("tool", tool.name, tool.file, tool.kind, tool.description)
    for webhook in agent.webhooks.values():
        yield Part("webhook", webhook.name, webhook.file, "", webhook.description)


def links(agent: Agent) -> Iterator[Link]:
    for book in agent.playbooks.values():
        source: tuple[Kind, str] = ("playbook", book.name)
        for name in book.playbooks:
            yield Link(source, ("playbook", name), _how_playbook_is_entered(agent, name))
        for name in book.flows:
            yield Link(source, ("flow", name), "transitions to" if book.routine else "invokes")
        for name in book.tools:
            yield Link(source, ("tool", name), "uses")
    for flow, targets in agent.flow_design().links.items():
        source = ("flow", flow)
        for name in targets["playbook"]:
            yield Link(source, ("playbook", name), _how_playbook_is_entered(agent, name))
        for name in targets["flow"]:
            yield Link(source, ("flow", name), "transitions to")
        for name in targets["webhook"]:
            yield Link(source, ("webhook", name), "uses")


def _how_playbook_is_entered(agent: Agent, name: str) -> How:
    return "transitions to" if agent.playbooks[name].routine else "invokes"
