"""Replays examples and test cases against the model. Tools answer from the recording, so nothing real is called."""
