"""Devices, threads and the instruction set. The settings hold for the whole process."""

import re

from backtape import _native
from backtape._scope import SwitchScope
from backtape._tensor import HOST

__all__ = [
    "device",
    "get_instruction_set",
    "get_memory_info",
    "get_num_threads",
    "list_devices",
    "release_pooled_memory",
    "reset_memory_stats",
    "set_gpu_options",
    "set_instruction_set",
    "set_num_threads",
    "synchronize",
]


def _plain_name(device_name: str) -> str:
    match = re.fullmatch(r"/?(?:device:)?([a-zA-Z]+)(?::(\d+))?", device_name)
    return f"{match[1].upper()}:{match[2] or 0}" if match else device_name


def _named_or_current(device_name: str | None) -> str:
    return _plain_name(device_name or _native.current_device() or HOST)


def device(device_name: str) -> SwitchScope:
    """Puts this thread's new tensors on a device, such as "/GPU:0", in a `with` block.

    An op runs where its inputs are.
    """
    return SwitchScope(lambda: _native.DeviceScope(_plain_name(device_name)))


def list_devices() -> list[str]:
    """The devices that can be used. For any other, `device` raises an error that says why not."""
    return [name for name, problem in _native.devices().items() if problem is None]


def synchronize(device: str | None = None) -> None:
    """Waits for a device, by default the current one, and raises any error that it found late."""
    _native.synchronize(_named_or_current(device))


def get_memory_info(device: str | None = None) -> dict[str, int]:
    """The bytes that tensors hold on a device, by default the current one: "current" and "peak"."""
    current, peak = _native.memory_info(_named_or_current(device))
    return {"current": current, "peak": peak}


def reset_memory_stats(device: str | None = None) -> None:
    """Brings a device's peak down to the bytes that tensors hold there now."""
    _native.reset_peak_memory(_named_or_current(device))


def release_pooled_memory(device: str | None = None) -> None:
    """Gives the system the memory that a device, by default the current one, keeps for reuse."""
    _native.release_pooled_memory(_named_or_current(device))


def set_gpu_options(*, allow_tf32: bool = False, allow_atomics: bool = False) -> None:
    """Lets GPUs round float32 in matrix products, and add in any order in scatters, for speed.

    Each call sets both options, so one without arguments restores the defaults.
    """
    _native.set_gpu_options(allow_tf32, allow_atomics)


def get_num_threads() -> int:
    """The number of threads that one op may use."""
    return _native.num_threads()


def set_num_threads(num_threads: int) -> None:
    """Sets that number; 0 stands for every CPU. Results do not depend on it."""
    _native.set_num_threads(num_threads)


def get_instruction_set() -> str:
    """The instruction set that CPU kernels use."""
    return _native.instruction_set()


def set_instruction_set(name: str) -> None:
    """Chooses "best", "baseline", "avx2" or "avx512", to get the same bits on other machines."""
    _native.set_instruction_set(name)
