"""The language models behind the Model port."""
