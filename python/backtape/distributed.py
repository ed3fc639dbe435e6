"""Training on several processes or machines, which `mpirun` starts.

The processes of a job are called ranks. A collective method must be called by every rank, in the
same order. It raises an `errors.OpError` on all of them or on none; an argument that Python refuses
raises on its own rank alone. After `errors.AbortedError` (the ranks made different calls) or
`errors.DeadlineExceededError`, every later call raises too.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Literal

from backtape import _native, errors
from backtape._convert import convert_to_tensor
from backtape._options import FixedOptions
from backtape._schema import Kind
from backtape._tape import GradientTape
from backtape._tensor import Tensor, TensorBase, TensorLike, Variable
from backtape.io import _handles, _metadata, _Path, _path

__all__ = ["Communicator", "DataParallel"]


class Communicator(FixedOptions):
    """The ranks of a job. Without a launcher it is a world of one, and loads no MPI.

    It raises in a process that is one of several which Open MPI cannot connect, as torchrun's are.

    When it and its helpers are gone, it waits for the other ranks to drop theirs. Its ops are
    differentiable: a rank's gradient is that of the sum of all ranks' targets.

    Args:
        timeout: the seconds that a rank waits for the others, in any one call.
        share_cores: lowers the number of threads to this rank's share of its machine's cores.
        mpi_comm: the Fortran handle of a communicator of your own, such as mpi4py's `comm.py2f()`.

    Attributes:
        rank, size: this rank, and how many there are.
        local_rank, local_size: likewise among the ranks on this machine.
    """

    rank: int
    size: int
    local_rank: int
    local_size: int

    def __init__(
        self, *, timeout: float = 600.0, share_cores: bool = True, mpi_comm: int | None = None
    ) -> None:
        """Collective."""
        self._native = _native.Communicator(
            (
                ("timeout", Kind.FLOAT, timeout),
                ("share_cores", Kind.BOOL, bool(share_cores)),
                ("mpi_comm", Kind.INT, mpi_comm),
            )
        )
        self.rank, self.size, self.local_rank, self.local_size = self._native.place()

    def shard(self, count: int) -> slice:
        """This rank's part of `count` items. Sizes differ by 1 at most, and may be 0."""
        begin, size = self._native.shard(operator.index(count))
        return slice(begin, begin + size)

    def agree(self, error: BaseException | None = None) -> None:
        """Collective: waits for all ranks, and raises an `OpError` on all if any has an `error`."""
        if error is None:
            self._native.agree(0, b"")
            return
        code = (error if isinstance(error, errors.OpError) else errors.UnknownError).error_code
        self._native.agree(code, f"{type(error).__name__}: {error}".encode(errors="replace"))

    def all_reduce(self, value: TensorLike, reduction: Literal["sum", "mean"] = "sum") -> Tensor:
        """Collective: the sum or the mean of the ranks' values. Integers have only a sum."""
        if reduction not in ("sum", "mean"):
            raise ValueError(f"all_reduce: `reduction` is {reduction!r}, not 'sum' or 'mean'")
        return self._native.all_reduce(convert_to_tensor(value), reduction == "mean")

    def broadcast(self, value: TensorLike, root: int = 0) -> Tensor:
        """Collective: the value of the rank `root`. The others' have its dtype and shape."""
        return self._native.broadcast(convert_to_tensor(value), operator.index(root))

    def all_gather(self, value: TensorLike) -> Tensor:
        """Collective: the values joined along the first axis. A scalar counts as one row."""
        return self._native.all_gather(convert_to_tensor(value))


class DataParallel(FixedOptions):
    """Trains one model on all ranks, each of which takes a part of every batch.

    Args:
        communicator: the ranks.
        model: the variables by name, the same on all ranks, and best in the order of their use.
        bucket_bytes: gradients are sent once this many bytes of them are ready.
        check_interval: every so many steps the ranks' weights are compared; 0 for never.

    Attributes:
        variables: the trainable ones in order, with tied weights once.
    """

    variables: tuple[Variable, ...]

    def __init__(
        self,
        communicator: Communicator,
        model: Mapping[str, Variable],
        *,
        bucket_bytes: int = 2**20,
        check_interval: int = 100,
    ) -> None:
        """Collective: every variable gets rank 0's value, and every other rank a random stream."""
        options = (
            ("bucket_bytes", Kind.INT, bucket_bytes),
            ("check_interval", Kind.INT, check_interval),
        )
        self._native = _native.DataParallel(communicator._native, _handles(model), options)
        self.variables = tuple({id(v): v for v in model.values() if v.trainable}.values())

    def gradient(
        self, tape: GradientTape, loss: TensorBase | None, examples: int
    ) -> list[Tensor | None]:
        """Collective: per variable, the gradient of the mean loss over all ranks' examples.

        `loss` is the mean over this rank's `examples`, and may be None if there are none. A
        gradient that no rank has is None. An error on any rank drops the step on all of them.
        """
        return self._backward(tape, loss, examples, accumulate=False)

    def accumulate(self, tape: GradientTape, loss: TensorBase | None, examples: int) -> None:
        """Adds a batch to the next `gradient`, and sends no gradients. An error fails that too."""
        self._backward(tape, loss, examples, accumulate=True)

    def save_checkpoint(
        self,
        path: _Path,
        optimizer_state: Mapping[str, Variable] | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """Collective: rank 0 writes an ordinary checkpoint, unless the ranks' weights differ."""
        self._native.save(_path(path), _handles(optimizer_state), _metadata(metadata))

    def load_checkpoint(
        self, path: _Path, optimizer_state: Mapping[str, Variable] | None = None
    ) -> dict[str, str]:
        """Collective: restores a checkpoint from any number of ranks, and returns its metadata."""
        return self._native.load(_path(path), _handles(optimizer_state))

    def _backward(
        self, tape: GradientTape, loss: TensorBase | None, examples: int, *, accumulate: bool
    ) -> list[Tensor | None]:
        if loss is not None and not isinstance(loss, TensorBase):
            raise TypeError(f"`loss` must be a tensor or None, but is {loss!r:.80}")
        return tape._tape.parallel_gradient(
            self._native, loss, operator.index(examples), accumulate
        )
