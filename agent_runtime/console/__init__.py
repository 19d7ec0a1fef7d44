"""The web console, which `agent-runtime serve` offers on this machine. The deployed function never imports it."""
