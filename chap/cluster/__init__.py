"""Searches on a Ray cluster. Nothing else imports Ray."""

import chap


def require_version(version: str) -> None:
    """That of the driver."""
    if version != chap.__version__:
        raise RuntimeError(f"this node has CHAP {chap.__version__}, not {version}")
