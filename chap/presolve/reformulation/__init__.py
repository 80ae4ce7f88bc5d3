"""Rewrites logic as rows with binaries, and products as columns, for the linear workers."""
