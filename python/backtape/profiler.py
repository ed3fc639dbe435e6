"""The time that each op takes."""

from __future__ import annotations

import operator

from backtape import _native, _recording
from backtape._scope import Scope, Switch

__all__ = ["Profile"]


class Profile(Scope):
    """Times the ops, forward and backward, that this thread runs inside its one `with` block.

    It waits for a GPU before and after each op, so a time is that of the op's own work there.

    Args:
        max_events: the trace has only this many ops, the first. The table counts all of them.
    """

    def __init__(self, max_events: int = 100_000) -> None:
        """Makes a profile, which starts when its block does."""
        self._profiler = _native.Profiler(operator.index(max_events))
        self._entered = False

    def _prepare(self) -> Switch:
        if self._entered:
            raise RuntimeError("a Profile can be entered only once")
        _recording.refuse_diagnosis("Profile")
        self._entered = True
        return self._profiler

    def table(self) -> str:
        """Text with a line per op and pass, the longest in total first."""
        return self._profiler.table()

    def chrome_trace(self) -> str:
        """JSON with an event per op, for Perfetto or chrome://tracing."""
        return self._profiler.chrome_trace()
