"""A pet shop agent and the small API that it calls."""

from pathlib import Path

AGENT_PATH = Path(__file__).parent / "agent"
