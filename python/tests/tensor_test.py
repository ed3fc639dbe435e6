"""Conversions, operators, variables and DLPack."""

import copy
import operator
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import backtape as bt


def same(tensor, values, dtype):
    assert isinstance(tensor, bt.Tensor)
    assert_array_equal(np.asarray(tensor), np.array(values, dtype), strict=True)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1.5, "float32"), ([1, 2.5], "float32"), ([], "float32"), (3, "int32"), (2**40, "int64"),
        (True, "bool"), (np.float64(1.5), "float64"), ([np.float64(1.5)], "float64"),
        (np.arange(6, dtype="uint8").reshape(2, 3).T, "uint8"), (np.ones(2, ">f8"), "float64"),
    ],
)  # fmt: skip
def test_constant_chooses_a_dtype(value, dtype):
    same(bt.constant(value), value, dtype)


def test_constant_takes_a_dtype_and_a_shape():
    same(bt.constant(0.1, bt.float64), 0.1, "float64")
    same(bt.constant(7, np.uint8, [2]), [7, 7], "uint8")
    same(bt.constant([1, 2], "int64", (2, 1)), [[1], [2]], "int64")


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1.5, "int32"), (300, "uint8"), (2, "bool"), (1j, "float32"), ("1", None), (None, None),
     (np.int16(1), None), (1, "real"), ([bt.constant(1.0)], None)],
)  # fmt: skip
def test_constant_refuses(value, dtype):
    with pytest.raises(TypeError):
        bt.constant(value, dtype)


def test_constant_and_numpy_copy():
    array = np.ones(2)
    tensor = bt.constant(array)
    array[0] = tensor.numpy()[1] = 5
    same(tensor, [1, 1], "float64")


def test_convert_to_tensor():
    x = bt.constant(1.0)
    assert bt.convert_to_tensor(x) is x
    same(bt.convert_to_tensor(bt.Variable(2)), 2, "int32")
    same(bt.convert_to_tensor(1.5, dtype_hint="int32"), 1.5, "float32")
    with pytest.raises(ValueError, match="float64"):
        bt.convert_to_tensor(x, "float64")


def test_tensor_describes_itself():
    x = bt.constant([[1.0, 2.0]])
    assert x.shape == [1, 2] and x.shape == (1, 2) and x.shape != [2] and len(x) == 1
    assert x.shape[1:].as_list() == [2] and x.shape[-1] == 2
    assert x.dtype == np.float32 and x.dtype == "float32" and x.dtype != bt.float64
    assert np.zeros(1, x.dtype).dtype == np.float32
    assert x.device == "CPU:0"
    assert repr(x) == "<backtape.Tensor: shape=(1, 2), dtype=float32, numpy=\n[[1., 2.]]>"
    assert isinstance(bt.constant(2.0).numpy(), np.float32)
    assert (float(bt.constant(2.5)), f"{bt.constant(2.5):.2f}") == (2.5, "2.50")
    assert list(range(bt.constant(2))) == [0, 1]
    with pytest.raises(ValueError, match=r"\(1, 2\)"):
        bool(x)
    with pytest.raises(TypeError):
        bt.Tensor(x, False)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "eq", "ne", "lt", "le", "gt", "ge"]
)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("make", [bt.constant, bt.Variable])
def test_operators_on_either_side(name, dtype, make):
    apply, array = getattr(operator, name), np.array([1, 2, 4], dtype)
    for other in [2, [2, 2, 2], np.full(3, 2), np.int64(2), bt.constant(2, dtype)]:
        two = np.array(2, dtype)
        for got, want in [
            (apply(make(array), other), apply(array, two)),
            (apply(other, make(array)), apply(two, array)),
        ]:
            same(got, want, want.dtype)


def test_other_operators():
    x = bt.constant([[1.0, 2.0]], "float64")
    same(-x, [[-1, -2]], "float64")
    same(x * 0.1, [[0.1, 0.2]], "float64")
    same(x @ [[3], [4]], [[11]], "float64")
    same(np.array([[3.0]]) @ x, [[3, 6]], "float64")
    assert operator.eq(x, None) is False
    with pytest.raises(TypeError, match="unsupported operand"):
        x + object()
    with pytest.raises(TypeError, match=r"Mul: `y`: int32 cannot hold 0\.5"):
        bt.constant(1) * 0.5
    with pytest.raises(bt.errors.InvalidArgumentError, match="Add"):
        x + bt.constant(1.0)


def test_variable():
    v = bt.Variable([1.0, 2.0], dtype="float64")
    before = v.read_value()
    assert v.assign([3, 4]).assign_add([1, 1]).assign_sub(before) is v
    same(v.read_value(), [3, 3], "float64")
    same(before, [1, 2], "float64")
    assert v.trainable and not bt.Variable(1.0, trainable=False).trainable
    with pytest.raises(bt.errors.InvalidArgumentError):
        v.assign_add([1, 2, 3])
    with pytest.raises(RuntimeError, match="assign"):
        v += 1


def test_copies_and_pickles():
    v = bt.Variable([1.0], trainable=False, name="v")
    twin = copy.deepcopy(v)
    v.assign([2.0])
    assert (twin.numpy(), twin.trainable, twin.name) == ([1.0], False, "v")
    same(pickle.loads(pickle.dumps(bt.constant(3, "int64"))), 3, "int64")


def test_dlpack_shares_memory_with_numpy():
    array = np.arange(6.0).reshape(2, 3)
    address, alive = array.ctypes.data, weakref.ref(array)
    back = np.from_dlpack(bt.from_dlpack(array))
    del array
    assert back.ctypes.data == address and not back.flags.writeable
    assert_array_equal(back, [[0, 1, 2], [3, 4, 5]])
    assert alive() is not None
    del back
    assert alive() is None


def test_dlpack_copies_where_it_must():
    array = np.arange(6.0).reshape(2, 3)
    same(bt.from_dlpack(array.T), array.T, "float64")
    assert not np.shares_memory(np.from_dlpack(bt.from_dlpack(array, copy=True)), array)
    assert not np.shares_memory(np.from_dlpack(bt.from_dlpack(array), copy=True), array)
    v = bt.Variable([1.0])
    exported = np.from_dlpack(v)
    v.assign_add([1.0])
    assert exported == [1.0]


def test_a_legacy_capsule_is_used_once():
    capsule = bt.constant([1, 2]).__dlpack__()
    same(bt.from_dlpack(capsule), [1, 2], "int32")
    with pytest.raises(TypeError, match="unused capsule"):
        bt.from_dlpack(capsule)


def test_lists_that_are_too_deep_are_refused():
    cyclic = []
    cyclic.append(cyclic)
    shared = [0]
    for _ in range(60):
        shared = [shared, shared]
    for value in (cyclic, shared):
        for call in (bt.constant, lambda x: bt.divide(x, 1), lambda x: bt.reshape([1], x)):
            with pytest.raises((ValueError, TypeError), match="nested more than 16 deep"):
                call(value)
    assert bt.constant(np.ones([1] * 16).tolist()).ndim == 16
