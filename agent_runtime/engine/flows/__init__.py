"""Runs a flow's frame. Imported only when a conversation reaches a flow."""
