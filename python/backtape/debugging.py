"""Finding where a NaN or an infinity comes from."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from types import FrameType

from backtape import _native, _recording
from backtape._array import check_numerics

__all__ = ["check_numerics", "disable_check_numerics", "enable_check_numerics"]


class _ThreadState(threading.local):
    check: _native.NumericsCheck | None = None


_this_thread = _ThreadState()


def _users_line(max_bytes: int) -> bytes:
    """The innermost line on the stack that is not this package's, cut at its start if need be."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and str(frame.f_globals.get("__name__")).split(".")[0] == "backtape":
        frame = frame.f_back
    if frame is None:
        return b""
    return f"{frame.f_code.co_filename}:{frame.f_lineno}".encode(errors="replace")[-max_bytes:]


def _is_checking() -> bool:
    return _this_thread.check is not None


@contextlib.contextmanager
def _noting_lines() -> Iterator[None]:
    """If this thread has a check, tells a recording the line of each op."""
    with contextlib.ExitStack() as stack:
        if _is_checking():
            check = _native.NumericsCheck(_users_line)
            check.enter()
            stack.callback(check.leave)
        yield


def enable_check_numerics() -> None:
    """Has this thread's ops, forward and backward, stop at the first NaN or infinity.

    The op raises `errors.InvalidArgumentError`, which names it and the line that ran it; for a
    gradient, the forward op and its line. An infinity that was among an op's inputs, as in a mask,
    passes. Every result is read on the host, which is slow. A second call changes nothing.
    """
    if _this_thread.check is None:
        _recording.refuse_diagnosis("enable_check_numerics")
        check = _native.NumericsCheck(_users_line)
        check.enter()
        _this_thread.check = check


def disable_check_numerics() -> None:
    """Ends this thread's check, if there is one."""
    if _this_thread.check is not None:
        _recording.refuse_diagnosis("disable_check_numerics")
        _this_thread.check.leave()
        _this_thread.check = None
