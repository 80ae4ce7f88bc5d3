"""Runs a function when a compiled call returns, for a host whose method cannot be wrapped."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any


def on_resumption(frame: FrameType | None, action: Callable[[], None]) -> bool:
    """Call `action` just before a frame of this thread, now waiting for a call, goes on.

    It traces that one frame for one instruction. A thread has room for one tracer, so under a
    debugger or a coverage tool this does nothing, and returns False.
    """
    if frame is None or sys.gettrace() is not None:
        return False

    def pass_over(*_: Any) -> None:
        """Frames that begin in the meantime, such as callbacks, are not traced."""

    def resume(frame: FrameType, *_: Any) -> None:
        frame.f_trace, frame.f_trace_opcodes = None, False
        if sys.gettrace() is pass_over:
            sys.settrace(None)
        action()

    frame.f_trace, frame.f_trace_opcodes = resume, True
    sys.settrace(pass_over)
    return True
