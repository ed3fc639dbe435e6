"""Threads, the interpreter's exit, and what the extension module links."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import backtape as bt


def test_a_tape_belongs_to_its_thread():
    x = bt.Variable(3.0)
    with ThreadPoolExecutor(1) as pool:
        with bt.GradientTape(persistent=True) as tape:
            here, elsewhere = x * x, pool.submit(lambda: x * x).result()
            with pytest.raises(RuntimeError, match="another thread"):
                pool.submit(tape.gradient, here, x).result()
        assert pool.submit(tape.gradient, here, x).result() == 6
    with pytest.raises(bt.errors.FailedPreconditionError, match="share the tape"):
        tape.gradient(elsewhere, x)


def test_threads_differentiate_at_once():
    w, total = bt.Variable(bt.ones([4096])), bt.Variable(bt.zeros([4096]))

    def step(scale):
        with bt.GradientTape() as tape:
            y = w * scale
        total.assign_add(tape.gradient(y, w))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(step, range(400)))
    assert set(total.numpy()) == {sum(range(400))}


@pytest.mark.parametrize(("size", "releases"), [(2, False), (512, True)])
def test_only_long_kernels_release_the_gil(size, releases):
    x, go, ran = bt.ones([size, size]), threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    # With so long an interval, the thread runs only if this one lets it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        for _ in range(2000):
            if not ran:
                bt.matmul(x, x)
        assert bool(ran) == releases
    finally:
        sys.setswitchinterval(interval)
        thread.join()


EXIT = """
import threading, time, numpy as np, backtape as bt
def nap(x):
    time.sleep(0.001)
    return x
op = bt.register_op("Nap", nap, inputs={"x": ["float32"]})
bt.RegisterGradient("Nap")(lambda op, dy: nap(dy))
x = bt.Variable(bt.ones([64, 64]))
def differentiate():
    with bt.GradientTape() as tape:
        y = op(x)
    tape.gradient(y, x)
def forever(work, started):
    with bt.GradientTape(watch_accessed_variables=False), bt.device("CPU:0"):
        while True:
            work()
            started.set()
for work in [lambda: x @ x, differentiate, lambda: x.assign(bt.from_dlpack(np.ones(x.shape, "f")))]:
    started = threading.Event()
    threading.Thread(target=forever, args=(work, started), daemon=True).start()
    started.wait()
exported, capsule, borrowed = np.from_dlpack(x), x.__dlpack__(), bt.from_dlpack(np.ones(3))
tape = bt.GradientTape().__enter__()
tape.watch(borrowed)
y = borrowed * borrowed
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)  # The daemon threads ask for the GIL of an interpreter that is exiting.
import sys; sys.modules["slow"] = Slow()
"""


@pytest.mark.parametrize("attempt", range(3))
def test_exit_is_clean(attempt):
    result = subprocess.run([sys.executable, "-c", EXIT], capture_output=True, check=False)
    assert (result.returncode, result.stderr) == (0, b"")


READ_AN_UNUSED_WEIGHT = """
import os, backtape as bt
bt.config.set_num_threads(1)
threads = set(os.listdir("/proc/self/task"))
with bt.device("CPU:0"):
    layer = bt.nn.Dense(1024, 1024)
layer.weight.numpy()
assert set(os.listdir("/proc/self/task")) <= threads
"""


def test_drawing_a_weight_keeps_to_the_limit_on_threads():
    subprocess.run([sys.executable, "-c", READ_AN_UNUSED_WEIGHT], check=True)


def test_the_module_stands_alone():
    def inspect(*command):
        return subprocess.check_output([*command, bt._native.__file__], text=True)

    assert inspect("nm", "-Dj", "--defined-only").split() == ["PyInit__native"]
    dynamic = inspect("readelf", "--dynamic").splitlines()
    assert not [line for line in dynamic if "PATH)" in line]
    needed = {line.split("[")[1].split(".")[0] for line in dynamic if "(NEEDED)" in line}
    system = {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"}
    assert "libc" in needed and all(name.startswith("ld-") for name in needed - system)
