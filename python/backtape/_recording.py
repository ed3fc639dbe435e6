"""Which traced function this thread is recording, and what must not reach into one."""

from __future__ import annotations

import functools
import threading
import types

from backtape import errors
from backtape._scope import SwitchScope


class Recording:
    """One run of a traced function's body."""

    def __init__(self, stack: list[Recording]) -> None:
        self._stack = stack

    @property
    def is_open(self) -> bool:
        return self is _OUTSIDE_ALL or self in self._stack


_OUTSIDE_ALL = Recording([])


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.recordings = [_OUTSIDE_ALL]


_this_thread = _ThreadState()


def current() -> Recording:
    """This thread's innermost recording. All code outside any shares one."""
    return _this_thread.recordings[-1]


def is_under_way() -> bool:
    """Whether this thread is recording a traced function."""
    return current() is not _OUTSIDE_ALL


def begin() -> SwitchScope:
    """Makes a new recording the current one, for the length of a `with` block."""
    stack = _this_thread.recordings
    push = functools.partial(stack.append, Recording(stack))
    return SwitchScope(lambda: types.SimpleNamespace(enter=push, leave=stack.pop))


def refuse_outsider(made_in: Recording, what: str) -> None:
    """Fails in a recording that began after a tape or an accumulator was made.

    That sees only replays, so it knows none of the recording's tensors. One from a recording that
    has ended is in a block's gradient, and does know those that it is asked about.
    """
    if made_in is not current() and made_in.is_open:
        raise errors.FailedPreconditionError(
            f"{what}: it was made outside the traced function that uses it, and would miss that "
            "function's ops; make it inside, or use it outside"
        )


def refuse_diagnosis(what: str) -> None:
    """Fails in any recording, where no op runs."""
    if is_under_way():
        raise errors.FailedPreconditionError(
            f"{what}: a traced function only records its ops; begin this around the call"
        )
