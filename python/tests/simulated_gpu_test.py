"""Devices, on the simulated GPUs."""

import numpy as np
import pytest

import backtape as bt


def test_tensors_go_to_the_current_device_and_gradients_to_their_source():
    assert bt.config.list_devices() == ["CPU:0", "GPU:0", "GPU:1"]
    x = bt.Variable([1.0, 2.0])
    with bt.GradientTape() as tape, bt.device("GPU:1"):
        ones = bt.ones([2])
        y = bt.raw_ops.CopyToDevice(x * np.float32([3, 4]), "") * 2 + ones
    gradient = tape.gradient(y, x)
    assert (x.device, y.device, gradient.device) == ("GPU:0", "GPU:1", "GPU:0")
    assert gradient.numpy().tolist() == [6, 8]
    with pytest.raises(bt.errors.InvalidArgumentError, match=r"GPU:0.*GPU:1"):
        x + ones


def test_indices_from_the_host_go_to_the_indexed_tensor():
    with bt.device("GPU:1"):
        x = bt.reshape(bt.range(6), [2, 3])
    with bt.device("CPU:0"):
        on_cpu = bt.constant([-1, 0])
    for key in ([-1, 0], [0, 2]), (on_cpu, [True, False, True]), (on_cpu, 2 + 2 * on_cpu):
        assert (x[key].device, x[key].numpy().tolist()) == ("GPU:1", [3, 2])
    with pytest.raises(IndexError, match="position 2"):
        x[[2]]


def test_a_wait_raises_a_late_error_once():
    bt.gather(bt.ones([2]), [2])
    with pytest.raises(bt.errors.InvalidArgumentError, match="GatherV2: `indices` holds 2"):
        bt.config.synchronize()
    bt.config.synchronize("/gpu:0")


def test_a_late_error_does_not_leave_the_averages_in_the_weights():
    weight = bt.Variable(1.0)
    average = bt.optimizers.ExponentialMovingAverage([weight])
    weight.assign(5.0)
    with pytest.raises(bt.errors.InvalidArgumentError, match="GatherV2"), average.swapped():
        bt.gather(bt.ones([2]), [2])
    assert weight.item() == 5


@pytest.mark.parametrize("device", ["CPU:0", "GPU:0"])
def test_a_cross_entropy_of_no_classes_needs_no_memory(device):
    with bt.device(device):
        nothing = bt.zeros([2**44, 0])
        loss, _, total_weight = bt.raw_ops.CrossEntropy(nothing, nothing)
    assert (loss.item(), total_weight.item()) == (0, 2**44)


def test_tensor_float_32_is_a_choice():
    x, one = bt.constant([[4097.0]]), bt.ones([1, 1])
    bt.config.set_gpu_options(allow_tf32=True)
    rounded = x @ one
    bt.config.set_gpu_options()
    assert (rounded.numpy()[0, 0], (x @ one).numpy()[0, 0]) == (4096, 4097)


def test_dlpack_passes_the_consumers_stream():
    with bt.device("GPU:1"):
        x = bt.constant([1.0, 2.0])
    streams = []

    class Producer:
        def __dlpack_device__(self):
            return x.__dlpack_device__()

        def __dlpack__(self, *, stream):
            streams.append(stream)
            return x.__dlpack__(stream=stream)

    imported = bt.from_dlpack(Producer())
    assert streams == [bt._native.stream("GPU:1")]
    assert (imported.device, imported.numpy().tolist()) == ("GPU:1", [1, 2])
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    x.__dlpack__(stream=-1)
    with pytest.raises(BufferError, match="no stream"):
        x.__dlpack__(stream=0)
