"""CHAP inside other tools, one a file, on the public API only."""
