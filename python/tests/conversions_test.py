"""Arrays keep their values, and numbers are rounded once."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import backtape as bt

X = bt.constant([0.0, 0.0])

IMPLICIT = {
    "operator": lambda array: X + array,
    "reflected operator": lambda array: array + X,
    "function": lambda array: bt.maximum(X - 9, array),
    "list": lambda array: (X + [array])[0],  # noqa: RUF005
    "stack": lambda array: bt.stack([X, array])[1],
    "other array": lambda array: bt.add(np.float32([0, 0]), array),
    "assignment": lambda array: bt.Variable(X).assign(array),
    "tangent": lambda array: bt.autodiff.jvp(bt.identity, X, array)[1],
    "input signature": bt.function(bt.identity, [bt.TensorSpec([2], bt.float32)]),
}


@pytest.mark.parametrize("convert", IMPLICIT.values(), ids=IMPLICIT)
def test_an_array_is_narrowed_only_to_the_same_values(convert):
    for array in (
        np.array([0.5, np.nan]),
        np.array([-np.inf, 3])[::-1].clip(0),
        np.array([1, 2**40]),
    ):
        assert_array_equal(convert(array), array.astype(np.float32), strict=True)
    for values in ([0.5, 0.1], [1.0, 1e39], [1.0, 1e-50], [1, 2**24 + 1]):
        with pytest.raises(TypeError, match=r"backtape\.cast\(array, backtape\.float32\)"):
            convert(np.array(values))


@pytest.mark.parametrize(
    ("dtype", "kept", "changed"),
    [
        ("float64", np.int64([2**60]), np.int64([2**53 + 1])),
        ("float64", np.uint64([2**63]), np.uint64([2**64 - 1])),
        ("complex64", np.complex128([0.5j]), np.complex128([complex(np.nan, 0.1)])),
        ("complex64", np.float64([0.5]), np.float64([0.1])),
        ("float16", np.float32([2048]), np.float32([2049])),
        ("bfloat16", np.float32([256]), np.float32([257])),
        ("bfloat16", np.array(0.5), np.array(0.1)),
    ],
)
def test_every_dtype_refuses_other_values(dtype, kept, changed):
    variable = bt.Variable(bt.zeros(kept.shape, dtype))
    assert variable.assign(kept).numpy().tolist() == kept.tolist()
    with pytest.raises(TypeError, match="would change its values"):
        variable.assign(changed)


def test_asking_for_a_dtype_rounds_and_a_hint_does_not():
    array = np.array([0.1])
    for rounded in (bt.cast(array, "float32"), bt.constant(array, "float32")):
        assert_array_equal(rounded, np.float32([0.1]), strict=True)
    assert_array_equal(bt.convert_to_tensor(array, dtype_hint="float32"), array, strict=True)


def test_a_numpy_scalar_is_a_number():
    assert_array_equal((X + 1) / np.sqrt(2), np.float32([1, 1]) / np.float32(2**0.5), strict=True)


# Each is just past a tie in float32, to which float64 would round it.
@pytest.mark.parametrize("exponent", [60, 63, 70, 120])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_large_int_is_rounded_once(exponent, sign):
    number = sign * (2**exponent + 2 ** (exponent - 24) + 1)
    for tensor in (
        bt.constant(0.0) + number,
        bt.constant(number, "float32"),
        bt.cast(number, "float32"),
        bt.constant([number, 0.5])[0],
        bt.real(bt.constant([1j, number], "complex64")[1]),
    ):
        assert float(tensor) == sign * (2**exponent + 2 ** (exponent - 23))
    assert float(bt.constant(0.0, "float64") + number) == float(number)
    coarse = sign * (2**exponent + 2 ** (exponent - 8) + 1)
    assert float(bt.constant(coarse, "bfloat16")) == sign * (2**exponent + 2 ** (exponent - 7))


def test_a_float_is_rounded_once():
    assert float(bt.cast(1 + 2**-11 + 2**-40, "float16")) == 1 + 2**-10
    assert float(bt.cast(1 + 2**-8 + 2**-40, "bfloat16")) == 1 + 2**-7
    assert float(bt.raw_ops.Cast(0.1, "float64")) == 0.1
    assert bt.cast([16777217.5, -0.99999999], "int32").numpy().tolist() == [16777217, 0]
    assert bool(bt.cast(1e-60, "bool"))


def test_an_int_beside_a_float_keeps_its_digits():
    assert bt.constant([2**53 + 1, 1.0], "int64").numpy().tolist() == [2**53 + 1, 1]
    assert bt.cast([2**53 + 1, 1.5], "int64").numpy().tolist() == [2**53 + 1, 1]
    for number in (2**63, 2**64, [-1, 2**63]):
        with pytest.raises(TypeError, match="int64 cannot hold"):
            bt.constant(number)


@pytest.mark.parametrize(
    ("items", "dtype"),
    [
        ([0, 0.5, np.float64(0.1)], "float64"),
        ([0.5, np.float32(2), True], "float32"),
        ([np.float32(2), np.float64(0.1)], "float64"),
        ([1, np.int64(2)], "int64"),
        ([2**40, np.int32(2)], "int64"),
        ([0.1, np.int32(2)], "float64"),
        ([[1, 2], np.array([0.1, 0.2])], "float64"),
    ],
)
def test_the_order_of_a_list_does_not_choose_its_dtype(items, dtype):
    for order in itertools.permutations(items):
        assert_array_equal(bt.constant(order), np.array(order, dtype), strict=True)


@pytest.mark.parametrize("value", [0.1, [1.5, 1e300], [2**24 + 1, 0.5], 2**62 + 1, [0.5, 2.0]])
def test_numbers_are_saved_as_they_are(value, tmp_path):
    bt.io.save_npy(tmp_path / "a", value)
    assert np.load(tmp_path / "a").tolist() == value
    bt.io.save_safetensors(tmp_path / "b", {"x": value})
    assert bt.io.load_safetensors(tmp_path / "b").tensors["x"].numpy().tolist() == value


def test_numbers_that_no_dtype_holds_are_not_saved(tmp_path):
    with pytest.raises(TypeError, match="no dtype can hold"):
        bt.io.save_npy(tmp_path / "a", [2**53 + 1, 0.5])


def test_a_kernels_integers_do_not_wrap():
    widen = bt.register_op("Widen", lambda x: x.astype(np.int64) << 20, inputs={"x": ["int32"]})
    assert int(widen(1)) == 2**20
    with pytest.raises(TypeError, match="int32 cannot hold"):
        widen(2**20)
