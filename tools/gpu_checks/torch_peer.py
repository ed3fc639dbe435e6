"""PyTorch as the other library on the GPU. simulated_peer.py has the same functions."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from numpy.typing import NDArray

from_dlpack = torch.from_dlpack
synchronize = torch.cuda.synchronize


def streams() -> list[AbstractContextManager[object]]:
    """Scopes for the default stream and for a side stream."""
    return [torch.cuda.stream(each) for each in (torch.cuda.default_stream(), torch.cuda.Stream())]


def array(values: NDArray[Any]) -> torch.Tensor:
    """A copy on the GPU."""
    return torch.from_numpy(values).cuda()


def copy_slowly(x: torch.Tensor) -> torch.Tensor:
    """A copy that reads `x` only after work which takes far longer to run than to queue."""
    # A kernel's first launch may wait for the whole device, so all of them run once beforehand.
    torch.cuda._sleep(1)
    copy = torch.full_like(x, torch.nan)
    torch.cuda._sleep(200_000_000)
    return copy.copy_(x)


def set_to_zero(x: torch.Tensor) -> None:
    """Overwrites `x` on the current stream."""
    x.zero_()


def to_numpy(x: torch.Tensor) -> NDArray[Any]:
    """Waits for the current stream, and for no other."""
    values: NDArray[Any] = x.cpu().numpy()
    return values


def fail() -> None:
    """Queues a kernel that fails an assertion."""
    torch._assert_async(torch.zeros((), device="cuda"))
