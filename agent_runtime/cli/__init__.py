"""The agent-runtime command."""
