"""Flows. Every agent reads their outlines; the rest is imported only by an agent that runs one."""
