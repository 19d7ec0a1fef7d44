"""The same agent on each peer framework, tuned as its users would. Each runs in an environment of its own."""
