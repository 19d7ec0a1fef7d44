"""Pages, their forms and their handlers, as the files give them. A flow's own file is its start page."""

from pydantic import Field

from ...ports import Json, JsonObject
from ..shapes import Shape, Text
from .fulfilments import Fulfilment


class Handler(Shape):
    """A route, which has an intent or a condition or both, or an event handler."""

    name: Text = ""
    description: Text = ""
    intent: Text = ""
    condition: Text = ""
    event: Text = ""
    trigger_fulfillment: Fulfilment | None = None
    target_page: Text = ""
    target_flow: Text = ""
    target_playbook: Text = ""

    @property
    def has_target(self) -> bool:
        return bool(self.target_page or self.target_flow or self.target_playbook)


class _FillBehavior(Shape):
    initial_prompt_fulfillment: Fulfilment | None = None
    reprompt_event_handlers: list[Handler] = Field(default_factory=list)


class FormParameter(Shape):
    display_name: Text
    entity_type: Text = "@sys.any"
    required: bool = False
    is_list: bool = False
    default_value: Json = None
    redact: bool = False
    fill_behavior: _FillBehavior = Field(default_factory=_FillBehavior)
    advanced_settings: JsonObject = Field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.display_name.strip()


class _Form(Shape):
    parameters: list[FormParameter] = Field(default_factory=list)


class RouteGroupFile(Shape):
    description: Text = ""
    transition_routes: list[Handler] = Field(default_factory=list)


class PageFile(RouteGroupFile):
    entry_fulfillment: Fulfilment | None = None
    form: _Form = Field(default_factory=_Form)
    transition_route_groups: list[Text] = Field(default_factory=list)
    event_handlers: list[Handler] = Field(default_factory=list)
    knowledge_connector_settings: JsonObject = Field(default_factory=dict)
    advanced_settings: JsonObject = Field(default_factory=dict)
