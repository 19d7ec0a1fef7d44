"""One request's life: load the session, perform the engine's steps, commit."""
