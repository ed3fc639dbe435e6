"""Checks that files pass both ways with safetensors, NumPy and PyTorch, for tools/check_release."""

import contextlib
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import safetensors.torch
import torch

import backtape as bt

OURS = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64", "complex64"]
WIDENED = {"int8": "int32", "int16": "int32", "uint16": "int32"}
WIDENED |= {"uint32": "int64", "uint64": "int64"}
SHAPES = [(), (0,), (3,), (2, 0, 3), (3, 1, 5)]
METADATA = {"format": "pt", "note": 'é "\n'}


def check_numpy(path: Path) -> None:
    """Every dtype and kind of shape, in both formats."""
    random = np.random.default_rng(0)
    arrays = {
        f"{dtype}{shape}": np.asarray(random.uniform(0, 120, shape)).astype(dtype)
        for dtype in [*OURS, *WIDENED]
        for shape in SHAPES
    }
    safetensors.numpy.save_file(arrays, path, METADATA)
    tensors, metadata = bt.io.load_safetensors(path)
    bt.io.save_safetensors(path, tensors, metadata)
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata() == METADATA
    back = safetensors.numpy.load_file(path)
    assert back.keys() == arrays.keys()
    for name, array in arrays.items():
        expected = array.astype(WIDENED.get(array.dtype.name, array.dtype))
        np.save(path.with_suffix(".npy"), np.array(array, array.dtype.newbyteorder(), order="F"))
        loaded = bt.io.load_npy(path.with_suffix(".npy"))
        bt.io.save_npy(path.with_suffix(".npy"), loaded)
        for actual in tensors[name], back[name], loaded, np.load(path.with_suffix(".npy")):
            np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def check_rounding(path: Path) -> None:
    """Our casts to the storage dtypes give PyTorch's bits."""
    wide = torch.randn(100_000) * torch.logspace(-44, 37, 100_000)
    for name in "float16", "bfloat16":
        bt.io.save_safetensors(path, {"x": bt.cast(bt.constant(wide.numpy()), name)})
        ours = safetensors.torch.load_file(path)["x"]
        assert ours.dtype == getattr(torch, name)
        assert torch.equal(ours.view(torch.int16), wide.to(ours.dtype).view(torch.int16))


def check_tied_model(path: Path) -> None:
    """A bfloat16 model with tied weights loads into float32 variables, and goes back."""

    def make() -> torch.nn.Module:
        layers = torch.nn.Sequential(torch.nn.Embedding(7, 4), torch.nn.Linear(4, 7))
        layers[1].weight = layers[0].weight
        return layers

    theirs, back = make().bfloat16(), make()
    safetensors.torch.save_model(theirs, str(path))
    weight = bt.Variable(bt.zeros([7, 4]))
    model = {"0.weight": weight, "1.weight": weight, "1.bias": bt.Variable(bt.zeros([7]))}
    bt.io.load_weights(path, model)
    bt.io.save_safetensors(path, model)
    back.load_state_dict(safetensors.torch.load_file(path))
    for name, value in theirs.state_dict().items():
        assert torch.equal(back.state_dict()[name], value.float())

    bt.io.save_checkpoint(path, model, metadata={"step": "3"})
    assert torch.equal(
        safetensors.torch.load_file(path)["model.1.bias"], back.state_dict()["1.bias"]
    )


def check_pickles(path: Path) -> None:
    """Every loader refuses both of PyTorch's formats, and the recipe in the error works."""
    tied = torch.randn(3, 2)
    weights = {"a": tied, "b": tied, "transposed": tied.T}
    loaders: list[Callable[[str], object]] = [
        bt.io.load_safetensors,
        bt.io.load_npy,
        bt.io.load_npz,
        lambda file: bt.io.load_weights(file, {}),
        lambda file: bt.io.load_checkpoint(file, {}),
    ]
    with contextlib.chdir(path.parent):
        for as_zip in True, False:
            torch.save(weights, "model.pt", _use_new_zipfile_serialization=as_zip)
            for load in loaders:
                with pytest.raises(bt.errors.DataLossError, match="pickle") as refusal:
                    load("model.pt")
                exec(textwrap.dedent(str(refusal.value).partition("PyTorch:\n")[2]), {})
                converted = bt.io.load_safetensors("model.safetensors").tensors
                Path("model.safetensors").unlink()
                for name, value in weights.items():
                    np.testing.assert_array_equal(converted[name].numpy(), value.numpy())


torch.manual_seed(0)
with tempfile.TemporaryDirectory() as folder:
    for check in check_numpy, check_rounding, check_tied_model, check_pickles:
        check(Path(folder, f"{check.__name__}.safetensors"))
