"""The functions that one playbook offers its model, and the way back from a call to what it means."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ..definition.agent import Agent
from ..definition.playbooks import Playbook
from ..ports import Action, Function, JsonObject
from .controls import Control, controls
from .schemas import Signature, legal_name

# By the tool's key, then the action's name.
Actions = Mapping[str, Mapping[str, Action]]


@dataclass(frozen=True, slots=True)
class Offer:
    function: str
    tool: str
    action: str
    signature: Signature


class Catalog:
    def __init__(self, playbook: Playbook, agent: Agent, actions: Actions) -> None:
        self.offers: dict[str, Offer] = {}
        self.functions: list[Function] = []
        self.opens_conversation = agent.start == ("playbook", playbook.name)
        self._secrets = agent.secret_parameters
        self.controls: dict[str, Control] = {}
        for control in controls(playbook, agent):
            self.controls[legal_name(control.preferred_name, self.controls)] = control
        available = [(tool, action) for tool in playbook.tools for action in actions[tool].values()]
        uses = Counter(legal_name(action.name, ()) for _, action in available) + Counter(self.controls.keys())
        taken = set(self.controls)
        for tool, action in available:
            clashes = uses[legal_name(action.name, ())] > 1
            name = legal_name(f"{tool}_{action.name}" if clashes else action.name, taken)
            taken.add(name)
            signature = Signature(action.input_schema)
            self.offers[name] = Offer(name, tool, action.name, signature)
            self.functions.append(
                Function(name, action.description or agent.tools[tool].description, signature.declared())
            )
        self.functions += [control.declared(name) for name, control in self.controls.items()]
        self._by_target = {(control.kind, control.target): name for name, control in self.controls.items()}
        self._by_action = {(offer.tool, offer.action): offer for offer in self.offers.values()}

    def offer_for(self, tool: str, action: str) -> Offer | None:
        return self._by_action.get((tool, action))

    def handover_to(self, kind: Literal["playbook", "flow"], target: str) -> str | None:
        """The name of the function that invokes the target, or transitions to it."""
        return self._by_target.get((kind, target))

    def public(self, parameters: JsonObject) -> JsonObject:
        return {name: value for name, value in parameters.items() if name.lower() not in self._secrets}

    def functions_of(self, tool: str) -> list[str]:
        return [offer.function for offer in self.offers.values() if offer.tool == tool]
