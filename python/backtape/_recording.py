"""Which traced function this thread is recording, and what must not reach into one."""

import contextlib
import threading
from collections.abc import Iterator

from backtape import errors


class Recording:
    """One run of a traced function's body."""

    is_open = True


_OUTSIDE_ALL = Recording()


class _ThreadState(threading.local):
    recording = _OUTSIDE_ALL


_this_thread = _ThreadState()


def current() -> Recording:
    """This thread's innermost recording. All code outside any shares one."""
    return _this_thread.recording


@contextlib.contextmanager
def begin() -> Iterator[None]:
    """Makes a new recording the current one."""
    outer = _this_thread.recording
    _this_thread.recording = recording = Recording()
    try:
        yield
    finally:
        recording.is_open = False
        _this_thread.recording = outer


def refuse_outsider(made_in: Recording, what: str) -> None:
    """Fails in a recording that began after a tape or an accumulator was made.

    That sees only replays, so it knows none of the recording's tensors. One from a recording that
    has ended is in a block's gradient, and does know those that it is asked about.
    """
    if made_in is not _this_thread.recording and made_in.is_open:
        raise errors.FailedPreconditionError(
            f"{what}: it was made outside the traced function that uses it, and would miss that "
            "function's ops; make it inside, or use it outside"
        )


def refuse_diagnosis(what: str) -> None:
    """Fails in any recording, where no op runs."""
    if _this_thread.recording is not _OUTSIDE_ALL:
        raise errors.FailedPreconditionError(
            f"{what}: a traced function only records its ops; begin this around the call"
        )
