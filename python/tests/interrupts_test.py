"""Ctrl-C leaves no scope open, and stops a backward pass."""

import contextlib
import itertools
import signal
import sys
import traceback

import pytest

import backtape as bt
from backtape import _recording

W = bt.Variable(3.0)


def interrupt_at_call(number, body):
    """Raises KeyboardInterrupt as the Python function of that number starts or resumes in `body`.

    Gives the exception, which keeps its frames alive as a notebook would, or None after the last.
    """
    calls = itertools.count()

    def trace(frame, *_):
        # Python drops a finalizer's exception, and the collector decides when one runs.
        if any(caller.f_code.co_name == "__del__" for caller, _ in traceback.walk_stack(frame)):
            return
        if next(calls) == number:
            raise KeyboardInterrupt

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        body()
    except KeyboardInterrupt as interrupt:
        return interrupt
    finally:
        sys.settrace(previous)
    return None


def test_no_scope_stays_open_wherever_the_interrupt_comes():
    scopes = {}

    @bt.custom_gradient
    def same(x):
        return x, lambda upstream: upstream

    def body():
        scopes["tape"] = bt.GradientTape(persistent=True)
        scopes["accumulator"] = bt.autodiff.ForwardAccumulator(W, 1.0)
        scopes["profile"] = bt.profiler.Profile()
        with scopes["tape"] as tape, scopes["accumulator"], scopes["profile"], bt.device("CPU:0"):
            with tape.stop_recording():
                same(W * 2.0)
            bt.function(bt.recompute_grad(lambda: W * 2.0))()

    for number in itertools.count():
        interrupt = interrupt_at_call(number, body)
        with bt.GradientTape() as fresh:
            y = bt.square(W)
        assert float(fresh.gradient(y, W)) == 6
        assert _recording.current() is _recording._OUTSIDE_ALL
        if "profile" in scopes:
            assert scopes["tape"].gradient(y, W) is None
            assert scopes["accumulator"].jvp(y) is None
            assert "Square" not in scopes["profile"].table()
        if interrupt is None:
            break
    assert number > 20


def test_scopes_work_in_an_exit_stack_and_as_decorators():
    with contextlib.ExitStack() as stack:
        tape = stack.enter_context(bt.GradientTape())
        y = W * tape.stop_recording()(lambda: W * W)()
    assert float(tape.gradient(y, W)) == 9
    assert "CPU" in bt.device("CPU:0")(bt.ones)([1]).device


@pytest.mark.parametrize("method", ["gradient", "jacobian"])
def test_a_signal_handler_runs_during_a_backward_pass_and_can_end_it(method):
    x = bt.Variable(bt.ones([200, 200]) / 200)
    with bt.GradientTape(persistent=True) as tape:
        y = (x @ x @ x)[0, :2]
    worker = tape.share(lambda: None)

    def handler(*_):
        try:
            worker()
        except RuntimeError:  # The tape refuses a worker only during a pass.
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise KeyboardInterrupt from None

    def differentiate_for_long():
        for _ in range(20_000):
            getattr(tape, method)(y, x)

    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)
    try:
        with pytest.raises(KeyboardInterrupt):
            differentiate_for_long()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert float(bt.reduce_sum(tape.gradient(y, x))) == pytest.approx(6)
