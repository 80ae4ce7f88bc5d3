"""Questions about a model that are answered by searching models derived from it."""
