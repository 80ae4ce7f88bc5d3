import os
import threading
from contextlib import closing
from pathlib import Path

import pytest

from chap.lp.highs.process import HighsLauncher
from chap.runtime.device import find_gpu

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def gpu():
    usable, reason = find_gpu()
    if not usable:
        pytest.skip(f"needs a GPU: {reason}")


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("CHAP_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip("needs third-party data in ../shared")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "miplib_instances" / "examples"


@pytest.fixture(scope="module")
def launcher():
    with closing(HighsLauncher(repeatable=False)) as launcher:
        yield launcher


@pytest.fixture
def nothing_is_left_behind():
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        thread.join(60)  # a stop does not wait for a long slice, and on a busy machine any is
        assert not thread.is_alive()
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
