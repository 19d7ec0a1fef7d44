"""`connectorSpec`, and the overlay's keys."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from agent_runtime.definition.overlay import Strict
from agent_runtime.definition.shapes import Shape, proto_enum
from agent_runtime.ports import JsonObject

Verb = Literal["LIST", "GET", "CREATE", "UPDATE", "DELETE"]
# In an export, `{}` means unset.
_UNSET_IF_EMPTY = BeforeValidator(lambda given: given or None)


class EntityOperation(Shape):
    entity_id: Annotated[str, Field(min_length=1)]
    operation: Annotated[Verb, proto_enum("", "LIST", "GET", "CREATE", "UPDATE", "DELETE")]


class ActionSpec(Strict):
    """Strict, since a misspelt `outputFields` would show every field."""

    connection_action_id: str = ""
    entity_operation: Annotated[EntityOperation | None, _UNSET_IF_EMPTY] = None
    input_fields: Sequence[str] = ()
    output_fields: Sequence[str] = ()

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if bool(self.connection_action_id) == bool(self.entity_operation):
            raise ValueError("give one of entityOperation and connectionActionId")
        return self


class _AuthCode(Shape):
    oauth_token: str = ""


class EndUserAuth(Strict):
    oauth2_auth_code_config: _AuthCode | None = Field(None, alias="oauth2AuthCodeConfig")
    oauth2_jwt_bearer_config: JsonObject | None = Field(None, alias="oauth2JwtBearerConfig")


class Spec(Shape):
    name: str = ""
    actions: Sequence[ActionSpec] = ()
    end_user_auth_config: Annotated[EndUserAuth | None, _UNSET_IF_EMPTY] = None

    @model_validator(mode="after")
    def _has_no_misspelt_auth(self) -> Self:
        if misspelt := [key for key in self.extra if "auth" in key.lower()]:
            raise ValueError(
                f"{misspelt[0]} is not known, so calls would run as the administrator. Use endUserAuthConfig"
            )
        return self


class Options(Strict):
    connection: str | None = None
    end_user_auth_config: EndUserAuth | None = None
    integration: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] = "ExecuteConnection"
    url: str | None = None
