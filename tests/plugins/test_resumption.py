"""`sorted` stands for a host's compiled solve, and its key for a callback."""

import sys

import pytest

from chap.plugins._resumption import on_resumption


@pytest.mark.skipif(sys.gettrace() is not None, reason="a debugger or coverage tool is tracing")
def test_the_action_comes_after_the_call_and_before_the_rest_of_its_line():
    events = []

    def callback(number):
        if not events:
            assert on_resumption(sys._getframe().f_back, lambda: events.append("action"))
        events.append(number)
        return number

    assert (sorted([1, 2], key=callback), [*events]) == ([1, 2], [1, 2, "action"])
    assert sys.gettrace() is None
