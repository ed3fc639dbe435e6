"""The GPU against the CPU, on shapes that reach every arrangement of threads in the drivers.

With --quick, and on the simulated device, the shapes of millions of elements are left out.
"""

import itertools
import math
import sys
import unittest

import numpy as np
import support

import backtape as bt
from backtape import raw_ops

MOST_ELEMENTS = 300_000 if support.SIMULATED or "--quick" in sys.argv else math.inf
FLOATS = [np.float32, np.float64]
# Either side of each size at which a team of threads grows, and more rows than a grid has blocks.
ROWS = [(37, n) for n in (1, 2, 3, 5, 10, 17, 32, 33, 263, 264, 520, 1000, 2100, 4099)] + [
    (2, 50_257),
    (5_000_011, 3),
    (300_007, 40),
    (70_001, 300),
]
# [outer, size, inner], of which the middle axis is reduced.
GRIDS = [
    *itertools.product((1, 5), (1, 3, 37, 1000), (1, 3, 33)),
    (1, 250_007, 1),
    (1, 20_011, 10),
    (1, 30_000_001, 1),
    (3, 1_000_003, 5),
    (1, 4099, 4097),
    (4099, 4097, 1),
    (10_000_019, 2, 1),
    (1, 2, 10_000_019),
    (257, 129, 513),
]
random = np.random.default_rng(0)


def fitting(shapes):
    return [shape for shape in shapes if math.prod(shape) <= MOST_ELEMENTS]


def dtypes_for(shape, dtypes):
    return dtypes if math.prod(shape) < 1_000_000 else dtypes[:1]


def draw(shape, dtype):
    if np.issubdtype(dtype, np.integer):
        return random.integers(0, 100, shape, dtype)
    return random.random(shape, dtype) + dtype(0.5)


def evaluate(device, function, arrays):
    with bt.device(device):
        results = function(*map(bt.constant, arrays))
    results = results if isinstance(results, (list, tuple)) else [results]
    return [result.numpy() for result in results]


class ShapesTest(unittest.TestCase):
    def agree(self, function, *arrays, epsilons=0, floor=0, **labels):
        """The GPU gives the same bits twice, and is within `epsilons` of max(|CPU's|, floor)."""
        with self.subTest(inputs=[(a.dtype.name, a.shape) for a in arrays], **labels):
            runs = [evaluate(device, function, arrays) for device in ("CPU:0", "GPU:0", "GPU:0")]
            for cpu, gpu, again in zip(*runs, strict=True):
                self.assertEqual((gpu.dtype, gpu.shape), (cpu.dtype, cpu.shape))
                self.assertTrue(np.array_equal(gpu, again), "two runs differ")
                if epsilons == 0 or cpu.dtype.kind != "f":
                    self.assertEqual(np.count_nonzero(gpu != cpu), 0)
                    continue
                error = np.max(np.abs(gpu - cpu) / np.maximum(np.abs(cpu), floor))
                self.assertLessEqual(error / np.finfo(cpu.dtype).eps, epsilons)

    def test_reductions(self):
        def reductions(x):
            return [
                raw_ops.Sum(input=x, axis=[1]),
                raw_ops.Max(input=x, axis=[1]),
                raw_ops.ArgMax(input=x, dimension=1),
            ]

        for shape in fitting(GRIDS):
            for dtype in dtypes_for(shape, [*FLOATS, np.int32]):
                self.agree(reductions, draw(shape, dtype), epsilons=16)

    def test_rows(self):
        def rows(logits, labels):
            return [
                raw_ops.Softmax(logits=logits),
                raw_ops.LogSoftmax(logits=logits),
                *raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=labels),
            ]

        for shape in fitting(ROWS):
            labels = random.integers(0, shape[1], shape[0])
            for dtype in dtypes_for(shape, FLOATS):
                self.agree(rows, draw(shape, dtype), labels, epsilons=16, floor=1 / shape[1])

    def test_transposes(self):
        shapes = [(1, 31, 33), (7, 65, 97), (3, 1000, 2), (1, 4099, 4097), (70_001, 17, 19)]
        for shape, perm in itertools.product(fitting(shapes), [(0, 2, 1), (2, 1, 0), (1, 0, 2)]):
            for dtype in dtypes_for(shape, [*FLOATS, np.uint8]):
                self.agree(
                    lambda x, perm=perm: raw_ops.Transpose(x=x, perm=perm),
                    draw(shape, dtype),
                    perm=perm,
                )

    def test_broadcasts(self):
        for shape in fitting([(3, 5, 7), (33, 64, 132), (67, 1025, 1027)]):
            for kept in itertools.product((False, True), repeat=3):
                other = [size if keep else 1 for size, keep in zip(shape, kept, strict=True)]
                self.agree(lambda x, y: y - x, draw(shape, np.float32), draw(other, np.float32))

    def test_gathers_and_scatters(self):
        def both(table, indices, updates):
            return [
                raw_ops.GatherV2(params=table, indices=indices, axis=0),
                raw_ops.AxisScatterAdd(tensor=table, indices=indices, updates=updates),
            ]

        # From every index alike to nearly all distinct.
        for count, inner in fitting(
            [(1, 5), (300, 33), (20_011, 3), (2_000_003, 1), (65_537, 256)]
        ):
            for size in (1, 7, 5003):
                table, updates = draw((size, inner), np.float32), draw((count, inner), np.float32)
                # The rounding errors of a running sum add up like a random walk.
                epsilons = 4 + 4 * math.sqrt(count / size)
                self.agree(both, table, random.integers(0, size, count), updates, epsilons=epsilons)

    def test_top_k(self):
        for shape, k in itertools.product(fitting([(37, 300), (2, 50_257), (513, 9001)]), (5, 100)):
            for dtype in dtypes_for(shape, [*FLOATS, np.int32]):
                self.agree(lambda x, k=k: raw_ops.TopKV2(input=x, k=k), draw(shape, dtype), k=k)

    def test_products(self):
        sizes = [
            (33, 65, 17),
            (1, 4099, 3),
            (1025, 1027, 1029),
            (3, 1_000_003, 2),
            (3_000_017, 3, 2),
        ]
        for (m, k, n), dtype in itertools.product(fitting(sizes), FLOATS):
            for flip_a, flip_b in itertools.product((False, True), repeat=2):
                self.agree(
                    lambda a, b, flip_a=flip_a, flip_b=flip_b: raw_ops.MatMul(
                        a=a, b=b, transpose_a=flip_a, transpose_b=flip_b
                    ),
                    draw((k, m) if flip_a else (m, k), dtype),
                    draw((n, k) if flip_b else (k, n), dtype),
                    epsilons=4 + 2 * math.sqrt(k),
                    transposed=(flip_a, flip_b),
                )


if __name__ == "__main__":
    support.main()
