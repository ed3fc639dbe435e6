"""backtape.image."""

from collections.abc import Callable

import numpy as np
import pytest

import backtape as bt

PICTURE = np.arange(1.0, 10.0).reshape(3, 3, 1)


def test_transforms_move_the_picture() -> None:
    turn = bt.image.rotation_transforms(np.float64(np.pi / 2), 3, 3)
    shift = bt.image.shift_transforms(np.array([1.0, 0.0]))
    flip = bt.image.scaling_transforms([1, -1], 3, 3)
    turned = np.rot90(PICTURE)
    np.testing.assert_allclose(bt.image.transform(PICTURE, turn), turned)
    np.testing.assert_array_equal(bt.image.transform(PICTURE, flip), PICTURE[::-1])
    both = bt.image.transform(PICTURE, bt.image.compose_transforms(turn, shift), fill_value=-1)
    np.testing.assert_allclose(np.asarray(both)[:, 1:], turned[:, :2])
    np.testing.assert_allclose(np.asarray(both)[:, 0], -1)


def test_transform_takes_a_plain_row_and_options() -> None:
    row = [1, 0, -2.2, 0, 1, 0, 0, 0]
    result = bt.image.transform(
        PICTURE[None], row, (1, 6), interpolation="nearest", fill_mode="reflect"
    )
    assert result.shape == (1, 1, 6, 1)
    assert result.numpy().ravel().tolist() == [2, 1, 1, 2, 3, 3]


def test_batches_of_transforms_have_gradients() -> None:
    def moved(*arguments: bt.Tensor) -> bt.Tensor:
        images, angles, shifts, factors, fill = arguments
        rows = bt.image.rotation_transforms(angles, 2, 3)
        rows = bt.image.compose_transforms(rows, bt.image.shift_transforms(shifts))
        rows = bt.image.compose_transforms(rows, bt.image.scaling_transforms(factors, 2, 3))
        return bt.image.transform(images, rows, fill_value=fill)

    images = np.sin(np.arange(12.0)).reshape(2, 2, 3, 1)
    point = [images, [0.3, -0.7], [0.23, -0.41], [[1.3, 0.9], [0.8, 1.1]], 0.6]
    report = bt.check_gradients(moved, [np.array(x) for x in point], order=2)
    assert report, report


def test_resize() -> None:
    image = np.array([[[0], [8]]], np.uint8)
    smooth, blocky = bt.image.resize(image, (1, 4)), bt.image.resize(image[None], (1, 4), "NEAREST")
    assert (smooth.dtype, smooth.shape) == (bt.float32, (1, 4, 1))
    assert smooth.numpy().ravel().tolist() == [0, 2, 6, 8]
    assert (blocky.dtype, blocky.shape) == (bt.uint8, (1, 1, 4, 1))
    assert blocky.numpy().ravel().tolist() == [0, 0, 8, 8]


def test_resize_methods() -> None:
    def resized(values, size, *options, **named):
        signal = np.array(values, np.float64)[:, None]
        return bt.image.resize(signal, [size], *options, **named).numpy().ravel()

    close = np.testing.assert_allclose
    close(resized([0, 0, 17, 0], 2, "bicubic"), [-1, 9])
    close(resized([0, 0, 32, 0], 2, "pytorch_bicubic"), [-3, 19])
    close(resized([0, 0, 7, 0], 2, "bilinear", False, True), [1, 3])
    close(resized([0, 8], 3, align_corners=True), [0, 4, 8])
    close(resized([0, 8], 3, scale_factors=[2]), [0, 2, 6])
    close(resized([1, 2, 3, 4], 2, "nearest"), [2, 4])
    close(resized([1, 2, 3, 4], 2, "pytorch_nearest"), [1, 3])


def test_resize_takes_volumes_and_keeps_proportions() -> None:
    labels = np.arange(8).reshape(2, 2, 2, 1)
    doubled = labels.repeat(2, 0).repeat(3, 2)
    np.testing.assert_array_equal(
        bt.image.resize(labels, (4, 2, 6), "nearest"), doubled, strict=True
    )
    wide = np.ones((1, 10, 40, 3), np.uint8)
    assert bt.image.resize(wide, (8, 8), preserve_aspect_ratio=True).shape == (1, 2, 8, 3)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize(
    ("padding_mode", "expected"),
    [("zeros", [0, 0, 0, 6]), ("border", [0, 6, 4, 6]), ("reflection", [0, 0, 5, 6])],
)
def test_grid_sample_is_safe_at_any_coordinate(mode, padding_mode, expected) -> None:
    # No point gives weight to the first row.
    picture = np.where(PICTURE <= 3, np.nan, PICTURE)[None]
    grid = [[[np.nan, 0], [np.inf, 0], [-1e300, 0], [1, 0]]]
    samples = bt.image.grid_sample(picture, grid, mode, padding_mode, align_corners=True)
    np.testing.assert_array_equal(samples, np.reshape(expected, (1, 4, 1)))


def test_grid_sample_has_third_derivatives() -> None:
    def slope(images: bt.Tensor, grid: bt.Tensor) -> bt.Tensor:
        with bt.GradientTape() as tape:
            tape.watch(grid)
            samples = bt.image.grid_sample(images, grid, "bicubic", "reflection")
        return tape.gradient(samples, grid)

    report = bt.check_gradients(slope, [np.sin(PICTURE[None]), np.array([[0.3, 1.2]])], order=2)
    assert report, report


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: bt.image.resize(PICTURE, (2, 2), "cubic"), "`method`"),
        (lambda: bt.image.resize(PICTURE, 2), "`size` is 2"),
        (lambda: bt.image.resize(PICTURE, (2, 2, 2, 2)), "`size`"),
        (lambda: bt.image.resize(PICTURE, (0, 2), preserve_aspect_ratio=True), "`size`"),
        (lambda: bt.image.resize(PICTURE, (2, 2), scale_factors=[2]), "`scale_factors`"),
        (lambda: bt.image.grid_sample(PICTURE[None], [[0, 0]], "area"), "`mode`"),
        (lambda: bt.image.grid_sample(PICTURE[None], [[0, 0]], padding_mode=1), "`padding_mode`"),
        (lambda: bt.image.grid_sample(PICTURE[None], [[0, 0, 0]]), "`grid`"),
        (lambda: bt.image.transform(PICTURE, [1.0] * 8, fill_mode="mirror"), "`fill_mode`"),
        (lambda: bt.image.rotation_transforms(bt.constant(1), 3, 3), "`angles`"),
        (lambda: bt.image.rotation_transforms(1, 0, 3), "`height` is 0"),
        (lambda: bt.image.shift_transforms([1, 2, 3]), "`shifts`"),
        (lambda: bt.image.compose_transforms(np.ones((2, 8)), np.ones((3, 8))), "as many rows"),
    ],
)
def test_errors_name_the_argument(call: Callable[[], bt.Tensor], text: str) -> None:
    with pytest.raises(bt.errors.InvalidArgumentError, match=text):
        call()
