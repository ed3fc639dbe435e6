"""Tensors of more than 2^31 elements, and running out of memory. Needs the GPU to itself."""

import time
import unittest

import numpy as np
import support
import torch

import backtape as bt
from backtape import raw_ops

ROWS, COLUMNS = 65_539, 32_771
COUNT = ROWS * COLUMNS
assert COUNT > 2**31
CORNERS = [0, 1, 2**31 - 1, 2**31, COUNT - COLUMNS - 1, COUNT - 1]


def elements(tensor, offsets):
    flat = raw_ops.Reshape(tensor=tensor, shape=[-1])
    return raw_ops.GatherV2(params=flat, indices=bt.constant(np.int64(offsets)), axis=0).numpy()


def zeros(*shape):
    return raw_ops.Fill(dims=shape, value=bt.constant(np.float32(0)))


class HugeTensorTest(unittest.TestCase):
    """x[i, j] = down[i] + across[j], in small integers, so that sums are exact."""

    def setUp(self):
        try:
            zeros(4, COUNT)
        except bt.errors.ResourceExhaustedError:
            self.skipTest("it needs 32 GiB of GPU memory")
        self.down = np.float32(np.arange(ROWS) % 7)
        self.across = np.float32(np.arange(COLUMNS) % 5)
        self.down[-1], self.across[-1] = 9, 6
        self.x = bt.constant(self.down[:, None]) + bt.constant(self.across)
        self.addCleanup(delattr, self, "x")
        self.i, self.j = np.divmod(CORNERS, COLUMNS)
        self.corners = self.down[self.i] + self.across[self.j]
        self.row_sums = self.down * COLUMNS + self.across.sum()

    def test_elementwise(self):
        np.testing.assert_array_equal(elements(self.x, CORNERS), self.corners)
        np.testing.assert_array_equal(elements(self.x * self.x, CORNERS), self.corners**2)
        narrow = raw_ops.Cast(x=self.x, DstT=bt.uint8)
        np.testing.assert_array_equal(elements(narrow, CORNERS), self.corners)

    def test_reductions(self):
        np.testing.assert_array_equal(raw_ops.Sum(input=self.x, axis=[1]).numpy(), self.row_sums)
        np.testing.assert_array_equal(
            raw_ops.Sum(input=self.x, axis=[0]).numpy(), self.across * ROWS + self.down.sum()
        )
        total = raw_ops.Sum(input=self.x, axis=[0, 1]).numpy()
        self.assertEqual(total, np.float32(self.row_sums.sum(dtype=np.float64)))
        flat = raw_ops.Reshape(tensor=self.x, shape=[-1])
        self.assertEqual(raw_ops.ArgMax(input=flat, dimension=0).numpy(), COUNT - 1)

    def test_softmax(self):
        weights = np.exp(np.float64(self.across))
        expected = weights[self.j] / weights.sum()
        actual = elements(raw_ops.Softmax(logits=self.x), CORNERS)
        np.testing.assert_allclose(actual, expected, rtol=2e-6)

    def test_transpose(self):
        flipped = raw_ops.Transpose(x=self.x, perm=[1, 0])
        np.testing.assert_array_equal(elements(flipped, self.j * ROWS + self.i), self.corners)

    def test_scatter(self):
        flat = raw_ops.Reshape(tensor=self.x, shape=[-1])
        indices = bt.constant(np.int64(CORNERS * 2))
        ones = bt.constant(np.ones(2 * len(CORNERS), np.float32))
        result = raw_ops.AxisScatterAdd(tensor=flat, indices=indices, updates=ones)
        np.testing.assert_array_equal(elements(result, CORNERS), self.corners + 2)

    def test_products(self):
        ones = bt.constant(np.ones((COLUMNS, 2), np.float32))
        np.testing.assert_array_equal((self.x @ ones).numpy()[:, 1], self.row_sums)
        outer = bt.constant(self.down[:, None]) @ bt.constant(self.across[None])
        expected = self.down[self.i] * self.across[self.j]
        np.testing.assert_array_equal(elements(outer, CORNERS), expected)
        # One side is beyond cuBLAS's 32-bit sizes.
        column = raw_ops.Reshape(tensor=self.x, shape=[-1, 1])
        doubled = column @ bt.constant(np.float32([[2]]))
        np.testing.assert_array_equal(elements(doubled, CORNERS), 2 * self.corners)

    def test_draws(self):
        drawn = bt.random.uniform([COUNT])
        # Ten standard errors.
        self.assertAlmostEqual(float(raw_ops.Mean(input=drawn, axis=[0])), 0.5, delta=6e-5)
        first, later = (elements(drawn, start + np.arange(64)) for start in (0, 2**31))
        self.assertFalse(np.array_equal(first, later))


class OutOfMemoryTest(unittest.TestCase):
    def exhaust(self, count):
        """Returns how many tensors of `count` floats fit."""
        held = []
        with self.assertRaisesRegex(bt.errors.ResourceExhaustedError, "Fill"):
            while True:
                held.append(zeros(count))
        self.assertEqual(float(raw_ops.Max(input=held.pop(), axis=[0])), 0)
        return len(held) + 1

    def test_one_request_beyond_the_device(self):
        with self.assertRaises(bt.errors.ResourceExhaustedError):
            zeros(2**42)
        self.assertEqual(float(zeros() + 1), 1)

    def test_memory_returns_whatever_sizes_held_it(self):
        before = self.exhaust(2**28)
        self.exhaust(2**22)
        self.assertGreaterEqual(self.exhaust(2**28), before - 1)


class PoolTest(unittest.TestCase):
    def setUp(self):
        bt.config.release_pooled_memory()
        self.free_before, _ = torch.cuda.mem_get_info()
        held = [zeros(2**28), *(zeros(2**22) for _ in range(64))]
        del held
        self.assertGreater(self.taken(), 2**30)

    def taken(self):
        return self.free_before - torch.cuda.mem_get_info()[0]

    def test_a_call_gives_the_memory_back(self):
        bt.config.release_pooled_memory()
        self.assertLess(self.taken(), 2**27)

    def test_memory_goes_back_while_only_small_ops_run(self):
        deadline = time.monotonic() + 60
        while self.taken() >= 2**27 and time.monotonic() < deadline:
            self.assertEqual(float(zeros() + 1), 1)
            time.sleep(0.01)
        self.assertLess(self.taken(), 2**27)


if __name__ == "__main__":
    support.main()
