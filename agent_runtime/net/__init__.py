"""Outbound HTTP and the runtime's own Google identity."""
