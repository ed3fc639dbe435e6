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


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_each_rank_convolves_and_transposes_in_groups(rank):
    sizes, taps, strides = (7, 6, 5)[:rank], (3, 2, 1)[:rank], (2, 1, 3)[:rank]
    x, w = draw(2, *sizes, 4), draw(*taps, 2, 6)
    cut = np.lib.stride_tricks.sliding_window_view(x, taps, axis=range(1, rank + 1))
    cut = cut[(slice(None), *(slice(None, None, step) for step in strides))]
    cut = cut.reshape(*cut.shape[: rank + 1], 2, 2, -1)
    expected = np.einsum("...gct,tcgo->...go", cut, w.reshape(-1, 2, 2, 3))
    expected = expected.reshape(*cut.shape[: rank + 1], 6)
    y = draw(*expected.shape)

    stored = w.transpose(rank + 1, rank, *range(rank))
    for filters, order in [(w, "TAPS_FIRST"), (stored, "OUTPUTS_FIRST")]:
        for convolve in (getattr(bt.nn, f"conv{rank}d"), bt.nn.convolution):
            assert_close(convolve(x, filters, strides, "VALID", filter_format=order), expected)
        for transpose in (getattr(bt.nn, f"conv{rank}d_transpose"), bt.nn.conv_transpose):
            back = transpose(y, filters, x.shape, strides, "VALID", filter_format=order).numpy()
            assert np.vdot(back, x) == pytest.approx(np.vdot(expected, y), rel=1e-12)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("kind", "reduce"), [("max", np.max), ("avg", np.mean)])
def test_each_rank_pools_dilated_windows(rank, kind, reduce):
    x = draw(2, *(7, 6, 5)[:rank], 3)
    spatial = tuple(range(1, rank + 1))
    cut = np.lib.stride_tricks.sliding_window_view(x, (3,) * rank, axis=spatial)
    expected = reduce(cut[(..., *[slice(None, None, 2)] * rank)], axis=tuple(range(-rank, 0)))
    for pool in (getattr(bt.nn, f"{kind}_pool{rank}d"), getattr(bt.nn, f"{kind}_pool")):
        assert_close(pool(x, 2, 1, "VALID", dilations=2), expected)
    assert_close(bt.nn.pool(x, [2] * rank, kind.upper(), dilations=2), expected)
    adaptive = getattr(bt.nn, f"adaptive_{kind}_pool")
    assert_close(adaptive(x, 1), reduce(x, axis=spatial, keepdims=True))
    assert_close(adaptive(x, [1] + [None] * (rank - 1)), reduce(x, axis=1, keepdims=True))


def test_rounding_up_and_counted_padding():
    x = np.arange(1.0, 7.0).reshape(1, 6, 1)
    padding = [[0, 0], [1, 1], [0, 0]]

    def average(**options):
        return bt.nn.avg_pool1d(x, 3, 2, padding, **options).numpy().ravel().tolist()

    assert average() == [1.5, 3, 5]
    assert average(ceil_mode=True) == [1.5, 3, 5, 6]
    assert average(ceil_mode=True, count_include_pad=True) == [1, 3, 5, 3]
    # A third window would start on the padding.
    assert bt.nn.max_pool1d(x, 3, 4, padding, ceil_mode=True).numpy().ravel().tolist() == [2, 6]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: bt.nn.max_pool2d(x, [1, 2, 1], [1, 1, 1], "VALID"), "`ksize` is"),
        (lambda x: bt.nn.avg_pool3d(x, 2, 1, "VALID"), "must have 5 axes"),
        (lambda x: bt.nn.max_pool(x, 2, 1, "VALID", "NCW"), "must be NWC"),
        (lambda x: bt.nn.max_pool(x[0], 2, 1, "VALID"), "one to three axes"),
        (lambda x: bt.nn.pool(x, 2, "SUM"), "must be MAX or AVG"),
        (lambda x: bt.nn.adaptive_avg_pool(x, [2, 2]), "has 1 spatial axes"),
        (lambda x: bt.nn.conv1d(x, x, 1, "SAME", filter_format="OIW"), "TAPS_FIRST, OUTPUTS_FIRST"),
    ],
)
def test_bad_arguments_for_signals(call, message):
    with pytest.raises(bt.errors.InvalidArgumentError, match=message):
        call(draw(1, 4, 1))
