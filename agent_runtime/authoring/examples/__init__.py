"""Examples: opened for editing, continued by the model, and saved."""
