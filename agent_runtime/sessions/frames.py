"""The kinds of frame on a session's stack. Each has `kind`, `id`, `name` and `calls`."""

from typing import Annotated

from pydantic import Field

from .flow_frame import FlowFrame
from .playbook_frame import PlaybookFrame

Frame = Annotated[PlaybookFrame | FlowFrame, Field(discriminator="kind")]
