"""Files, and the storage dtypes."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import backtape as bt

OURS = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64", "complex64"]
WIDENED = {"int8": "int32", "int16": "int32", "uint16": "int32", "uint32": "int64"}


def test_float16_passes_in_and_out_and_rounds_as_in_numpy() -> None:
    wide = np.random.default_rng(0).normal(size=4000) * np.logspace(-9, 4, 4000)
    half = bt.cast(bt.constant(wide), bt.float16)
    assert half.numpy().tobytes() == wide.astype(np.float16).tobytes()
    variable = bt.Variable(np.float16([1.5, 2])).assign([3, 0.25])
    assert variable.dtype == bt.float16
    assert variable.numpy().tolist() == [3, 0.25]


def test_bfloat16_comes_to_numpy_as_float32() -> None:
    x = bt.constant([1 + 2**-8 + 2**-40, -3], bt.bfloat16)
    assert x.numpy().dtype == np.float32
    assert x.numpy().tolist() == [1 + 2**-7, -3]
    assert "dtype=bfloat16" in repr(x)
    assert float(bt.cast(2.5, bt.bfloat16)) == 2.5
    for value in x, bt.Variable(x):
        copy = pickle.loads(pickle.dumps(value))
        assert (copy.dtype, copy.numpy().tolist()) == (bt.bfloat16, x.numpy().tolist())


@pytest.mark.parametrize("dtype", [*OURS, "complex128", *WIDENED])
def test_npy_passes_both_ways_with_numpy(dtype: str, tmp_path: Path) -> None:
    path = tmp_path / "x.npy"
    values = np.arange(-7, 17).reshape(2, 3, 4).astype(dtype)
    swapped = values.astype(values.dtype.newbyteorder())
    for array in values, values.T, swapped, swapped.T, values[0, 0, 0, ...], values[:, :0]:
        for version in (1, 0), (2, 0), (3, 0):
            with path.open("wb") as file:
                np.lib.format.write_array(file, array, version)
            tensor = bt.io.load_npy(path)
            expected = array.astype(WIDENED.get(dtype, dtype))
            np.testing.assert_array_equal(np.asarray(tensor), expected, strict=True)
    bt.io.save_npy(path, bt.io.parse_npy(path.read_bytes()))
    assert np.load(path).shape == (2, 0, 4)
    bt.io.save_npy(path, values.astype(tensor.dtype.name))
    np.testing.assert_array_equal(np.load(path), values)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_passes_both_ways_with_numpy(save, tmp_path: Path) -> None:
    path = tmp_path / "x.npz"
    arrays = {"é/empty": np.zeros((2, 0)), "scalar": np.array(2.5), "zeros": np.zeros(100_000)}
    for dtype in [*OURS, "complex128", *WIDENED]:
        values = np.random.default_rng(0).uniform(0, 120, (70, 41, 50)).astype(dtype)
        arrays[dtype] = values[:2, :3]
        arrays[f"{dtype}.swapped"] = values.astype(values.dtype.newbyteorder()).T
    save(path, **arrays)
    tensors = bt.io.parse_npz(path.read_bytes())
    bt.io.save_npz(path, bt.io.load_npz(path))
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
    with np.load(path) as back:
        assert tensors.keys() == arrays.keys() == set(back)
        for name, array in arrays.items():
            expected = array.astype(WIDENED.get(array.dtype.name, array.dtype.name))
            np.testing.assert_array_equal(np.asarray(tensors[name]), expected, strict=True)
            np.testing.assert_array_equal(back[name], expected, strict=True)
    bt.io.save_npz(path, {})
    with np.load(path) as back:
        assert list(back) == []


def test_weights_load_from_npz_but_objects_do_not(tmp_path: Path) -> None:
    path = tmp_path / "x.npz"
    np.savez_compressed(path, w=np.float16([5, 6]), config=np.array({"a": 1}))
    model = {"w": bt.Variable([1.0, 2.0])}
    assert bt.io.load_weights(path, model, allow_extra=True).extra == ["config"]
    assert model["w"].numpy().tolist() == [5, 6]
    with pytest.raises(bt.errors.UnimplementedError, match=r'"config".*Python objects'):
        bt.io.load_npz(path)


def test_shards_load_by_their_index(tmp_path: Path) -> None:
    bt.io.save_safetensors(tmp_path / "1.safetensors", {"w": np.float16([5, 6])})
    bt.io.save_safetensors(tmp_path / "2.safetensors", {"b": np.float32(7)})
    index = tmp_path / "model.safetensors.index.json"
    weight_map = {"w": "1.safetensors", "b": "2.safetensors"}
    index.write_text(json.dumps({"metadata": {"total_size": 8}, "weight_map": weight_map}))
    model = {"w": bt.Variable([1.0, 2.0]), "b": bt.Variable(3.0)}
    bt.io.load_weights(index, model)
    assert (model["w"].numpy().tolist(), float(model["b"])) == ([5, 6], 7)
    assert bt.io.load_safetensors(index).tensors.keys() == {"w", "b"}


def test_safetensors_come_back(tmp_path: Path) -> None:
    path = tmp_path / "é.safetensors"
    arrays = {dtype: np.arange(3).astype(dtype) for dtype in OURS}
    bt.io.save_safetensors(path, arrays, {"by": "é"})
    for tensors, metadata in (
        bt.io.load_safetensors(path),
        bt.io.parse_safetensors(path.read_bytes()),
    ):
        assert metadata == {"by": "é"}
        assert tensors.keys() == arrays.keys()
        for name, tensor in tensors.items():
            np.testing.assert_array_equal(tensor.numpy(), arrays[name], strict=True)


def test_bad_arguments_and_files_are_refused(tmp_path: Path) -> None:
    path = tmp_path / "x"
    with pytest.raises(TypeError, match="'step' must be a string"):
        bt.io.save_safetensors(path, {}, {"step": 3})  # type: ignore[dict-item]
    with pytest.raises(ValueError, match="zero byte"):
        bt.io.save_safetensors(path, {"a\0b": 1})
    with pytest.raises(ValueError, match="zero byte"):
        bt.io.save_npy(f"{path}\0y", 1)
    with pytest.raises(bt.errors.NotFoundError, match=str(path)):
        bt.io.load_safetensors(path)
    np.savez(path, x=1)
    with pytest.raises(bt.errors.DataLossError, match="zip archive"):
        bt.io.load_npy(f"{path}.npz")


def test_weights_load_wholly_or_not_at_all(tmp_path: Path) -> None:
    model = {"w": bt.Variable([1.0, 2.0]), "b": bt.Variable(3.0)}
    bt.io.save_safetensors(tmp_path / "x", {"w": np.float16([5, 6]), "x": 1})
    with pytest.raises(bt.errors.InvalidArgumentError, match=r'missing: "b"\s+extra: "x"'):
        bt.io.load_weights(tmp_path / "x", model)
    assert model["w"].numpy().tolist() == [1, 2]
    bt.io.load_weights(tmp_path / "x", model, allow_missing=True, allow_extra=True)
    bt.io.assign_weights(model, {"b": 4.0}, allow_missing=True)
    assert (model["w"].numpy().tolist(), float(model["b"])) == ([5, 6], 4)


def test_assigned_numbers_keep_their_digits() -> None:
    wide, narrow = bt.Variable(np.zeros(1)), bt.Variable(0.0)
    bt.io.assign_weights({"wide": wide, "narrow": narrow}, {"wide": [0.1], "narrow": 2})
    assert (wide.numpy().tolist(), float(narrow)) == ([0.1], 2)
    with pytest.raises(bt.errors.InvalidArgumentError, match="is float64"):
        bt.io.assign_weights({"narrow": narrow}, {"narrow": np.array(0.1)})


def test_a_resumed_run_is_bit_identical(tmp_path: Path) -> None:
    def train(path: Path, last_step: int, seed: int) -> bytes:
        bt.random.set_seed(seed)
        w = bt.Variable(bt.random.normal([5]))
        adam = bt.optimizers.Adam(0.1)
        adam.build([w])
        saved = bt.io.load_checkpoint(path, {"w": w}, adam.state()) if path.exists() else {}
        for _ in range(int(saved.get("step", 0)), last_step):
            adam.apply_gradients([(w - bt.random.normal([5]), w)])
            adam.learning_rate *= 0.9
        bt.io.save_checkpoint(path, {"w": w}, adam.state(), {"step": str(last_step)})
        return bytes(w.numpy())

    halfway = train(tmp_path / "stopped", 4, seed=1)
    assert halfway != train(tmp_path / "stopped", 9, seed=2) == train(tmp_path / "whole", 9, seed=1)


def test_a_partial_load_returns_what_it_skipped(tmp_path: Path) -> None:
    model = {"w": bt.Variable(1.0), "b": bt.Variable(2.0)}
    anything = {"allow_missing": True, "allow_extra": True}
    values = {"w": 3.0, "vocabulary": np.array(["a"]), "config": None}
    assert bt.io.assign_weights(model, values, **anything) == (["b"], ["config", "vocabulary"])
    bt.io.save_safetensors(tmp_path / "x", {"b": np.float32(4), "x": 1})
    skipped = bt.io.load_weights(tmp_path / "x", model, **anything)
    assert (skipped.missing, skipped.extra, model["w"], model["b"]) == (["w"], ["x"], 3, 4)
    with pytest.raises(bt.errors.InvalidArgumentError, match="no name matches"):
        bt.io.load_weights(tmp_path / "x", {"w": model["w"]}, **anything)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_npy_takes_every_spelling_that_numpy_does() -> None:
    words = [*np.sctypeDict, *np.typecodes["All"], "b1", "i1", "u2", "f04", "c16"]
    spellings: list[object] = [order + word for order in ["", *"<>|=", "()>"] for word in words]
    checked = 0
    for spelling in [*spellings, (">i2", ())]:
        try:
            dtype = np.lib.format.descr_to_dtype(spelling)
        except (TypeError, ValueError):
            continue
        if dtype.name not in [*OURS, *WIDENED, "uint64", "complex128"]:
            continue
        array = np.array([0, 1, -3 if dtype.kind == "i" else 3]).astype(dtype)
        header = repr({"descr": spelling, "fortran_order": False, "shape": (3,)}).encode()
        start = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little")
        assert bt.io.parse_npy(start + header + array.tobytes()).numpy().tolist() == array.tolist()
        checked += 1
    assert checked > 150
