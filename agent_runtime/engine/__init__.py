"""Decides the next step from the session's state. Does no I/O."""
