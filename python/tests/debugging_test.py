import contextlib
import inspect
import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import backtape as bt


@pytest.fixture(autouse=True)
def _ends_unchecked():
    yield
    bt.debugging.disable_check_numerics()


def next_line():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno + 1}"


def fails_with(start, end):
    pattern = f"^{re.escape(start)}.*{re.escape(end)}$"
    return pytest.raises(bt.errors.InvalidArgumentError, match=pattern)


def test_memory_info_follows_tensors():
    bt.config.reset_memory_stats()
    before = bt.config.get_memory_info()["current"]
    kept = bt.constant(np.zeros(100))
    bt.constant(np.zeros(10**5))
    info = bt.config.get_memory_info(kept.device)
    assert info == {"current": before + 800, "peak": before + 800_800}
    bt.config.reset_memory_stats(kept.device)
    assert bt.config.get_memory_info()["peak"] == before + 800
    with pytest.raises(bt.errors.NotFoundError, match="TPU:0"):
        bt.config.get_memory_info("TPU:0")


def test_a_forward_nan_names_the_users_line_on_this_thread_only():
    bt.debugging.enable_check_numerics()
    bt.debugging.enable_check_numerics()
    line = next_line()
    calls = [lambda: bt.sqrt(-1.0), lambda: bt.constant(0.0) / 0, lambda: bt.raw_ops.Log(-1.0)]
    for op, call in zip(["Sqrt", "Div", "Log"], calls, strict=True):
        with fails_with(f"{op}: the result (float32[]) is NaN", f"{op} ran at {line}"):
            call()
    with ThreadPoolExecutor(1) as pool:
        assert np.isnan(pool.submit(calls[0]).result().numpy())
    bt.debugging.disable_check_numerics()
    assert np.isnan(calls[0]().numpy())


@pytest.mark.parametrize("tapes_before_the_check", [0, 1, 2])
def test_a_backward_nan_names_the_forward_line(tapes_before_the_check):
    x = bt.Variable([1.0, 0.0])
    with contextlib.ExitStack() as stack:
        tapes = [stack.enter_context(bt.GradientTape()) for _ in range(tapes_before_the_check)]
        bt.debugging.enable_check_numerics()
        tapes += [stack.enter_context(bt.GradientTape()) for _ in range(2 - len(tapes))]
        line = next_line()
        root = bt.sqrt(x)
        y = bt.reduce_sum(root * 0)
    for tape in tapes:
        with fails_with("gradient of Sqrt", f"NaN at [1], first from Div; Sqrt ran at {line}"):
            tape.gradient(y, x)


def test_an_op_that_ran_unchecked_is_still_named():
    x = bt.Variable(0.0)
    with bt.GradientTape() as tape:
        y = bt.sqrt(x)
    bt.debugging.enable_check_numerics()
    with pytest.raises(bt.errors.InvalidArgumentError, match="Sqrt ran unchecked") as error:
        line = next_line()
        tape.gradient(y, x)
    assert str(error.value).endswith(line)


def test_a_users_rule_is_named_with_its_own_line():
    name = "IdentityWithBadGradient"
    identity = bt.register_op(name, lambda x: x, inputs={"x": ["float32"]})
    rule_line = next_line()
    bt.RegisterGradient(name)(lambda op, g: g / op.inputs[0])
    bt.debugging.enable_check_numerics()
    x = bt.Variable(0.0)
    with bt.GradientTape() as tape:
        line = next_line()
        y = identity(x)
    with fails_with(f"gradient of {name}", f"from Div at {rule_line}; {name} ran at {line}"):
        tape.gradient(y, x)


def test_a_masked_softmax_passes_the_check():
    bt.debugging.enable_check_numerics()
    x = bt.Variable([[1.0, 1.0, 5.0]])
    with bt.GradientTape() as tape:
        y = bt.nn.log_softmax(x + np.array([0, 0, -np.inf]))[0, 0]
    np.testing.assert_allclose(tape.gradient(y, x).numpy(), [[0.5, -0.5, 0]], rtol=1e-6)


def test_a_tape_as_graphviz():
    x = bt.Variable([1.0, 2.0])
    with bt.GradientTape() as tape:
        y = bt.exp(x)
    assert re.findall(r'label="(\w+)\\nfloat32\[2\]', tape.to_graphviz()) == [
        "watched",
        "ReadVariableOp",
        "Exp",
    ]
    tape.gradient(y, x)
    with pytest.raises(bt.errors.FailedPreconditionError, match="one-shot"):
        tape.to_graphviz()


def test_the_profile_is_json_with_both_passes():
    x = bt.Variable([1.0, 2.0])
    with bt.profiler.Profile() as profile:
        with bt.GradientTape() as tape:
            y = bt.exp(x)
        tape.gradient(y, x)
    bt.log(x)
    events = json.loads(profile.chrome_trace())["traceEvents"]
    assert [(event["name"], event["cat"], event["args"]["pass"]) for event in events] == [
        ("ReadVariableOp", "forward", "forward"),
        ("Exp", "forward", "forward"),
        ("OnesLike", "backward", "backward"),
        ("Mul", "backward", "gradient of Exp"),
    ]
    assert events[1]["args"] == {"pass": "forward", "output": "float32[2]", "device": x.device}
    times = [time for e in events for time in (e["ts"], e["ts"] + e["dur"])]
    assert times == sorted(times)
    assert re.search(r"^Mul +gradient of Exp +1 ", profile.table(), re.MULTILINE)
    with pytest.raises(RuntimeError, match="once"):
        profile.__enter__()
    assert json.loads(bt.profiler.Profile(0).chrome_trace())["traceEvents"] == []
    with pytest.raises(bt.errors.InvalidArgumentError, match="max_events"):
        bt.profiler.Profile(-1)
