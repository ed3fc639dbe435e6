"""safetensors, .npy and .npz files, a model's weights, and checkpoints.

Saving is atomic: after an error or a crash the file is as it was. Loading raises
`errors.NotFoundError` if there is no file, and `errors.DataLossError` if it is damaged. Integer
types that are no dtype of backtape's are widened.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from backtape import _native
from backtape._convert import as_flag, convert_to_tensor, convert_without_rounding
from backtape._tensor import HOST, Tensor, TensorBase, TensorLike, Variable
from backtape.config import device

__all__ = [
    "SkippedNames",
    "TensorFile",
    "assign_weights",
    "load_checkpoint",
    "load_npy",
    "load_npz",
    "load_safetensors",
    "load_weights",
    "parse_npy",
    "parse_npz",
    "parse_safetensors",
    "save_checkpoint",
    "save_npy",
    "save_npz",
    "save_safetensors",
]

_Path: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
_Contents: TypeAlias = bytes | bytearray | memoryview


class TensorFile(NamedTuple):
    """What a safetensors file holds."""

    tensors: dict[str, Tensor]
    metadata: dict[str, str]


class SkippedNames(NamedTuple):
    """What a load passed over, in alphabetical order: variables without values, and the reverse."""

    missing: list[str]
    extra: list[str]


def _skipped(reasons: Mapping[str, str]) -> SkippedNames:
    return SkippedNames(
        missing=[name for name, reason in reasons.items() if reason == "missing"],
        extra=[name for name, reason in reasons.items() if reason == "extra"],
    )


def _path(path: _Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"the path {encoded!r:.80} holds a zero byte")
    return encoded


def _text(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a string, but is {value!r:.80}")
    if "\0" in value:
        raise ValueError(f"{what} holds a zero byte: {value!r:.80}")
    return value


def _metadata(metadata: Mapping[str, str] | None) -> dict[str, str]:
    return {
        _text("a metadata key", key): _text(f"the metadata {key!r}", value)
        for key, value in (metadata or {}).items()
    }


def _handle(value: TensorLike, like: object = None) -> TensorBase:
    """Python's numbers get the dtype of `like` where they can, and so lose no digits on the way."""
    if isinstance(value, TensorBase):
        return value
    hint = like.dtype if isinstance(like, TensorBase) and not hasattr(value, "dtype") else None
    with device(HOST):
        return (
            convert_to_tensor(value, dtype_hint=hint) if hint else convert_without_rounding(value)
        )


def _handles(
    values: Mapping[str, TensorLike] | None, like: Mapping[str, object] | None = None
) -> dict[str, _native.Handle]:
    if values is not None and not isinstance(values, Mapping):
        raise TypeError(f"expected a dictionary by name, but got {values!r:.80}")
    return {
        _text("a name", name): _handle(value, (like or {}).get(name))
        for name, value in (values or {}).items()
    }


def load_safetensors(path: _Path) -> TensorFile:
    """The file's tensors, on the current device, and its metadata.

    `path` may also name an index of shards, such as `model.safetensors.index.json`.
    """
    return TensorFile(*_native.load_safetensors(_path(path)))


def parse_safetensors(contents: _Contents) -> TensorFile:
    """As `load_safetensors`, from a file's contents."""
    return TensorFile(*_native.parse_safetensors(contents))


def save_safetensors(
    path: _Path, tensors: Mapping[str, TensorLike], metadata: Mapping[str, str] | None = None
) -> None:
    """Saves tensors, variables or arrays by name. The format has no complex128."""
    _native.save_safetensors(_path(path), _handles(tensors), _metadata(metadata))


def load_npy(path: _Path) -> Tensor:
    """The file's array, on the current device."""
    return _native.load_npy(_path(path))


def parse_npy(contents: _Contents) -> Tensor:
    """As `load_npy`, from a file's contents."""
    return _native.parse_npy(contents)


def save_npy(path: _Path, tensor: TensorLike) -> None:
    """Saves to just this path, without adding a suffix. The format has no bfloat16."""
    _native.save_npy(_path(path), _handle(tensor))


def load_npz(path: _Path) -> dict[str, Tensor]:
    """The arrays that `numpy.savez` or `numpy.savez_compressed` saved, on the current device."""
    return _native.load_npz(_path(path))


def parse_npz(contents: _Contents) -> dict[str, Tensor]:
    """As `load_npz`, from a file's contents."""
    return _native.parse_npz(contents)


def save_npz(path: _Path, tensors: Mapping[str, TensorLike]) -> None:
    """Saves to just this path, without compression. The format has no bfloat16."""
    _native.save_npz(_path(path), _handles(tensors))


def assign_weights(
    model: Mapping[str, Variable],
    values: Mapping[str, TensorLike],
    *,
    allow_missing: bool = False,
    allow_extra: bool = False,
) -> SkippedNames:
    """Gives each variable the value of its name, or changes none and lists the names at fault.

    A value has its variable's shape, and its dtype or a narrower floating one. A variable under
    several names needs a value under one. `allow_missing` leaves alone the variables without a
    value, and `allow_extra` ignores the values without a variable, which may be of any type. Even
    then it is an error if no name matches. Returns the names that were skipped.
    """
    variables = _handles(model)
    if isinstance(values, Mapping):
        # Of an extra value only the name counts, so it is not converted.
        values = {name: values[name] if name in variables else False for name in values}
    given = _handles(values, variables)
    return _skipped(
        _native.assign_weights(
            variables,
            given,
            as_flag("allow_missing", allow_missing),
            as_flag("allow_extra", allow_extra),
        )
    )


def load_weights(
    path: _Path,
    model: Mapping[str, Variable],
    *,
    allow_missing: bool = False,
    allow_extra: bool = False,
) -> SkippedNames:
    """As `assign_weights`, from a safetensors file, an index of shards or a .npz file."""
    flags = as_flag("allow_missing", allow_missing), as_flag("allow_extra", allow_extra)
    return _skipped(_native.load_weights(_path(path), _handles(model), *flags))


def save_checkpoint(
    path: _Path,
    model: Mapping[str, Variable],
    optimizer_state: Mapping[str, Variable] | None = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Saves the model, an optimizer's `state()`, the random state and your own `metadata`."""
    _native.save_checkpoint(
        _path(path), _handles(model), _handles(optimizer_state), _metadata(metadata)
    )


def load_checkpoint(
    path: _Path,
    model: Mapping[str, Variable],
    optimizer_state: Mapping[str, Variable] | None = None,
) -> dict[str, str]:
    """Restores all that `save_checkpoint` saved or, after an error, nothing. Returns the metadata.

    Build the optimizer first. Its state is matched to its variables by their names in `model`.
    A file in which any byte has changed raises `errors.DataLossError`.
    """
    return _native.load_checkpoint(_path(path), _handles(model), _handles(optimizer_state))
