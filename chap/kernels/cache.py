"""Where compiled kernels are kept."""

import os
import tempfile
from pathlib import Path


def cache_folder(name: str) -> Path:
    """A writable folder under `CHAP_CACHE_DIR`, the user's cache or, failing that, a new one."""
    try:
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(os.environ.get("CHAP_CACHE_DIR") or user_cache / "chap") / name
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return Path(tempfile.mkdtemp(prefix="chap-"))
    return folder
