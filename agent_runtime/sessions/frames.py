"""The kinds of frame on a session's stack. Each has `kind`, `id`, `name` and `calls`."""

from .playbook_frame import PlaybookFrame

Frame = PlaybookFrame
