"""What the model sees: instructions, functions and examples."""
