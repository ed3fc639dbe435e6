"""The convolution and pooling functions against NumPy's sliding windows."""

import numpy as np
import pytest

import backtape as bt

PADDING = [[0, 0], [1, 0], [0, 2], [0, 0]]


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def windows(x, size, fill=0.0):
    """[batch, y, x, channel, tap's y, tap's x], with `PADDING` and strides of 2 and 1."""
    padded = np.pad(x, PADDING, constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, size, axis=(1, 2))[:, ::2]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-12, atol=1e-12, strict=True)


@pytest.mark.parametrize("strides", [(2, 1), [1, 2, 1, 1], np.array([2, 1])])
def test_conv2d(strides):
    x, w = draw(2, 6, 7, 3), draw(2, 3, 3, 4)
    expected = np.einsum("nyxcij,ijco->nyxo", windows(x, (3, 5))[..., ::2, ::2], w)
    assert_close(bt.nn.conv2d(x, w, strides, PADDING, dilations=2), expected)


def test_depthwise_conv2d():
    x, w = draw(2, 6, 7, 3), draw(2, 3, 3, 2)
    expected = np.einsum("nyxcij,ijcm->nyxcm", windows(x, (2, 3)), w).reshape(2, 3, 7, 6)
    assert_close(bt.nn.depthwise_conv2d(x, w, (2, 1), PADDING), expected)


def test_conv2d_transpose_is_the_adjoint():
    x, w, y = draw(2, 7, 6, 3), draw(3, 3, 3, 4), draw(2, 4, 3, 4)
    forward = bt.nn.conv2d(x, w, 2, "SAME").numpy()
    backward = bt.nn.conv2d_transpose(y, w, x.shape, 2).numpy()
    assert np.vdot(backward, x) == pytest.approx(np.vdot(forward, y), rel=1e-12)


def test_pooling_leaves_padding_out():
    x = draw(2, 6, 7, 3) - 5
    cut = windows(x, (2, 3), np.nan)
    assert_close(bt.nn.max_pool2d(x, (2, 3), (2, 1), PADDING), np.nanmax(cut, axis=(4, 5)))
    assert_close(bt.nn.avg_pool2d(x, (2, 3), (2, 1), PADDING), np.nanmean(cut, axis=(4, 5)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 1, 1], "SAME"), "`strides` is"),
        ((1, [1, 1]), "a pair for each axis"),
        ((1, "FULL"), "one of VALID, SAME, EXPLICIT"),
        ((1, "SAME", "NCHW"), "must be NHWC"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(bt.errors.InvalidArgumentError, match=message):
        bt.nn.conv2d(draw(1, 3, 3, 1), draw(2, 2, 1, 1), *arguments)
