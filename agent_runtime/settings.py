"""Configuration, from the environment."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, model_validator

from .errors import SetupError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    agent_path: Path = Path("agent")
    agent_overlay: Path | None = None
    agent_model: str | None = None
    agent_model_url: str | None = None
    agent_model_key: SecretStr | None = None
    agent_store: str | None = None
    agent_firestore_database: str = "(default)"
    agent_session_key: SecretStr | None = None
    agent_log_text: bool = False
    agent_turn_timeout: Annotated[float, Field(gt=0, le=3600)] | None = None

    google_cloud_project: str | None = None
    google_cloud_location: str = "global"
    firestore_emulator_host: str | None = None
    # Cloud Run sets it.
    k_service: str | None = None

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Each field is the variable of its name in upper case, unless an override is given."""
        given = {name: value for name in cls.model_fields if (value := os.environ.get(name.upper()))}
        try:
            return cls.model_validate(given | {name: value for name, value in overrides.items() if value is not None})
        except ValidationError as invalid:
            faults = (f"{str(error['loc'][0]).upper()}: {error['msg']}" for error in invalid.errors())
            raise SetupError("; ".join(faults)) from None

    @property
    def on_cloud_run(self) -> bool:
        return self.k_service is not None

    @property
    def model(self) -> tuple[str, str]:
        """The kind of model, and its id or file if one is named."""
        return _kind_and_name(self.agent_model or ("vertex" if self.on_cloud_run else "local"))

    @property
    def store(self) -> tuple[str, str]:
        """The kind of store, and its file if it has one."""
        default = "firestore" if self.on_cloud_run else "sqlite:.agent-runtime/sessions.db"
        return _kind_and_name(self.agent_store or default)

    @property
    def turn_timeout(self) -> float:
        # The embedded model may need minutes to read a long prompt on a small CPU.
        return self.agent_turn_timeout or (600 if self.model[0] == "local" else 55)

    @model_validator(mode="after")
    def _check(self) -> Self:
        (model, model_name), (store, store_path) = self.model, self.store
        if model not in ("vertex", "openai", "local") or (model == "openai" and not model_name):
            raise SetupError(f"AGENT_MODEL is {self.agent_model!r}. Use vertex[:ID], openai:ID or local[:GGUF].")
        if model == "openai" and not self.agent_model_url:
            raise SetupError("Set AGENT_MODEL_URL to the server's base URL, such as http://localhost:11434/v1.")
        if self.agent_model_url and not self.agent_model_url.startswith(("http://", "https://")):
            raise SetupError("AGENT_MODEL_URL must start with http:// or https://.")
        if (store, bool(store_path)) not in (("firestore", False), ("sqlite", True)):
            raise SetupError(f"AGENT_STORE is {self.agent_store!r}. Use firestore or sqlite:PATH.")
        if store == "sqlite" and self.on_cloud_run:
            raise SetupError("Cloud Run instances share no disk, so SQLite would lose sessions. Unset AGENT_STORE.")
        return self


def _kind_and_name(setting: str) -> tuple[str, str]:
    kind, _, name = setting.strip().partition(":")
    return kind.lower(), name
