"""The friendly functions for reductions, scans and segments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import backtape as bt

X = np.array([[0.5, 2.0, -1.0], [3.0, 0.25, 1.5]])
Z = X + 1j * X[::-1]
DATA = np.array([2.0, 3.0, -4.0, 5.0])
SORTED = [0, 0, 2, 2]
UNSORTED = [1, 0, -1, 1]

# A function, its arguments and its result.
EXAMPLES = [
    (bt.reduce_min, [X, 0], X.min(0)),
    (bt.reduce_prod, [X], X.prod()),
    (bt.reduce_all, [X > 0, 1, True], (X > 0).all(1, keepdims=True)),
    (bt.reduce_any, [X > 2, 1], (X > 2).any(1)),
    (bt.reduce_logsumexp, [X + 1000, -1], np.log(np.exp(X).sum(-1)) + 1000),
    (bt.math.reduce_euclidean_norm, [X * 1e200], np.linalg.norm(X) * 1e200),
    (bt.math.reduce_variance, [X, 1], X.var(1)),
    (bt.math.reduce_variance, [Z, None, True], Z.var(keepdims=True)),
    (bt.argmin, [X, 1], X.argmin(1)),
    (bt.cumsum, [X], X.cumsum(0)),
    (bt.cumsum, [DATA, 0, True], np.array([0.0, 2, 5, 1])),
    (bt.math.cumprod, [DATA, -1, False, True], np.array([-120.0, -60, -20, 5])),
    (bt.math.segment_sum, [DATA, SORTED], np.array([5.0, 0, 1])),
    (bt.math.segment_mean, [DATA, SORTED], np.array([2.5, 0, 0.5])),
    (bt.math.segment_min, [DATA, SORTED], np.array([2.0, 0, -4])),
    (bt.math.segment_max, [DATA, SORTED], np.array([3.0, 0, 5])),
    (bt.math.segment_prod, [DATA, SORTED], np.array([6.0, 1, -20])),
    (bt.math.unsorted_segment_sum, [DATA, UNSORTED, 2], np.array([3.0, 7])),
    (bt.math.unsorted_segment_min, [DATA, UNSORTED, 2], np.array([3.0, 2])),
    (bt.math.unsorted_segment_max, [DATA, UNSORTED, 2], np.array([3.0, 5])),
    (bt.math.unsorted_segment_prod, [DATA, UNSORTED, 2], np.array([3.0, 10])),
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[0].__name__)
def test_function(example):
    function, arguments, want = example
    assert_allclose(np.asarray(function(*arguments)), want, rtol=1e-12, strict=True)


@pytest.mark.parametrize("value", [np.float32(0.1), 1e-200 / 3, 1e300 / 7, 0.1 + 0.7j])
@pytest.mark.parametrize("count", [3, 1001])
def test_variance_of_a_constant_is_zero(value, count):
    assert bt.reduce_variance(np.full((count, 2), value), 0).numpy().tolist() == [0, 0]


def test_variance_keeps_its_digits_at_every_scale():
    rows = [[2.0**23, 2.0**23 + 1], [3e-19, -3e-19], [1.5e19, -1.5e19]]
    x = np.tile(np.array(rows, np.float32), 512)
    x[:, 0] = [2.0**23 + 1, 0, 2e19]
    want = x.astype(np.float64).var(1)
    assert_allclose(bt.reduce_variance(x, 1).numpy(), want, rtol=3e-7)
