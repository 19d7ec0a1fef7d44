"""Agent files in, one immutable model out. Every export quirk stops here."""
