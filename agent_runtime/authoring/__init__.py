"""What an agent's author does, written once for the CLI and the console."""
