"""Every test passes for any number of ranks."""

import os
import subprocess
import sys

import numpy as np
import pytest

import backtape as bt
from backtape.distributed import Communicator, DataParallel


@pytest.fixture(scope="module")
def world():
    return Communicator()


def test_is_the_launchers_job(world):
    assert world.size == world.local_size == int(os.environ.get("OMPI_COMM_WORLD_SIZE", "1"))
    assert world.rank == world.local_rank == int(os.environ.get("OMPI_COMM_WORLD_RANK", "0"))
    items = np.arange(5)
    assert world.all_gather(items[world.shard(5)]).numpy().tolist() == items.tolist()


def test_needs_no_mpi_without_a_launcher():
    program = (
        "import backtape; assert backtape.distributed.Communicator().size == 1;"
        "assert 'libmpi' not in open('/proc/self/maps').read()"
    )
    environment = {"PYTHONPATH": os.environ["PYTHONPATH"], "BACKTAPE_DEVICE": "CPU:0"}
    subprocess.run([sys.executable, "-B", "-c", program], env=environment, check=True)


def test_collectives_are_differentiable(world):
    x = bt.Variable(world.rank + 1.0)
    total = world.size * (world.size + 1) / 2
    with bt.GradientTape(persistent=True) as tape:
        results = world.all_reduce(x), world.all_reduce(x, "mean"), world.broadcast(x)
    assert [float(y) for y in results] == [total, total / world.size, 1]
    assert [float(tape.gradient(y, x)) for y in results] == pytest.approx(
        [world.size, 1, world.size * (world.rank == 0)]
    )


def test_errors_reach_all_ranks(world):
    world.agree()
    with pytest.raises(bt.errors.UnknownError, match="KeyError: 'lost'"):
        world.agree(KeyError("lost") if world.rank == 0 else None)
    with pytest.raises(bt.errors.InvalidArgumentError, match="`root` is -1"):
        world.broadcast(1.0, -1 if world.rank == 0 else 0)
    with pytest.raises(ValueError, match="'max'"):
        world.all_reduce(1.0, "max")
    with pytest.raises(bt.errors.InvalidArgumentError, match="`timeout` is 0"):
        Communicator(timeout=0)
    with pytest.raises(bt.errors.InvalidArgumentError, match="not a variable"):
        DataParallel(world, {"w": bt.constant(1.0)})


def test_an_exception_in_one_ranks_backward_pass_drops_the_step(world):
    @bt.custom_gradient
    def fragile(x):
        def gradient(upstream):
            if world.rank == 0:
                raise KeyError("in the gradient")
            return upstream

        return x * 1, gradient

    w = bt.Variable(1.0)
    parallel = DataParallel(world, {"w": w})
    with bt.GradientTape() as tape:
        loss = fragile(w * 2)
    expected = KeyError if world.rank == 0 else bt.errors.OpError
    with pytest.raises(expected, match="in the gradient" if world.rank == 0 else "rank 0 failed"):
        parallel.gradient(tape, loss, 1)
    world.agree()


def test_trains_as_one_process_does(world, tmp_path):
    x = np.random.default_rng(0).normal(size=(7, 3))
    w = bt.Variable(np.full(3, world.rank + 1.0))
    model = {"w": w, "unused": bt.Variable(1.0), "steps": bt.Variable(0), "tied": w}
    parallel = DataParallel(world, model, bucket_bytes=1, check_interval=1)
    sgd = bt.optimizers.SGD(0.1)
    sgd.build(parallel.variables)
    expected = np.ones(3)
    for _ in range(50):
        expected -= 0.1 * 2 * x.T @ (x @ expected - 1) / len(x)
        for row in x[world.shard(len(x))]:
            with bt.GradientTape() as tape:
                loss = (bt.reduce_sum(w * row) - 1) ** 2
            parallel.accumulate(tape, loss, 1)
        gradients = parallel.gradient(bt.GradientTape(), None, 0)
        assert gradients[1] is None
        sgd.apply_gradients(zip(gradients, parallel.variables, strict=True))

    parallel.save_checkpoint(tmp_path / "run", sgd.state(), {"step": "50"})
    assert (tmp_path / "run").exists() == (world.rank == 0)
    w.assign(np.zeros(3))
    assert parallel.load_checkpoint(tmp_path / "run", sgd.state()) == {"step": "50"}
    np.testing.assert_allclose(w.numpy(), expected, rtol=0, atol=1e-10)
