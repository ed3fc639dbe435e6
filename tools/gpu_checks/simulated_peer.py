"""Stands in for torch_peer.py on the simulated GPU, through c/testing/simulator/peer.h.

No work needs to be slow there: a stream runs only when something waits for it. Arrays are float32,
and their memory is never freed.
"""

import ctypes
import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from ctypes import c_char_p, c_int32, c_int64, c_size_t, c_ssize_t, c_void_p, py_object
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtape import Tensor, _native

_LEGACY_STREAM = 1
_DLPACK_CUDA = 2
# DLPack's code for floats, 32 bits and one lane.
_DLPACK_FLOAT32 = 2 | 32 << 8 | 1 << 16
_CAPSULE_NAME, _USED_CAPSULE_NAME = b"dltensor", b"used_dltensor"

_library = ctypes.CDLL(_native.__file__)
_library.SimulatedPeerNewStream.restype = c_ssize_t
_library.SimulatedPeerAllocate.restype = c_void_p
_python = ctypes.PyDLL(None)
_python.PyCapsule_New.restype = py_object
_python.PyCapsule_GetPointer.restype = c_void_p

# The innermost is the current one.
_streams = [_LEGACY_STREAM]
# What capsules point to.
_exported: list[object] = []


class _ManagedTensor(ctypes.Structure):
    """DLManagedTensor, with its members' members in line."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("dtype", c_int32),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_int64),
        ("manager_ctx", c_void_p),
        ("deleter", ctypes.PYFUNCTYPE(None, c_void_p)),
    )


def _queue(name: str, *arguments: int) -> None:
    """Calls the function of that name with `arguments` and the current stream."""
    function = getattr(_library, f"SimulatedPeer{name}")
    if error := function(*map(c_ssize_t, (*arguments, _streams[-1]))):
        raise RuntimeError(f"{name} failed with CUDA's error {error}")


@dataclass
class Array:
    """Floats on the GPU. The strides count elements, and are row-major if there are none."""

    address: int
    shape: Sequence[int]
    strides: Sequence[int] = ()
    imported: _ManagedTensor | None = None

    def __del__(self) -> None:
        """Releases an import at once, whatever is still queued, as PyTorch does."""
        if self.imported is not None:
            self.imported.deleter(ctypes.addressof(self.imported))

    def data_ptr(self) -> int:
        """The address of the first element."""
        return self.address

    def as_strided(self, shape: Sequence[int], strides: Sequence[int], offset: int) -> "Array":
        """A view."""
        return Array(self.address + 4 * offset, shape, strides)

    def __dlpack_device__(self) -> tuple[int, int]:
        """The first GPU."""
        return _DLPACK_CUDA, 0

    def __dlpack__(self, *, stream: int) -> object:
        """Makes the consumer's stream wait for the current one."""
        if _library.SimulatedPeerOrder(c_ssize_t(_streams[-1]), c_ssize_t(stream)):
            raise RuntimeError(f"{stream} is no stream")
        sizes = c_int64 * len(self.shape)
        managed = _ManagedTensor(self.address, _DLPACK_CUDA, 0, len(self.shape), _DLPACK_FLOAT32)
        managed.shape = sizes(*self.shape)
        managed.strides = sizes(*self.strides) if self.strides else None
        _exported.append(managed)
        return _python.PyCapsule_New(ctypes.byref(managed), c_char_p(_CAPSULE_NAME), None)


def _new(shape: Sequence[int]) -> Array:
    return Array(_library.SimulatedPeerAllocate(c_size_t(4 * math.prod(shape))), shape)


def _upload(values: NDArray[Any], x: Array) -> Array:
    _queue("Upload", x.address, values.ctypes.data, values.nbytes)
    return x


@contextmanager
def _on(stream: int) -> Iterator[None]:
    _streams.append(stream)
    try:
        yield
    finally:
        _streams.pop()


def streams() -> list[AbstractContextManager[object]]:
    """Scopes for the default stream and for a side stream."""
    return [_on(_LEGACY_STREAM), _on(_library.SimulatedPeerNewStream())]


def from_dlpack(x: Tensor) -> Array:
    """Takes over a dense export, which the current stream then waits for."""
    capsule = py_object(x.__dlpack__(stream=_streams[-1]))
    managed = _ManagedTensor.from_address(_python.PyCapsule_GetPointer(capsule, _CAPSULE_NAME))
    _python.PyCapsule_SetName(capsule, c_char_p(_USED_CAPSULE_NAME))
    return Array(managed.data + managed.byte_offset, managed.shape[: managed.ndim], (), managed)


def array(values: NDArray[Any]) -> Array:
    """A copy on the GPU."""
    return _upload(np.ascontiguousarray(values, np.float32), _new(values.shape))


def copy_slowly(x: Array) -> Array:
    """A copy that reads `x` only when something waits for the current stream."""
    copy = _new(x.shape)
    _queue("Copy", copy.address, x.address, 4 * math.prod(x.shape))
    return copy


def set_to_zero(x: Array) -> None:
    """Overwrites `x` on the current stream."""
    _upload(np.zeros(x.shape, np.float32), x)


def to_numpy(x: Array) -> NDArray[Any]:
    """Waits for the current stream, and for no other."""
    values = np.empty(x.shape, np.float32)
    _queue("Download", values.ctypes.data, x.address, values.nbytes)
    return values


def synchronize() -> None:
    """Waits for the current stream."""
    _queue("Synchronize")


def fail() -> None:
    """Queues a kernel that fails an assertion."""
    _queue("Fail")
