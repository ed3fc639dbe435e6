"""What the child of a fork finds."""

import os
import signal
import threading

import pytest

import backtape as bt

# Python warns of any fork in a process with several threads.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def in_child(compute):
    """The text of what `compute` gives in a forked child. Empty if the child fails or hangs."""
    read, write = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            os.write(write, str(compute()).encode())
        finally:
            os._exit(0)
    os.close(write)
    with os.fdopen(read) as pipe:
        text = pipe.read()
    os.waitpid(child, 0)
    return text


def test_children_draw_numbers_of_their_own_even_in_a_trace():
    draw = bt.function(lambda: bt.random.uniform([], dtype="float64"))

    def family():
        bt.random.set_seed(4)
        return [float(draw()), *(float(in_child(lambda: float(draw()))) for _ in range(3))]

    draws = family()
    assert len({*draws, float(draw())}) == 5
    assert family() == draws


def test_a_child_calls_a_function_that_another_thread_was_tracing():
    parent, is_tracing, has_forked = os.getpid(), threading.Event(), threading.Event()

    @bt.function
    def double(x):
        if os.getpid() == parent:
            is_tracing.set()
            has_forked.wait()
        return x * 2

    thread = threading.Thread(target=double, args=[bt.constant(1.0)])
    thread.start()
    is_tracing.wait()
    result = in_child(lambda: float(double(bt.constant(4.0))))
    has_forked.set()
    thread.join()
    assert result == "8.0"
