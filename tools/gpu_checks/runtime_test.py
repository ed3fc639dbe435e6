"""The runtime in whole programs: uploads, threads, fork, exit and lasting errors."""

import os
import subprocess
import sys
import textwrap
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import support

import backtape as bt
from backtape import raw_ops

# Of matrices whose products take far longer to run than to queue.
SIDE = 256 if support.SIMULATED else 4096


def keep_busy():
    """Queues products that take far longer to run than to queue."""
    x = raw_ops.Fill(dims=[SIDE, SIDE], value=bt.constant(np.float32(1 / SIDE)))
    for _ in range(20):
        x = x @ x
    return x


def run_program(body, **variables):
    program = f"import os, numpy as np, backtape as bt\nSIDE = {SIDE}\n" + textwrap.dedent(body)
    kept = {name: value for name, value in os.environ.items() if name != "BACKTAPE_DEVICE"}
    return subprocess.run(
        [sys.executable, "-B", "-c", program],
        env=kept | variables,
        capture_output=True,
        text=True,
        check=False,
    )


class RuntimeTest(unittest.TestCase):
    def prints(self, body, *texts, **variables):
        result = run_program(body, **variables)
        self.assertEqual(result.returncode, 0, result.stderr)
        for text in texts:
            self.assertIn(text, result.stdout)

    def test_uploads_read_their_source_before_they_return(self):
        # Together they go round the ring of pinned memory several times.
        for count, uploads in [(3, 500), (100_003, 200), (3_000_017, 6)]:
            keep_busy()
            source, tensors = np.empty(count, np.float32), []
            for value in range(uploads):
                source[:] = value
                tensors.append(bt.constant(source))
            for value, tensor in enumerate(tensors):
                self.assertTrue(np.all(tensor.numpy() == value))

    def test_threads_share_the_stream_and_the_pool(self):
        def work(seed):
            random = np.random.default_rng(seed)
            for _ in range(100):
                a = np.float32(random.integers(0, 9, (random.integers(1, 200), 64)))
                x = bt.constant(a)
                product = raw_ops.MatMul(a=x + 1, b=x, transpose_a=True)
                np.testing.assert_array_equal(product.numpy(), (a + 1).T @ a)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))

    def test_a_bad_index_fails_the_next_read_alone(self):
        table = bt.constant(np.float32([1, 2, 3]))
        keep_busy()
        bad = raw_ops.GatherV2(params=table, indices=bt.constant(np.int64([0, 2**40])), axis=0)
        with self.assertRaisesRegex(bt.errors.InvalidArgumentError, f"GatherV2.*{2**40}"):
            bad.numpy()
        np.testing.assert_array_equal((table + 1).numpy(), [2, 3, 4])

    def test_float32_products_are_not_rounded_unless_asked(self):
        a = np.full((512, 512), 1 + 2**-14, np.float32)
        x, identity = bt.constant(a), bt.constant(np.eye(512, dtype=np.float32))
        np.testing.assert_array_equal((x @ identity).numpy(), a)
        self.addCleanup(bt.config.set_gpu_options)
        bt.config.set_gpu_options(allow_tf32=True)
        np.testing.assert_array_equal((x @ identity).numpy(), np.ones_like(a))

    def test_the_default_is_the_gpu_if_there_is_one(self):
        body = "print((bt.constant([1.0]) + 1).device)"
        self.prints(body, "GPU:0")
        self.prints(body, "CPU:0", CUDA_VISIBLE_DEVICES="")

    def test_a_forked_child_gets_an_error_and_the_parent_goes_on(self):
        body = """
            x = bt.constant([1.0]) + 1
            if os.fork() == 0:
                for attempt in (x.numpy, lambda: x + x):
                    try:
                        attempt()
                    except bt.errors.OpError as error:
                        print("forked" in str(error), end=" ")
                del x
                with bt.device("CPU:0"):
                    print(float(bt.constant(2.0) * 3), end=" ", flush=True)
                raise SystemExit
            print(os.wait()[1], float(bt.reduce_sum(x)))
        """
        self.prints(body, "True True 6.0 0 2.0")

    def test_a_child_forked_during_another_threads_wait_does_not_hang(self):
        body = """
            import signal, threading, time
            x = bt.zeros([2 * SIDE, 2 * SIDE])
            for _ in range(30):
                x = x @ x
            waiter = threading.Thread(target=bt.config.synchronize)
            waiter.start()
            time.sleep(0.05)
            if os.fork() == 0:
                signal.alarm(20)
                try:
                    bt.config.synchronize()
                except bt.errors.OpError as error:
                    print("forked" in str(error), end=" ", flush=True)
                os._exit(0)
            print(os.wait()[1])
        """
        self.prints(body, "True 0")

    def test_exit_with_tensors_alive_and_work_queued(self):
        body = """
            x = bt.constant(np.zeros((SIDE, SIDE), np.float32))
            held = [x @ x for _ in range(20)]
            print("queued")
        """
        self.prints(body, "queued")

    def test_another_librarys_fault_is_reported_as_lasting(self):
        body = """
            import support
            peer = support.peer()
            x = bt.constant([1.0]) + 1
            peer.fail()
            for attempt in (peer.synchronize, x.numpy, lambda: bt.zeros([2**24]).numpy()):
                try:
                    attempt()
                except Exception as error:
                    print("cannot use the GPU again" in str(error), end=" ")
        """
        self.prints(body, "False True True")


if __name__ == "__main__":
    support.main()
