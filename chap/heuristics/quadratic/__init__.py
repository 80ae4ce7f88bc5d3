"""The heuristics that search on products of variables as they are."""
